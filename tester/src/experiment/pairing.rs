//! Which of a test's services speak to each other, and on which sides.

use std::collections::{BTreeMap, BTreeSet};

use margay_models::Side;

use super::format::Service;
use super::scalars::advice;
use super::{Mistake, Place};

/// A service, with its key and its place.
#[derive(Clone)]
pub(super) struct Member<'f> {
    pub key: &'f str,
    pub place: Place,
    pub service: &'f Service,
    /// Whether it gets a container.
    pub is_housed: bool,
}

pub(super) enum Pairing<'f> {
    /// With no subject, the address has to come from the command line. `side` is the subject's, if the file says.
    Tested {
        tester: Member<'f>,
        subject: Option<Member<'f>>,
        side: Option<Side>,
    },
    Pair {
        client: Member<'f>,
        server: Member<'f>,
    },
}

pub(super) fn pair_up<'f>(
    place: &Place,
    services: &'f BTreeMap<String, Service>,
    is_housed: bool,
) -> Result<Vec<Pairing<'f>>, Mistake> {
    let members = services.iter().map(|(key, service)| Member { key, place: place.at(key), service, is_housed });
    let members = Vec::from_iter(members);
    let find = |name: &str| {
        let is_named = |member: &Member| member.service.name.as_ref().is_some_and(|own| own.0 == name);
        members.iter().position(|member| member.key == name).or_else(|| members.iter().position(is_named))
    };
    let mut links = BTreeSet::new();
    for (at, member) in members.iter().enumerate() {
        let Some(target) = member.service.any_target() else { continue };
        match find(target) {
            Some(other) if other != at => drop(links.insert((at.min(other), at.max(other)))),
            // A server speaks to whoever comes, and a tester may be told its address.
            _ if member.service.side() == Some(Side::Server) => {}
            None if members.iter().all(|member| member.service.is_tester()) => {}
            _ => {
                let others = Vec::from_iter(members.iter().map(|other| other.key).filter(|key| *key != member.key));
                let hint = if others.is_empty() { "add one".into() } else { advice(target, &others) };
                let place = member.place.at("protocol").at("target");
                return Err(place.mistake(format!("there is no other service `{target}`; {hint}")));
            }
        }
    }
    if members.len() == 2 && members.iter().any(|member| !member.service.is_tester()) {
        links.insert((0, 1));
    }
    let joined = links.iter().map(|(one, other)| join(members[*one].clone(), members[*other].clone()));
    let alone =
        members.iter().enumerate().filter(|(at, _)| !links.iter().any(|(one, other)| [one, other].contains(&at)));
    let alone = alone.map(|(_, member)| match member.service.is_tester() {
        true => {
            Ok(Pairing::Tested { tester: member.clone(), subject: None, side: member.service.side().map(Side::other) })
        }
        false => {
            Err(member.place.mistake("nothing speaks to this service; make it the `target` of a tester or a client"))
        }
    });
    joined.chain(alone).collect()
}

fn join<'f>(one: Member<'f>, other: Member<'f>) -> Result<Pairing<'f>, Mistake> {
    let (one, other) = if other.service.is_tester() { (other, one) } else { (one, other) };
    let clash = |what: String| Err(other.place.at("protocol").mistake(format!("this and `{}` {what}", one.key)));
    let sides = (one.service.side(), other.service.side());
    if let (Some(side), true) = (sides.0, sides.0 == sides.1) {
        return clash(format!("are both {side}s; change the `role` of one"));
    }
    if one.service.protocol_name().zip(other.service.protocol_name()).is_some_and(|(one, other)| one != other) {
        return clash("speak different protocols".into());
    }
    match sides.1.or(sides.0.map(Side::other)) {
        _ if other.service.is_tester() => clash("are both testers".into()),
        side if one.service.is_tester() => Ok(Pairing::Tested { tester: one, subject: Some(other), side }),
        Some(Side::Server) => Ok(Pairing::Pair { client: one, server: other }),
        Some(Side::Client) => Ok(Pairing::Pair { client: other, server: one }),
        None => clash("have no `role`; make one the client".into()),
    }
}
