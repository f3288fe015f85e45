//! What there is to prove of a model.

use itertools::Itertools;

use super::goal::{Goal, Mishap, passes};
use super::translate::{Scope, Translator};
use crate::Span;
use crate::tree::*;

/// One statement about a machine, over all the events that bear on it.
pub struct Obligation<'m> {
    pub subject: Subject<'m>,
    pub demand: Demand,
    pub goals: Vec<Goal<'m>>,
}

/// The piece of a model that an obligation is about.
#[derive(Clone)]
pub struct Subject<'m> {
    pub machine: MachineId,
    pub name: String,
    pub doc: &'m str,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    HoldsAtStart,
    IsKept,
    PropertyHolds,
    NoOverflow,
    ValueFits,
    KeyFits,
    CanHold,
    CanBreak,
    CanBeOwed,
    CanBeMet,
    CanHappen,
}

impl Demand {
    /// Whether some goal is to be reachable, rather than none.
    pub fn wants_example(self) -> bool {
        use Demand::*;
        matches!(self, CanHold | CanBreak | CanBeOwed | CanBeMet | CanHappen)
    }

    /// The demand in words, and its failure.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Demand::HoldsAtStart => ("the initial state has the invariant", "the initial state lacks the invariant"),
            Demand::IsKept => ("the invariant is kept", "an event that passes every check breaks the invariant"),
            Demand::PropertyHolds => ("the property holds", "an event that passes every check breaks the property"),
            Demand::NoOverflow => ("no number leaves its range", "a number can fall below 0 or rise above 2^64 - 1"),
            Demand::ValueFits => ("the value fits its type", "the value can be too large for the variable's type"),
            Demand::KeyFits => ("the key fits its type", "the key can be too large for its type"),
            Demand::CanHold => ("the rule can hold", "the rule can never hold"),
            Demand::CanBreak => ("the rule can be broken", "the rule can never be broken"),
            Demand::CanBeOwed => ("the obligation can be owed", "the obligation can never be owed"),
            Demand::CanBeMet => ("the obligation can be met", "the obligation can never be met"),
            Demand::CanHappen => {
                ("the update can happen", "the update can never happen, so what is proved of it is vacuous")
            }
        }
    }
}

impl<'m> Subject<'m> {
    fn new(model: &Model, machine: MachineId, name: &str, doc: &'m str, span: Span) -> Self {
        Subject { machine, name: format!("{}.{name}", model[machine].name), doc, span }
    }

    pub fn rule(model: &Model, rule: &'m Rule) -> Self {
        Subject::new(model, rule.machine, rule.last_name(), &rule.doc, rule.span)
    }

    /// `file:line`
    pub fn place(&self, model: &Model) -> String {
        format!("{}:{}", model.files[self.span.file as usize].name, self.span.position(&model.files).0)
    }
}

pub fn all(model: &Model) -> Vec<Obligation<'_>> {
    let mut obligations = Vec::new();
    for machine in (0..model.machines.len()).map(MachineId) {
        let handled = model.concrete_events().flat_map(|id| model[id].transitions.iter().map(move |t| (id, t)));
        let transitions = handled.filter(|(_, transition)| transition.machine == machine).collect();
        let mut list = List { model, machine, transitions, obligations: &mut obligations };
        list.claims();
        (0..model.rules.len()).map(RuleId).filter(|id| model[*id].machine == machine).for_each(|id| list.rule(id));
        list.updates();
        list.notes();
    }
    obligations
}

/// Lists one machine's obligations.
struct List<'m, 'o> {
    model: &'m Model,
    machine: MachineId,
    transitions: Vec<(EventId, &'m Transition)>,
    obligations: &'o mut Vec<Obligation<'m>>,
}

/// An update, with the goal that its machine moves.
type Site<'m> = (Goal<'m>, &'m Update);

impl<'m> List<'m, '_> {
    fn claims(&mut self) {
        let (model, machine, transitions) = (self.model, self.machine, self.transitions.clone());
        let subject = |claim: &'m Claim| Subject::new(model, machine, &claim.name, &claim.doc, claim.span);
        let refuting = |claim, &(event, t)| Goal::taking(event, t).with(Mishap::Refutes(claim, Some(t)));
        for claim in &model[machine].invariants {
            let start = Goal { event: None, given: Vec::new(), mishap: Some(Mishap::Refutes(claim, None)) };
            self.add(&subject(claim), Demand::HoldsAtStart, [start]);
            let writers = transitions.iter().filter(|(_, transition)| !transition.updates.is_empty());
            self.add(&subject(claim), Demand::IsKept, writers.map(|on| refuting(claim, on)));
        }
        for claim in &model[machine].properties {
            self.add(&subject(claim), Demand::PropertyHolds, transitions.iter().map(|on| refuting(claim, on)));
        }
    }

    fn rule(&mut self, id: RuleId) {
        let (model, sites) = (self.model, self.sites());
        let subject = Subject::rule(model, &model[id]);
        let checks: Vec<_> = model.checks_of(id).map(|(event, check)| (Goal::on(event), check)).collect();
        let timed = model[id].within.is_some();
        if !timed || !checks.is_empty() {
            let overflows = checks.iter().filter_map(|(goal, check)| overflow(model, goal, &passes(check)));
            self.add(&subject, Demand::NoOverflow, overflows);
            self.add(&subject, Demand::CanHold, checks.iter().map(|(goal, c)| goal.and([c.when.clone(), passes(c)])));
            self.add(&subject, Demand::CanBreak, checks.iter().map(|(goal, c)| goal.and([passes(c).negated()])));
        }
        let own = || sites.iter().filter(|(_, update)| model[update.var].obligation == Some(id));
        if model[self.machine].variables.iter().any(|variable| variable.obligation == Some(id)) {
            let owes = own().filter(|(_, update)| matches!(update.change, Change::Set(_)));
            self.add(&subject, Demand::CanBeOwed, owes.map(happens));
        }
        if timed {
            let owed = |update: &Update| Expr::new(Kind::Has(update.var, update.key.clone()), Type::Bool);
            let meets = own().filter(|(_, update)| update.change == Change::Delete && !update.cancels);
            self.add(&subject, Demand::CanBeMet, meets.map(|site| happens(site).and([owed(site.1)])));
        }
    }

    fn updates(&mut self) {
        let (model, sites) = (self.model, self.sites());
        for first in sites.iter().map(|(_, update)| *update).unique_by(|update| (update.span.file, update.span.start)) {
            let variable = &model[first.var];
            let subject = Subject::new(model, self.machine, &variable.name, "", first.span);
            let (mut overflows, mut values, mut keys, mut examples) = (vec![], vec![], vec![], vec![]);
            for site @ (moves, update) in sites.iter().filter(|(_, update)| update.span == first.span) {
                let happens = happens(site);
                let goals = std::iter::once(moves).chain(std::iter::repeat(&happens));
                overflows.extend(goals.zip(update.operands()).filter_map(|(goal, expr)| overflow(model, goal, expr)));
                if let (Change::Set(value), Holds::Value { domain, .. }) = (&update.change, variable.holds) {
                    values.extend(misfit(&happens, value, domain));
                }
                if matches!(update.change, Change::Set(_) | Change::InsertRange(..)) {
                    keys.extend(update.key.iter().zip(&variable.keys).filter_map(|(k, d)| misfit(&happens, k, *d)));
                }
                examples.push(happens);
            }
            self.add(&subject, Demand::NoOverflow, overflows);
            self.add(&subject, Demand::ValueFits, values);
            self.add(&subject, Demand::KeyFits, keys);
            self.add(&subject, Demand::CanHappen, examples);
        }
    }

    /// The conditions of `steer`, `excuse` and `risk` are evaluated whether or not the checks pass.
    fn notes(&mut self) {
        let (model, Machine { name, span, .. }) = (self.model, &self.model[self.machine]);
        let name = format!("{name} (a steer, excuse or risk)");
        let notes = self.transitions.iter().flat_map(|(event, t)| t.notes.iter().map(move |note| (*event, note)));
        let goals: Vec<_> = notes.filter_map(|(event, note)| overflow(model, &Goal::on(event), &note.when)).collect();
        self.add(&Subject { machine: self.machine, name, doc: "", span: *span }, Demand::NoOverflow, goals);
    }

    fn sites(&self) -> Vec<Site<'m>> {
        let sites = |&(event, t): &(_, &'m Transition)| t.updates.iter().map(move |u| (Goal::taking(event, t), u));
        self.transitions.iter().flat_map(sites).collect()
    }

    fn add(&mut self, subject: &Subject<'m>, demand: Demand, goals: impl IntoIterator<Item = Goal<'m>>) {
        let goals: Vec<_> = goals.into_iter().collect();
        if demand.wants_example() || !goals.is_empty() {
            self.obligations.push(Obligation { subject: subject.clone(), demand, goals });
        }
    }
}

fn happens<'m>((moves, update): &Site<'m>) -> Goal<'m> {
    moves.and([update.when.clone()])
}

/// `None` if the expression does no arithmetic that could overflow.
fn overflow<'m>(model: &Model, goal: &Goal<'m>, expr: &Expr) -> Option<Goal<'m>> {
    let defined = Translator::new(model).translate(expr, Scope::before(goal.event)).defined;
    (!defined.is(true)).then(|| goal.with(Mishap::Overflows(expr.clone())))
}

/// `None` if the type checker has already seen to it.
fn misfit<'m>(goal: &Goal<'m>, value: &Expr, domain: Domain) -> Option<Goal<'m>> {
    let size = match domain.ty {
        Type::Int => value.clone(),
        Type::Bytes => Expr::new(Kind::Len(value.clone()), Type::Int),
        Type::Bool | Type::Enum(_) => return None,
    };
    let too_large = Expr::binary(Op::Gt, size, Expr::constant(domain.max, Type::Int));
    (too_large.value() != Some(0)).then(|| goal.and([too_large]))
}
