//! Events as they happen: who sent what.

use std::fmt::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::tree::{EventId, Model, Type};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Client,
    #[default]
    Server,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Client, Side::Server];

    pub fn other(self) -> Side {
        Side::BOTH[1 - self as usize]
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["client", "server"][*self as usize])
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Event {
    pub kind: EventId,
    pub from: Side,
    /// One value for each field of the event's type.
    pub fields: SmallVec<[u64; 20]>,
}

impl Event {
    /// An event whose fields are all zero, false or empty.
    pub fn blank(model: &Model, kind: EventId, from: Side) -> Event {
        Event { kind, from, fields: SmallVec::from_elem(0, model[kind].fields.len()) }
    }
}

/// The byte strings of one connection. Equal strings have equal handles, and a handle shows its string's length, so
/// a model compares and measures bytes without looking at them. The empty string is handle 0.
#[derive(Debug, Clone, Default)]
pub struct Blobs {
    handles: FxHashMap<Arc<[u8]>, u64>,
    strings: Vec<Arc<[u8]>>,
}

impl Blobs {
    /// A handle divided by this is the length.
    pub const LENGTH_UNIT: u64 = 1 << 32;

    pub fn length(handle: u64) -> u64 {
        handle / Blobs::LENGTH_UNIT
    }

    pub fn intern(&mut self, bytes: &[u8]) -> u64 {
        if bytes.is_empty() {
            return 0;
        }
        if let Some(handle) = self.handles.get(bytes) {
            return *handle;
        }
        let handle = bytes.len() as u64 * Blobs::LENGTH_UNIT + self.strings.len() as u64;
        let string: Arc<[u8]> = bytes.into();
        self.strings.push(string.clone());
        self.handles.insert(string, handle);
        handle
    }

    /// Never seeded: a peer must not see the same connection ID or token in two runs.
    pub fn random(&mut self, length: usize) -> u64 {
        let mut bytes = vec![0; length];
        rand::fill(&mut bytes[..]);
        self.intern(&bytes)
    }

    pub fn get(&self, handle: u64) -> &[u8] {
        let string = self.strings.get((handle % Blobs::LENGTH_UNIT) as usize).filter(|_| handle != 0);
        string.map_or(&[], |string| string)
    }
}

impl Model {
    /// A value as a model file would spell it.
    pub fn spell(&self, value: u64, ty: Type, blobs: &Blobs) -> String {
        match ty {
            Type::Bool => (value != 0).to_string(),
            Type::Int => value.to_string(),
            Type::Enum(id) => self[id].variants.get(value as usize).cloned().unwrap_or_else(|| value.to_string()),
            Type::Bytes => format!("x\"{}\"", hex::encode(blobs.get(value))),
        }
    }

    /// A code by its name; one in a range, also by its place in that range.
    pub fn spell_code(&self, value: u64) -> String {
        match self.code_of(value) {
            Some(code) if code.values.start() == code.values.end() => code.name.clone(),
            Some(code) => format!("{}({:#x})", code.name, value - code.values.start()),
            None => format!("code {value:#x}"),
        }
    }

    /// An event as a scenario would spell it, with the fields at the chosen positions.
    pub fn spell_event(&self, event: &Event, blobs: &Blobs, chosen: impl Fn(usize) -> bool) -> String {
        let declared = &self[event.kind];
        let mut text = declared.name.clone();
        let mut separator = " { ";
        for (index, field) in declared.fields.iter().enumerate().filter(|(index, _)| chosen(*index)) {
            let _ =
                write!(text, "{separator}{}: {}", field.name, self.spell(event.fields[index], field.domain.ty, blobs));
            separator = ", ";
        }
        text + if separator == ", " { " }" } else { "" }
    }
}
