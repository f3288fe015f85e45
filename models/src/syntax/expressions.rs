//! The grammar of expressions.

use super::ast::{Expr, ExprKind};
use super::cursor::{Cursor, Kind, PARENS};
use crate::diagnostic::Checked;
use crate::tree::Op;

const COMPARISON: u8 = 4;
const TIGHTEST: u8 = 8;

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "=>" => 1,
        "||" => 2,
        "&&" => 3,
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" | "not" | "is" => COMPARISON,
        "<<" => 5,
        "+" | "-" => 6,
        "*" | "/" | "%" => 7,
        _ => return None,
    })
}

impl Cursor<'_> {
    pub fn expr(&mut self) -> Checked<Expr> {
        self.operators(0)
    }

    pub fn arguments(&mut self) -> Checked<Vec<Expr>> {
        self.list(PARENS, Self::expr)
    }

    /// `{ let …; value }`
    pub fn body(&mut self) -> Checked<Expr> {
        self.expect("{")?;
        let value = self.nested(Self::bindings)?;
        self.expect("}")?;
        Ok(value)
    }

    fn bindings(&mut self) -> Checked<Expr> {
        let start = self.peek().span;
        if !self.eat("let") {
            return self.expr();
        }
        let (name, value) = self.binding()?;
        self.expect(";")?;
        let rest = self.nested(Self::bindings)?;
        Ok(Expr { kind: ExprKind::Let(name, value.into(), rest.into()), span: self.since(start) })
    }

    fn operators(&mut self, weakest: u8) -> Checked<Expr> {
        self.nested(|cursor| {
            let mut left = cursor.operand()?;
            while let Some(level) = precedence(cursor.peek().text).filter(|level| *level >= weakest) {
                cursor.deepen()?;
                let start = left.span;
                left = Expr { kind: cursor.operation(left.into(), level)?, span: cursor.since(start) };
            }
            Ok(left)
        })
    }

    fn operation(&mut self, left: Box<Expr>, level: u8) -> Checked<ExprKind> {
        let operator = self.advance().text;
        if operator == "is" {
            return Ok(ExprKind::Is(left, self.separated("|", Self::name)?));
        }
        if operator == "not" {
            self.expect("in")?;
        }
        // Implication groups to the right, all else to the left.
        let right = Box::new(self.operators(if operator == "=>" { level } else { level + 1 })?);
        let span = self.since(left.span);
        let not = |kind| ExprKind::Not(Box::new(Expr { kind, span }));
        Ok(match (operator, Op::from_symbol(operator)) {
            (_, Some(op)) => ExprKind::Binary(op, left, right),
            ("=>", _) => ExprKind::Binary(Op::Or, Expr { span: left.span, kind: ExprKind::Not(left) }.into(), right),
            ("<<", _) => ExprKind::Shift(left, right),
            ("in", _) => ExprKind::In(left, right),
            _ => not(ExprKind::In(left, right)),
        })
    }

    fn operand(&mut self) -> Checked<Expr> {
        let start = self.peek().span;
        let kind = self.atom()?;
        let mut value = Expr { kind, span: self.since(start) };
        loop {
            let kind = if self.eat(".") {
                let name = self.name()?;
                match self.at("(") {
                    true => ExprKind::Method(value.into(), name, self.arguments()?),
                    false => ExprKind::Member(value.into(), name),
                }
            } else if self.at("[") {
                ExprKind::Index(value.into(), self.list(["[", "]"], Self::expr)?)
            } else {
                return Ok(value);
            };
            self.deepen()?;
            value = Expr { kind, span: self.since(start) };
        }
    }

    fn atom(&mut self) -> Checked<ExprKind> {
        if self.eat("!") {
            return Ok(ExprKind::Not(self.operators(TIGHTEST)?.into()));
        }
        if self.eat("if") {
            let (condition, then) = (self.expr()?, self.body()?);
            self.expect("else")?;
            let otherwise = if self.at("if") { self.operators(TIGHTEST)? } else { self.body()? };
            return Ok(ExprKind::If(condition.into(), then.into(), otherwise.into()));
        }
        match self.peek().kind {
            Kind::Number => self.number(),
            Kind::Bytes => self.bytes(),
            Kind::Word => {
                let name = self.name()?;
                Ok(if self.at("(") { ExprKind::Call(name, self.arguments()?) } else { ExprKind::Name(name.text) })
            }
            _ if self.at("(") => {
                let mut parts = self.arguments()?;
                Ok(if parts.len() == 1 { parts.remove(0).kind } else { ExprKind::Tuple(parts) })
            }
            _ => Err(self.unexpected("a value", "write a number, a name, or bytes such as b\"h3\" or x\"00ff\"")),
        }
    }

    fn number(&mut self) -> Checked<ExprKind> {
        let token = self.advance();
        let digits = token.text.replace('_', "");
        let parsed = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        parsed.map(ExprKind::Int).map_err(|error| {
            token.span.mistake(format!("bad number: {error}"), "write decimal or 0x hexadecimal, below 2^64")
        })
    }

    fn bytes(&mut self) -> Checked<ExprKind> {
        let token = self.advance();
        let inner = &token.text[2..token.text.len() - 1];
        if token.text.starts_with('b') {
            return Ok(ExprKind::Bytes(inner.into()));
        }
        hex::decode(inner).map(ExprKind::Bytes).map_err(|error| {
            token.span.mistake(format!("bad hexadecimal bytes: {error}"), "write two hexadecimal digits for each byte")
        })
    }
}
