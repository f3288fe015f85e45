//! A seeming breach, held back until the capture shows that no missing or misplaced packet explains it.

use std::rc::Rc;

use margay_models::run::{Hindsight, Monitor};
use margay_models::tree::RuleId;
use margay_models::{Basis, Event, Side};
use margay_shims::quic::{Doubt, Observer, Proof};

use super::tally::Sighting;

/// How many packets may pass before the proof comes.
const PATIENCE: u32 = 20_000;

pub(super) struct Suspect {
    pub accuses: (RuleId, Side),
    pub sighting: Option<Sighting>,
    basis: Rc<Basis>,
    doubt: Doubt,
    /// Not needed where the matter is settled from the start.
    hindsight: Option<Hindsight>,
    is_explained: bool,
    age: u32,
}

pub(super) enum Standing {
    Open,
    Dropped,
    Proved,
}

impl Suspect {
    /// `monitor` has not yet let the event happen.
    pub fn new(
        observer: &Observer,
        monitor: &Monitor,
        rule: RuleId,
        (packet, event): (&[Event], &Event),
        basis: Rc<Basis>,
        sighting: Option<Sighting>,
    ) -> Suspect {
        let doubt = observer.doubt(packet);
        let is_settled = doubt.is_beyond_question(&basis) || observer.proof(&doubt, &basis) == Proof::Impossible;
        let hindsight = (!is_settled).then(|| Hindsight::new(monitor, rule, event));
        Suspect { accuses: (rule, event.from), sighting, basis, doubt, hindsight, is_explained: false, age: 0 }
    }

    /// Takes a later packet into account.
    pub fn witness(&mut self, observer: &Observer, packet: &[Event]) {
        self.age += 1;
        if let Some(hindsight) = &mut self.hindsight
            && observer.may_have_known(&mut self.doubt, packet)
        {
            packet.iter().for_each(|event| hindsight.admit(event));
            self.is_explained |= !hindsight.is_still_broken();
        }
    }

    pub fn standing(&self, observer: &Observer) -> Standing {
        match observer.proof(&self.doubt, &self.basis) {
            _ if self.is_explained => Standing::Dropped,
            Proof::Whole => Standing::Proved,
            Proof::Pending if self.age < PATIENCE => Standing::Open,
            _ => Standing::Dropped,
        }
    }
}
