//! A running container, and the programs that margay has its agent start.

use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::agent::{NOT_STARTED, Report, Request, SOCKET, line};
use super::child::REPORTING_TIME;
use super::usage::Meter;

/// How long an agent may take over what needs no waiting.
const ANSWER_TIME: Duration = Duration::from_secs(5);

/// It ends when this is dropped.
#[derive(Debug)]
pub struct Container {
    /// It has the same path inside.
    pub(super) folder: PathBuf,
    pub(super) setting: Setting,
    lifeline: UnixStream,
}

/// What a program finds around it in a container.
#[derive(Debug)]
pub struct Setting {
    pub address: IpAddr,
    /// Of this machine, on the container's network.
    pub outside: IpAddr,
    /// The image's `PATH`.
    pub path: String,
}

impl Container {
    /// Waits, with no limit, until the agent is ready.
    pub async fn join(folder: &Path, setting: Setting) -> Container {
        loop {
            match UnixStream::connect(folder.join(SOCKET)).await {
                Ok(lifeline) => return Container { folder: folder.into(), setting, lifeline },
                Err(_) => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }

    /// Ends when the container does.
    pub async fn ended(&self) {
        let is_idle = |read: io::Result<usize>| read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        while self.lifeline.readable().await.is_ok() && is_idle(self.lifeline.try_read(&mut [0])) {}
    }

    /// Its agent, as this machine sees it.
    pub(super) fn process(&self) -> Option<procfs::process::Process> {
        procfs::process::Process::new(self.lifeline.peer_cred().ok()?.pid()?).ok()
    }

    pub(super) fn start(&self, request: &Request, meter: Meter) -> io::Result<Remote> {
        let mut stream = std::os::unix::net::UnixStream::connect(self.folder.join(SOCKET))?;
        stream.write_all(&line(request)?)?;
        stream.set_nonblocking(true)?;
        let reports = BufReader::new(UnixStream::from_std(stream.try_clone()?)?).lines();
        Ok(Remote { requests: stream, reports, latest: Report::default(), asked: 0, meter })
    }
}

/// A program in a container. Dropping it kills the program.
pub(super) struct Remote {
    requests: std::os::unix::net::UnixStream,
    reports: Lines<BufReader<UnixStream>>,
    latest: Report,
    asked: usize,
    meter: Meter,
}

impl Remote {
    async fn hear_until(&mut self, is_enough: impl Fn(&Report) -> bool) {
        while !is_enough(&self.latest) {
            let line = self.reports.next_line().await.ok().flatten();
            let Some(report) = line.and_then(|line| serde_json::from_str(&line).ok()) else {
                self.latest.status.get_or_insert(NOT_STARTED);
                return;
            };
            self.latest = report;
            self.meter.count(self.latest.usage.cpu.unwrap_or_default(), self.latest.usage.peak_memory);
        }
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.wait().now_or_never();
        self.latest.status.map(ExitStatus::from_raw)
    }

    pub fn sample(&mut self) {
        self.asked += self.requests.write(b"\n").unwrap_or(0);
    }

    /// Waits for the answers to `sample`.
    pub async fn catch_up(&mut self) {
        let asked = self.asked;
        let _ = timeout(ANSWER_TIME, self.hear_until(|report| report.asked == asked)).await;
    }

    pub async fn wait(&mut self) {
        self.hear_until(|report| report.status.is_some()).await;
    }

    pub async fn stop(&mut self) {
        let _ = self.reports.get_mut().shutdown().await;
        let _ = timeout(REPORTING_TIME + ANSWER_TIME, self.hear_until(|_| false)).await;
    }
}
