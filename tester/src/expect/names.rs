//! The names that a file of known results may list.

use std::collections::BTreeSet;

use margay_models::{Model, Side, nearest};

use crate::results::UNEXPLAINED_DEATH;

pub struct Names {
    pub(super) rules: BTreeSet<String>,
    /// By the side that they test.
    cases: [BTreeSet<String>; 2],
}

impl Names {
    pub fn of(model: &Model) -> Names {
        let cases = |peer: Side| {
            let written = model.scenarios_for(peer.other()).map(|case| case.name.clone());
            written.chain(model.derived_cases(peer.other()).into_iter().map(|case| case.name)).collect()
        };
        Names { rules: model.rules.iter().map(|rule| rule.name.clone()).collect(), cases: Side::BOTH.map(cases) }
    }

    pub(super) fn cases_for(&self, peer: Side) -> &BTreeSet<String> {
        &self.cases[peer as usize]
    }

    /// Beside rules and cases, there are deaths, legal twins, counterexamples, and the sides of a capture.
    pub(super) fn knows(&self, name: &str) -> bool {
        let is_case = |name| self.cases.iter().any(|cases| cases.contains(name));
        let derived = match name.rsplit_once('.') {
            Some((killer, "died")) => self.knows(killer),
            Some((case, "twin")) => is_case(case),
            Some((rule, "client" | "server" | "seen" | "broken")) => self.rules.contains(rule),
            _ => false,
        };
        derived || name == UNEXPLAINED_DEATH || self.rules.contains(name) || is_case(name)
    }

    pub(super) fn nearest(&self, name: &str) -> Option<String> {
        let sided = self.rules.iter().flat_map(|rule| Side::BOTH.map(|side| format!("{rule}.{side}")));
        let sided = Vec::from_iter(sided);
        let all = self.cases.iter().flatten().chain(&self.rules).chain(&sided).map(String::as_str);
        nearest(name, all.chain([UNEXPLAINED_DEATH])).map(String::from)
    }
}
