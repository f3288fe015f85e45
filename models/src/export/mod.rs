//! Writes a model's machines in the languages of other tools.

mod names;
mod reads;
mod rust;
mod tla;

use std::fmt;

use crate::tree::{MachineId, Model};
use rust::Dialect;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A TLA+ module and a configuration for each machine.
    Tla,
    /// A crate of plain transition functions.
    Rust,
    /// That crate, with contracts and proof harnesses for Kani.
    Kani,
    /// That crate, with contracts for Verus.
    Verus,
    /// That crate, with contracts for Creusot.
    Creusot,
}

/// One file of an export.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    /// A relative path, with `/` between its parts.
    pub name: String,
    pub text: String,
}

/// Exports the given machines, or all if none is given. A crate also holds the machines whose state they read.
pub fn export(model: &Model, format: Format, machines: &[MachineId]) -> Vec<File> {
    let all = (0..model.machines.len()).map(MachineId);
    let chosen: Vec<_> = all.filter(|id| machines.is_empty() || machines.contains(id)).collect();
    match format {
        Format::Tla => tla::files(model, &chosen),
        Format::Rust => rust::files(model, Dialect::Plain, &chosen),
        Format::Kani => rust::files(model, Dialect::Kani, &chosen),
        Format::Verus => rust::files(model, Dialect::Verus, &chosen),
        Format::Creusot => rust::files(model, Dialect::Creusot, &chosen),
    }
}

impl Format {
    pub const ALL: [Format; 5] = [Format::Tla, Format::Rust, Format::Kani, Format::Verus, Format::Creusot];

    pub fn name(self) -> &'static str {
        ["tla", "rust", "kani", "verus", "creusot"][self as usize]
    }

    pub fn named(name: &str) -> Option<Format> {
        Format::ALL.into_iter().find(|format| format.name() == name)
    }

    /// What a user must be told, if the format's verifier has never been run on such an export.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Format::Tla | Format::Rust => None,
            Format::Kani => Some("Kani has never been run on this export: its contracts are stated, not proved."),
            Format::Verus => Some("Verus has never been run on this export: its contracts are stated, not proved."),
            Format::Creusot => Some("Creusot has never been run on this export: its contracts are stated, not proved."),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Prose as comment lines that start with `marker`.
fn comment(marker: &str, prose: &str) -> String {
    const WIDTH: usize = 110;
    let mut lines: Vec<String> = Vec::new();
    // Compilers refuse control characters, and those that turn the direction of text, even in a comment.
    let blank =
        |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    for word in prose.split(blank).filter(|word| !word.is_empty()) {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(format!("{marker} {word}")),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Moves every line one level to the right.
fn indented(text: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") }).collect()
}

fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}
