//! A handler's statements, flattened into guarded checks, updates and notes.

use super::Checker;
use super::calls::exactly;
use super::names::{Scope, unknown};
use crate::diagnostic::{Checked, Span};
use crate::syntax::ast::{self, ExprKind, Name, Statement};
use crate::tree::*;

/// The transition being built, and the file that its handler is in.
pub(super) struct Body<'f> {
    pub file: &'f ast::File,
    pub transition: Transition,
}

impl Body<'_> {
    fn check(&mut self, when: &Expr, rule: RuleId, guard: Expr) {
        self.transition.checks.extend(reachable(when).map(|when| Check { rule, when, guard }));
    }

    fn note(&mut self, when: &Expr, advice: Advice) {
        self.transition.notes.extend(reachable(when).map(|when| Note { when, advice }));
    }

    fn update(&mut self, when: &Expr, (var, key): (VarId, Vec<Expr>), change: Change<Expr>, span: Span) -> Checked<()> {
        if var.machine != self.transition.machine {
            let hint = "each variable has one writer: move this into the machine that declares it";
            return Err(span.mistake("this changes another machine's state", hint));
        }
        let update = |when| Update { when, var, key, change, cancels: false, span };
        self.transition.updates.extend(reachable(when).map(update));
        Ok(())
    }
}

fn reachable(when: &Expr) -> Option<Expr> {
    (when.value() != Some(0)).then(|| when.clone())
}

impl<'a> Checker<'a> {
    pub fn statements(
        &mut self,
        list: &'a [Statement],
        when: &Expr,
        outer: &Scope<'a>,
        body: &mut Body,
    ) -> Checked<()> {
        let mut scope = outer.clone();
        for statement in list {
            match statement {
                Statement::Let(name, value) => {
                    let binding = self.binding(value, &scope)?;
                    scope.locals.push((&name.text, binding));
                }
                Statement::If(condition, then, otherwise) => {
                    let condition = self.typed(condition, Type::Bool, &scope)?;
                    self.statements(then, &when.and(&condition), &scope, body)?;
                    self.statements(otherwise, &when.and(&condition.negated()), &scope, body)?;
                }
                Statement::Rule(heading, guard, duty) => {
                    let duty = duty.as_ref().map(|(strength, answers)| {
                        Ok(Duty { strength: *strength, drops: answers.drop_first, answers: self.answers(answers)? })
                    });
                    let rule = self.rule(body.file, body.transition.machine, heading, duty.transpose()?)?;
                    body.check(when, rule, self.typed(guard, Type::Bool, &scope)?);
                }
                Statement::Assign(target, value) => {
                    let place = self.place(target, &scope)?;
                    let domain = self.value_domain(place.0, target.span)?;
                    body.update(when, place, Change::Set(self.within(value, domain, &scope)?), target.span)?;
                }
                Statement::Change(target, verb, arguments) => {
                    let (place, change) = self.change(target, verb, arguments, &scope)?;
                    body.update(when, place, change, target.span)?;
                }
                Statement::Oblige(verb, name, key) => self.oblige((verb, name, key.as_deref()), when, &scope, body)?,
                Statement::Steer(condition) => {
                    body.note(&when.and(&self.typed(condition, Type::Bool, &scope)?.negated()), Advice::Avoid);
                }
                Statement::Excuse(answers) => body.note(when, Advice::Excuse(self.answers(answers)?)),
                Statement::Risk(answers) => body.note(when, Advice::Risk(self.answers(answers)?)),
            }
        }
        Ok(())
    }

    fn answers(&self, answers: &ast::Answers) -> Checked<Answers> {
        let known = || self.model.codes.iter().map(|code| &*code.name);
        let find = |name: &Name| {
            let index = known().position(|code| code == name.text);
            index.map(CodeId).ok_or_else(|| unknown("code", &name.text, name.span, known()))
        };
        let codes = answers.codes.iter().chain(&answers.resets).map(find).collect::<Checked<_>>()?;
        let resets = answers.resets.iter().map(find).collect::<Checked<_>>()?;
        Ok(Answers { codes, resets, drop: answers.drop, cites: answers.cites.clone() })
    }

    #[allow(clippy::type_complexity)]
    fn change(
        &mut self,
        target: &'a ast::Expr,
        verb: &Name,
        arguments: &'a [ast::Expr],
        scope: &Scope<'a>,
    ) -> Checked<((VarId, Vec<Expr>), Change<Expr>)> {
        let collection = if let ExprKind::Index(collection, _) = &target.kind { collection } else { target };
        let var = self.variable(collection, scope)?;
        let Variable { holds, obligation, .. } = self.model[var];
        if obligation.is_some() {
            return Err(target.span.mistake("this is an obligation", "change it with `owe`, `meet` or `cancel`"));
        }
        let change = match (holds, verb.text.as_str()) {
            (Holds::Ranges, "insert" | "remove") => {
                let [low, high] = exactly(verb, arguments)?;
                let (low, high) = (self.typed(low, Type::Int, scope)?, self.typed(high, Type::Int, scope)?);
                let change = if verb.text == "insert" { Change::InsertRange } else { Change::RemoveRange };
                return Ok((self.place(target, scope)?, change(low, high)));
            }
            (Holds::Presence, "insert") => Change::Set(Expr::truth(true)),
            (_, "remove") => Change::Delete,
            (_, "insert") => return Err(verb.span.mistake("a map needs a value", "write `name[key] = value`")),
            (_, text) => return Err(unknown("way to change state", text, verb.span, ["insert", "remove"])),
        };
        let var = self.variable(target, scope)?;
        Ok(((var, self.key(var, arguments, verb.span, scope)?), change))
    }

    fn oblige(
        &mut self,
        (verb, name, key): (&Name, &Name, Option<&'a [ast::Expr]>),
        when: &Expr,
        scope: &Scope<'a>,
        body: &mut Body,
    ) -> Checked<()> {
        let found = self.own_variable(&name.text, scope).and_then(|var| Some((var, self.model[var].obligation?)));
        let (var, rule) = found.ok_or_else(|| {
            let variables = self.model[body.transition.machine].variables.iter();
            unknown("obligation", &name.text, name.span, variables.filter(|v| v.obligation.is_some()).map(|v| &*v.name))
        })?;
        if verb.text == "cancel" && key.is_none() {
            return body.update(when, (var, Vec::new()), Change::Clear, name.span);
        }
        let key = self.key(var, key.unwrap_or_default(), name.span, scope)?;
        match verb.text.as_str() {
            "breach" => {
                body.check(when, rule, Expr::new(Kind::Has(var, key), Type::Bool).negated());
                Ok(())
            }
            "owe" => body.update(when, (var, key), Change::Set(Expr::truth(true)), name.span),
            "meet" => body.update(when, (var, key), Change::Delete, name.span),
            _ => {
                let update = |when| Update { when, var, key, change: Change::Delete, cancels: true, span: name.span };
                body.transition.updates.extend(reachable(when).map(update));
                Ok(())
            }
        }
    }
}
