//! Runs the mutants of the peer, recorded and live, and counts what became of them.

use margay_models::Model;
use margay_models::mutate::coverage::{self, Fate, Sampling};
use margay_models::tree::Liberty;

use super::results::{Coverage, Mutant, Reason, Tally};
use super::{Campaign, answers};
use crate::results::{Results, Verdict};
use crate::run::Recorded;

/// `results` are those of the run that was recorded, and get the notes. Each site is mutated in so many `traces`.
pub async fn coverage(campaign: &Campaign<'_>, results: &mut Results, archive: &[Recorded], traces: usize) -> Coverage {
    let (model, sampling) =
        (&campaign.suite.model, Sampling { seed: campaign.suite.options.seed, traces, skips: true });
    let (live, notes) = answers::mutants(campaign, (results, archive), sampling).await;
    results.notes.extend(notes);
    let has_passed = |name: &str| results.case(name).is_some_and(|case| case.verdict == Verdict::Pass);
    let legal = archive.iter().filter(|recorded| recorded.is_legal && has_passed(&recorded.trace.name));
    let mut legal = Vec::from_iter(legal.map(|recorded| &recorded.trace));
    legal.dedup_by_key(|trace| &trace.name);
    let recorded = coverage::mutants(&campaign.judge(), &legal, sampling);

    let mut found = Coverage { traces: legal.len(), ..reasons(model) };
    live.iter().for_each(|mutant| found.live.count(&mutant.fate));
    live.into_iter().chain(recorded).for_each(|mutant| found.count(model, mutant));
    found.legal.retain(|reason| reason.mutants > 0);
    found.legal.sort_by_key(|reason| std::cmp::Reverse(reason.mutants));
    found
}

/// With nothing counted yet.
fn reasons(model: &Model) -> Coverage {
    let stated = |liberty: &Liberty| Reason {
        name: liberty.name.clone(),
        statement: liberty.doc.clone(),
        cites: liberty.cites.iter().map(ToString::to_string).collect(),
        scope: liberty.scope.clone(),
        mutants: 0,
    };
    let all = |wanted: bool| model.liberties.iter().filter(move |liberty| liberty.is_artifact == wanted).map(stated);
    let of_codes = answers::REASONS.map(|(name, statement)| Reason {
        name: name.into(),
        statement: statement.into(),
        cites: Vec::new(),
        scope: vec!["answer".into()],
        mutants: 0,
    });
    Coverage { legal: all(false).chain(of_codes).collect(), artifacts: all(true).collect(), ..Coverage::default() }
}

impl Coverage {
    fn count(&mut self, model: &Model, coverage::Mutant { site, how, example, case, fate }: coverage::Mutant) {
        self.all.count(&fate);
        self.by_site.entry(site.clone()).or_default().count(&fate);
        let mutant = Mutant { site, how, example, case, reason: None, rules: Vec::new() };
        match fate {
            Fate::Caught(rules) => {
                for rule in &rules {
                    let catch = self.by_rule.entry(model[*rule].name.clone()).or_default();
                    (catch.caught, catch.alone) = (catch.caught + 1, catch.alone + usize::from(rules.len() == 1));
                }
            }
            Fate::Legal { reason, disputed_by } => {
                self.legal.iter_mut().filter(|stated| stated.name == reason).for_each(|stated| stated.mutants += 1);
                let rules = Vec::from_iter(disputed_by.iter().map(|rule| model[*rule].name.clone()));
                self.disputed.extend((!rules.is_empty()).then_some(Mutant { reason: Some(reason), rules, ..mutant }));
            }
            Fate::Survived => self.survivors.push(mutant),
            Fate::Impossible(reason) => {
                self.artifacts.iter_mut().filter(|stated| stated.name == reason).for_each(|stated| stated.mutants += 1)
            }
            Fate::Implied => {}
        }
    }
}

impl Tally {
    fn count(&mut self, fate: &Fate) {
        *match fate {
            Fate::Caught(_) => &mut self.caught,
            Fate::Implied => &mut self.implied,
            Fate::Legal { .. } => &mut self.legal,
            Fate::Survived => &mut self.survived,
            Fate::Impossible(_) => &mut self.impossible,
        } += 1;
        self.disputed += usize::from(matches!(fate, Fate::Legal { disputed_by, .. } if !disputed_by.is_empty()));
        self.run = self.caught + self.survived + self.legal;
    }
}
