//! Whether a stated reason makes a mutant legal behaviour. No rule has a say in that.

use super::{Edit, Judge, Trace};
use crate::Model;
use crate::run::Monitor;
use crate::tree::{EventId, Expr, Grant, Liberty, Verb};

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
struct Plea<'a> {
    edit: &'a Edit,
    locals: [u64; Grant::LOCALS.len()],
    grants: Vec<(&'a Liberty, &'a Grant)>,
    is_settled: bool,
}

impl Plea<'_> {
    /// Whether the events from this position on can make no difference to it.
    fn is_decided(&self, at: usize) -> bool {
        let is_true = |condition: &Expr| self.is_settled || condition.value() == Some(1);
        let holds = |grant: &Grant| (at > self.edit.at || is_true(&grant.when)) && is_true(&grant.finally);
        self.grants.first().is_none_or(|(_, grant)| holds(grant))
    }

    fn is_stateless(&self) -> bool {
        self.grants.iter().all(|(_, grant)| grant.when.reads().chain(grant.finally.reads()).next().is_none())
    }

    fn settle(&mut self, monitor: &Monitor) {
        self.sift(monitor, |grant| &grant.when);
        self.sift(monitor, |grant| &grant.finally);
        self.is_settled = true;
    }

    fn sift(&mut self, monitor: &Monitor, condition: fn(&Grant) -> &Expr) {
        let frame = monitor.frame(self.edit.event.from).on(&self.edit.event).with(&self.locals);
        self.grants.retain(|(_, grant)| frame.holds(condition(grant)) == Ok(true));
    }
}

impl Judge {
    /// The liberty of the first edit, if each edit has one.
    pub fn liberty_for<'a>(&'a self, recorded: &Trace, edits: &'a [Edit]) -> Option<&'a Liberty> {
        let pleas = edits.iter().map(|edit| self.plea(recorded, edits, edit, false)).collect::<Option<_>>()?;
        self.hear(recorded, pleas)?.into_iter().collect::<Option<Vec<_>>>()?.first().copied()
    }

    /// Why no run could show one of the edits, if that is so.
    pub(super) fn artifact_for<'a>(&'a self, recorded: &Trace, edits: &'a [Edit]) -> Option<&'a Liberty> {
        let pleas = edits.iter().filter_map(|edit| self.plea(recorded, edits, edit, true)).collect();
        self.hear(recorded, pleas)?.into_iter().flatten().next()
    }

    fn plea<'a>(&'a self, recorded: &Trace, edits: &[Edit], edit: &'a Edit, of_artifacts: bool) -> Option<Plea<'a>> {
        let grants = self.model.grants(edit.verb, edit.event.kind, edit.field);
        let grants = Vec::from_iter(grants.filter(|(liberty, _)| liberty.is_artifact == of_artifacts));
        (!grants.is_empty()).then(|| Plea {
            edit,
            locals: locals(&self.model, recorded, edits, edit),
            grants,
            is_settled: false,
        })
    }

    /// For each plea, the first reason whose conditions hold.
    fn hear<'a>(&self, recorded: &Trace, mut pleas: Vec<Plea<'a>>) -> Option<Vec<Option<&'a Liberty>>> {
        let mut replay = self.replay().ok()?;
        // Most conditions read no state, and so need no replay.
        pleas.iter_mut().filter(|plea| plea.is_stateless()).for_each(|plea| plea.settle(&replay.monitor));
        for (at, moment) in recorded.moments.iter().enumerate() {
            if pleas.iter().all(|plea| plea.is_decided(at)) {
                break;
            }
            let monitor = replay.approach(moment).ok()?;
            pleas.iter_mut().filter(|plea| plea.edit.at == at).for_each(|plea| plea.sift(monitor, |grant| &grant.when));
            replay.pass(moment).ok()?;
            if recorded.moments.get(at + 1).is_none_or(|next| next.connection != moment.connection) {
                let ended =
                    pleas.iter_mut().filter(|plea| recorded.moments[plea.edit.at].connection == moment.connection);
                ended.for_each(|plea| plea.sift(&replay.monitor, |grant| &grant.finally));
            }
        }
        Some(pleas.iter().map(|plea| Some(plea.grants.first()?.0)).collect())
    }
}

/// In the order of `Grant::LOCALS`.
fn locals(model: &Model, recorded: &Trace, edits: &[Edit], edit: &Edit) -> [u64; Grant::LOCALS.len()] {
    let (event, connection) = (&edit.event, recorded.moments[edit.at].connection);
    let alike = recorded.moments.iter().enumerate().filter(|(_, other)| {
        (other.event.kind, other.event.from, other.connection) == (event.kind, event.from, connection)
    });
    let is_last = alike.clone().all(|(at, _)| at <= edit.at);
    let mut others = alike.filter(|(at, _)| *at != edit.at || edit.verb == Verb::Add).map(|(_, other)| &other.event);
    let is_unique = match edit.field {
        None => others.next().is_none(),
        Some(field) => {
            let edited = edits.iter().filter(|other| other.at != edit.at).map(|other| &other.event);
            others.chain(edited).all(|other| ![edit.was, event.fields[field]].contains(&other.fields[field]))
        }
    };
    let next = recorded.moments.get(edit.at + 1).map(|next| &next.event);
    let carries = next.is_some_and(|next| next.from == event.from && model.carries(event.kind, next.kind));
    [edit.was, edit.code, is_last.into(), is_unique.into(), carries.into()]
}
