//! The first process of each container, which starts programs in it for the margay outside.
//!
//! `docker exec` would take a tenth of a second for each start, could not stop what it started, and would not tell a
//! signal from an exit status.
//!
//! The first connection to the agent's socket is its lifeline: when that closes, the container ends. Each later one
//! brings a line with a [`Request`]. Then an empty line asks for a [`Report`], and the end of the input stops the
//! program.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::Usage;
use super::child::{Child, Invocation};
use super::usage::Meter;

pub(super) const SOCKET: &str = "agent";
/// For a margay that died before it could connect.
const PATIENCE: Duration = Duration::from_secs(120);
/// The exit status that a shell gives a program that it cannot start, as `wait` reports it.
pub(super) const NOT_STARTED: i32 = 127 << 8;

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub invocation: Invocation,
    pub log: PathBuf,
}

/// Also sent unasked, when the program has ended and when it has been stopped.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    /// As `wait` gives it.
    pub status: Option<i32>,
    pub usage: Usage,
    /// How many have been asked for.
    pub asked: usize,
}

pub(super) fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec(message)?, vec![b'\n']].concat())
}

/// `folder` is the one that the container shares with the machine.
pub async fn serve(folder: &Path) -> io::Result<()> {
    let listener = UnixListener::bind(folder.join(SOCKET))?;
    // The container may run as root. Outside, the folder's parent keeps strangers away.
    std::fs::set_permissions(folder.join(SOCKET), Permissions::from_mode(0o666))?;
    let (mut lifeline, _) = tokio::time::timeout(PATIENCE, listener.accept()).await??;
    let mut starts = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => starts.push(attend(accepted?.0)),
            Some(_) = starts.next() => {}
            _ = lifeline.read_u8() => break,
        }
    }
    // What root made, margay may not be allowed to remove. The folder itself is a mount point, and stays.
    let _ = std::fs::remove_dir_all(folder);
    Ok(())
}

async fn attend(mut stream: UnixStream) -> io::Result<()> {
    let (reader, mut writer) = stream.split();
    let mut lines = BufReader::new(reader).lines();
    let Request { invocation, log } = serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?;
    let (mut log, usage, mut report) = (File::options().append(true).open(log)?, Rc::default(), Report::default());
    let mut child = match Child::spawn(&invocation, log.try_clone()?, None, Meter::new(Rc::clone(&usage))) {
        Ok(child) => child,
        Err(error) => {
            writeln!(log, "cannot start `{}` in the image: {error}", invocation.words[0])?;
            return writer.write_all(&line(&Report { status: Some(NOT_STARTED), ..report })?).await;
        }
    };
    let mut is_stopped = false;
    while !is_stopped {
        tokio::select! {
            () = child.wait(), if report.status.is_none() => {}
            asked = lines.next_line() => if let Ok(Some(_)) = asked {
                report.asked += 1;
                child.sample();
            } else {
                is_stopped = true;
                child.stop().await;
            },
        }
        (report.status, report.usage) = (child.status().map(ExitStatusExt::into_raw), usage.get());
        // If nobody listens, the next read ends the program.
        let _ = writer.write_all(&line(&report)?).await;
    }
    Ok(())
}
