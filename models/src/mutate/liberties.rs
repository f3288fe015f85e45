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
        self.grants(verb, event, field).any(|(liberty, _)| liberty.is_artifact)
    }
}

/// The grants that may yet cover one edit.
struct Plea<'a> {
    edit: &'a Edit,
    locals: [u64; Grant::LOCALS.len()],
    grants: Vec<(&'a Liberty, &'a Grant)>,
}

impl Plea<'_> {
    fn sift(&mut self, monitor: &Monitor, condition: fn(&Grant) -> &Expr) {
        let frame = monitor.frame(self.edit.event.from).on(&self.edit.event).with(&self.locals);
        self.grants.retain(|(_, grant)| frame.holds(condition(grant)) == Ok(true));
    }
}

impl Judge {
    /// The liberty of the first edit, if each edit has one.
    pub fn liberty_for<'a>(&'a self, recorded: &Trace, edits: &'a [Edit]) -> Option<&'a Liberty> {
        let plea = |edit: &'a Edit| {
            let grants = Vec::from_iter(self.model.grants(edit.verb, edit.event.kind, edit.field));
            (!grants.is_empty()).then(|| Plea { edit, locals: locals(recorded, edits, edit), grants })
        };
        let mut pleas = edits.iter().map(plea).collect::<Option<Vec<_>>>()?;
        let mut replay = self.replay().ok()?;
        for (at, moment) in recorded.moments.iter().enumerate() {
            let monitor = replay.approach(moment).ok()?;
            pleas.iter_mut().filter(|plea| plea.edit.at == at).for_each(|plea| plea.sift(monitor, |grant| &grant.when));
            replay.pass(moment).ok()?;
            if recorded.moments.get(at + 1).is_none_or(|next| next.connection != moment.connection) {
                let ended =
                    pleas.iter_mut().filter(|plea| recorded.moments[plea.edit.at].connection == moment.connection);
                ended.for_each(|plea| plea.sift(&replay.monitor, |grant| &grant.finally));
            }
        }
        let liberties = pleas.iter().map(|plea| Some(plea.grants.first()?.0));
        liberties.collect::<Option<Vec<_>>>()?.first().copied()
    }
}

/// In the order of `Grant::LOCALS`.
fn locals(recorded: &Trace, edits: &[Edit], edit: &Edit) -> [u64; Grant::LOCALS.len()] {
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
    [edit.was, edit.code, is_last.into(), is_unique.into()]
}
