//! The grammar of machines and their handlers.

use super::ast::{Answers, Claim, ExprKind, Handler, Heading, Machine, Name, Obligation, Statement, Variable};
use super::cursor::{BRACES, Cursor, Kind, PARENS};
use crate::diagnostic::Checked;
use crate::tree::Strength;

const PARTS: &[&str] = &["state", "fn", "invariant", "property", "obligation", "on"];
const STATEMENTS: &[&str] = &["let", "if", "rule", "owe", "meet", "cancel", "breach", "steer", "excuse", "risk"];

impl Cursor<'_> {
    pub fn machine(&mut self, doc: String) -> Checked<Machine> {
        let mut machine = Machine {
            name: self.name()?,
            doc,
            lasting: self.eat("lasting"),
            variables: Vec::new(),
            functions: Vec::new(),
            claims: Vec::new(),
            obligations: Vec::new(),
            handlers: Vec::new(),
        };
        self.block(|cursor| cursor.part(&mut machine))?;
        Ok(machine)
    }

    fn part(&mut self, machine: &mut Machine) -> Checked<()> {
        let doc = self.doc();
        match self.keyword("a part of a machine", PARTS)? {
            "state" => machine.variables.extend(self.list(BRACES, Self::variable)?),
            "fn" => machine.functions.push(self.function()?),
            "obligation" => {
                let (name, parameters) = (self.name()?, self.parameters()?);
                let within = match self.keyword("`within` or `never`", &["within", "never"])? {
                    "within" => Some(self.expr()?),
                    _ => None,
                };
                let heading = self.terminated(|cursor| cursor.heading(name, doc))?;
                machine.obligations.push(Obligation { heading, parameters, within });
            }
            "on" => {
                let events = self.separated("|", Self::name)?;
                let start = self.peek().span;
                let [from, event] = self.list(PARENS, Self::name)?.try_into().map_err(|_| {
                    self.since(start).mistake("a handler takes two names", "write `(from, event)`, the sender first")
                })?;
                machine.handlers.push(Handler { events, from, event, body: self.block(Self::statement)? });
            }
            word => machine.claims.push(Claim {
                doc,
                two_state: word == "property",
                name: self.name()?,
                parameters: self.parameters()?,
                body: self.body()?,
            }),
        }
        Ok(())
    }

    fn variable(&mut self) -> Checked<Variable> {
        let (name, (keys, value)) = self.labelled(|cursor| {
            if !cursor.at("map") && !cursor.at("set") {
                return Ok((Vec::new(), Some(cursor.ty()?)));
            }
            let is_map = cursor.advance().text == "map";
            cursor.expect("<")?;
            let keys = if cursor.at("(") { cursor.list(PARENS, Self::ty)? } else { vec![cursor.ty()?] };
            let value = is_map.then(|| cursor.expect(",").and_then(|()| cursor.ty())).transpose()?;
            cursor.expect(">")?;
            Ok((keys, value))
        })?;
        Ok(Variable { name, keys, value, initial: self.after("=", Self::expr)? })
    }

    fn heading(&mut self, name: Name, doc: String) -> Checked<Heading> {
        if doc.is_empty() {
            let hint = "put a `///` comment above it: reports show that sentence";
            return Err(name.span.mistake(format!("`{}` does not say what it demands", name.text), hint));
        }
        let marks = [("should", Strength::Should), ("blameless", Strength::May)];
        let strength = marks.into_iter().find(|(mark, _)| self.eat(mark)).map_or(Strength::Must, |(_, level)| level);
        Ok(Heading { name, doc, strength, circumstantial: self.eat("circumstantial"), cites: self.cites()? })
    }

    fn statement(&mut self) -> Checked<Statement> {
        if self.peek().kind == Kind::Word && [".", "[", "="].contains(&self.ahead(1).text) {
            return self.terminated(Self::update);
        }
        let (doc, span) = (self.doc(), self.peek().span);
        let statement = match self.keyword("a statement", STATEMENTS)? {
            "if" => return self.conditional(),
            "rule" => return self.rule(doc),
            "let" => self.binding().map(|(name, value)| Statement::Let(name, value))?,
            "steer" => Statement::Steer(self.expr()?),
            "excuse" => Statement::Excuse(self.answers()?),
            "risk" => Statement::Risk(self.answers()?),
            verb => {
                let name = self.name()?;
                let key = self.at("(").then(|| self.arguments()).transpose()?;
                Statement::Oblige(Name { text: verb.into(), span }, name, key)
            }
        };
        self.expect(";")?;
        Ok(statement)
    }

    fn update(&mut self) -> Checked<Statement> {
        let target = self.expr()?;
        if let ExprKind::Method(collection, verb, arguments) = target.kind {
            return Ok(Statement::Change(*collection, verb, arguments));
        }
        self.expect("=")?;
        Ok(Statement::Assign(target, self.expr()?))
    }

    fn conditional(&mut self) -> Checked<Statement> {
        let (condition, then) = (self.expr()?, self.block(Self::statement)?);
        let otherwise = self.after("else", |cursor| match cursor.eat("if") {
            true => Ok(vec![cursor.nested(Self::conditional)?]),
            false => cursor.block(Self::statement),
        })?;
        Ok(Statement::If(condition, then, otherwise.unwrap_or_default()))
    }

    fn rule(&mut self, doc: String) -> Checked<Statement> {
        let name = self.name()?;
        let heading = self.heading(name, doc)?;
        self.expect("{")?;
        self.expect("require")?;
        let guard = self.expr()?;
        self.eat(";");
        let duty = self.after("else", |cursor| {
            let strength = match cursor.keyword("the strength of the duty", &["must", "should", "may"])? {
                "must" => Strength::Must,
                "should" => Strength::Should,
                _ => Strength::May,
            };
            Ok((strength, cursor.answers()?))
        })?;
        self.eat(";");
        self.expect("}")?;
        Ok(Statement::Rule(heading, guard, duty))
    }

    fn answers(&mut self) -> Checked<Answers> {
        let mut answers = Answers { drop_first: self.at("drop"), ..Answers::default() };
        self.separated("or", |cursor| {
            match cursor.keyword("an answer", &["close", "reset", "drop"])? {
                "drop" => answers.drop = true,
                "reset" => answers.resets.extend(cursor.separated("|", Self::name)?),
                _ => answers.codes.extend(cursor.separated("|", Self::name)?),
            }
            Ok(())
        })?;
        answers.cites = self.cites()?;
        Ok(answers)
    }
}
