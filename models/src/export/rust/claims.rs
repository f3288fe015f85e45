//! A machine's invariants and properties, and the bounds of its variables, as predicates.

use super::expr::Printer;
use super::transition::Step;
use super::{Crate, Dialect};
use crate::export::names::Names;
use crate::export::{comment, joined, reads};
use crate::tree::{Claim, Expr, Holds, Kind, MachineId, Op, Type, VarId};

/// A claim that holds for every value of its parameters' Rust types.
pub(super) struct Predicate {
    pub name: String,
    doc: String,
    pub parameters: Vec<(String, Type)>,
    body: Expr,
}

/// The states that a group of predicates speaks of: as parameters, and as arguments.
const ONE_STATE: (&str, &str) = ("state: &State", "state");
const TWO_STATES: (&str, &str) = ("before: &State, state: &State", "before, state");

impl Crate<'_> {
    /// Whether the machine's module has a predicate `valid`.
    pub fn has_invariant(&self, id: MachineId) -> bool {
        !self.model[id].invariants.is_empty() || reads::variables(self.model, id).any(|var| self.bound(var).is_some())
    }

    pub fn claims(&self, id: MachineId, steps: &[Step]) -> String {
        let mut names = self.names.in_module.clone();
        for step in steps {
            names.reserve(&step.name);
            names.reserve(&step.allows);
        }
        let machine = &self.model[id];
        let mut invariants: Vec<_> = machine.invariants.iter().map(|c| declared("invariant", c, &mut names)).collect();
        let properties: Vec<_> = machine.properties.iter().map(|c| declared("property", c, &mut names)).collect();
        if self.dialect != Dialect::Plain {
            let bounds = reads::variables(self.model, id).filter_map(|var| self.bound(var));
            invariants.extend(bounds.map(|bound| Predicate { name: names.snake(&bound.name), ..bound }));
        }

        let mut text = self.conjunction("valid", ONE_STATE, &invariants);
        text += &self.conjunction("follows", TWO_STATES, &properties);
        if self.dialect == Dialect::Kani && !invariants.is_empty() {
            text += &self.valid_where_stored(id, &invariants);
        }
        text.extend(invariants.iter().map(|predicate| self.definition(id, ONE_STATE, predicate)));
        text.extend(properties.iter().map(|predicate| self.definition(id, TWO_STATES, predicate)));
        text
    }

    /// What the variable's declaration promises beyond its Rust type, if anything.
    fn bound(&self, var: VarId) -> Option<Predicate> {
        let variable = &self.model[var];
        let mut types: Vec<_> = variable.keys.iter().map(|domain| domain.ty).collect();
        let key = types.iter().enumerate().map(|(slot, ty)| Expr::new(Kind::Local(slot), *ty)).collect();
        let (doc, body) = match variable.holds {
            Holds::Presence => return None,
            Holds::Value { domain, .. } => {
                ("stays within its declared type", reads::within(Expr::new(Kind::Read(var, key), domain.ty), domain))
            }
            Holds::Ranges => {
                let number = Expr::new(Kind::Local(types.len()), Type::Int);
                types.push(Type::Int);
                let count = Expr::new(Kind::Count(var, key, number.clone(), number), Type::Int);
                ("holds no number twice", Expr::binary(Op::Le, count, Expr::constant(1, Type::Int)))
            }
        };
        body.value().is_none().then(|| Predicate {
            name: format!("bounded_{}", variable.name),
            doc: format!("`{}` {doc}.", variable.name),
            parameters: types.into_iter().enumerate().map(|(slot, ty)| (format!("k{slot}"), ty)).collect(),
            body,
        })
    }

    /// That all the predicates hold everywhere. To Kani, an arbitrary value in a postcondition is every value.
    fn conjunction(&self, name: &str, (parameters, arguments): (&str, &str), all: &[Predicate]) -> String {
        if all.is_empty() || self.dialect == Dialect::Plain {
            return String::new();
        }
        let calls = all.iter().map(|Predicate { name, parameters, .. }| match self.dialect.has_logic() {
            true => format!("{name}({arguments})"),
            false => format!("holds({name}({arguments}{}))", ", kani::any()".repeat(parameters.len())),
        });
        self.dialect.predicate(name, parameters, &joined(calls, "\n    && "))
    }

    fn definition(&self, id: MachineId, (states, _): (&str, &str), predicate: &Predicate) -> String {
        let Predicate { name, doc, parameters, body } = predicate;
        let locals: Vec<_> = parameters.iter().map(|(name, _)| name.clone()).collect();
        let body = Printer { locals: &locals, ..self.code(id) }.for_contract().print(body);
        let typed = parameters.iter().map(|(name, ty)| format!("{name}: {}", self.names.ty(*ty)));
        let function = if self.dialect.has_logic() {
            let quantifier = match (joined(typed, ", "), self.dialect) {
                (none, _) if none.is_empty() => none,
                (bound, Dialect::Verus) => format!("forall|{bound}| #![auto] "),
                (bound, _) => format!("forall<{bound}> "),
            };
            self.dialect.predicate(name, states, &(quantifier + &body))
        } else {
            let all = joined(std::iter::once(states.to_owned()).chain(typed), ", ");
            self.dialect.function(
                &format!("pub fn {name}({all}) -> Result<bool, Error>"),
                &Vec::new(),
                &format!("Ok({body})"),
            )
        };
        comment("///", doc) + &function
    }
}

fn declared(kind: &str, claim: &Claim, names: &mut Names) -> Predicate {
    let name = names.snake(&format!("{kind}_{}", claim.name));
    let mut locals = names.clone();
    let parameters = claim.parameters.iter().map(|(name, domain)| (locals.snake(name), domain.ty)).collect();
    let applies = claim.parameters.iter().enumerate().fold(Expr::truth(true), |all, (slot, (_, domain))| {
        all.and(&reads::within(Expr::new(Kind::Local(slot), domain.ty), *domain))
    });
    let body = Expr::binary(Op::Or, applies.negated(), claim.body.clone());
    Predicate { name, doc: claim.doc.clone(), parameters, body }
}
