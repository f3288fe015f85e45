//! A machine's state, claims and handlers.

use std::time::Duration;

use super::Checker;
use super::names::{Access, Binding, Scope, twice};
use super::statements::Body;
use crate::diagnostic::Checked;
use crate::syntax::ast::{self, Heading, Name};
use crate::tree::*;

impl<'a> Checker<'a> {
    pub fn define_state(&mut self, file: &ast::File, syntax: &'a ast::Machine) -> Checked<()> {
        let id = MachineId(self.model.machines.len());
        self.model.machines.push(Machine {
            name: syntax.name.text.clone(),
            doc: syntax.doc.clone(),
            span: syntax.name.span,
            lasting: syntax.lasting,
            variables: Vec::new(),
            invariants: Vec::new(),
            properties: Vec::new(),
            readers: Vec::new(),
        });
        for variable in &syntax.variables {
            let holds = match (&variable.value, &variable.initial) {
                (None, None) => Holds::Presence,
                (Some(ty), None) if ty.name.text == "ranges" => Holds::Ranges,
                (Some(ty), initial) => {
                    let domain = self.domain(ty)?;
                    let initial = initial.as_ref().map_or(Ok(0), |value| self.constant(value, domain))?;
                    Holds::Value { domain, initial }
                }
                (None, Some(initial)) => return Err(initial.span.mistake("a set starts empty", "remove this value")),
            };
            self.add_variable(id, &variable.name, variable.keys.iter(), holds, None)?;
        }
        for ast::Obligation { heading, parameters, within } in &syntax.obligations {
            let rule = self.rule(file, id, heading, None)?;
            let within = within.as_ref().map(|time| self.number(time)).transpose()?;
            self.model.rules[rule.0].within = within.map(Duration::from_millis);
            self.add_variable(id, &heading.name, parameters.iter().map(|(_, ty)| ty), Holds::Presence, Some(rule))?;
            let debtor = self.model[id].variables.last().and_then(|variable| variable.keys.first());
            if debtor.is_none_or(|debtor| debtor.ty != Type::SIDE) {
                let hint = "make its first parameter the `Side` that owes it";
                return Err(heading.name.span.mistake("this obligation does not say who owes it", hint));
            }
        }
        Ok(())
    }

    fn add_variable(
        &mut self,
        machine: MachineId,
        name: &Name,
        keys: impl Iterator<Item = &'a ast::Type>,
        holds: Holds,
        obligation: Option<RuleId>,
    ) -> Checked<()> {
        let keys = keys.map(|ty| self.domain(ty)).collect::<Checked<Vec<_>>>()?;
        if keys.len() > MAX_KEY_PARTS {
            return Err(name.span.mistake("this key has too many parts", format!("the limit is {MAX_KEY_PARTS}")));
        }
        let variables = &mut self.model.machines[machine.0].variables;
        if variables.iter().any(|variable| variable.name == name.text) {
            return Err(twice("variable", name));
        }
        variables.push(Variable { name: name.text.clone(), keys, holds, obligation });
        Ok(())
    }

    /// Declares a rule, the first time that its text is met.
    pub fn rule(
        &mut self,
        file: &ast::File,
        machine: MachineId,
        heading: &Heading,
        duty: Option<Duty>,
    ) -> Checked<RuleId> {
        let Heading { name: Name { text, span }, doc, strength, circumstantial, cites } = heading;
        let rules = &self.model.rules;
        match rules.iter().rposition(|rule| rule.machine == machine && rule.last_name() == text) {
            Some(index) if rules[index].span == *span => Ok(RuleId(index)),
            Some(_) => Err(twice("rule", &heading.name)),
            None => {
                let name = file.qualify(&format!("{}.{text}", self.model[machine].name));
                let (doc, cites, span) = (doc.clone(), cites.clone(), *span);
                let (strength, circumstantial) = (*strength, *circumstantial);
                self.model.rules.push(Rule {
                    name,
                    doc,
                    span,
                    machine,
                    strength,
                    circumstantial,
                    cites,
                    duty,
                    within: None,
                });
                Ok(RuleId(self.model.rules.len() - 1))
            }
        }
    }

    pub fn define_behaviour(&mut self, file: &ast::File, syntax: &'a ast::Machine) -> Checked<()> {
        let id = self.machines.find(&syntax.name)?;
        for (index, function) in syntax.functions.iter().enumerate() {
            if syntax.functions[..index].iter().any(|earlier| earlier.name.text == function.name.text) {
                return Err(twice("function", &function.name));
            }
            self.check_function(function, Some(id))?;
        }
        for claim in &syntax.claims {
            let mut scope =
                Scope::new(Some(id), if claim.two_state { Access::Property(id) } else { Access::Invariant(id) });
            let parameters = self.bind_parameters(&claim.parameters, &mut scope)?;
            if parameters.len() > MAX_KEY_PARTS + 1 {
                let hint = format!("the limit is {}", MAX_KEY_PARTS + 1);
                return Err(claim.name.span.mistake("this has too many parameters", hint));
            }
            let body = self.typed(&claim.body, Type::Bool, &scope)?;
            let machine = &mut self.model.machines[id.0];
            let claims = if claim.two_state { &mut machine.properties } else { &mut machine.invariants };
            let (name, doc, span) = (claim.name.text.clone(), claim.doc.clone(), claim.name.span);
            claims.push(Claim { name, doc, span, parameters, body });
        }
        syntax.handlers.iter().try_for_each(|handler| self.handler(file, id, handler))
    }

    /// Checks the handler once for each concrete event that it applies to.
    fn handler(&mut self, file: &ast::File, machine: MachineId, handler: &'a ast::Handler) -> Checked<()> {
        for name in &handler.events {
            let declared = self.events.find(name)?;
            let events: Vec<_> = self.model.concrete_events().filter(|id| self.model.is_a(*id, declared)).collect();
            for concrete in events {
                let mut scope = Scope::new(Some(machine), Access::Everything);
                scope.bind(&handler.from.text, Expr::new(Kind::From, Type::SIDE));
                scope.locals.push((&handler.event.text, Binding::Event { declared, concrete }));

                let transitions = &mut self.model.events[concrete.0].transitions;
                let blank = || Transition { machine, checks: Vec::new(), updates: Vec::new(), notes: Vec::new() };
                let transition = transitions.pop_if(|last| last.machine == machine).unwrap_or_else(blank);
                let mut body = Body { file, transition };
                self.statements(&handler.body, &Expr::truth(true), &scope, &mut body)?;
                let Transition { checks, updates, notes, .. } = &body.transition;
                if checks.len() + updates.len() + notes.len() > 0 {
                    self.model.events[concrete.0].transitions.push(body.transition);
                }
            }
        }
        Ok(())
    }
}
