//! SMT-LIB terms. Booleans have the sort `Bool`; every other value is an unbounded `Int`.

use std::fmt;
use std::rc::Rc;

use crate::Blobs;
use crate::tree::{Domain, Type};

/// The text of a term. What constants decide is folded as it is built.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(Rc<str>);

pub fn sort(ty: Type) -> &'static str {
    if ty == Type::Bool { "Bool" } else { "Int" }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Term {
    pub fn truth(value: bool) -> Term {
        Term(if value { "true" } else { "false" }.into())
    }

    pub fn number(value: impl Into<u128>) -> Term {
        Term(value.into().to_string().into())
    }

    pub fn constant(value: u64, ty: Type) -> Term {
        if ty == Type::Bool { Term::truth(value != 0) } else { Term::number(value) }
    }

    /// With no arguments, the bare symbol.
    pub fn call<'a>(function: &str, arguments: impl IntoIterator<Item = &'a Term>) -> Term {
        let arguments: Vec<&str> = arguments.into_iter().map(Term::text).collect();
        Term(if arguments.is_empty() {
            function.into()
        } else {
            format!("({function} {})", arguments.join(" ")).into()
        })
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn is(&self, value: bool) -> bool {
        self.text() == if value { "true" } else { "false" }
    }

    /// The value, if the term is a constant.
    pub fn value(&self) -> Option<u128> {
        literal(self.text())
    }

    pub fn all(terms: impl IntoIterator<Item = Term>) -> Term {
        Term::junction("and", true, terms)
    }

    pub fn any(terms: impl IntoIterator<Item = Term>) -> Term {
        Term::junction("or", false, terms)
    }

    fn junction(function: &str, neutral: bool, terms: impl IntoIterator<Item = Term>) -> Term {
        let terms: Vec<Term> = terms.into_iter().filter(|term| !term.is(neutral)).collect();
        match &terms[..] {
            [] => Term::truth(neutral),
            [only] => only.clone(),
            _ if terms.iter().any(|term| term.is(!neutral)) => Term::truth(!neutral),
            _ => Term::call(function, &terms),
        }
    }

    pub fn same(a: &[Term], b: &[Term]) -> Term {
        Term::all(a.iter().zip(b).map(|(a, b)| a.equals(b)))
    }

    pub fn and(&self, other: &Term) -> Term {
        Term::all([self.clone(), other.clone()])
    }

    pub fn or(&self, other: &Term) -> Term {
        Term::any([self.clone(), other.clone()])
    }

    pub fn negated(&self) -> Term {
        self.value().map_or_else(|| Term::call("not", [self]), |value| Term::truth(value == 0))
    }

    pub fn implies(&self, other: &Term) -> Term {
        self.negated().or(other)
    }

    /// `then` if this is true, else `otherwise`.
    pub fn choose(&self, then: &Term, otherwise: &Term) -> Term {
        match self.value() {
            Some(0) => otherwise.clone(),
            None if then != otherwise => Term::call("ite", [self, then, otherwise]),
            _ => then.clone(),
        }
    }

    pub fn equals(&self, other: &Term) -> Term {
        self.compare("=", other, u128::eq)
    }

    pub fn at_most(&self, other: &Term) -> Term {
        self.compare("<=", other, u128::le)
    }

    pub fn less_than(&self, other: &Term) -> Term {
        self.compare("<", other, u128::lt)
    }

    fn compare(&self, function: &str, other: &Term, holds: fn(&u128, &u128) -> bool) -> Term {
        match self.value().zip(other.value()) {
            Some((a, b)) => Term::truth(holds(&a, &b)),
            None if self == other => Term::truth(holds(&0, &0)),
            None => Term::call(function, [self, other]),
        }
    }

    pub fn plus(&self, other: &Term) -> Term {
        self.calculate("+", other, u128::checked_add)
    }

    pub fn minus(&self, other: &Term) -> Term {
        self.calculate("-", other, u128::checked_sub)
    }

    fn calculate(&self, function: &str, other: &Term, fold: fn(u128, u128) -> Option<u128>) -> Term {
        if other.value() == Some(0) {
            return self.clone();
        }
        let folded = self.value().zip(other.value()).and_then(|(a, b)| fold(a, b));
        folded.map_or_else(|| Term::call(function, [self, other]), Term::number)
    }

    pub fn lesser(&self, other: &Term) -> Term {
        self.at_most(other).choose(self, other)
    }

    pub fn greater(&self, other: &Term) -> Term {
        self.at_most(other).choose(other, self)
    }

    pub fn between(&self, low: &Term, high: &Term) -> Term {
        low.at_most(self).and(&self.at_most(high))
    }

    /// Whether this is a value of the domain.
    pub fn within(&self, domain: Domain) -> Term {
        let zero = Term::number(0u8);
        match domain.ty {
            Type::Bool => Term::truth(true),
            Type::Int | Type::Enum(_) => self.between(&zero, &Term::number(domain.max)),
            Type::Bytes => {
                // Only one handle has the length zero.
                let last = (u128::from(domain.max) + 1) * u128::from(Blobs::LENGTH_UNIT) - 1;
                self.equals(&zero).or(&self.between(&Term::number(Blobs::LENGTH_UNIT), &Term::number(last)))
            }
        }
    }
}

/// The value of a truth value or of a numeral, which has no sign.
pub fn literal(text: &str) -> Option<u128> {
    match text {
        "true" => Some(1),
        "false" => Some(0),
        _ => text.parse().ok(),
    }
}
