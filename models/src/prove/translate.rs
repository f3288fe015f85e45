//! Expressions and updates as terms. This mirrors [`crate::run::Frame`] and [`crate::run::Plan`].

use std::collections::BTreeMap;

use super::memory::Memory;
use super::moment::{Moment, Write, span};
use super::term::Term;
use crate::Blobs;
use crate::tree::{Change, Domain, EventId, Expr, Holds, Kind, Model, Op, Transition, Type, VarId};

const SIDE: Domain = Domain { ty: Type::SIDE, max: 1, step: 1, wire: None };

pub struct Translator<'m> {
    pub memory: Memory<'m>,
    pub from: Term,
    /// The fields that are read, by position.
    pub fields: BTreeMap<(EventId, usize), Term>,
    /// For each variable in use, the key parts and range bounds that it is used with.
    pub mentions: BTreeMap<VarId, Vec<(Term, Type)>>,
}

/// All that an expression can read.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub moment: Moment<'a>,
    pub event: Option<EventId>,
    pub locals: &'a [Term],
}

impl Scope<'_> {
    pub fn before(event: Option<EventId>) -> Scope<'static> {
        Scope { moment: Moment::BEFORE, event, locals: &[] }
    }
}

pub struct Translation {
    /// Means nothing unless `defined` is true.
    pub value: Term,
    /// Whether the evaluator gets through the expression without an overflow.
    pub defined: Term,
}

impl<'m> Translator<'m> {
    pub fn new(model: &'m Model) -> Self {
        let from = Term::truth(false);
        let mut new = Translator { memory: Memory::new(model), from, fields: [].into(), mentions: [].into() };
        new.from = new.arbitrary("event!from".into(), SIDE);
        new
    }

    /// Any value of the domain.
    pub fn arbitrary(&mut self, name: String, domain: Domain) -> Term {
        let term = self.memory.commands.unknown(name, std::iter::empty(), &[], domain.ty);
        self.memory.commands.assert(term.within(domain));
        term
    }

    /// Whether a condition evaluates to true.
    pub fn holds(&mut self, condition: &Expr, scope: Scope) -> Term {
        let Translation { value, defined } = self.translate(condition, scope);
        defined.and(&value)
    }

    /// The writes of a transition, and whether they can be worked out and stored without an overflow.
    pub fn plan(&mut self, transition: &Transition, event: Option<EventId>) -> (Vec<Write>, Term) {
        let (mut writes, mut sound, scope) = (Vec::new(), Vec::new(), Scope::before(event));
        for update in &transition.updates {
            let (var, when, mut needs) = (update.var, self.operand(&update.when, scope, &mut sound), Vec::new());
            let key = self.key(var, &update.key, scope, &mut needs);
            let change = match &update.change {
                Change::Set(value) => {
                    let value = self.operand(value, scope, &mut needs);
                    if let Holds::Value { domain, .. } = self.memory.model[var].holds {
                        needs.push(value.within(domain));
                    }
                    Change::Set(value)
                }
                Change::Delete => Change::Delete,
                Change::Clear => Change::Clear,
                Change::InsertRange(low, high) | Change::RemoveRange(low, high) => {
                    let (start, end) = self.span(var, [low, high], scope, &mut needs);
                    let inserts = matches!(update.change, Change::InsertRange(..));
                    if inserts { Change::InsertRange(start, end) } else { Change::RemoveRange(start, end) }
                }
            };
            sound.push(when.implies(&Term::all(needs)));
            writes.push(Write { when, var, key, change });
        }
        (writes, Term::all(sound))
    }

    pub fn translate(&mut self, expr: &Expr, scope: Scope) -> Translation {
        let mut needs = Vec::new();
        let value = self.value(expr, scope, &mut needs);
        let commands = &mut self.memory.commands;
        Translation {
            value: commands.abbreviate(value, expr.ty),
            defined: commands.abbreviate(Term::all(needs), Type::Bool),
        }
    }

    /// Adds to `needs` what must be true for the value to be defined.
    fn value(&mut self, expr: &Expr, scope: Scope, needs: &mut Vec<Term>) -> Term {
        match &expr.kind {
            Kind::Const(value) => Term::constant(*value, expr.ty),
            Kind::From => self.from.clone(),
            Kind::Field(index) => self.field(scope.event.expect("only a handler reads fields"), *index),
            Kind::Local(slot) => scope.locals[*slot].clone(),
            Kind::Read(var, key) | Kind::Has(var, key) => {
                let key = self.key(*var, key, scope, needs);
                let (present, value) = scope.moment.entry(&mut self.memory, *var, &key);
                if matches!(expr.kind, Kind::Has(..)) { present } else { value }
            }
            Kind::Sum(var, first) => {
                let key = self.key(*var, [first], scope, needs);
                let sum = scope.moment.sum(&mut self.memory, *var, &key[0]);
                needs.push(sum.at_most(&Term::number(u64::MAX)));
                sum
            }
            Kind::Count(var, key, low, high) => {
                let (key, span) = (self.key(*var, key, scope, needs), self.span(*var, [low, high], scope, needs));
                scope.moment.count(&mut self.memory, *var, &key, span)
            }
            Kind::Len(bytes) => {
                Term::call("div", [&self.operand(bytes, scope, needs), &Term::number(Blobs::LENGTH_UNIT)])
            }
            Kind::Not(inner) => self.operand(inner, scope, needs).negated(),
            Kind::Binary(op, a, b) => binary(*op, &self.operand(a, scope, needs), self.translate(b, scope), needs),
            Kind::If(condition, a, b) => {
                let condition = self.operand(condition, scope, needs);
                let (a, b) = (self.translate(a, scope), self.translate(b, scope));
                needs.push(condition.choose(&a.defined, &b.defined));
                condition.choose(&a.value, &b.value)
            }
            Kind::Old(inner) => self.operand(inner, Scope { moment: Moment::BEFORE, ..scope }, needs),
        }
    }

    /// The value of an expression that is certain to be evaluated.
    fn operand(&mut self, expr: &Expr, scope: Scope, needs: &mut Vec<Term>) -> Term {
        let Translation { value, defined } = self.translate(expr, scope);
        needs.push(defined);
        value
    }

    fn field(&mut self, event: EventId, index: usize) -> Term {
        let declared = &self.memory.model[event];
        let field = &declared.fields[index];
        let term = self.arbitrary(format!("{}/{}", declared.name, field.name), field.domain);
        self.fields.insert((event, index), term.clone());
        term
    }

    fn key<'e>(
        &mut self,
        var: VarId,
        parts: impl IntoIterator<Item = &'e Expr>,
        scope: Scope,
        needs: &mut Vec<Term>,
    ) -> Vec<Term> {
        let parts: Vec<_> = parts.into_iter().map(|part| (self.operand(part, scope, needs), part.ty)).collect();
        let mentions = self.mentions.entry(var).or_default();
        for part in &parts {
            if !mentions.contains(part) {
                mentions.push(part.clone());
            }
        }
        parts.into_iter().map(|(term, _)| term).collect()
    }

    fn span(&mut self, var: VarId, bounds: [&Expr; 2], scope: Scope, needs: &mut Vec<Term>) -> (Term, Term) {
        let bounds = self.key(var, bounds, scope, needs);
        span(&mut self.memory, &bounds[0], &bounds[1])
    }
}

fn binary(op: Op, a: &Term, right: Translation, needs: &mut Vec<Term>) -> Term {
    let b = &right.value;
    let value = match op {
        Op::Add => a.plus(b),
        Op::Sub => a.minus(b),
        Op::Mul => Term::call("*", [a, b]),
        Op::Div => Term::call("div", [a, b]),
        Op::Rem => Term::call("mod", [a, b]),
        Op::Min => a.lesser(b),
        Op::Max => a.greater(b),
        Op::SaturatingSub => b.at_most(a).choose(&a.minus(b), &Term::number(0u8)),
        Op::Eq => a.equals(b),
        Op::Ne => a.equals(b).negated(),
        Op::Lt => a.less_than(b),
        Op::Le => a.at_most(b),
        Op::Gt => b.less_than(a),
        Op::Ge => b.at_most(a),
        Op::And => a.and(b),
        Op::Or => a.or(b),
    };
    needs.push(match op {
        Op::And => a.implies(&right.defined),
        Op::Or => a.or(&right.defined),
        Op::Add | Op::Mul => right.defined.and(&value.at_most(&Term::number(u64::MAX))),
        Op::Sub => right.defined.and(&b.at_most(a)),
        Op::Div | Op::Rem => right.defined.and(&Term::number(0u8).less_than(b)),
        _ => right.defined,
    });
    value
}
