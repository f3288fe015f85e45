//! Declared types: enumerations, the values that a field or variable may take, and events.

use std::sync::OnceLock;

use super::{Check, EventId, Expr, Transition, Type};
use crate::{Blobs, Side};

#[derive(Debug)]
pub struct Enum {
    pub name: String,
    pub variants: Vec<String>,
}

/// A type with its bounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Domain {
    pub ty: Type,
    /// The largest value; for bytes, the greatest length.
    pub max: u64,
    /// Numbers that differ by a multiple of this are of one kind, and are neighbours to the generator.
    pub step: u64,
    pub wire: Option<Wire>,
}

impl Domain {
    pub fn admits(&self, value: u64) -> bool {
        self.max >= if self.ty == Type::Bytes { Blobs::length(value) } else { value }
    }
}

/// How a value is written, in an event that has a tag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    /// The lowest bit of the tag.
    Flag,
    Int(IntWire),
    /// Exactly this many bytes.
    Fixed(usize),
    /// A length, then that many bytes.
    Prefixed(IntWire),
    /// All the bytes that remain.
    Rest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IntWire {
    /// QUIC's variable-length integer.
    Varint,
    BigEndian(usize),
    LittleEndian(usize),
}

#[derive(Debug)]
pub struct EventType {
    pub name: String,
    pub parent: Option<EventId>,
    /// The event that carries this one, and that takes it along when dropped.
    pub container: Option<EventId>,
    pub concrete: bool,
    pub tag: Option<u64>,
    /// The parent's fields, then the event's own.
    pub fields: Vec<Field>,
    pub inherited: usize,
    /// What each machine does on this event. Empty unless the event is concrete.
    pub transitions: Vec<Transition>,
    pub(crate) by_sender: [OnceLock<Vec<Transition>>; 2],
}

impl EventType {
    pub fn field_named(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    /// The same transitions with the sender filled in, which leaves far less of them to run.
    pub fn transitions_from(&self, from: Side) -> &[Transition] {
        self.by_sender[from as usize]
            .get_or_init(|| self.transitions.iter().filter_map(|all| all.narrowed(from)).collect())
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.transitions.iter().flat_map(|transition| &transition.checks)
    }

    /// The fields that follow the tag on the wire, each with its position.
    pub fn wire_fields(&self) -> impl Iterator<Item = (usize, Wire)> + '_ {
        let own = self.fields.iter().enumerate().skip(self.inherited);
        own.filter(|(_, field)| field.freedom == Freedom::Free).filter_map(|(i, field)| Some((i, field.domain.wire?)))
    }
}

#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub domain: Domain,
    pub freedom: Freedom,
    /// Where the generator starts.
    pub default: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freedom {
    /// The generator chooses it.
    Free,
    /// It is a fact that the shim reports, or a choice left to scenarios.
    Given,
    /// It has this value in every event of this type.
    Constant(u64),
}

/// What to put in a field.
#[derive(Debug, Clone)]
pub enum Value {
    Expr(Expr),
    /// Fresh random bytes of this length.
    Random(Expr),
    /// Bytes that were chosen on one connection, to be sent again on another.
    Bytes(Vec<u8>),
}

impl Value {
    /// A value that a field had, in a form that does not depend on its connection.
    pub fn of(value: u64, ty: Type, blobs: &Blobs) -> Value {
        if ty == Type::Bytes { Value::Bytes(blobs.get(value).to_vec()) } else { Value::Expr(Expr::constant(value, ty)) }
    }
}
