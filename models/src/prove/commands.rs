//! The declarations, definitions and assertions of one query, each written once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::term::{Term, sort};
use crate::tree::Type;

/// A longer term gets a name, so that sharing in the model does not become repetition in the text.
const LONGEST_INLINE: usize = 40;

#[derive(Default)]
pub struct Commands {
    pending: String,
    declared: FxHashSet<String>,
    names: FxHashMap<Term, Term>,
    asserted: FxHashSet<Term>,
}

impl Commands {
    /// Applies a function about which nothing is known. Its name needs a `/` or `!`, as no built-in one has either.
    pub fn unknown(&mut self, name: String, parameters: impl Iterator<Item = Type>, at: &[Term], ty: Type) -> Term {
        let term = Term::call(&name, at);
        if !self.declared.contains(&name) {
            let parameters: Vec<_> = parameters.map(sort).collect();
            self.pending += &format!("(declare-fun {name} ({}) {})\n", parameters.join(" "), sort(ty));
            self.declared.insert(name);
        }
        term
    }

    /// A short term that equals `term`.
    pub fn abbreviate(&mut self, term: Term, ty: Type) -> Term {
        if term.text().len() <= LONGEST_INLINE {
            return term;
        }
        let number = self.names.len();
        let define = |term: &Term| {
            // Not `define-fun`: z3 4.8 walks the whole expansion at every use, in time exponential in the nesting.
            self.pending += &format!("(declare-const t{number} {}) (assert (= t{number} {term}))\n", sort(ty));
            Term::call(&format!("t{number}"), [])
        };
        self.names.entry(term).or_insert_with_key(define).clone()
    }

    pub fn assert(&mut self, fact: Term) {
        if !fact.is(true) && self.asserted.insert(fact.clone()) {
            self.pending += &format!("(assert {fact})\n");
        }
    }

    /// The commands written since the last call.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.pending)
    }
}
