//! Every requirement of a protocol's RFCs, and whether the model checks it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::tree::{Citation, Model, Rule, RuleId};
use crate::{Diagnostic, Side, Source, examples, sources};

#[derive(Debug, Serialize)]
pub struct Requirement {
    pub id: &'static str,
    /// MUST or SHOULD.
    pub level: &'static str,
    pub status: Status,
    pub rules: Vec<String>,
    /// The cases of legal traffic that fail if it is broken.
    pub cases: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Checked,
    Unobservable,
    Open,
}

impl Status {
    pub const ALL: [Status; 3] = [Status::Checked, Status::Unobservable, Status::Open];

    pub fn name(self) -> &'static str {
        ["checked", "unobservable", "open"][self as usize]
    }
}

impl Rule {
    /// What it cites of the sender, and of the receiver.
    pub fn all_cites(&self) -> impl Iterator<Item = &Citation> {
        self.cites.iter().chain(self.duty.iter().flat_map(|duty| &duty.answers.cites))
    }
}

/// The rows of one of the protocol's tables, split at tabs.
fn table(protocol: &str, name: &str) -> impl Iterator<Item = Vec<&'static str>> + use<> {
    let text = sources::built_in_text(protocol, &format!("ledger/{name}.tsv")).unwrap_or_default();
    text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t').collect())
}

/// For the name of another tester's test: the side that it tests and the patterns of the cases that do its job, or why
/// there are none.
pub fn counterparts(protocol: &str, name: &str) -> Option<Result<(Side, Vec<&'static str>), &'static str>> {
    let row = table(protocol, "counterparts").find(|row| row[0].split(' ').any(|known| known == name))?;
    let peer = Side::BOTH.into_iter().find(|side| side.to_string() == row[1]);
    Some(peer.map(|peer| (peer, row[2].split(' ').collect())).ok_or(row[2]))
}

/// Every name that [`counterparts`] knows.
pub fn counterpart_names(protocol: &str) -> impl Iterator<Item = &'static str> + use<> {
    table(protocol, "counterparts").flat_map(|row| row[0].split(' '))
}

/// What is known without a model: each is unobservable or open.
///
/// In the order of the RFCs. Empty for a protocol that has no list of requirements.
pub fn catalogue(protocol: &str) -> Vec<Requirement> {
    let reasons: BTreeMap<_, _> = table(protocol, "reasons").map(|row| (row[0], (row[1], row[2]))).collect();
    Vec::from_iter(table(protocol, "requirements").map(|row| {
        let (kind, reason) = reasons.get(row[0]).copied().unzip();
        let status = if kind == Some("unobservable") { Status::Unobservable } else { Status::Open };
        Requirement { id: row[0], level: row[1], status, rules: Vec::new(), cases: Vec::new(), reason }
    }))
}

/// The [`catalogue`], with what the model checks.
///
/// A built-in rule is known to trip and to hold in margay's own tests. Any other counts once the examples show it so.
pub fn requirements(model: &Arc<Model>) -> Result<Vec<Requirement>, Diagnostic> {
    let (shown, built_in) = (examples::run(model)?, Source::built_in(&model.protocol));
    let is_tested = |id: &RuleId| {
        built_in.iter().any(|source| source.text == model.files[model[*id].span.file as usize].text)
            || shown.tripped.contains(id) && shown.held.contains(id)
    };
    let mut citing: BTreeMap<String, [Vec<String>; 2]> = BTreeMap::new();
    let mut note = |cite: &Citation, kind: usize, name: &String| {
        let names = &mut citing.entry(cite.to_string()).or_default()[kind];
        names.extend((!names.contains(name)).then(|| name.clone()));
    };
    for rule in (0..model.rules.len()).map(RuleId).filter(is_tested).map(|id| &model[id]) {
        rule.all_cites().for_each(|cite| note(cite, 0, &rule.name));
    }
    for case in &model.scenarios {
        case.cites.iter().for_each(|cite| note(cite, 1, &case.name));
    }

    Ok(Vec::from_iter(catalogue(&model.protocol).into_iter().map(|listed| match citing.remove(listed.id) {
        Some([rules, cases]) => Requirement { status: Status::Checked, rules, cases, reason: None, ..listed },
        None => listed,
    })))
}
