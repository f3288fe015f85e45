//! Liberties and artifacts, written out for each concrete event.

use super::Checker;
use super::names::{Access, Binding, Scope, twice};
use crate::diagnostic::Checked;
use crate::syntax::ast::{self, LibertyLine, Name};
use crate::tree::*;

impl<'a> Checker<'a> {
    pub fn liberty(&mut self, syntax: &'a ast::Liberty) -> Checked<()> {
        if self.model.liberties.iter().any(|other| other.name == syntax.name.text) {
            return Err(twice("reason", &syntax.name));
        }
        let (name, doc, cites) = (syntax.name.text.clone(), syntax.doc.clone(), syntax.cites.clone());
        let mut liberty =
            Liberty { name, doc, cites, is_artifact: syntax.is_artifact, scope: Vec::new(), grants: Vec::new() };
        for line in &syntax.lines {
            match line {
                LibertyLine::Grant { verbs, targets, conditions } => {
                    for (event, field) in targets {
                        self.grant(&mut liberty, verbs, (event, field.as_ref()), conditions.each_ref())?;
                    }
                }
                LibertyLine::Copy { to, of } => {
                    self.copy(to, of)?;
                    self.grant(&mut liberty, &[Verb::Change], (&to.0, Some(&to.1)), [&None; 3])?;
                }
            }
        }
        self.model.liberties.push(liberty);
        Ok(())
    }

    fn copy(&mut self, to: &(Name, Name), of: &(Name, Name)) -> Checked<()> {
        let find = |(event, field): &(Name, Name)| {
            let event = self.events.find(event)?;
            Ok((event, self.field_index(event, field)?))
        };
        let copy = FieldCopy { to: find(to)?, of: find(of)? };
        let ty = |(event, field): (EventId, usize)| self.model[event].fields[field].domain.ty;
        if !self.model.carries(copy.of.0, copy.to.0) || ty(copy.to) != ty(copy.of) {
            let hint = "name a field of the same type, in an event that carries the first";
            return Err(of.0.span.to(of.1.span).mistake("the first field cannot be a copy of this", hint));
        }
        self.model.copies.push(copy);
        Ok(())
    }

    fn grant(
        &mut self,
        liberty: &mut Liberty,
        verbs: &[Verb],
        (event, field_name): (&Name, Option<&Name>),
        conditions: [&'a Option<ast::Expr>; 3],
    ) -> Checked<()> {
        if liberty.is_artifact && conditions[2].is_some() {
            let hint = "use `finally`, since an artifact's mutants are not run";
            return Err(event.span.mistake("an artifact cannot have `afterwards`", hint));
        }
        let declared = self.events.find(event)?;
        let field = field_name.map(|name| self.field_index(declared, name)).transpose()?;
        liberty.scope.push(match field_name {
            Some(field) => format!("{}.{}", event.text, field.text),
            None => format!("{} {}", Vec::from_iter(verbs.iter().map(|verb| verb.word())).join("/"), event.text),
        });
        let former = field.map_or(Type::Int, |field| self.model[declared].fields[field].domain.ty);
        for concrete in Vec::from_iter(self.model.concrete_events().filter(|id| self.model.is_a(*id, declared))) {
            let mut scope = Scope::new(None, Access::Everything);
            scope.bind("from", Expr::new(Kind::From, Type::SIDE));
            scope.locals.push(("e", Binding::Event { declared, concrete }));
            let types = [former, Type::Int, Type::Int, Type::Bool, Type::Bool, Type::Bool, Type::Bool, Type::Bool];
            for (slot, (name, ty)) in Grant::LOCALS.into_iter().zip(types).enumerate() {
                scope.bind(name, Expr::new(Kind::Local(slot), ty));
            }
            let [when, finally, afterwards] = conditions.map(|condition| {
                condition.as_ref().map_or(Ok(Expr::truth(true)), |text| self.typed(text, Type::Bool, &scope))
            });
            let (when, finally, afterwards) = (when?, finally?, afterwards?);
            let grant = |verb: &Verb| Grant {
                verb: *verb,
                event: concrete,
                field,
                when: when.clone(),
                finally: finally.clone(),
                afterwards: afterwards.clone(),
            };
            liberty.grants.extend(verbs.iter().map(grant));
        }
        Ok(())
    }
}
