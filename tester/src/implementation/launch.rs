//! A program that margay runs, here or in a container, and that cannot outlive it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};

use super::agent::Request;
use super::child::{Child, Invocation, watchdog};
use super::container::Remote;
use super::usage::Meter;
use super::{Implementation, ImplementationError, Log};

/// How much of the end of the log is read.
const LOG_TAIL: u64 = 2_000;

pub(super) type Placeholders = BTreeMap<&'static str, String>;

/// Dropping it kills the program.
pub struct Running {
    program: Program,
    pub log: Log,
}

enum Program {
    Here(Child),
    Contained(Remote),
}

impl Implementation {
    /// Starts the program, which writes to a log in the folder `scratch`. `unpacked` holds the built-in files.
    pub(super) fn launch(
        &self,
        mut values: Placeholders,
        scratch: &Path,
        unpacked: &Path,
    ) -> Result<Running, ImplementationError> {
        let (margay, path) = match &self.container {
            Some(container) => (None, container.setting.path.clone()),
            None => (std::env::current_exe().ok(), std::env::var("PATH").unwrap_or_default()),
        };
        values.extend([
            ("scratch", scratch.display().to_string()),
            ("variant", self.variant.clone()),
            ("here", self.folder.as_deref().unwrap_or(unpacked).display().to_string()),
            ("margay", margay.unwrap_or("margay".into()).display().to_string()),
            ("path", path),
        ]);
        let record = self.records.as_ref().map(|records| {
            let record = records.next();
            values.extend(
                [("records", &records.folder), ("record", &record)]
                    .map(|(name, path)| (name, path.display().to_string())),
            );
            record.with_extension("log")
        });
        let (invocation, meter) = (self.invocation(&values)?, Meter::new(self.usage.clone()));
        let cannot = |error| ImplementationError::Start(self.name.clone(), error);
        let (log, output, path) = Log::create(scratch, record).map_err(cannot)?;
        if let Some(container) = &self.container {
            let remote = container.start(&Request { invocation, log: path }, meter).map_err(cannot)?;
            return Ok(Running { program: Program::Contained(remote), log });
        }
        let child = Child::spawn(&invocation, output, Some(watchdog().map_err(cannot)?), meter);
        let child = child.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ImplementationError::Missing {
                name: self.name.clone(),
                program: invocation.words[0].clone(),
                install: self.install_hint(),
            },
            _ => cannot(error),
        })?;
        Ok(Running { program: Program::Here(child), log })
    }

    /// Each argument is filled in by itself, and no shell sees it.
    pub(super) fn invocation(&self, values: &Placeholders) -> Result<Invocation, ImplementationError> {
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
        let mut words = Vec::new();
        for template in self.wrapper.words.iter().chain(&self.program.command) {
            let word = fill(template)?;
            if words.is_empty() || !word.is_empty() || template.is_empty() {
                words.push(word);
            }
        }
        let variables = self.program.environment.iter().chain(&self.wrapper.variables);
        let variables = variables.map(|(name, value)| Ok((name.clone(), fill(value)?))).collect::<Result<_, _>>()?;
        let (input, reports_at_exit) = (self.program.input.clone(), self.wrapper.reports_at_exit);
        Ok(Invocation { words, variables, input, reports_at_exit })
    }
}

impl Running {
    pub fn status(&mut self) -> Option<ExitStatus> {
        match &mut self.program {
            Program::Here(child) => child.status(),
            Program::Contained(remote) => remote.status(),
        }
    }

    /// Reads what the program has used, as far as that can be read only while it runs.
    pub fn sample(&mut self) {
        match &mut self.program {
            Program::Here(child) => child.sample(),
            Program::Contained(remote) => remote.sample(),
        }
    }

    /// Samples, and waits until that has been counted.
    pub(super) async fn measure(&mut self) {
        self.sample();
        if let Program::Contained(remote) = &mut self.program {
            remote.catch_up().await;
        }
    }

    /// How the program ended, with the last line that it wrote, if it has ended.
    pub fn exit(&mut self) -> Option<String> {
        let status = self.status()?;
        Some(format!("ended with {status}{}", self.last_words(1)))
    }

    pub async fn wait_for_exit(&mut self, limit: Duration) -> Option<String> {
        let ended = async {
            match &mut self.program {
                Program::Here(child) => child.wait().await,
                Program::Contained(remote) => remote.wait().await,
            }
        };
        tokio::time::timeout(limit, ended).await.ok()?;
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
        match &mut self.program {
            Program::Here(child) => child.stop().await,
            Program::Contained(remote) => remote.stop().await,
        }
    }
}
