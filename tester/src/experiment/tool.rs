//! The tools that an implementation can run under.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use margay_models::Model;

use super::format::ExecutionKind;
use crate::implementation::Wrapper;
use crate::results::{Results, Verdict};

/// Prints a backtrace at each fatal signal, lets the program have the signal, and then ends as the program did.
const GDB_COMMANDS: &str = r#"set pagination off
set print thread-events off
maint set backtrace-on-fatal-signal off
handle all nostop noprint pass
handle SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT stop print
run
while $_isvoid($_exitcode) && $_isvoid($_exitsignal)
  backtrace
  continue
end
if !$_isvoid($_exitsignal)
  eval "shell kill -%d $PPID", $_exitsignal
end
quit $_exitcode
"#;

#[derive(Debug, Clone, Copy)]
pub struct Tool {
    kind: ExecutionKind,
    /// What time limits are multiplied by.
    pub slowdown: u32,
    /// The Debian package that has it.
    package: &'static str,
    /// What comes before the program.
    words: &'static [&'static str],
    /// The library to preload, and the variable that tells it where to write.
    preload: Option<(&'static str, &'static str)>,
}

impl Tool {
    pub(super) fn of(kind: ExecutionKind) -> Option<Tool> {
        const PERFTOOLS: &str = "libgoogle-perftools4";
        let (slowdown, package, words, preload): (_, _, &[&str], _) = match kind {
            ExecutionKind::Strace => (3, "strace", &["strace", "-f", "-tt", "-o", "{{record}}.strace", "--"], None),
            // gdb cannot load a script, but it follows a shell that does.
            ExecutionKind::Gdb => (
                3,
                "gdb",
                &[
                    "gdb",
                    "-nx",
                    "-batch",
                    "-x",
                    "{{records}}/commands.gdb",
                    "--args",
                    "/bin/sh",
                    "-c",
                    "exec \"$0\" \"$@\"",
                ],
                None,
            ),
            ExecutionKind::Memcheck => (
                20,
                "valgrind",
                &[
                    "valgrind",
                    "--leak-check=full",
                    "--trace-children=yes",
                    "--vgdb=no",
                    "--log-file={{record}}.memcheck.%p",
                ],
                None,
            ),
            ExecutionKind::Helgrind => (
                20,
                "valgrind",
                &[
                    "valgrind",
                    "--tool=helgrind",
                    "--trace-children=yes",
                    "--vgdb=no",
                    "--log-file={{record}}.helgrind.%p",
                ],
                None,
            ),
            ExecutionKind::GperfCpu => (2, PERFTOOLS, &[], Some(("libprofiler.so.0", "CPUPROFILE"))),
            ExecutionKind::GperfHeap => (5, PERFTOOLS, &[], Some(("libtcmalloc.so.4", "HEAPPROFILE"))),
            ExecutionKind::Iterations => return None,
        };
        Some(Tool { kind, slowdown, package, words, preload })
    }

    pub fn name(&self) -> String {
        self.kind.to_string()
    }

    pub fn wrapper(&self) -> Wrapper {
        let variables = self.preload.into_iter().flat_map(|(library, output)| {
            [("LD_PRELOAD".into(), library.into()), (output.into(), format!("{{{{record}}}}.{}", self.kind))]
        });
        Wrapper {
            words: Vec::from_iter(self.words.iter().map(ToString::to_string)),
            variables: variables.collect(),
            reports_at_exit: !matches!(self.kind, ExecutionKind::Strace | ExecutionKind::Gdb),
        }
    }

    /// What to add to each wait for the program.
    pub fn leeway(&self) -> Duration {
        Duration::from_millis(25) * self.slowdown
    }

    /// How to get it, if it is not installed.
    pub fn lack(&self) -> Option<String> {
        let mut trial = Command::new(self.words.first().unwrap_or(&"true"));
        trial.arg("--version").envs(self.preload.map(|(library, _)| ("LD_PRELOAD", library))).stdin(Stdio::null());
        // The loader only complains of a library that it cannot find.
        let works = trial.output().is_ok_and(|output| self.preload.is_none() || output.stderr.is_empty());
        (!works).then(|| format!("{} is not installed; on Debian: apt install {}", self.kind, self.package))
    }

    /// Writes what it needs into the folder of a program's records.
    pub fn prepare(&self, records: &Path) -> io::Result<()> {
        if self.kind == ExecutionKind::Gdb {
            std::fs::write(records.join("commands.gdb"), GDB_COMMANDS)
        } else {
            Ok(())
        }
    }

    /// A note, if it has left nothing in that folder.
    pub fn silence(&self, records: &Path) -> Option<String> {
        let is_output = |file: std::fs::DirEntry| {
            file.file_name().to_string_lossy().contains(&self.name())
                && file.metadata().is_ok_and(|file| file.len() > 0)
        };
        (!records.read_dir().ok()?.flatten().any(is_output)).then(|| {
            format!("{} wrote nothing. A profiler needs a program that exits by itself, or on SIGINT.", self.kind)
        })
    }

    /// Withdraws the findings that the tool's delays could explain.
    pub fn excuse(&self, model: &Model, results: &mut Results) {
        let is_doubtful = |name: &str| model.rules.iter().any(|rule| rule.name == name && rule.circumstantial);
        for finding in Vec::from_iter(results.findings.extract_if(.., |found| !found.died && is_doubtful(&found.rule)))
        {
            let doubt = format!("{} may be due to the delays of {}: {}", finding.rule, self.kind, finding.observed);
            for case in results.cases.iter_mut().filter(|case| finding.cases.contains(&case.id)) {
                if case.verdict.is_fault() && !results.findings.iter().any(|other| other.cases.contains(&case.id)) {
                    (case.verdict, case.reason) = (Verdict::Inconclusive, doubt.clone());
                }
            }
            results.notes.push(doubt);
        }
    }
}
