//! Types as written, to domains.

use super::Checker;
use super::names::{Global, Scope, unknown};
use crate::diagnostic::Checked;
use crate::syntax::ast::{self, ExprKind, Name};
use crate::tree::{Domain, Enum, EnumId, IntWire, Type, Wire};

/// No datagram holds a longer string.
const MAX_BYTES: u64 = 65_535;

#[derive(Clone, Copy)]
pub(super) enum Named<'a> {
    Enum(EnumId),
    Alias(&'a Name, &'a ast::Type),
}

fn plain(ty: Type, max: u64, wire: Option<Wire>) -> Domain {
    Domain { ty, max, step: 1, wire }
}

/// `varint`, `u1` to `u64`, and `u16le` and its like.
fn integer(name: &str) -> Option<Domain> {
    if name == "varint" {
        return Some(plain(Type::Int, (1 << 62) - 1, Some(Wire::Int(IntWire::Varint))));
    }
    let width = name.strip_prefix('u')?;
    let bits: usize = width.strip_suffix("le").unwrap_or(width).parse().ok().filter(|bits| (1..=64).contains(bits))?;
    let order = if width.ends_with("le") { IntWire::LittleEndian } else { IntWire::BigEndian };
    Some(plain(Type::Int, u64::MAX >> (64 - bits), bits.is_multiple_of(8).then(|| Wire::Int(order(bits / 8)))))
}

impl<'a> Checker<'a> {
    pub fn declare_enum(&mut self, name: &'a Name, variants: &'a [Name]) -> Checked<()> {
        if variants.is_empty() {
            return Err(name.span.mistake("this enumeration has no variants", "list them between the braces"));
        }
        let id = EnumId(self.model.enums.len());
        self.types.declare(name, Named::Enum(id))?;
        for (variant, value) in variants.iter().zip(0..) {
            self.globals.declare(variant, Global::Literal(value, Type::Enum(id)))?;
        }
        let variants = variants.iter().map(|variant| variant.text.clone()).collect();
        self.model.enums.push(Enum { name: name.text.clone(), variants });
        Ok(())
    }

    pub fn domain(&mut self, ty: &'a ast::Type) -> Checked<Domain> {
        let name = ty.name.text.as_str();
        let enumeration = |id| plain(Type::Enum(id), self.model[id].variants.len() as u64 - 1, None);
        let mut domain = match (name, &ty.length, self.types.get(name)) {
            ("bytes", length, _) => self.bytes(length.as_ref())?,
            (_, Some(length), _) => {
                return Err(length.span.mistake("only `bytes` has a length", "remove the brackets"));
            }
            ("bool", ..) => plain(Type::Bool, 1, None),
            ("flag", ..) => plain(Type::Bool, 1, Some(Wire::Flag)),
            ("Side", ..) => enumeration(EnumId(0)),
            (.., Some(Named::Enum(id))) => enumeration(id),
            (.., Some(Named::Alias(name, meaning))) => self.expand(name, |checker| checker.domain(meaning))?,
            _ => integer(name).ok_or_else(|| {
                let built_in = ["bool", "bytes", "flag", "Side", "u8", "u16", "u32", "u64", "varint"];
                unknown("type", name, ty.name.span, self.types.names().chain(built_in))
            })?,
        };
        if let Some(step) = &ty.step {
            domain.step = self.number(step)?;
            if domain.ty != Type::Int || !(1..=16).contains(&domain.step) {
                return Err(step.span.mistake("this step is not possible", "a number may have a step from 1 to 16"));
            }
        }
        Ok(domain)
    }

    fn bytes(&mut self, length: Option<&'a ast::Expr>) -> Checked<Domain> {
        let Some(length) = length else { return Ok(plain(Type::Bytes, MAX_BYTES, Some(Wire::Rest))) };
        if let ExprKind::Name(name) = &length.kind
            && let Some(Domain { max, wire: Some(Wire::Int(prefix)), .. }) = integer(name)
        {
            return Ok(plain(Type::Bytes, max.min(MAX_BYTES), Some(Wire::Prefixed(prefix))));
        }
        match self.number(length)? {
            size @ ..=MAX_BYTES => Ok(plain(Type::Bytes, size, Some(Wire::Fixed(size as usize)))),
            _ => Err(length.span.mistake("this length is too great", format!("the limit is {MAX_BYTES} bytes"))),
        }
    }

    pub fn number(&mut self, expr: &'a ast::Expr) -> Checked<u64> {
        let largest = plain(Type::Int, u64::MAX, None);
        self.constant(expr, largest)
    }

    pub fn constant(&mut self, expr: &'a ast::Expr, domain: Domain) -> Checked<u64> {
        let value = self.within(expr, domain, &Scope::default())?.value();
        value.ok_or_else(|| expr.span.mistake("this is not a constant", "use numbers and `const`s only"))
    }

    pub fn type_name(&self, ty: Type) -> String {
        match ty {
            Type::Bool => "a bool".into(),
            Type::Int => "a number".into(),
            Type::Bytes => "bytes".into(),
            Type::Enum(id) => format!("a {}", self.model[id].name),
        }
    }
}
