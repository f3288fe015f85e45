//! Functions and methods, built in and declared. A call is replaced by the function's body.

use super::Checker;
use super::names::{Access, Global, Scope, unknown};
use crate::diagnostic::Checked;
use crate::syntax::ast::{self, ExprKind, Name};
use crate::tree::*;

const MAX_EXPANSIONS: usize = 32;

/// Checks that a call has `N` arguments.
pub(super) fn exactly<'e, const N: usize>(name: &Name, arguments: &'e [ast::Expr]) -> Checked<&'e [ast::Expr; N]> {
    arguments.try_into().map_err(|_| wrong_count(name, N, arguments.len()))
}

pub(super) fn wrong_count(name: &Name, wanted: usize, found: usize) -> crate::diagnostic::Mistake {
    let hint = if found < wanted { "add the missing arguments" } else { "remove the extra arguments" };
    name.span.mistake(format!("`{}` takes {wanted} arguments, not {found}", name.text), hint)
}

impl<'a> Checker<'a> {
    /// Works out what `name` stands for, unless that depends on `name`.
    pub fn expand<T>(&mut self, name: &'a Name, meaning: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.expanding.iter().any(|outer| outer.span == name.span) {
            let message = format!("`{}` is defined in terms of itself", name.text);
            return Err(name.span.mistake(message, "models have no recursion; keep a running result in the state"));
        }
        if self.expanding.len() == MAX_EXPANSIONS {
            let message = format!("definitions build on each other more than {MAX_EXPANSIONS} deep");
            return Err(name.span.mistake(message, "write some of them out"));
        }
        self.expanding.push(name);
        let result = meaning(self);
        self.expanding.pop();
        result
    }

    /// Finds the mistakes in a function even if nothing calls it.
    pub fn check_function(&mut self, function: &'a ast::Function, machine: Option<MachineId>) -> Checked<()> {
        let access = if function.result.is_some() { Access::Everything } else { Access::Nothing };
        let mut scope = Scope::new(machine, access);
        self.bind_parameters(&function.parameters, &mut scope)?;
        self.body(function, &scope).map(drop)
    }

    pub fn bind_parameters(
        &mut self,
        parameters: &'a [(Name, ast::Type)],
        scope: &mut Scope<'a>,
    ) -> Checked<Vec<(String, Domain)>> {
        let bind = |(slot, (name, ty)): (usize, &'a (Name, ast::Type))| {
            let domain = self.domain(ty)?;
            scope.bind(&name.text, Expr::new(Kind::Local(slot), domain.ty));
            Ok((name.text.clone(), domain))
        };
        parameters.iter().enumerate().map(bind).collect()
    }

    fn body(&mut self, function: &'a ast::Function, scope: &Scope<'a>) -> Checked<Expr> {
        self.expand(&function.name, |checker| match &function.result {
            Some(result) => checker.domain(result).and_then(|domain| checker.typed(&function.body, domain.ty, scope)),
            None => checker.value(&function.body, scope),
        })
    }

    fn function_in(&self, machine: MachineId, name: &Name) -> Option<&'a ast::Function> {
        self.machine_syntax[machine.0].functions.iter().find(|function| function.name.text == name.text)
    }

    fn inline(
        &mut self,
        (function, machine): (&'a ast::Function, Option<MachineId>),
        name: &Name,
        arguments: &'a [ast::Expr],
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        if arguments.len() != function.parameters.len() {
            return Err(wrong_count(name, function.parameters.len(), arguments.len()));
        }
        if machine.is_some() && scope.access == Access::Nothing {
            return Err(name.span.mistake("a constant cannot call a machine's function", "use a `fn` for that"));
        }
        let mut inner = Scope::new(machine, scope.access);
        for ((parameter, ty), argument) in function.parameters.iter().zip(arguments) {
            let ty = self.domain(ty)?.ty;
            inner.bind(&parameter.text, self.typed(argument, ty, scope)?);
        }
        self.body(function, &inner)
    }

    pub fn call(&mut self, name: &Name, arguments: &'a [ast::Expr], scope: &Scope<'a>) -> Checked<Expr> {
        if let Some(function) = scope.machine.and_then(|machine| self.function_in(machine, name)) {
            return self.inline((function, scope.machine), name, arguments, scope);
        }
        if let Some(Global::Function(function)) = self.globals.get(&name.text) {
            return self.inline((function, None), name, arguments, scope);
        }
        match (name.text.as_str(), Op::from_symbol(&name.text)) {
            (_, Some(op)) => exactly(name, arguments).and_then(|[a, b]| self.binary(op, a, b, scope)),
            ("other", _) => {
                let [side] = exactly(name, arguments)?;
                Ok(self.typed(side, Type::SIDE, scope)?.other_side())
            }
            ("old", _) if matches!(scope.access, Access::Property(_)) => {
                let [inner] = exactly(name, arguments)?;
                let inner = self.value(inner, scope)?;
                Ok(Expr::new(Kind::Old(inner.clone()), inner.ty))
            }
            ("old", _) => Err(name.span.mistake("`old` has no meaning here", "only a `property` compares two states")),
            ("random", _) => {
                Err(name.span.mistake("`random` has no meaning here", "it can only be a field's whole value"))
            }
            (text, _) => {
                let own = scope.machine.iter().flat_map(|machine| &self.machine_syntax[machine.0].functions);
                let known = own.map(|f| &*f.name.text).chain(self.globals.names());
                Err(unknown("function", text, name.span, known.chain(["min", "max", "saturating_sub", "other"])))
            }
        }
    }

    pub fn method(
        &mut self,
        owner: &'a ast::Expr,
        name: &Name,
        arguments: &'a [ast::Expr],
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        if let ExprKind::Name(text) = &owner.kind
            && scope.get(text).is_none()
            && self.own_variable(text, scope).is_none()
            && let Some(machine) = self.machines.get(text)
        {
            let known = self.machine_syntax[machine.0].functions.iter().map(|function| &*function.name.text);
            let function = self.function_in(machine, name);
            let function = function.ok_or_else(|| unknown("function", &name.text, name.span, known))?;
            return self.inline((function, Some(machine)), name, arguments, scope);
        }
        match name.text.as_str() {
            "len" => {
                let [] = exactly(name, arguments)?;
                Ok(Expr::new(Kind::Len(self.typed(owner, Type::Bytes, scope)?), Type::Int))
            }
            "sum" => self.sum(owner, exactly(name, arguments)?, scope),
            "contains" | "covers" | "count" => self.range_query(owner, name, arguments, scope),
            text => Err(unknown("method", text, name.span, ["len", "sum", "contains", "covers", "count"])),
        }
    }

    fn sum(&mut self, map: &ast::Expr, [part]: &'a [ast::Expr; 1], scope: &Scope<'a>) -> Checked<Expr> {
        let var = self.variable(map, scope)?;
        let Variable { keys, holds, .. } = &self.model[var];
        match (holds, &keys[..]) {
            (Holds::Value { domain: Domain { ty: Type::Int, .. }, initial: 0 }, &[first, _, ..]) => {
                Ok(Expr::new(Kind::Sum(var, self.typed(part, first.ty, scope)?), Type::Int))
            }
            _ => Err(map.span.mistake(
                "this cannot be summed",
                "`.sum` needs a map from a key of several parts to numbers that start at zero",
            )),
        }
    }

    fn range_query(
        &mut self,
        owner: &'a ast::Expr,
        name: &Name,
        arguments: &'a [ast::Expr],
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let (var, key) = self.place(owner, scope)?;
        if self.model[var].holds != Holds::Ranges {
            return Err(owner.span.mistake("this does not hold ranges", "for a map or a set, write `key in name`"));
        }
        let (low, high) = match name.text.as_str() {
            "contains" => exactly(name, arguments).map(|[only]| (only, only))?,
            _ => exactly(name, arguments).map(|[low, high]| (low, high))?,
        };
        let (low, high) = (self.typed(low, Type::Int, scope)?, self.typed(high, Type::Int, scope)?);
        let count = Expr::new(Kind::Count(var, key, low.clone(), high.clone()), Type::Int);
        Ok(match name.text.as_str() {
            "count" => count,
            "contains" => Expr::binary(Op::Gt, count, Expr::constant(0, Type::Int)),
            _ => {
                let whole = Expr::binary(Op::Gt, count, Expr::binary(Op::Sub, high.clone(), low.clone()));
                Expr::binary(Op::Or, Expr::binary(Op::Gt, low, high), whole)
            }
        })
    }
}
