//! The grammar of a file and of its declarations.

use super::ast::{Code, Event, Expr, File, Function, Item, Member, Name, Type};
use super::cursor::{BRACES, Cursor, Kind, PARENS};
use crate::diagnostic::Checked;
use crate::tree::Citation;

const ITEMS: &[&str] = &[
    "const", "fn", "enum", "type", "code", "action", "event", "machine", "reach", "move", "routine", "scenario",
    "example", "liberty", "artifact",
];

impl Cursor<'_> {
    pub fn file(&mut self) -> Checked<File> {
        let module = self.after("module", |cursor| cursor.terminated(|c| c.separated("::", Self::name)))?;
        let mut items = Vec::new();
        while self.peek().kind != Kind::End {
            items.push(self.item()?);
        }
        Ok(File { module: module.unwrap_or_default(), items })
    }

    fn item(&mut self) -> Checked<Item> {
        let doc = self.doc();
        Ok(match self.keyword("a declaration", ITEMS)? {
            "const" => {
                let (name, body) = self.terminated(Self::binding)?;
                Item::Const(Function { name, parameters: Vec::new(), result: None, body })
            }
            "fn" => Item::Function(self.function()?),
            "enum" => Item::Enum(self.name()?, self.list(BRACES, Self::name)?),
            "type" => {
                let name = self.name()?;
                self.expect("=")?;
                Item::Alias(name, self.terminated(Self::ty)?)
            }
            "code" => Item::Code(self.terminated(Self::code)?),
            "action" => Item::Action(self.name()?, self.terminated(Self::parameters)?),
            "event" => Item::Event(self.event()?),
            "machine" => Item::Machine(self.machine(doc)?),
            "reach" => {
                let (pattern, against) = (self.pattern()?, self.against()?);
                self.expect("by")?;
                Item::Reach(pattern, against, self.steps()?)
            }
            "move" => Item::Move(self.name()?, self.step()?),
            "routine" => Item::Routine(self.name()?, self.steps()?),
            "scenario" => Item::Scenario(self.scenario(doc)?),
            word @ ("liberty" | "artifact") => Item::Liberty(self.liberty(doc, word == "artifact")?),
            _ => Item::Example(self.dotted()?, self.block(Self::example_step)?),
        })
    }

    pub fn terminated<T>(&mut self, parse: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let parsed = parse(self)?;
        self.expect(";")?;
        Ok(parsed)
    }

    /// `name = value`
    pub fn binding(&mut self) -> Checked<(Name, Expr)> {
        let name = self.name()?;
        self.expect("=")?;
        Ok((name, self.expr()?))
    }

    /// `name: something`
    pub fn labelled<T>(&mut self, parse: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<(Name, T)> {
        let name = self.name()?;
        self.expect(":")?;
        Ok((name, parse(self)?))
    }

    pub fn function(&mut self) -> Checked<Function> {
        let (name, parameters) = (self.name()?, self.parameters()?);
        self.expect("->")?;
        Ok(Function { name, parameters, result: Some(self.ty()?), body: self.body()? })
    }

    pub fn parameters(&mut self) -> Checked<Vec<(Name, Type)>> {
        if self.at("(") { self.list(PARENS, |cursor| cursor.labelled(Self::ty)) } else { Ok(Vec::new()) }
    }

    pub fn ty(&mut self) -> Checked<Type> {
        let name = self.name()?;
        let length = self.after("[", Self::expr)?;
        if length.is_some() {
            self.expect("]")?;
        }
        Ok(Type { name, length, step: self.after("step", Self::expr)? })
    }

    pub fn cites(&mut self) -> Checked<Vec<Citation>> {
        let citation = |cursor: &mut Self| {
            let Name { text, span } = cursor.text()?;
            Citation::parse(&text).ok_or_else(|| {
                let hint = "write the RFC and its section, as in \"9000:4.5\", or one sentence, as in \"9000:4.5#2\"";
                span.mistake(format!("`{text}` is not a citation"), hint)
            })
        };
        Ok(self.after("cites", |cursor| cursor.separated(",", citation))?.unwrap_or_default())
    }

    fn code(&mut self) -> Checked<Code> {
        let (name, first) = self.binding()?;
        let last = self.after("..=", Self::expr)?;
        let generic = self.eat("generic");
        let family = if generic { self.after("in", Self::name)? } else { None };
        Ok(Code { name, first, last, generic, family, blameless: self.eat("blameless") })
    }

    fn event(&mut self) -> Checked<Event> {
        Ok(Event {
            name: self.name()?,
            parent: self.after(":", Self::name)?,
            container: self.after("within", Self::name)?,
            tag: self.after("tag", Self::expr)?,
            members: if self.eat(";") { Vec::new() } else { self.list(BRACES, Self::member)? },
        })
    }

    fn member(&mut self) -> Checked<Member> {
        let modifier = match self.ahead(1).kind {
            Kind::Word => self.keyword("a field", &["given", "const", "let"])?,
            _ => "",
        };
        if modifier == "const" || modifier == "let" || self.ahead(1).text == "=" {
            let (name, value) = self.binding()?;
            return Ok(match modifier {
                "const" => Member::Constant(name, value),
                "let" => Member::Derived(name, value),
                _ => Member::Default(name, value),
            });
        }
        let (name, ty) = self.labelled(Self::ty)?;
        Ok(Member::Field { name, given: modifier == "given", ty: ty.into(), default: self.after("=", Self::expr)? })
    }
}
