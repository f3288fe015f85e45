//! A program that margay runs, and that cannot outlive it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io::{self, Write};
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::usage::Meter;
use super::{Implementation, ImplementationError, Log};

/// Leads the program's process group, and kills the group when its input ends: when margay closes it, or dies in any
/// way at all.
const WATCHDOG: &str = "read -r _; kill -KILL 0";
/// How much of the end of the log is read.
const LOG_TAIL: u64 = 2_000;
/// How long a tool may take to write its report.
const REPORTING_TIME: Duration = Duration::from_secs(5);

pub(super) type Placeholders = BTreeMap<&'static str, String>;

/// Dropping it kills the program.
pub struct Running {
    watchdog: Child,
    child: Child,
    pub log: Log,
    meter: Meter,
    reports_at_exit: bool,
    /// The program's input does not end while this is open.
    _input: io::PipeWriter,
}

impl Implementation {
    /// Starts the program, which writes to a log in the folder `scratch`. `unpacked` holds the built-in files.
    pub(super) fn launch(
        &self,
        mut values: Placeholders,
        scratch: &Path,
        unpacked: &Path,
    ) -> Result<Running, ImplementationError> {
        values.extend([
            ("scratch", scratch.display().to_string()),
            ("variant", self.variant.clone()),
            ("here", self.folder.as_deref().unwrap_or(unpacked).display().to_string()),
            ("margay", std::env::current_exe().unwrap_or_else(|_| "margay".into()).display().to_string()),
            ("path", std::env::var("PATH").unwrap_or_default()),
        ]);
        let record = self.records.as_ref().map(|records| {
            let record = records.next();
            values.extend(
                [("records", &records.folder), ("record", &record)]
                    .map(|(name, path)| (name, path.display().to_string())),
            );
            record.with_extension("log")
        });
        let (mut command, input) = self.command(&values)?;
        let cannot = |error| ImplementationError::Start(self.name.clone(), error);
        let (log, output) = Log::create(scratch, record.as_deref()).map_err(cannot)?;
        let (stdin, mut _input) = io::pipe().map_err(cannot)?;
        _input.write_all(input.as_bytes()).map_err(cannot)?;

        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = watchdog.process_group(0).spawn().map_err(cannot)?;
        command.process_group(watchdog.id().unwrap_or(0) as i32).stdin(stdin);
        let child = command.stdout(output.try_clone().map_err(cannot)?).stderr(output).spawn();
        let child = child.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ImplementationError::Missing {
                name: self.name.clone(),
                program: command.as_std().get_program().to_string_lossy().into_owned(),
                install: self.install_hint(),
            },
            _ => cannot(error),
        })?;
        let (meter, reports_at_exit) = (Meter::new(self.usage.clone()), self.wrapper.reports_at_exit);
        Ok(Running { watchdog, child, log, meter, reports_at_exit, _input })
    }

    /// The command and its input. Each argument is filled in by itself, and no shell sees it.
    pub(super) fn command(&self, values: &Placeholders) -> Result<(Command, String), ImplementationError> {
        let mut templates = Environment::empty();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
        let fill = |text: &String| {
            templates.render_str(text, minijinja::Value::from_pairs(values.clone())).map_err(|error| {
                let known = values.keys().copied().collect::<Vec<_>>().join(", ");
                let cause = format!("`{text}`: {}; the placeholders are {known}", error.kind());
                ImplementationError::Description(self.name.clone(), cause)
            })
        };
        let command_line = [&self.wrapper.words[..], &self.program.command].concat();
        let words = command_line.iter().map(fill).collect::<Result<Vec<_>, _>>()?;
        let mut command = Command::new(&words[0]);
        let wanted = words.iter().zip(&command_line).filter(|(word, template)| !word.is_empty() || template.is_empty());
        command.args(wanted.skip(1).map(|(word, _)| word));
        for (variable, value) in self.program.environment.iter().chain(&self.wrapper.variables) {
            command.env(variable, fill(value)?);
        }
        Ok((command, self.program.input.clone()))
    }
}

impl Running {
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.meter.reaping(|| self.child.try_wait()).ok()?
    }

    /// Reads what the program has used, as far as that can be read only while it runs.
    pub fn sample(&mut self) {
        self.child.id().into_iter().for_each(|id| self.meter.sample(id));
    }

    async fn wait(&mut self) -> io::Result<ExitStatus> {
        let mut wait = pin!(self.child.wait());
        poll_fn(|context| self.meter.reaping(|| wait.as_mut().poll(context))).await
    }

    /// How the program ended, with the last line that it wrote, if it has ended.
    pub fn exit(&mut self) -> Option<String> {
        let status = self.status()?;
        Some(format!("ended with {status}{}", self.last_words(1)))
    }

    pub async fn wait_for_exit(&mut self, limit: Duration) -> Option<String> {
        tokio::time::timeout(limit, self.wait()).await.ok()?.ok()?;
        self.exit()
    }

    /// A clause with so many of the last lines that it wrote, or nothing.
    pub fn last_words(&self, lines: usize) -> String {
        let (tail, _) = self.log.tail(LOG_TAIL).unwrap_or_default();
        let tail = String::from_utf8_lossy(&tail);
        let all = Vec::from_iter(tail.lines().map(str::trim).filter(|line| !line.is_empty()));
        let last = Vec::from_iter(all[all.len().saturating_sub(lines)..].iter().map(|line| format!("{line:.300}")));
        if last.is_empty() { String::new() } else { format!(", after writing \"{}\"", last.join(" / ")) }
    }

    pub async fn stop(mut self) {
        if let Some(id) = self.child.id().filter(|_| self.reports_at_exit)
            && kill(Pid::from_raw(id as i32), Signal::SIGINT).is_ok()
        {
            self.wait_for_exit(REPORTING_TIME).await;
        }
        // Waiting closes the watchdog's input. The kill is for a program that left the group.
        let _ = self.watchdog.wait().await;
        if self.child.start_kill().is_ok() {
            let _ = self.wait().await;
        }
    }
}
