//! The cases that a model yields: its scenarios, and one for each way in which a single event breaks a rule.

use rustc_hash::FxHashSet;

use crate::Side;
use crate::tree::*;

impl Model {
    /// All cases for a tester that plays `tester`, in the order of their names.
    pub fn cases(&self, tester: Side) -> Vec<Scenario> {
        let mut cases = self.derived_cases(tester);
        cases.extend(self.scenarios_for(tester).cloned());
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        cases
    }

    pub fn scenarios_for(&self, tester: Side) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().filter(move |scenario| scenario.against.suits(tester))
    }

    /// The cases that no scenario spells out.
    pub fn derived_cases(&self, tester: Side) -> Vec<Scenario> {
        let (mut cases, written) = (Vec::new(), FxHashSet::from_iter(self.written_for(tester).map(|case| &*case.name)));
        for (id, rule) in (0..).map(RuleId).zip(&self.rules) {
            // Where the receiver may do as it likes, no answer could fail.
            if rule.duty.as_ref().is_none_or(|duty| duty.strength == Strength::May) {
                continue;
            }
            let ways =
                self.checks_of(id).filter_map(|(event, check)| Some((event, self.reach_for(event, check, tester)?)));
            let ways: Vec<_> = ways.collect();
            for (event, reach) in ways.iter().filter(|(event, _)| !self.has_scenario(id, *event, tester)) {
                let name =
                    if ways.len() == 1 { rule.name.clone() } else { format!("{}.{}", rule.name, self[*event].name) };
                if !written.contains(&*name) {
                    cases.push(self.derived_case(name, id, *event, reach, tester));
                }
            }
        }
        cases
    }

    /// The rule that a case is named after.
    pub fn namesake(&self, case: &Scenario) -> Option<RuleId> {
        self.rules.iter().position(|rule| case.is_named_after(rule)).map(RuleId)
    }

    /// The scenario named `RULE.control`.
    pub fn control_of(&self, rule: RuleId, tester: Side) -> Option<&Scenario> {
        self.scenarios_for(tester).find(|case| case.is_control() && case.is_named_after(&self[rule]))
    }

    /// The first way to send the event under which the check does not hold by its constants alone.
    fn reach_for(&self, event: EventId, check: &Check, tester: Side) -> Option<&Reach> {
        let breaks = check.when.and(&check.guard.negated());
        let reaches = self.reaches.iter().filter(|reach| reach.against.suits(tester));
        reaches.filter(|reach| self.is_a(event, reach.pattern.event)).find(|reach| {
            let known = |node: &Expr| match node.kind {
                Kind::From => Some(Expr::constant(tester as u64, Type::SIDE)),
                Kind::Field(index) => reach.pattern.pins.iter().find_map(|pin| match pin {
                    (pinned, Value::Expr(value)) if *pinned == index => Some(value.clone()),
                    _ => None,
                }),
                _ => None,
            };
            breaks.substitute(&known).value() != Some(0)
        })
    }

    /// The scenarios that take the place of derived cases. What needs one against a server needs one against a client.
    fn written_for(&self, tester: Side) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().filter(move |scenario| scenario.against.suits(tester) || tester == Side::Server)
    }

    fn has_scenario(&self, id: RuleId, event: EventId, tester: Side) -> bool {
        self.written_for(tester).filter_map(|scenario| scenario.steps.last()).any(|step| match &step.kind {
            StepKind::Break { rule, pattern } => *rule == id && pattern.event == event,
            StepKind::BreakBy { rule, .. } => *rule == id,
            _ => false,
        })
    }

    fn derived_case(&self, name: String, id: RuleId, event: EventId, reach: &Reach, tester: Side) -> Scenario {
        let rule = &self[id];
        let pins = if reach.pins_text.is_empty() { String::new() } else { format!(" {{ {} }}", reach.pins_text) };
        let last = Step {
            text: format!("break {} with {}{pins};", rule.name, self[event].name),
            kind: StepKind::Break { rule: id, pattern: Pattern { event, pins: reach.pattern.pins.clone() } },
        };
        let steps = reach.steps.iter().cloned().chain([last]).collect();
        Scenario {
            name,
            doc: String::new(),
            span: rule.span,
            perilous: false,
            against: Against::only(tester.other()),
            cites: Vec::new(),
            steps,
        }
    }
}
