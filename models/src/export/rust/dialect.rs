//! How each verifier spells a contract.

use crate::export::{Format, indented, joined};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Plain,
    Kani,
    Verus,
    Creusot,
}

/// The clauses of a function's contract: a keyword and an expression each.
pub(super) type Contract = Vec<(&'static str, String)>;

/// In the order in which Verus wants them.
const KEYWORDS: [&str; 3] = ["requires", "ensures", "decreases"];

impl Dialect {
    pub(super) fn format(self) -> Format {
        [Format::Rust, Format::Kani, Format::Verus, Format::Creusot][self as usize]
    }

    /// Whether contracts are written in a logic of their own, and not in Rust.
    pub(super) fn has_logic(self) -> bool {
        matches!(self, Dialect::Verus | Dialect::Creusot)
    }

    pub(super) fn function(self, signature: &str, contract: &Contract, body: &str) -> String {
        format!("{}{}}}\n\n", self.opening(signature, contract, "{"), indented(body))
    }

    /// A function for contracts to call.
    pub(super) fn predicate(self, name: &str, parameters: &str, body: &str) -> String {
        let (prefix, body) = match self {
            Dialect::Plain | Dialect::Kani => ("#[cfg(kani)]\npub", body.to_owned()),
            Dialect::Verus => ("pub open spec", body.to_owned()),
            Dialect::Creusot => ("#[logic(open)]\npub", format!("pearlite! {{\n{}}}", indented(body))),
        };
        self.function(&format!("{prefix} fn {name}({parameters}) -> bool"), &Vec::new(), &body)
    }

    /// A signature with its contract, up to `end`, which is `{` or `;`. Clauses call the returned value `result`.
    fn opening(self, signature: &str, contract: &Contract, end: &str) -> String {
        let bare = format!("{signature}{}{end}\n", if end == "{" { " " } else { "" });
        let attributes = |spell: fn(&str, &str) -> String| {
            joined(contract.iter().map(|(keyword, clause)| spell(keyword, clause)), "") + &bare
        };
        match (self, signature.rsplit_once(" -> ")) {
            (Dialect::Kani, _) => attributes(|keyword, clause| {
                let closure = if keyword == "ensures" { "|result| " } else { "" };
                format!("#[cfg_attr(kani, kani::{keyword}({closure}{clause}))]\n")
            }),
            (Dialect::Creusot, _) => attributes(|keyword, clause| format!("#[{keyword}({clause})]\n")),
            (Dialect::Verus, Some((head, returned))) if !contract.is_empty() => {
                let sections = KEYWORDS.into_iter().filter_map(|keyword| {
                    let clauses = contract.iter().filter(|(other, _)| *other == keyword);
                    let clauses = joined(clauses.map(|(_, clause)| format!("{clause},\n")), "");
                    (!clauses.is_empty()).then(|| format!("{keyword}\n{}", indented(&clauses)))
                });
                format!("{head} -> (result: {returned})\n{}{end}\n", indented(&joined(sections, "")))
            }
            _ => bare,
        }
    }

    /// Fills in a template. Lines from `@if FORMAT…` to `@end` are kept for those formats only, and a line
    /// `@FORMAT KEYWORD EXPRESSION` adds a clause to the contract of the function that follows.
    pub(super) fn weave(self, template: &str) -> String {
        let own = self.format().name();
        let (mut text, mut contract, mut skipping) = (String::new(), Contract::new(), false);
        for line in template.lines() {
            let content = line.trim_start();
            match content.strip_prefix('@').map(|rest| rest.split_once(' ').unwrap_or((rest, ""))) {
                Some(("if", formats)) => skipping = !formats.split(' ').any(|format| format == own),
                Some(("end", _)) => skipping = false,
                _ if skipping => {}
                Some((format, _)) if format != own => {}
                Some((_, clause)) => contract.extend(
                    KEYWORDS.into_iter().find_map(|word| Some((word, clause.strip_prefix(word)?.trim().to_owned()))),
                ),
                None if contract.is_empty() => text.extend([line, "\n"]),
                None => {
                    let (signature, end) = content.split_at(content.len() - 1);
                    let opening = self.opening(signature.trim_end(), &std::mem::take(&mut contract), end);
                    text += &if content == line { opening } else { indented(&opening) };
                }
            }
        }
        text
    }
}
