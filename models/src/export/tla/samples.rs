//! The few values that the checker tries for each input.

use std::collections::BTreeSet;

use super::Module;
use crate::Blobs;
use crate::export::joined;
use crate::tree::{Domain, Expr, Holds, Kind, Op, Type};

/// Tags for byte strings that no model file has: a file is too short to spell out this many.
const FRESH_TAGS: [u64; 2] = [90_000_001, 90_000_002];

/// A constant of the configuration that holds small numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pool {
    /// For an input that only picks an entry, the same key and another key are all the cases.
    Keys,
    /// With a step, there is one number of each kind and a second of the first kind.
    Numbers { step: u64 },
}

impl Pool {
    pub fn name(self) -> String {
        match self {
            Pool::Keys => "KeyNumbers".into(),
            Pool::Numbers { step: 1 } => "Numbers".into(),
            Pool::Numbers { step } => format!("NumbersStep{step}"),
        }
    }

    pub fn members(self) -> String {
        set((0..=self.largest()).map(|number| number.to_string()))
    }

    fn largest(self) -> u64 {
        if let Pool::Numbers { step } = self { step.max(2) } else { 1 }
    }
}

fn set(members: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", joined(members, ", "))
}

/// How updates put an input, just as it is, in the state. That is a use which no expression shows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Written {
    No,
    AsKey,
    AsValue,
}

/// The values to try for an input.
pub(super) struct Samples {
    /// The set, in TLA+.
    pub set: String,
    /// Its size under the configuration as it is exported.
    pub count: u64,
}

impl Module<'_> {
    /// A few small values, and those on both sides of each constant that `nodes` compare `input` with.
    pub fn samples(&self, input: &Expr, domain: Domain, nodes: &[&Expr], written: Written) -> Samples {
        match domain.ty {
            Type::Bool => Samples { set: "BOOLEAN".into(), count: 2 },
            Type::Enum(_) if written == Written::No && is_only_tested(input, nodes) => {
                let named: BTreeSet<_> = self.boundaries(input, nodes).collect();
                let another = (0..=domain.max).find(|variant| !named.contains(variant));
                self.listed(named.into_iter().chain(another), domain)
            }
            Type::Enum(_) => self.listed(0..=domain.max, domain),
            Type::Bytes => self.strings(input, domain, nodes),
            Type::Int if written != Written::AsValue && is_only_a_key(input, nodes) => {
                self.numbers(Pool::Keys, input, domain, nodes)
            }
            Type::Int => self.numbers(Pool::Numbers { step: domain.step }, input, domain, nodes),
        }
    }

    fn numbers(&self, pool: Pool, input: &Expr, domain: Domain, nodes: &[&Expr]) -> Samples {
        self.pools.borrow_mut().insert(pool);
        // No check would end with a pool so large that it outgrew a byte.
        let small = match domain.max < u8::MAX.into() {
            true => format!("({} \\cap (0..{}))", pool.name(), domain.max),
            false => pool.name(),
        };
        let beyond = self.listed(self.boundaries(input, nodes).filter(|value| *value > pool.largest()), domain);
        let set = if beyond.count == 0 { small } else { format!("({small} \\cup {})", beyond.set) };
        Samples { set, count: pool.largest().min(domain.max) + 1 + beyond.count }
    }

    fn strings(&self, input: &Expr, domain: Domain, nodes: &[&Expr]) -> Samples {
        let string = |length: u64, tag| if length == 0 { 0 } else { length * Blobs::LENGTH_UNIT + tag };
        let length = Expr::new(Kind::Len(input.clone()), Type::Int);
        let lengths = self.boundaries(&length, nodes).filter(|length| *length <= domain.max);
        let measured = lengths.map(|length| string(length, FRESH_TAGS[0]));
        let short = FRESH_TAGS.map(|tag| string(1, tag));
        self.listed(self.boundaries(input, nodes).chain(measured).chain(short).chain([0]), domain)
    }

    /// A variable counts as a constant too, with its initial value.
    fn boundaries<'a>(&'a self, input: &'a Expr, nodes: &'a [&Expr]) -> impl Iterator<Item = u64> + 'a {
        let of_node = move |node: &&Expr| {
            let Kind::Binary(op, a, b) = &node.kind else { return None };
            let other = if a == input { b } else { Some(a).filter(|_| b == input)? };
            let constant = match other.kind.variable().map(|var| self.model[var].holds) {
                Some(Holds::Value { initial, .. }) if matches!(other.kind, Kind::Read(..)) => initial,
                _ => other.value()?,
            };
            match (op, a == input) {
                (Op::Eq | Op::Ne, _) => Some([constant, constant]),
                (Op::Le | Op::Gt, true) | (Op::Ge | Op::Lt, false) | (Op::Max, _) => {
                    Some([constant, constant.saturating_add(1)])
                }
                (Op::Ge | Op::Lt, true) | (Op::Le | Op::Gt, false) | (Op::Min, _) => {
                    Some([constant.saturating_sub(1), constant])
                }
                _ => None,
            }
        };
        nodes.iter().filter_map(of_node).flatten()
    }

    fn listed(&self, values: impl Iterator<Item = u64>, domain: Domain) -> Samples {
        let values: BTreeSet<_> = values.filter(|value| domain.admits(*value)).collect();
        Samples { set: set(values.iter().map(|value| self.constant(*value, domain.ty))), count: values.len() as u64 }
    }
}

/// Whether `input` is only ever compared with constants, so that all its other values are alike.
fn is_only_tested(input: &Expr, nodes: &[&Expr]) -> bool {
    let mut parents = nodes.iter().filter(|node| node.kind.children().any(|child| child == input));
    parents.all(|node| matches!(&node.kind, Kind::Binary(_, a, b) if a.value().or(b.value()).is_some()))
}

fn is_only_a_key(input: &Expr, nodes: &[&Expr]) -> bool {
    !nodes.iter().any(|node| match &node.kind {
        Kind::Count(_, _, low, high) => low == input || high == input,
        kind => kind.variable().is_none() && kind.children().any(|child| child == input),
    })
}
