//! Scenarios, the ways to reach events, and examples.

use super::Checker;
use super::calls::wrong_count;
use super::names::{Access, Scope, twice, unknown};
use crate::Side;
use crate::diagnostic::{Checked, Span};
use crate::syntax::ast::{self, ExampleStep, Name, StepKind as Written};
use crate::tree::*;

/// The most lines that an example may have, with those that it takes from others.
const MAX_EXAMPLE_LINES: usize = 10_000;

/// Where a list of steps stands, which decides what it may hold.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    Inner,
    Move,
    Routine,
    Stimulus,
}

fn tester_scope<'a>() -> Scope<'a> {
    let mut scope = Scope::new(None, Access::Everything);
    let me = Expr::new(Kind::From, Type::SIDE);
    scope.bind("peer", me.other_side());
    scope.bind("me", me);
    scope
}

impl<'a> Checker<'a> {
    pub fn reach(&mut self, pattern: &'a ast::Pattern, against: Against, steps: &'a [ast::Step]) -> Checked<()> {
        let pins = pattern.pins.iter().map(|(name, value)| self.text(name.span.to(value.span)));
        let pins_text = pins.collect::<Vec<_>>().join(", ");
        let pattern = self.pattern(pattern, &tester_scope())?;
        let steps = self.steps(steps, Place::Inner, &tester_scope())?;
        self.model.reaches.push(Reach { pattern, pins_text, against, steps });
        Ok(())
    }

    pub fn scenario(&mut self, file: &ast::File, syntax: &'a ast::Scenario) -> Checked<()> {
        if syntax.steps.is_empty() {
            return Err(syntax.name.span.mistake("this scenario would test nothing", "give it at least one step"));
        }
        let scenario = Scenario {
            name: file.qualify(&syntax.name.text),
            doc: syntax.doc.clone(),
            span: syntax.name.span,
            perilous: syntax.perilous,
            against: syntax.against,
            cites: syntax.cites.clone(),
            steps: self.steps(&syntax.steps, Place::Top, &tester_scope())?,
        };
        let is_rival = |other: &&Scenario| other.is_probe() && other.name != scenario.name;
        if scenario.is_probe()
            && let Some(other) = self.model.scenarios.iter().find(is_rival)
        {
            let hint = format!("`{}` is the probe already; end this name otherwise", other.name);
            return Err(syntax.name.span.mistake("a model has one scenario named `probe`", hint));
        }
        // A saved counterexample is in no layer, and takes the place of the scenario that it came from.
        match self.model.scenarios.iter_mut().find(|other| other.name == scenario.name) {
            Some(other) if file.module.len() <= 1 && other.span.file != scenario.span.file => *other = scenario,
            Some(_) => return Err(twice("scenario", &syntax.name)),
            None => self.model.scenarios.push(scenario),
        }
        Ok(())
    }

    pub fn checked_move(&mut self, step: &'a ast::Step) -> Checked<Step> {
        let kind = match self.step(&step.kind, Place::Move, &mut tester_scope())? {
            StepKind::If(condition, steps) => StepKind::Move(condition, steps),
            _ => {
                return Err(step
                    .span
                    .mistake("a move starts with `if`", "say when it can be made, or write `if true`"));
            }
        };
        Ok(Step { kind, text: self.text(step.span).replace('\n', "\n    ") })
    }

    pub fn routine(&mut self, steps: &'a [ast::Step]) -> Checked<Vec<Step>> {
        self.steps(steps, Place::Routine, &tester_scope())
    }

    fn text(&self, span: Span) -> &str {
        &self.model.files[span.file as usize].text[span.range()]
    }

    fn steps(&mut self, list: &'a [ast::Step], place: Place, outer: &Scope<'a>) -> Checked<Vec<Step>> {
        let mut scope = outer.clone();
        let mut steps = Vec::new();
        for (index, step) in list.iter().enumerate() {
            let breaks = matches!(step.kind, Written::Break(..) | Written::BreakBy(..));
            if breaks && (place != Place::Top || index + 1 != list.len()) {
                let hint = "the answer to it decides the case, so make it the scenario's last step";
                return Err(step.span.mistake("`break` cannot stand here", hint));
            }
            if place == Place::Stimulus
                && !matches!(step.kind, Written::Send(_) | Written::Act(..) | Written::Pause(..))
            {
                let message = "only `send`, `pause` and actions can stand here";
                return Err(step.span.mistake(message, "move it before the `break`"));
            }
            if place == Place::Move && matches!(step.kind, Written::Walk(..)) {
                return Err(step
                    .span
                    .mistake("a move cannot hold a walk", "name its events in the walk that makes the move"));
            }
            if place == Place::Routine {
                if matches!(step.kind, Written::Use(_) | Written::Let(..) | Written::Walk(..)) {
                    let hint = "put it in the scenario that uses the routine";
                    return Err(step.span.mistake("a routine cannot hold `use`, `let` or `walk`", hint));
                }
                self.spend(step.span.range().len().div_ceil(8), step.span)?;
            }
            match &step.kind {
                Written::Use(name) => steps.extend(self.routine(self.routines.find(name)?)?),
                kind => {
                    steps.push(Step { kind: self.step(kind, place, &mut scope)?, text: self.text(step.span).into() })
                }
            }
        }
        Ok(steps)
    }

    fn step(&mut self, step: &'a Written, place: Place, scope: &mut Scope<'a>) -> Checked<StepKind> {
        Ok(match step {
            Written::Act(name, arguments) => {
                let action = self.actions.find(name)?;
                let types = self.model[action].parameters.clone();
                if types.len() != arguments.len() {
                    return Err(wrong_count(name, types.len(), arguments.len()));
                }
                let typed = arguments.iter().zip(types).map(|(argument, ty)| self.typed(argument, ty, scope));
                StepKind::Act(action, typed.collect::<Checked<_>>()?)
            }
            Written::Send(pattern) => StepKind::Send(self.concrete_pattern(pattern, scope)?),
            Written::Provoke(pattern) => StepKind::Provoke(self.concrete_pattern(pattern, scope)?),
            Written::Reconnect => StepKind::Reconnect,
            Written::Use(name) => return Err(name.span.mistake("`use` cannot stand here", "put it in a block")),
            Written::Break(name, pattern) => self.generated_break(name, pattern.as_ref(), scope)?,
            Written::BreakBy(name, steps, twin) => StepKind::BreakBy {
                rule: self.rule_named(name)?,
                steps: self.steps(steps, Place::Stimulus, scope)?,
                twin: self.steps(twin, Place::Stimulus, scope)?,
            },
            Written::Walk(length, names) => {
                let mut choices = Choices::default();
                for name in names {
                    match self.moves.get(&name.text) {
                        Some(step) => choices.moves.push(self.checked_move(step)?),
                        None => choices.events.push(self.concrete_event(name)?),
                    }
                }
                StepKind::Walk(self.typed(length, Type::Int, scope)?, choices)
            }
            Written::Let(name, value) => {
                let (slot, value) = (scope.locals.len(), self.value(value, scope)?);
                scope.bind(&name.text, Expr::new(Kind::Local(slot), value.ty));
                StepKind::Let(slot, value)
            }
            Written::While(condition, body) | Written::If(condition, body) => {
                let kind = if matches!(step, Written::If(..)) { StepKind::If } else { StepKind::While };
                let inside = if matches!(place, Place::Move | Place::Routine) { place } else { Place::Inner };
                kind(self.typed(condition, Type::Bool, scope)?, self.steps(body, inside, scope)?)
            }
            Written::Need(condition, why) => StepKind::Need(self.typed(condition, Type::Bool, scope)?, why.clone()),
            Written::Await(condition, why) => StepKind::Await(self.typed(condition, Type::Bool, scope)?, why.clone()),
            Written::Pause(time, until) => StepKind::Pause(
                self.typed(time, Type::Int, scope)?,
                until.as_ref().map_or(Ok(Expr::truth(false)), |until| self.typed(until, Type::Bool, scope))?,
            ),
        })
    }

    fn generated_break(&mut self, name: &Name, with: Option<&'a ast::Pattern>, scope: &Scope<'a>) -> Checked<StepKind> {
        let rule = self.rule_named(name)?;
        let events: Vec<EventId> = self.model.checks_of(rule).map(|(event, _)| event).collect();
        let pattern = match with {
            Some(pattern) => Some(self.concrete_pattern(pattern, scope)?),
            None => events.first().map(|event| Pattern { event: *event, pins: Vec::new() }),
        };
        let pattern = pattern.filter(|pattern| events.contains(&pattern.event)).ok_or_else(|| {
            let names: Vec<&str> = events.iter().map(|event| &*self.model[*event].name).collect();
            let hint =
                format!("it is checked on: {}", if names.is_empty() { "no event".into() } else { names.join(", ") });
            with.map_or(name.span, |with| with.event.span).mistake(format!("this cannot break `{}`", name.text), hint)
        })?;
        Ok(StepKind::Break { rule, pattern })
    }

    fn rule_named(&self, name: &Name) -> Checked<RuleId> {
        self.model.rule_named(&name.text).ok_or_else(|| {
            let full = self.model.rules.iter().map(|rule| &*rule.name);
            let short = full.clone().filter_map(|name| Some(name.split_once('.')?.1));
            unknown("rule", &name.text, name.span, full.chain(short))
        })
    }

    fn concrete_event(&self, name: &Name) -> Checked<EventId> {
        let event = self.events.find(name)?;
        let abstract_event = || name.span.mistake("other events extend this one", "name one of those");
        self.model[event].concrete.then_some(event).ok_or_else(abstract_event)
    }

    fn concrete_pattern(&mut self, pattern: &'a ast::Pattern, scope: &Scope<'a>) -> Checked<Pattern> {
        self.concrete_event(&pattern.event)?;
        self.pattern(pattern, scope)
    }

    fn pattern(&mut self, pattern: &'a ast::Pattern, scope: &Scope<'a>) -> Checked<Pattern> {
        let event = self.events.find(&pattern.event)?;
        let mut pins: Vec<(usize, Value)> = Vec::new();
        for (name, value) in &pattern.pins {
            let index = self.field_index(event, name)?;
            let Field { domain, freedom, .. } = self.model[event].fields[index];
            if pins.iter().any(|(pinned, _)| *pinned == index) || matches!(freedom, Freedom::Constant(_)) {
                return Err(name.span.mistake(format!("`{}` already has its value", name.text), "remove this one"));
            }
            pins.push((index, self.field_value(value, domain, scope)?));
        }
        Ok(Pattern { event, pins })
    }

    pub fn example(&mut self, name: &Name, steps: &'a [ExampleStep]) -> Checked<()> {
        let mut lines = Vec::new();
        for step in steps {
            match step {
                ExampleStep::Use(other) => {
                    let examples = &self.model.examples;
                    let missing =
                        || unknown("earlier example", &other.text, other.span, examples.iter().map(|e| &*e.name));
                    let found = examples.iter().find(|example| example.name == other.text).ok_or_else(missing)?;
                    lines.extend(found.lines.iter().filter(|line| line.expect.is_none()).cloned());
                }
                ExampleStep::Reconnect(span) => lines.push(ExampleLine { span: *span, event: None, expect: None }),
                ExampleStep::Happen(side, pattern) => {
                    lines.push(ExampleLine { span: side.span, event: Some(self.sent(side, pattern)?), expect: None });
                }
                ExampleStep::Expect(trips, rule, event) => lines.push(ExampleLine {
                    span: rule.span,
                    event: event.as_ref().map(|(side, pattern)| self.sent(side, pattern)).transpose()?,
                    expect: Some((self.rule_named(rule)?, *trips)),
                }),
            }
            if lines.len() > MAX_EXAMPLE_LINES {
                return Err(name
                    .span
                    .mistake("this example is too long", format!("the limit is {MAX_EXAMPLE_LINES} lines")));
            }
        }
        if self.model.examples.iter().any(|example| example.name == name.text) {
            return Err(twice("example", name));
        }
        self.model.examples.push(Example { name: name.text.clone(), lines });
        Ok(())
    }

    fn sent(&mut self, side: &Name, pattern: &'a ast::Pattern) -> Checked<(Side, Pattern)> {
        let found = Side::BOTH.into_iter().find(|known| known.to_string() == side.text);
        let side = found.ok_or_else(|| unknown("side", &side.text, side.span, ["client", "server"]))?;
        Ok((side, self.concrete_pattern(pattern, &tester_scope())?))
    }
}
