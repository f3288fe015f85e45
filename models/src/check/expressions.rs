//! Names, operators and reads of state.

use super::Checker;
use super::names::{Access, Binding, Global, Scope, unknown};
use crate::diagnostic::{Checked, Mistake, Span};
use crate::syntax::ast::{self, ExprKind, Name};
use crate::tree::*;

/// Limits on one expression once its `let`s and functions are written out, and on the whole model.
const MAX_SIZE: u32 = 10_000;
const MAX_DEPTH: usize = 120;
const MAX_WORK: usize = 2_000_000;

fn too_large(span: Span) -> Mistake {
    let hint = format!("the limits are {MAX_SIZE} parts and {MAX_DEPTH} levels; keep a result in the state");
    span.mistake("this is too large once its functions and `let`s are written out", hint)
}

impl<'a> Checker<'a> {
    pub fn typed(&mut self, expr: &'a ast::Expr, ty: Type, scope: &Scope<'a>) -> Checked<Expr> {
        let value = self.value(expr, scope)?;
        self.expect_type(&value, ty, expr.span)?;
        Ok(value)
    }

    /// Like `typed`, and a constant must also fit.
    pub fn within(&mut self, expr: &'a ast::Expr, domain: Domain, scope: &Scope<'a>) -> Checked<Expr> {
        let value = self.typed(expr, domain.ty, scope)?;
        if value.value().is_some_and(|value| !domain.admits(value)) {
            let what = if domain.ty == Type::Bytes { "the greatest length" } else { "the largest value" };
            return Err(expr.span.mistake("this does not fit", format!("{what} here is {}", domain.max)));
        }
        Ok(value)
    }

    pub fn expect_type(&self, value: &Expr, ty: Type, span: Span) -> Checked<()> {
        if value.ty == ty {
            return Ok(());
        }
        let hint = match (ty, value.ty) {
            (Type::Bool, _) => "compare it with something",
            (Type::Int, Type::Bytes) => "`.len()` gives the length of bytes",
            _ => "values of different types do not convert; choose between two with `if`",
        };
        Err(span.mistake(format!("expected {}, found {}", self.type_name(ty), self.type_name(value.ty)), hint))
    }

    pub fn value(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Expr> {
        match self.binding(expr, scope)? {
            Binding::Value(value) => Ok(value),
            Binding::Tuple(_) => Err(expr.span.mistake("a tuple is not a value", "tuples serve only as keys")),
            Binding::Event { .. } => Err(expr.span.mistake("an event is not a value", "name one of its fields")),
        }
    }

    pub fn binding(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Binding> {
        self.spend(1, expr.span)?;
        self.depth += 1;
        let binding = self.resolve(expr, scope);
        self.depth -= 1;
        match binding? {
            Binding::Value(value) if value.size > MAX_SIZE || value.depth as usize > MAX_DEPTH => {
                Err(too_large(expr.span))
            }
            binding => Ok(binding),
        }
    }

    /// Counts parts that are written out.
    pub fn spend(&mut self, parts: usize, span: Span) -> Checked<()> {
        self.work += parts;
        if self.work > MAX_WORK || self.depth > MAX_DEPTH { Err(too_large(span)) } else { Ok(()) }
    }

    fn resolve(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Binding> {
        Ok(Binding::Value(match &expr.kind {
            ExprKind::Int(value) => Expr::constant(*value, Type::Int),
            ExprKind::Bytes(bytes) => Expr::constant(self.model.literals.intern(bytes), Type::Bytes),
            ExprKind::Name(name) => match (scope.get(name), self.own_variable(name, scope)) {
                (Some(binding), _) => return Ok(binding.clone()),
                (_, Some(_)) => self.read(expr, &[], scope)?,
                _ => self.global(name, expr.span, scope)?,
            },
            ExprKind::Tuple(parts) => {
                return parts.iter().map(|part| self.value(part, scope)).collect::<Checked<_>>().map(Binding::Tuple);
            }
            ExprKind::Member(owner, name) => match self.event_of(owner, scope) {
                Some((declared, concrete)) => self.field(declared, concrete, name, scope)?,
                None => self.read(expr, &[], scope)?,
            },
            ExprKind::Index(map, key) => self.read(map, key, scope)?,
            ExprKind::Call(name, arguments) => self.call(name, arguments, scope)?,
            ExprKind::Method(owner, name, arguments) => self.method(owner, name, arguments, scope)?,
            ExprKind::Not(inner) => self.typed(inner, Type::Bool, scope)?.negated(),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right, scope)?,
            ExprKind::Shift(left, right) => {
                let (value, bits) = (self.number(left)?, self.number(right)?);
                let shifted = 1u64.checked_shl(bits.min(64) as u32).and_then(|factor| factor.checked_mul(value));
                Expr::constant(shifted.ok_or_else(|| out_of_range(expr.span))?, Type::Int)
            }
            ExprKind::In(key, collection) => {
                let var = self.variable(collection, scope)?;
                if self.model[var].holds == Holds::Ranges {
                    return Err(collection.span.mistake("`in` does not apply to ranges", "use `.contains(number)`"));
                }
                let key = self.key(var, std::slice::from_ref(key), key.span, scope)?;
                Expr::new(Kind::Has(var, key), Type::Bool)
            }
            ExprKind::Is(event, kinds) => {
                let mistake = || event.span.mistake("this is not an event", "`is` tests the type of a handler's event");
                let (_, concrete) = self.event_of(event, scope).ok_or_else(mistake)?;
                let kinds = kinds.iter().map(|kind| self.events.find(kind)).collect::<Checked<Vec<_>>>()?;
                Expr::truth(kinds.into_iter().any(|kind| self.model.is_a(concrete, kind)))
            }
            // The branch for another type of event may name fields that this one lacks.
            ExprKind::If(condition, then, otherwise) if matches!(condition.kind, ExprKind::Is(..)) => {
                let is = self.typed(condition, Type::Bool, scope)?.value() == Some(1);
                self.value(if is { then } else { otherwise }, scope)?
            }
            ExprKind::If(condition, then, otherwise) => {
                let (condition, then) = (self.typed(condition, Type::Bool, scope)?, self.value(then, scope)?);
                let ty = then.ty;
                Expr::new(Kind::If(condition, then, self.typed(otherwise, ty, scope)?), ty)
            }
            ExprKind::Let(name, value, rest) => {
                let mut inner = scope.clone();
                inner.locals.push((&name.text, self.binding(value, scope)?));
                return self.binding(rest, &inner);
            }
        }))
    }

    fn global(&mut self, name: &str, span: Span, scope: &Scope<'a>) -> Checked<Expr> {
        match self.globals.get(name) {
            Some(Global::Literal(value, ty)) => Ok(Expr::constant(value, ty)),
            Some(Global::Const(constant)) => {
                self.expand(&constant.name, |c| c.value(&constant.body, &Scope::default()))
            }
            Some(Global::Code(code)) => {
                Ok(Expr::constant(self.expand(&code.name, |c| c.number(&code.first))?, Type::Int))
            }
            Some(Global::Function(_)) => Err(span.mistake(format!("`{name}` is a function"), "call it with `(…)`")),
            None => {
                let variables = scope.machine.iter().flat_map(|machine| &self.model[*machine].variables);
                let locals = scope.locals.iter().map(|(name, _)| *name);
                Err(unknown("name", name, span, locals.chain(variables.map(|v| &*v.name)).chain(self.globals.names())))
            }
        }
    }

    pub fn binary(&mut self, op: Op, left: &'a ast::Expr, right: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Expr> {
        let first = match op {
            Op::Eq | Op::Ne => self.value(left, scope)?,
            Op::And | Op::Or => self.typed(left, Type::Bool, scope)?,
            _ => self.typed(left, Type::Int, scope)?,
        };
        let second = self.typed(right, first.ty, scope)?;
        if matches!(op, Op::Div | Op::Rem) && second.value().is_none_or(|divisor| divisor == 0) {
            return Err(right.span.mistake("this is not a possible divisor", "divide by a constant other than zero"));
        }
        let constant = first.value().is_some() && second.value().is_some();
        let result = Expr::binary(op, first, second);
        if constant && result.value().is_none() && scope.access == Access::Nothing {
            return Err(out_of_range(left.span.to(right.span)));
        }
        Ok(result)
    }

    fn event_of(&self, expr: &ast::Expr, scope: &Scope) -> Option<(EventId, EventId)> {
        let ExprKind::Name(name) = &expr.kind else { return None };
        let Binding::Event { declared, concrete } = scope.get(name)? else { return None };
        Some((*declared, *concrete))
    }

    pub fn own_variable(&self, name: &str, scope: &Scope) -> Option<VarId> {
        self.variable_in(scope.machine?, name)
    }

    fn variable_in(&self, machine: MachineId, name: &str) -> Option<VarId> {
        let index = self.model[machine].variables.iter().position(|variable| variable.name == name)?;
        Some(VarId { machine, index })
    }

    /// The variable that `name` or `machine.name` stands for.
    pub fn variable(&self, expr: &ast::Expr, scope: &Scope) -> Checked<VarId> {
        let no_variable = || expr.span.mistake("this is not a state variable", "write `name` or `machine.name`");
        if scope.access == Access::Nothing {
            return Err(expr.span.mistake("a constant cannot read state", "use a `fn` for that"));
        }
        let (machine, name, span) = match &expr.kind {
            ExprKind::Name(name) => (scope.machine.ok_or_else(no_variable)?, name, expr.span),
            ExprKind::Member(owner, name) => match &owner.kind {
                ExprKind::Name(text) => {
                    (self.machines.find(&Name { text: text.clone(), span: owner.span })?, &name.text, name.span)
                }
                _ => return Err(no_variable()),
            },
            _ => return Err(no_variable()),
        };
        if matches!(scope.access, Access::Invariant(own) | Access::Property(own) if own != machine) {
            let message = "an invariant or property cannot read another machine's state";
            return Err(expr.span.mistake(message, "have this machine record the value when it relies on it"));
        }
        let known = self.model[machine].variables.iter().map(|variable| &*variable.name);
        self.variable_in(machine, name).ok_or_else(|| unknown("state variable", name, span, known))
    }

    pub fn key(&mut self, var: VarId, parts: &'a [ast::Expr], whole: Span, scope: &Scope<'a>) -> Checked<Vec<Expr>> {
        let mut key = Vec::new();
        for part in parts {
            match self.binding(part, scope)? {
                Binding::Value(value) => key.push((value, part.span)),
                Binding::Tuple(values) => key.extend(values.into_iter().map(|value| (value, part.span))),
                Binding::Event { .. } => {
                    return Err(part.span.mistake("an event is not a key", "name one of its fields"));
                }
            }
        }
        let Variable { name, keys, .. } = &self.model[var];
        if key.len() != keys.len() {
            let types: Vec<String> = keys.iter().map(|domain| self.type_name(domain.ty)).collect();
            let hint = if keys.is_empty() { "it takes no key".into() } else { format!("give {}", types.join(", ")) };
            return Err(whole.mistake(format!("the key of `{name}` has {} parts, not {}", keys.len(), key.len()), hint));
        }
        let typed = key.into_iter().zip(keys);
        typed.map(|((value, span), domain)| self.expect_type(&value, domain.ty, span).map(|()| value)).collect()
    }

    /// `variable` or `variable[key]`.
    pub fn place(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<(VarId, Vec<Expr>)> {
        let (collection, key) = match &expr.kind {
            ExprKind::Index(collection, key) => (&**collection, &key[..]),
            _ => (expr, &[][..]),
        };
        let var = self.variable(collection, scope)?;
        Ok((var, self.key(var, key, expr.span, scope)?))
    }

    fn read(&mut self, map: &'a ast::Expr, key: &'a [ast::Expr], scope: &Scope<'a>) -> Checked<Expr> {
        let var = self.variable(map, scope)?;
        let domain = self.value_domain(var, map.span)?;
        Ok(Expr::new(Kind::Read(var, self.key(var, key, map.span, scope)?), domain.ty))
    }

    pub fn value_domain(&self, var: VarId, span: Span) -> Checked<Domain> {
        match self.model[var].holds {
            Holds::Value { domain, .. } => Ok(domain),
            Holds::Presence => Err(span.mistake("a set holds no values", "use `key in set`, `.insert` or `.remove`")),
            Holds::Ranges => {
                Err(span
                    .mistake("ranges are not a value", "use `.contains`, `.covers`, `.count`, `.insert` or `.remove`"))
            }
        }
    }
}

fn out_of_range(span: Span) -> crate::diagnostic::Mistake {
    span.mistake("this number is out of range", "numbers run from 0 to 2^64 - 1 and do not wrap")
}
