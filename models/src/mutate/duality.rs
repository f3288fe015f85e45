//! What mutants of the peer say about mutants of the rules.
//!
//! Take a flag that a rule reads once. The rule holds with that part replaced in the most demanding way exactly if it
//! holds for both values of the flag, that is, if the peer survives the rule with the flag flipped in any one event.

use rustc_hash::FxHashMap;

use super::Operator;
use crate::Event;
use crate::run::Monitor;
use crate::tree::{EventId, Expr, Kind, RuleId};

/// For some flags, the rules that have caught a flip; or `None` once the model has been unable to judge one.
#[derive(Default)]
pub(super) struct Flips(FxHashMap<EventId, FxHashMap<usize, Option<Vec<RuleId>>>>);

/// The flag whose flips are the dual of this part's mutant.
pub(super) fn dual_of(part: &Expr, formula: &Expr) -> Option<usize> {
    let Kind::Field(flag) = part.kind else { return None };
    let mut readings = 0;
    formula.visit(&mut |node| readings += usize::from(node.kind == part.kind));
    (readings == 1).then_some(flag)
}

impl Flips {
    pub fn watch(&mut self, kind: EventId, flag: usize) {
        self.0.entry(kind).or_default().entry(flag).or_insert(Some(Vec::new()));
    }

    /// Tries each flip of an event that the monitor is about to see.
    pub fn try_on(&mut self, monitor: &Monitor, event: &Event) {
        let Some(flags) = self.0.get_mut(&event.kind) else { return };
        let anyway = monitor.assess(event).map(|found| found.broken).unwrap_or_default();
        for (flag, catchers) in flags {
            let mut flipped = event.clone();
            flipped.fields[*flag] = Operator::Flip.on_number(event.fields[*flag], 1);
            match (monitor.assess(&flipped), &mut *catchers) {
                (Ok(found), Some(known)) => {
                    let new =
                        Vec::from_iter(found.broken.into_iter().filter(|r| !anyway.contains(r) && !known.contains(r)));
                    known.extend(new);
                }
                _ => *catchers = None,
            }
        }
    }

    /// Whether the flag mattered to the rule, if the flips tell.
    pub fn mattered(&self, kind: EventId, flag: usize, rule: RuleId) -> Option<bool> {
        Some(self.0.get(&kind)?.get(&flag)?.as_ref()?.contains(&rule))
    }
}
