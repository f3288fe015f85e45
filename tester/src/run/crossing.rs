//! One try of a legal scenario over a faulty link.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use margay_models::tree::{RuleId, Scenario};
use margay_shims::faults::Faults;

use super::attempt::{Attempt, Conclusion};
use super::context::{Care, Context};
use super::fault::Subject;
use super::{Peer, Suite};
use crate::results::Verdict;

pub struct Crossing {
    /// Why the scenario did not reach its end, if it did not.
    pub stopped: Option<String>,
    /// The MUSTs that the peer broke in a way that neither timing nor loss explains.
    pub broken: BTreeSet<RuleId>,
    /// How many datagrams went out and came in, and how many of them all met a fault.
    pub datagrams: [u64; 2],
    pub struck: u64,
    /// The least time that margay waited for any one answer before it gave up.
    pub patience: Duration,
    /// Its connections, packets and frames.
    pub traffic: [u64; 3],
}

impl Suite<'_> {
    /// The peer has been reached before. The seed of the options chooses the faults.
    pub async fn cross(&self, peer: &Peer, case: &Scenario, faults: Faults) -> Crossing {
        let clients = if let Peer::Clients(clients) = peer { Some(clients.clone()) } else { None };
        let mut context = Context::new(self.model.clone(), self.dial.clone(), clients, &self.options);
        context.faults = Some(faults);
        context.address.set(peer.addresses().first().copied());
        let patience = context.patience(Care::Full);
        let Attempt { conclusion, sightings, .. } = Attempt::run(&context, case, Care::Full).await;
        let proven = sightings
            .iter()
            .filter(|fault| matches!(fault.subject, Subject::Sent(_)) && fault.verdict == Verdict::Fail);
        let stopped = match conclusion {
            Conclusion::Pass(_) | Conclusion::WeakPass(_) => None,
            Conclusion::Skipped(why) | Conclusion::Missed(why) | Conclusion::Inconclusive(why) => Some(why),
            Conclusion::Faulty(fault) => Some(fault.observed),
        };
        let [out, into, struck] = context.sabotage.get();
        let broken = proven.filter_map(|fault| fault.subject.rule()).collect();
        let traffic = [&context.connections, &context.packets, &context.frames].map(Cell::get);
        Crossing { stopped, broken, datagrams: [out, into], struck, patience, traffic }
    }
}
