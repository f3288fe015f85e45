//! A program in a process group of its own, on the machine or in the container where this code runs.

use std::collections::BTreeMap;
use std::fs::File;
use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::usage::Meter;

/// Leads the program's process group, and kills the group when its input ends: when margay closes it, or dies in any
/// way at all.
const WATCHDOG: &str = "read -r _; kill -KILL 0";
/// How long a tool may take to write its report.
pub(super) const REPORTING_TIME: Duration = Duration::from_secs(5);

/// What to start, with every placeholder filled in.
#[derive(Serialize, Deserialize)]
pub(super) struct Invocation {
    /// There is at least one.
    pub words: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub input: String,
    /// The program is then asked to end before it is killed.
    pub reports_at_exit: bool,
}

pub(super) struct Child {
    watchdog: Option<tokio::process::Child>,
    process: tokio::process::Child,
    group: Pid,
    meter: Meter,
    reports_at_exit: bool,
    /// The program's input does not end while this is open.
    _input: io::PipeWriter,
}

/// With it, dropping a child kills the program. A container needs none, since it ends with its agent.
pub(super) fn watchdog() -> io::Result<tokio::process::Child> {
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", WATCHDOG]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    watchdog.process_group(0).spawn()
}

impl Child {
    pub fn spawn(
        Invocation { words, variables, input, reports_at_exit }: &Invocation,
        output: File,
        watchdog: Option<tokio::process::Child>,
        meter: Meter,
    ) -> io::Result<Child> {
        let (stdin, mut _input) = io::pipe()?;
        _input.write_all(input.as_bytes())?;
        let leader = watchdog.as_ref().and_then(tokio::process::Child::id);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(variables).process_group(leader.unwrap_or(0) as i32);
        let process = command.stdin(stdin).stdout(output.try_clone()?).stderr(output).spawn()?;
        let group = Pid::from_raw(leader.or(process.id()).ok_or(io::ErrorKind::Other)? as i32);
        Ok(Child { watchdog, process, group, meter, reports_at_exit: *reports_at_exit, _input })
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.meter.reaping(|| self.process.try_wait()).ok()?
    }

    pub fn sample(&mut self) {
        self.process.id().into_iter().for_each(|id| self.meter.sample(id));
    }

    pub async fn wait(&mut self) {
        let mut wait = pin!(self.process.wait());
        let _ = poll_fn(|context| self.meter.reaping(|| wait.as_mut().poll(context))).await;
    }

    pub async fn stop(&mut self) {
        if let Some(id) = self.process.id().filter(|_| self.reports_at_exit)
            && kill(Pid::from_raw(id as i32), Signal::SIGINT).is_ok()
        {
            let _ = tokio::time::timeout(REPORTING_TIME, self.wait()).await;
        }
        match &mut self.watchdog {
            // Waiting closes its input.
            Some(watchdog) => drop(watchdog.wait().await),
            None => drop(killpg(self.group, Signal::SIGKILL)),
        }
        // This is for a program that left the group.
        if self.process.start_kill().is_ok() {
            self.wait().await;
        }
    }
}
