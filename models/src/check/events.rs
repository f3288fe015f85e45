//! Event types and their fields.

use super::Checker;
use super::calls::exactly;
use super::names::{Access, Scope, twice, unknown};
use crate::diagnostic::Checked;
use crate::syntax::ast::{self, ExprKind, Member, Name};
use crate::tree::*;

/// An expression records the fields that it reads in one `u64`.
const MAX_FIELDS: usize = 64;
const MAX_ANCESTORS: usize = 16;

impl<'a> Checker<'a> {
    pub fn define_events(&mut self) -> Checked<()> {
        for syntax in self.event_syntax.clone() {
            let find = |name: &Option<Name>| name.as_ref().map(|name| self.events.find(name)).transpose();
            let (parent, container) = (find(&syntax.parent)?, find(&syntax.container)?);
            let tag = syntax.tag.as_ref().map(|tag| self.number(tag)).transpose()?;
            let (name, (fields, transitions, by_sender)) = (syntax.name.text.clone(), Default::default());
            let event = EventType {
                name,
                parent,
                container,
                concrete: true,
                tag,
                fields,
                inherited: 0,
                transitions,
                by_sender,
            };
            self.model.events.push(event);
        }
        let mut order = Vec::new();
        for id in (0..self.model.events.len()).map(EventId) {
            let depth = self.lineage(id).take(MAX_ANCESTORS + 1).count();
            if depth > MAX_ANCESTORS {
                let hint = format!("an event cannot extend itself, nor have more than {MAX_ANCESTORS} ancestors");
                return Err(self.event_syntax[id.0].name.span.mistake("this event's ancestry does not end", hint));
            }
            order.push((depth, id));
        }
        order.sort();
        order.into_iter().try_for_each(|(_, id)| self.define_fields(id))?;
        (0..self.model.events.len()).map(EventId).try_for_each(|id| self.distinct_tag(id))
    }

    fn lineage(&self, event: EventId) -> impl Iterator<Item = EventId> + '_ {
        std::iter::successors(Some(event), |id| self.model[*id].parent)
    }

    fn members(&self, event: EventId) -> impl Iterator<Item = &'a Member> + '_ {
        self.lineage(event).flat_map(|id| &self.event_syntax[id.0].members)
    }

    fn define_fields(&mut self, id: EventId) -> Checked<()> {
        if let Some(parent) = self.model[id].parent {
            self.model.events[parent.0].concrete = false;
            let (fields, container) = (self.model[parent].fields.clone(), self.model[parent].container);
            let event = &mut self.model.events[id.0];
            (event.inherited, event.fields, event.container) = (fields.len(), fields, event.container.or(container));
        }
        self.event_syntax[id.0].members.iter().try_for_each(|member| self.member(id, member))?;
        // An inherited field named `tag` holds the event's tag.
        let index = self.model[id].field_named("tag").filter(|index| *index < self.model[id].inherited);
        index.zip(self.event_syntax[id.0].tag.as_ref()).map_or(Ok(()), |(index, tag)| self.fix_field(id, index, tag))
    }

    fn fix_field(&mut self, id: EventId, index: usize, value: &'a ast::Expr) -> Checked<()> {
        let domain = self.model[id].fields[index].domain;
        let value = self.constant(value, domain)?;
        let field = &mut self.model.events[id.0].fields[index];
        field.freedom = Freedom::Constant(value);
        field.default = Value::Expr(Expr::constant(value, domain.ty));
        Ok(())
    }

    fn member(&mut self, id: EventId, member: &'a Member) -> Checked<()> {
        match member {
            Member::Field { name, given, ty, default } => {
                let domain = self.domain(ty)?;
                let event = &self.model[id];
                if event.field_named(&name.text).is_some() {
                    return Err(twice("field", name));
                }
                if event.fields.len() == MAX_FIELDS {
                    return Err(name.span.mistake("one field too many", format!("the limit is {MAX_FIELDS}")));
                }
                if event.tag.is_some() && !given && domain.wire.is_none() {
                    let hint = "use `varint`, a width in whole bytes, `bytes` or `flag`; or mark the field `given`";
                    return Err(ty.name.span.mistake("this type has no form on the wire", hint));
                }
                let scope = self.fields_in_scope(id, id, event.fields.len(), Access::Everything);
                let default = match (default, domain.wire) {
                    (Some(default), _) => self.field_value(default, domain, &scope)?,
                    (_, Some(Wire::Fixed(length))) => Value::Random(Expr::constant(length as u64, Type::Int)),
                    _ => Value::Expr(Expr::constant(0, domain.ty)),
                };
                let freedom = if *given { Freedom::Given } else { Freedom::Free };
                self.model.events[id.0].fields.push(Field { name: name.text.clone(), domain, freedom, default });
            }
            Member::Default(name, value) => {
                let index = self.field_index(id, name)?;
                let scope = self.fields_in_scope(id, id, index, Access::Everything);
                let default = self.field_value(value, self.model[id].fields[index].domain, &scope)?;
                self.model.events[id.0].fields[index].default = default;
            }
            Member::Constant(name, value) => self.fix_field(id, self.field_index(id, name)?, value)?,
            Member::Derived(name, _) => drop(self.field(id, id, name, &Scope::new(None, Access::Everything))?),
        }
        Ok(())
    }

    /// The tags that an event takes: with a `flag`, two.
    fn tags(&self, event: EventId) -> Option<[u64; 2]> {
        let flagged = self.model[event].wire_fields().any(|(_, wire)| wire == Wire::Flag);
        self.model[event].tag.map(|tag| [tag, tag | u64::from(flagged)])
    }

    /// Of two events with one tag the later is blamed, since a user's files come after the built-in ones.
    fn distinct_tag(&self, id: EventId) -> Checked<()> {
        let (Some(tags), Some(written)) = (self.tags(id), &self.event_syntax[id.0].tag) else { return Ok(()) };
        let family = |event| self.lineage(event).last();
        let clash = (0..id.0).map(EventId).find(|other| {
            let shares = self.tags(*other).is_some_and(|theirs| theirs.iter().any(|tag| tags.contains(tag)));
            shares && family(*other) == family(id)
        });
        clash.map_or(Ok(()), |other| {
            Err(written.span.mistake(format!("`{}` has this tag too", self.model[other].name), "choose a free tag"))
        })
    }

    pub fn field_index(&self, event: EventId, name: &Name) -> Checked<usize> {
        let known = self.model[event].fields.iter().map(|field| &*field.name);
        self.model[event].field_named(&name.text).ok_or_else(|| unknown("field", &name.text, name.span, known))
    }

    fn field_expr(&self, concrete: EventId, index: usize) -> Expr {
        let field = &self.model[concrete].fields[index];
        match field.freedom {
            Freedom::Constant(value) => Expr::constant(value, field.domain.ty),
            _ => Expr::new(Kind::Field(index), field.domain.ty),
        }
    }

    /// A scope with `from` and the first `count` fields of `declared`, by their bare names.
    fn fields_in_scope(&self, declared: EventId, concrete: EventId, count: usize, access: Access) -> Scope<'a> {
        let mut scope = Scope::new(None, access);
        scope.bind("from", Expr::new(Kind::From, Type::SIDE));
        for member in self.members(declared) {
            if let Member::Field { name, .. } = member
                && let Some(index) = self.model[declared].field_named(&name.text).filter(|index| *index < count)
            {
                scope.bind(&name.text, self.field_expr(concrete, index));
            }
        }
        scope
    }

    /// `event.name`: a field, or one that the event derives with `let`.
    pub fn field(&mut self, declared: EventId, concrete: EventId, name: &Name, scope: &Scope<'a>) -> Checked<Expr> {
        let derived = self.members(declared).find_map(|member| match member {
            Member::Derived(derived, value) if derived.text == name.text => Some((derived, value)),
            _ => None,
        });
        match derived {
            Some((derived, value)) => {
                let inner = self.fields_in_scope(declared, concrete, MAX_FIELDS, scope.access);
                self.expand(derived, |checker| checker.value(value, &inner))
            }
            None => Ok(self.field_expr(concrete, self.field_index(declared, name)?)),
        }
    }

    pub fn field_value(&mut self, expr: &'a ast::Expr, domain: Domain, scope: &Scope<'a>) -> Checked<Value> {
        match &expr.kind {
            ExprKind::Call(name, arguments) if name.text == "random" && domain.ty == Type::Bytes => {
                let [length] = exactly(name, arguments)?;
                self.within(length, Domain { ty: Type::Int, ..domain }, scope).map(Value::Random)
            }
            _ => self.within(expr, domain, scope).map(Value::Expr),
        }
    }
}
