//! Which requirements a run put to the test, by RFC and section.

use std::collections::BTreeSet;

use margay_models::ledger::{self, Requirement, Status};
use margay_models::tree::Citation;
use serde::Serialize;

#[derive(Serialize)]
pub struct Rfc {
    number: u32,
    counts: Counts,
    sections: Vec<Section>,
}

#[derive(Serialize)]
struct Section {
    name: String,
    url: String,
    counts: Counts,
}

#[derive(Serialize, Default)]
struct Counts {
    exercised: usize,
    missed: usize,
    unobservable: usize,
}

/// Empty for a protocol that has no list of requirements.
pub fn by_section(protocol: &str, exercised: &BTreeSet<String>) -> Vec<Rfc> {
    let ledger = ledger::catalogue(protocol);
    let cited = Vec::from_iter(ledger.iter().filter_map(|listed| Some((Citation::parse(listed.id)?, listed))));
    let count = |group: &[(Citation, &Requirement)]| {
        let mut counts = Counts::default();
        for (_, requirement) in group {
            *match requirement.status {
                _ if exercised.contains(requirement.id) => &mut counts.exercised,
                Status::Unobservable => &mut counts.unobservable,
                Status::Checked | Status::Open => &mut counts.missed,
            } += 1;
        }
        counts
    };
    Vec::from_iter(cited.chunk_by(|(a, _), (b, _)| a.rfc == b.rfc).map(|rfc| {
        let sections = rfc.chunk_by(|(a, _), (b, _)| a.section == b.section).map(|group| {
            let cite = &group[0].0;
            Section { name: cite.section.clone(), url: cite.url(), counts: count(group) }
        });
        Rfc { number: rfc[0].0.rfc, counts: count(rfc), sections: sections.collect() }
    }))
}
