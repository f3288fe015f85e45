//! The grammar of liberties and artifacts.

use super::ast::{Liberty, LibertyLine, Name};
use super::cursor::Cursor;
use crate::diagnostic::Checked;
use crate::tree::Verb;

impl Cursor<'_> {
    pub fn liberty(&mut self, doc: String, is_artifact: bool) -> Checked<Liberty> {
        let name = self.name()?;
        if doc.is_empty() {
            let hint = "put a `///` comment above it: reports show that sentence";
            return Err(name.span.mistake(format!("`{}` gives no reason", name.text), hint));
        }
        let cites = self.cites()?;
        let lines = self.block(|cursor| cursor.terminated(|cursor| cursor.liberty_line(is_artifact)))?;
        Ok(Liberty { name, doc, is_artifact, cites, lines })
    }

    fn liberty_line(&mut self, is_artifact: bool) -> Checked<LibertyLine> {
        if is_artifact && self.eat("copy") {
            let to = self.field_of_event()?;
            self.expect("=")?;
            return Ok(LibertyLine::Copy { to, of: self.field_of_event()? });
        }
        let start = self.peek().span;
        let words = self.separated(",", |cursor| cursor.keyword("what a mutant does", &Verb::WORDS))?;
        let verbs = Vec::from_iter(Verb::ALL.into_iter().filter(|verb| words.contains(&verb.word())));
        let changes = verbs.contains(&Verb::Change);
        if changes && verbs.len() > 1 {
            return Err(self.since(start).mistake("`change` takes fields, and the others events", "write two lines"));
        }
        let targets = self.separated("|", |cursor| match changes {
            true => cursor.field_of_event().map(|(event, field)| (event, Some(field))),
            false => Ok((cursor.name()?, None)),
        })?;
        let mut condition = |word| self.after(word, Self::expr);
        let conditions = [condition("if")?, condition("finally")?, condition("afterwards")?];
        Ok(LibertyLine::Grant { verbs, targets, conditions })
    }

    fn field_of_event(&mut self) -> Checked<(Name, Name)> {
        let event = self.name()?;
        self.expect(".")?;
        Ok((event, self.name()?))
    }
}
