//! Syntax trees to the typed tree. Declarations may come in any order and in any file.

mod calls;
mod events;
mod expressions;
mod liberties;
mod machines;
mod names;
mod scenarios;
mod statements;
mod types;

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::Source;
use crate::diagnostic::Checked;
use crate::syntax::ast::{self, Item};
use crate::tree::*;
use names::{Global, Table};

struct Checker<'a> {
    model: Model,
    globals: Table<'a, Global<'a>>,
    types: Table<'a, types::Named<'a>>,
    events: Table<'a, EventId>,
    machines: Table<'a, MachineId>,
    actions: Table<'a, ActionId>,
    moves: Table<'a, &'a ast::Step>,
    routines: Table<'a, &'a [ast::Step]>,
    event_syntax: Vec<&'a ast::Event>,
    machine_syntax: Vec<&'a ast::Machine>,
    /// The names being expanded, outermost first, to catch one that refers to itself.
    expanding: Vec<&'a ast::Name>,
    /// How deep the expression being checked is, through all expansions.
    depth: usize,
    /// How many expressions have been checked, counting each expansion.
    work: usize,
}

pub(crate) fn model(protocol: String, parsed: &[ast::File], files: &[Arc<Source>]) -> Checked<Model> {
    let side = Enum { name: "Side".into(), variants: vec!["client".into(), "server".into()] };
    let mut checker = Checker {
        model: Model { protocol, hash: digest(files), files: files.to_vec(), enums: vec![side], ..Model::default() },
        globals: names::built_in(),
        types: Table::new("type"),
        events: Table::new("event"),
        machines: Table::new("machine"),
        actions: Table::new("action"),
        moves: Table::new("move"),
        routines: Table::new("routine"),
        event_syntax: Vec::new(),
        machine_syntax: Vec::new(),
        expanding: Vec::new(),
        depth: 0,
        work: 0,
    };
    let items = || parsed.iter().flat_map(|file| file.items.iter().map(move |item| (file, item)));
    items().try_for_each(|(_, item)| checker.declare(item))?;
    items().try_for_each(|(file, item)| checker.signature(file, item))?;
    checker.define_events()?;
    items().try_for_each(|(file, item)| checker.behaviour(file, item))?;
    checker.model.link_readers();
    items().try_for_each(|(file, item)| checker.usage(file, item))?;
    Ok(checker.model)
}

fn digest(files: &[Arc<Source>]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    files.iter().for_each(|file| file.text.hash(&mut hasher));
    hasher.finish()
}

impl<'a> Checker<'a> {
    /// First pass: names.
    fn declare(&mut self, item: &'a Item) -> Checked<()> {
        match item {
            Item::Const(function) => self.globals.declare(&function.name, Global::Const(function)),
            Item::Function(function) => self.globals.declare(&function.name, Global::Function(function)),
            Item::Alias(name, ty) => self.types.declare(name, types::Named::Alias(name, ty)),
            Item::Enum(name, variants) => self.declare_enum(name, variants),
            Item::Code(code) => self.globals.declare(&code.name, Global::Code(code)),
            Item::Move(name, step) => self.moves.declare(name, step),
            Item::Routine(name, steps) => self.routines.declare(name, steps),
            Item::Event(event) => {
                self.event_syntax.push(event);
                self.events.declare(&event.name, EventId(self.event_syntax.len() - 1))
            }
            Item::Machine(machine) => {
                self.machine_syntax.push(machine);
                self.machines.declare(&machine.name, MachineId(self.machine_syntax.len() - 1))
            }
            _ => Ok(()),
        }
    }

    /// Second pass: what needs only types and constants.
    fn signature(&mut self, file: &ast::File, item: &'a Item) -> Checked<()> {
        match item {
            Item::Alias(_, ty) => self.domain(ty).map(drop),
            Item::Code(code) => {
                let family =
                    code.family.as_ref().map_or(Ok(0..=u64::MAX), |name| match self.globals.find(name)? {
                        Global::Code(family) => self.values_of(family),
                        _ => Err(name.span.mistake(format!("`{}` is not a code", name.text), "name a range of codes")),
                    })?;
                let (name, values, stands_for) =
                    (code.name.text.clone(), self.values_of(code)?, code.generic.then_some(family));
                self.model.codes.push(Code { name, values, stands_for, blameless: code.blameless });
                Ok(())
            }
            Item::Action(name, parameters) => {
                self.actions.declare(name, ActionId(self.model.actions.len()))?;
                let parameters = parameters.iter().map(|(_, ty)| Ok(self.domain(ty)?.ty)).collect::<Checked<_>>()?;
                self.model.actions.push(Action { name: name.text.clone(), parameters });
                Ok(())
            }
            Item::Machine(machine) => self.define_state(file, machine),
            _ => Ok(()),
        }
    }

    fn values_of(&mut self, code: &'a ast::Code) -> Checked<RangeInclusive<u64>> {
        let first = self.number(&code.first)?;
        Ok(first..=code.last.as_ref().map_or(Ok(first), |last| self.number(last))?)
    }

    /// Third pass: what reads state and events.
    fn behaviour(&mut self, file: &ast::File, item: &'a Item) -> Checked<()> {
        match item {
            Item::Const(function) | Item::Function(function) => self.check_function(function, None),
            Item::Machine(machine) => self.define_behaviour(file, machine),
            _ => Ok(()),
        }
    }

    /// Last pass: what names rules.
    fn usage(&mut self, file: &ast::File, item: &'a Item) -> Checked<()> {
        match item {
            Item::Reach(pattern, against, steps) => self.reach(pattern, *against, steps),
            Item::Move(name, step) => {
                let step = self.checked_move(step)?;
                self.model.fences.extend(name.text.strip_suffix("_fence").map(|layer| (layer.into(), step)));
                Ok(())
            }
            Item::Routine(name, steps) => {
                let steps = Some(self.routine(steps)?).filter(|_| name.text == "transfer");
                self.model.transfer = steps.or(self.model.transfer.take());
                Ok(())
            }
            Item::Liberty(liberty) => self.liberty(liberty),
            Item::Scenario(scenario) => self.scenario(file, scenario),
            Item::Example(name, steps) => self.example(name, steps),
            _ => Ok(()),
        }
    }
}
