//! The function for one machine and one type of event, and its contract.

use std::collections::BTreeSet;

use super::dialect::Contract;
use super::expr::Printer;
use super::machine::braced;
use super::{Crate, Dialect};
use crate::export::{comment, indented, joined, reads};
use crate::tree::{Change, Check, EventId, Expr, Holds, MachineId, Op, Transition, Type, Update};

/// A transition, with what it is called and what it takes.
pub(super) struct Step<'m> {
    pub transition: &'m Transition,
    pub event: EventId,
    pub name: String,
    /// The name of the predicate that says whether the event keeps the rules.
    pub allows: String,
    /// The other machines that it reads.
    pub others: BTreeSet<MachineId>,
}

impl<'m> Crate<'m> {
    pub fn steps(&self, machine: MachineId) -> Vec<Step<'m>> {
        let mut names = self.names.in_module.clone();
        let steps = reads::transitions(self.model, machine).map(|(event, transition)| Step {
            transition,
            event,
            name: names.snake(&format!("on_{}", self.model[event].name)),
            allows: names.snake(&format!("allows_{}", self.model[event].name)),
            others: reads::other_machines(&reads::in_transition(transition), machine),
        });
        steps.collect()
    }

    pub fn transition(&self, step: &Step) -> String {
        let Transition { machine, checks, updates, .. } = step.transition;
        let printer = Printer { event: Some(step.event), ..self.code(*machine) };
        let mut body = String::new();
        if !checks.is_empty() {
            body += "let mut broken = Vec::new();\n";
            body += &guarded(printer, checks, |check| &check.when, |check| self.check(printer, check));
            body += "if broken.len() > 0 {\n    return Err(Error::Broken(broken));\n}\n";
        }
        if updates.is_empty() {
            body += "Ok(copy(state))";
        } else {
            body += "let mut next = copy(state);\n";
            body += &guarded(printer, updates, |update| &update.when, |update| self.update(printer, update));
            body += "Ok(next)";
        }
        let signature = format!("pub fn {}({}) -> Result<State, Error>", step.name, self.parameters(step));
        self.dialect.function(&signature, &self.contract(step), &body) + &self.allows(step, printer)
    }

    fn parameters(&self, step: &Step) -> String {
        let others = step.others.iter().map(|id| format!("{0}: &super::{0}::State, ", self.names.machine(*id)));
        format!("state: &State, {}from: Side, event: &events::{}", joined(others, ""), self.names.event(step.event))
    }

    fn check(&self, printer: Printer, check: &Check) -> String {
        let rule = &self.model[check.rule];
        let test = format!("if {}", printer.print(&check.guard.negated()));
        comment("//", &rule.doc) + &braced(&test, &format!("broken.push({:?});", rule.name)) + "\n"
    }

    fn update(&self, printer: Printer, update: &Update) -> String {
        let place = format!("next.{}", self.names.variable(update.var));
        let key = printer.key(&update.key);
        let bounds = |low, high| format!("{key}, {}, {}", printer.print(low), printer.print(high));
        let value = match (&update.change, self.is_plain(update.var)) {
            (Change::Set(value), true) => self.storable(printer, update, value),
            (Change::Set(value), false) => {
                format!("{place}.with({key}, Some({}))", self.storable(printer, update, value))
            }
            (Change::Delete, true) | (Change::Clear, _) => self.empty(update.var),
            (Change::Delete, false) => format!("{place}.with({key}, None)"),
            (Change::InsertRange(low, high), _) => format!("{place}.with({})", bounds(low, high)),
            (Change::RemoveRange(low, high), _) => format!("{place}.without({})", bounds(low, high)),
        };
        format!("{place} = {value};\n")
    }

    /// A value that is refused unless it lies in the variable's domain.
    fn storable(&self, printer: Printer, update: &Update, value: &Expr) -> String {
        match self.model[update.var].holds {
            Holds::Value { domain, .. } if reads::within(value.clone(), domain).value() != Some(1) => {
                let test = if domain.ty == Type::Bytes { "within_length" } else { "within" };
                format!("{test}({}, {})?", printer.print(value), self.constant(domain.max, Type::Int))
            }
            _ => printer.print(value),
        }
    }

    fn contract(&self, step: &Step) -> Contract {
        let machine = step.transition.machine;
        let valid = if self.dialect == Dialect::Kani { "valid_where_stored" } else { "valid" };
        let mut requires = Vec::from_iter(self.has_invariant(machine).then(|| format!("{valid}(state)")));
        let others = step.others.iter().filter(|id| self.has_invariant(**id));
        requires.extend(others.map(|id| format!("super::{0}::{valid}({0})", self.names.machine(*id))));
        requires.extend(self.fields_in_bounds(step.event).map(|_| "event.in_bounds()".to_owned()));

        let others = joined(step.others.iter().map(|id| format!("{}, ", self.names.machine(*id))), "");
        let allows = self.states_rules(step).then(|| format!("{}(state, {others}from, event)", step.allows));
        let refused = match &allows {
            Some(allows) => format!("!{allows}"),
            None if step.transition.checks.is_empty() => "false".into(),
            None => "!rules.is_empty()".into(),
        };
        let next = if self.dialect.has_logic() { "&next" } else { "next" };
        let mut accepted = Vec::from_iter(allows);
        accepted.extend(self.has_invariant(machine).then(|| format!("valid({next})")));
        accepted.extend((!self.model[machine].properties.is_empty()).then(|| format!("follows(state, {next})")));
        if step.transition.updates.is_empty() && !self.model[machine].variables.is_empty() && self.dialect.has_logic() {
            accepted.push("next == *state".into());
        }
        let accepted = if accepted.is_empty() { "true".into() } else { accepted.join(" && ") };
        let arms =
            format!("Ok(next) => {accepted},\nErr(Error::Broken(rules)) => {refused},\nErr(Error::Overflow) => false,");

        let requires = requires.into_iter().map(|clause| ("requires", clause));
        requires.chain([("ensures", braced("match result", &arms))]).collect()
    }

    /// In a contract for Kani, the rules would only be the function's own code again.
    fn states_rules(&self, step: &Step) -> bool {
        self.dialect.has_logic() && !step.transition.checks.is_empty()
    }

    fn allows(&self, step: &Step, printer: Printer) -> String {
        if !self.states_rules(step) {
            return String::new();
        }
        let rules = step.transition.checks.iter().map(|check| {
            let kept = Expr::binary(Op::Or, check.when.negated(), check.guard.clone());
            printer.for_contract().operand(&kept, Some(Op::And))
        });
        self.dialect.predicate(&step.allows, &self.parameters(step), &joined(rules, "\n    && "))
    }
}

/// Statements under their conditions. Neighbours that have the same condition share one `if`.
fn guarded<T>(printer: Printer, items: &[T], when: impl Fn(&T) -> &Expr, statement: impl Fn(&T) -> String) -> String {
    let blocks = items.chunk_by(|a, b| when(a) == when(b)).map(|group| {
        let statements = joined(group.iter().map(&statement), "");
        match when(&group[0]) {
            always if always.value() == Some(1) => statements,
            condition => format!("if {} {{\n{}}}\n", printer.print(condition), indented(&statements)),
        }
    });
    joined(blocks, "")
}
