//! Whether a stated reason makes a mutant legal behaviour. No rule has a say in that.

use rustc_hash::FxHashMap;

use super::trace::Charges;
use super::{Edit, Judge, Trace};
use crate::run::Monitor;
use crate::tree::{EventId, Expr, Grant, Liberty, Verb};
use crate::{Event, Model};

impl Model {
    fn grants(&self, verb: Verb, event: EventId, field: Option<usize>) -> impl Iterator<Item = (&Liberty, &Grant)> {
        let all = self.liberties.iter().flat_map(|liberty| liberty.grants.iter().map(move |grant| (liberty, grant)));
        all.filter(move |(_, grant)| (grant.verb, grant.event, grant.field) == (verb, event, field))
    }

    pub(super) fn is_artifact(&self, verb: Verb, event: EventId, field: Option<usize>) -> bool {
        self.grants(verb, event, field).any(|(liberty, grant)| liberty.is_artifact && grant.is_unconditional())
    }
}

/// The grants that may yet cover one edit.
pub(super) struct Plea<'a> {
    edit: &'a Edit,
    connection: usize,
    locals: [u64; Grant::LOCALS.len()],
    grants: Vec<(&'a Liberty, &'a Grant)>,
}

impl<'a> Plea<'a> {
    fn sift(&mut self, monitor: &Monitor, condition: fn(&Grant) -> &Expr) {
        let frame = monitor.frame(self.edit.event.from).on(&self.edit.event).with(&self.locals);
        self.grants.retain(|(_, grant)| frame.holds(condition(grant)) == Ok(true));
    }

    fn reason(&self, is_artifact: bool) -> Option<&'a Liberty> {
        self.grants.iter().map(|(liberty, _)| *liberty).find(|liberty| liberty.is_artifact == is_artifact)
    }
}

/// Why no run could show one of the edits, if that is so.
pub(super) fn artifact<'a>(pleas: &[Plea<'a>]) -> Option<&'a Liberty> {
    pleas.iter().find_map(|plea| plea.reason(true))
}

impl Judge {
    /// The liberty for an edit that leaves the trace as it is.
    pub fn liberty_for<'a>(&'a self, recorded: &Trace, edit: &'a Edit) -> Option<&'a Liberty> {
        let pleas = self.hear(recorded, &[std::slice::from_ref(edit)]).pop()?;
        self.decide(recorded, pleas).0
    }

    /// A plea for each edit of each mutant, with the grants whose conditions on the recorded trace hold. One replay
    /// serves them all.
    pub(super) fn hear<'a>(&'a self, recorded: &Trace, mutants: &[&'a [Edit]]) -> Vec<Vec<Plea<'a>>> {
        let pleas_of = |edits: &&'a [Edit]| {
            let by_place = FxHashMap::from_iter(edits.iter().map(|edit| (edit.at, edit)));
            Vec::from_iter(edits.iter().map(|edit| self.plea(recorded, &by_place, edit)))
        };
        let mut all = Vec::from_iter(mutants.iter().map(pleas_of));
        let mut open = Vec::from_iter(all.iter_mut().flatten().filter(|plea| !plea.grants.is_empty()));
        open.sort_by_key(|plea| plea.edit.at);
        if self.sift(recorded, &mut open).is_none() {
            open.into_iter().for_each(|plea| plea.grants.clear());
        }
        all
    }

    /// Replays the mutated trace. Gives the liberty of the first edit if each edit has one, and what the peer is charged with.
    pub(super) fn decide<'a>(&self, mutated: &Trace, mut pleas: Vec<Plea<'a>>) -> (Option<&'a Liberty>, Charges) {
        let at_an_end = |monitor: &Monitor, connection: usize| {
            let begun = pleas.iter_mut().filter(|plea| plea.connection <= connection);
            begun.for_each(|plea| plea.sift(monitor, |grant| &grant.afterwards));
        };
        // A model that runs into a fault of its own accuses nobody.
        let charges = self.charges(mutated, at_an_end).unwrap_or_default();
        let is_legal = pleas.iter().all(|plea| plea.reason(false).is_some());
        (pleas.first().filter(|_| is_legal).and_then(|plea| plea.reason(false)), charges)
    }

    fn plea<'a>(&'a self, recorded: &Trace, edits: &FxHashMap<usize, &Edit>, edit: &'a Edit) -> Plea<'a> {
        let grants = Vec::from_iter(self.model.grants(edit.verb, edit.event.kind, edit.field));
        let is_asked = grants.iter().any(|(_, grant)| !grant.is_unconditional());
        let locals = if is_asked { locals(&self.model, recorded, edits, edit) } else { Default::default() };
        Plea { edit, connection: recorded.moments[edit.at].connection, locals, grants }
    }

    /// `pleas` are in the order of their edits.
    fn sift(&self, recorded: &Trace, pleas: &mut [&mut Plea]) -> Option<()> {
        let (mut replay, mut ended, mut heard) = (self.replay().ok()?, 0, 0);
        for (at, moment) in recorded.moments.iter().enumerate() {
            if ended == pleas.len() {
                break;
            }
            let monitor = replay.approach(moment).ok()?;
            while let Some(plea) = pleas.get_mut(heard).filter(|plea| plea.edit.at == at) {
                plea.sift(monitor, |grant| &grant.when);
                heard += 1;
            }
            replay.pass(moment).ok()?;
            if recorded.ends_connection(at) {
                pleas[ended..heard].iter_mut().for_each(|plea| plea.sift(&replay.monitor, |grant| &grant.finally));
                ended = heard;
            }
        }
        Some(())
    }
}

/// In the order of `Grant::LOCALS`. `edits` are all those of the mutant, by position.
fn locals(model: &Model, recorded: &Trace, edits: &FxHashMap<usize, &Edit>, edit: &Edit) -> [u64; Grant::LOCALS.len()] {
    let (event, own) = (&edit.event, &recorded.moments[edit.at]);
    let anywhere = recorded.moments.iter().enumerate();
    let anywhere = anywhere.filter(|(_, other)| (other.event.kind, other.event.from) == (event.kind, event.from));
    let alike = anywhere.clone().filter(|(_, other)| other.connection == own.connection);
    let value = |event: &Event| edit.field.map(|field| event.fields[field]);
    let fares_alike = |at: usize| edits.get(&at).is_some_and(|other| value(&other.event) == value(event));

    let mut later = alike.clone().filter(|(at, _)| *at > edit.at);
    let is_last = later.clone().all(|(at, _)| edit.verb != Verb::Swap && fares_alike(at));
    let mut others = alike.filter(|(at, _)| *at != edit.at || edit.verb == Verb::Add).map(|(_, other)| &other.event);
    let is_unique = match edit.field {
        None => others.next().is_none(),
        Some(field) => {
            let edited = edits.values().filter(|other| other.at != edit.at).map(|other| &other.event);
            others.chain(edited).all(|other| ![edit.was, event.fields[field]].contains(&other.fields[field]))
        }
    };
    let next = recorded.moments.get(edit.at + 1).map(|next| &next.event);
    let carries = next.is_some_and(|next| next.from == event.from && model.carries(event.kind, next.kind));
    let inherited = model[event.kind].inherited;
    let mut copies =
        anywhere.filter(|(_, other)| other.event.fields.get(inherited..) == own.event.fields.get(inherited..));
    let is_throughout = copies.all(|(at, _)| fares_alike(at));
    let is_overtaken = edit.moved_to.is_some_and(|(to, _)| later.clone().any(|(at, _)| at < to));
    let until = edit
        .moved_to
        .map(|(_, time)| time)
        .or_else(|| later.find(|(at, _)| !edits.contains_key(at)).map(|(_, next)| next.time));
    let lag = until.and_then(|time| u32::try_from(time.saturating_sub(own.time).as_micros()).ok()).unwrap_or(u32::MAX);
    let [last, unique, carries, throughout, overtaken] =
        [is_last, is_unique, carries, is_throughout, is_overtaken].map(u64::from);
    [edit.was, edit.code, lag.into(), last, unique, carries, throughout, overtaken]
}
