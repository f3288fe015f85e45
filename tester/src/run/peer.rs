//! The peer under test: finding it, noticing its death, and starting it again.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use margay_models::tree::Scenario;
use tokio::time::Instant;

use super::attempt::{Attempt, Conclusion};
use super::context::{Care, Context};
use super::visit::Clients;
use crate::implementation::{Launcher, Process, Usage};

/// How long a program may take to start answering.
const START_LIMIT: Duration = Duration::from_secs(20);
/// How many probes must go unanswered before a server counts as absent.
const PROBES: usize = 3;

/// What a server that left the first probe unanswered is taken to need.
const FAR: Duration = Duration::from_millis(200);

/// How a server that answered before is now gone.
pub(super) struct Loss {
    pub how: String,
    /// False where a firewall or a rate limit would look the same.
    pub is_death: bool,
}

pub enum Peer {
    /// A server that someone else runs, at one of these addresses.
    At(Vec<SocketAddr>),
    Started(Box<Process>),
    /// Each connection has its own, so the loss of one concerns only its case.
    Clients(Rc<Clients>),
}

impl Peer {
    pub(super) fn addresses(&self) -> Vec<SocketAddr> {
        match self {
            Peer::At(addresses) => addresses.clone(),
            Peer::Started(process) => vec![process.address()],
            Peer::Clients(_) => Vec::new(),
        }
    }

    /// Pins the run to the first address that answers.
    pub(super) async fn reach(&mut self, context: &Context, probe: &Scenario) -> Result<(), String> {
        if let Peer::Clients(_) = self {
            return Ok(());
        }
        if let Peer::Started(process) = self {
            context.server_log.replace(process.log());
        }
        let limit = START_LIMIT + context.leeway * 200;
        let deadline = Instant::now() + limit;
        let (addresses, mut silent) = (self.addresses(), 0);
        // A program may open its port some time before it serves.
        let allowed = if matches!(self, Peer::At(_)) { PROBES - 1 } else { 3 * PROBES };
        loop {
            let mut unreachable = true;
            for address in &addresses {
                context.address.set(Some(*address));
                let attempt = Attempt::run(context, probe, Care::Glance).await;
                match attempt.conclusion {
                    _ if attempt.heard => return Ok(()),
                    Conclusion::Inconclusive(why) if !attempt.met_silence => {
                        return Err(format!("cannot reach {address}: {why}"));
                    }
                    _ => unreachable &= attempt.unreachable,
                }
            }
            silent += if unreachable { 0 } else { addresses.len() };
            let address = addresses.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(" or ");
            match self {
                Peer::At(_) if unreachable => return Err(format!("nothing listens on UDP at {address}")),
                _ if silent >= allowed => {
                    return Err(format!("no answer from {address} to {} over UDP", context.model.protocol));
                }
                // It may be far away.
                Peer::At(_) | Peer::Clients(_) => context.note_latency(FAR),
                Peer::Started(process) => {
                    if let Some(exit) = process.exit() {
                        return Err(process.failed_to_start(&exit));
                    }
                    if Instant::now() > deadline {
                        return Err(format!(
                            "the server runs, but did not listen on {address} within {} s",
                            limit.as_secs()
                        ));
                    }
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            }
        }
    }

    pub(super) async fn loss(&mut self, context: &Context, probe: &Scenario) -> Option<Loss> {
        if let Peer::Clients(_) = self {
            return None;
        }
        // A death would take this with it.
        self.usage().await;
        for _ in 0..PROBES {
            let attempt = Attempt::run(context, probe, Care::Glance).await;
            if attempt.heard && !attempt.unreachable || !attempt.met_silence {
                return None;
            }
            if let Peer::Started(process) = self
                && let Some(exit) = process.wait_for_exit(Duration::from_millis(100)).await
            {
                return Some(Loss { how: format!("the server {exit}"), is_death: true });
            }
            if attempt.unreachable {
                return Some(Loss { how: "the server's port closed".into(), is_death: true });
            }
        }
        let how = "the server stopped answering, even on new connections".into();
        Some(Loss { how, is_death: matches!(self, Peer::Started(_)) })
    }

    pub(super) async fn restart(&mut self, context: &Context, probe: &Scenario) -> Result<(), String> {
        let Peer::Started(process) = self else { return Err("the server died, and margay cannot restart it".into()) };
        process.restart().await.map_err(|error| error.to_string())?;
        self.reach(context, probe).await
    }

    /// Nothing is known of a peer that margay did not start.
    pub(super) async fn usage(&mut self) -> Usage {
        match self {
            Peer::Started(process) => process.usage().await,
            Peer::Clients(clients) => clients.launcher().map(Launcher::usage).unwrap_or_default(),
            Peer::At(_) => Usage::default(),
        }
    }

    pub async fn stop(self) {
        if let Peer::Started(mut process) = self {
            process.stop().await;
        }
    }
}
