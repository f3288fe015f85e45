//! The clients under test, and one client's visit to margay as a server.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use margay_shims::Shim;
use margay_shims::listener::Listener;
use tempfile::TempDir;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, timeout};

use super::session::Halt;
use crate::implementation::{Launcher, Log, Running};

/// How long a program may take to send its first packet.
const START_LIMIT: Duration = Duration::from_secs(20);
/// How often a wait for a connection looks whether the program has ended.
const POLL: Duration = Duration::from_millis(10);
/// How many lines of a program's output explain why it made no connection.
const LAST_LINES: usize = 5;

pub enum Clients {
    /// margay starts one for each connection, with a port of its own.
    Started(Box<Launcher>),
    /// They come by themselves, one at a time. The function is told which case waits for the next.
    Awaited(Arc<Mutex<Listener>>, Box<dyn Fn(&str)>),
}

impl Clients {
    pub(super) fn launcher(&self) -> Option<&Launcher> {
        if let Clients::Started(launcher) = self { Some(launcher) } else { None }
    }
}

pub(super) struct Visit<'c> {
    clients: &'c Clients,
    case: &'c str,
    pub listener: OwnedMutexGuard<Listener>,
    program: Option<(Running, TempDir)>,
    /// One for each start of the program.
    logs: Vec<Log>,
}

/// A socket counts as readable only once the runtime has looked, which it does before any sleep ends.
async fn notice_datagrams() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

impl<'c> Visit<'c> {
    /// Ends when the first datagram has come.
    pub async fn begin(clients: &'c Clients, case: &'c str, shim: &mut dyn Shim) -> Result<Visit<'c>, Halt> {
        let listener = match clients {
            Clients::Started(launcher) => Arc::new(Listener::bind((launcher.address(), 0).into())?.into()),
            Clients::Awaited(listener, _) => listener.clone(),
        };
        let mut visit = Visit { clients, case, listener: listener.lock_owned().await, program: None, logs: Vec::new() };
        visit.summon()?;
        if let (Some(how), Clients::Started(launcher)) = (visit.accept(shim, START_LIMIT).await?, clients) {
            return Err(Halt::Trouble(launcher.failed_to_connect(&how)));
        }
        Ok(visit)
    }

    /// Waits for a second connection. A program that ends without one is started again, with the files that it left.
    pub async fn begin_again(&mut self, shim: &mut dyn Shim, patience: Duration) -> Result<(), Halt> {
        let none = || Halt::Unavailable("the client makes no second connection".into());
        if self.program.is_some() && self.accept(shim, patience).await?.is_none() {
            return Ok(());
        }
        if self.program.is_some() && self.departure().await.is_none() {
            return Err(none());
        }
        self.summon()?;
        self.accept(shim, START_LIMIT).await?.map_or(Ok(()), |_| Err(none()))
    }

    fn summon(&mut self) -> Result<(), Halt> {
        match self.clients {
            Clients::Awaited(_, announce) => announce(self.case),
            Clients::Started(launcher) => {
                let scratch = self.program.take().map_or_else(|| launcher.scratch(), |(_, scratch)| Ok(scratch))?;
                let program = launcher.start(self.listener.addresses()?[0], scratch.path())?;
                self.logs.push(program.log.clone());
                self.program = Some((program, scratch));
            }
        }
        Ok(())
    }

    /// What the program did instead of connecting within the limit, if it did not. Other clients have no limit.
    async fn accept(&mut self, shim: &mut dyn Shim, limit: Duration) -> Result<Option<String>, Halt> {
        let deadline = Instant::now() + limit;
        shim.listens_also(self.listener.addresses()?[1]);
        loop {
            let failure = self.program.as_mut().and_then(|(program, _)| {
                let late = (Instant::now() > deadline).then(|| format!("sent nothing in {} s", limit.as_secs()));
                let how = program.status().map(|status| format!("ended with {status}")).or(late)?;
                Some(how + &program.last_words(LAST_LINES))
            });
            if failure.is_some() {
                notice_datagrams().await;
            }
            if self.listener.try_accept(shim)? {
                return Ok(None);
            } else if failure.is_some() {
                return Ok(failure);
            }
            let _ = timeout(POLL, self.listener.readable()).await;
        }
    }

    /// How the program has ended, if it has. Only a signal makes that a crash.
    pub async fn departure(&mut self) -> Option<Halt> {
        let (program, _) = self.program.as_mut()?;
        let halt = Halt::Left { crashed: program.status()?.signal().is_some(), how: program.exit()? };
        notice_datagrams().await;
        Some(halt)
    }

    pub fn sample(&mut self) {
        self.program.iter_mut().for_each(|(program, _)| program.sample());
    }

    pub async fn end(self) -> Vec<Log> {
        if let Some((program, _scratch)) = self.program {
            program.stop().await;
        }
        self.logs
    }
}
