//! The two ends of a trial, and margay's part if it is one of them.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use margay_models::{DEFAULT_PROTOCOL, Side, ledger};

use super::format::{Config, Greeting, ProtocolName, Test, is_margay};
use super::pairing::{Member, Pairing, pair_up};
use super::plan::{Axis, MAX_TRIALS, least};
use super::scalars::Text;
use super::{Mistake, Place, Service};

/// Ivy's names for the models that are built in here.
const BUILT_IN_MODELS: [&str; 2] = ["quic_model.ivy", "minip_model.ivy"];
/// Each of them stands for all of MiniP's cases.
const MINIP_TESTS: [&str; 4] =
    ["ping_server_test", "ping_client_test", "ping_pong_client_test_max", "minip_client_test_max"];
/// The steps of those of Panther-Ivy's tests that are random walks.
const PANTHERS_DEPTH: Option<NonZeroU16> = NonZeroU16::new(300);

fn is_panthers_walk(test: &str) -> bool {
    test.starts_with("quic_") && (test.ends_with("_test_stream") || test.ends_with("_test_max"))
}

#[derive(Clone)]
pub enum Parties {
    Tested(Box<Tester>, Subject),
    /// A client and a server, with margay between them.
    Pair(Box<[Service; 2]>),
}

#[derive(Clone)]
pub enum Subject {
    Started(Box<Service>),
    /// The server of `--target`.
    Outside,
}

/// margay's own part.
#[derive(Clone)]
pub struct Tester {
    pub place: Place,
    pub side: Side,
    pub protocol: String,
    pub model: Option<PathBuf>,
    /// With neither this nor properties, all cases run.
    pub test: Option<String>,
    pub properties: Vec<String>,
    pub depth: Option<NonZeroU16>,
    pub alpn: Option<Vec<String>>,
    pub sni: Option<String>,
    pub path: Option<String>,
}

impl Parties {
    pub fn services(&self) -> &[Service] {
        match self {
            Parties::Pair(both) => &both[..],
            Parties::Tested(_, subject) => match subject {
                Subject::Started(service) => std::slice::from_ref(service),
                Subject::Outside => &[],
            },
        }
    }
}

/// Who meets whom, and the least of their time limits.
pub(super) fn line_ups(
    place: &Place,
    test: &Test,
    is_housed: bool,
) -> Result<Axis<(Parties, Option<Duration>)>, Mistake> {
    let services = test.services.as_ref().filter(|services| !services.is_empty());
    let services = services.ok_or_else(|| place.mistake("there are no `services`"))?;
    let listed = place.at("matrix").at("implementations");
    let substitutes = match test.matrix.as_ref().and_then(|matrix| matrix.implementations.as_ref()) {
        None => vec![None],
        Some(names) if names.is_empty() => return Err(listed.mistake("the list is empty")),
        Some(names) => Vec::from_iter(names.iter().enumerate().map(|(at, name)| Some((&*name.0, listed.at(at))))),
    };
    let (pairings, mut axis) = (pair_up(&place.at("services"), services, is_housed)?, Vec::new());
    if pairings.len().saturating_mul(substitutes.len()) > MAX_TRIALS {
        return Err(listed.mistake(format!("the experiment comes to more than {MAX_TRIALS} trials")));
    }
    for pairing in &pairings {
        let members = match pairing {
            Pairing::Tested { tester, subject, .. } => Vec::from_iter([tester].into_iter().chain(subject)),
            Pairing::Pair { client, server } => vec![client, server],
        };
        members.iter().try_for_each(|member| check_keys(member))?;
        let protocol = members.iter().find_map(|member| member.service.protocol_name());
        let limit = least(members.iter().flat_map(|Member { service, .. }| {
            [service.timeout.as_ref(), service.config.as_ref().and_then(|config| config.timeout.as_ref())]
        }));
        for substitute in substitutes.iter().cloned() {
            let keys = members.iter().map(|member| member.key).filter(|_| pairings.len() > 1);
            let mark = Vec::from_iter(keys.chain(substitute.as_ref().map(|(name, _)| *name))).join(", ");
            let parties = match pairing {
                Pairing::Tested { tester, subject, side } => {
                    tested(tester, subject.as_ref(), *side, protocol, substitute)?
                }
                Pairing::Pair { client, server } => pair(client, server, protocol, substitute)?,
            };
            axis.push((mark, (parties, limit)));
        }
    }
    Ok(axis)
}

/// Refuses what would do nothing where it stands.
fn check_keys(Member { place, service, .. }: &Member) -> Result<(), Mistake> {
    let is_quic = service.protocol_name() == Some(ProtocolName::Quic);
    if service.version().is_some_and(|version| is_quic && !["rfc9000", "1"].contains(&&*version)) {
        return Err(place.at("protocol").at("version").mistake("margay tests QUIC as of `rfc9000`, and no other"));
    }
    let chooses =
        |config: &Config| config.model_file.is_some() || config.test_depth.is_some() || config.properties.is_some();
    let (place, why) = match service.is_tester() {
        true if service.implementation_name().is_some_and(|name| !is_margay(name)) => {
            (place.at("implementation").at("name"), "the tester is margay; did you mean `panther_ivy`?")
        }
        true if service.command_override.is_some() => (place.at("command_override"), "the tester is margay itself"),
        false if service.config.as_ref().is_some_and(chooses) => (place.at("config"), "this belongs to the tester"),
        false if service.test().is_some_and(|test| !test.is_empty()) => {
            (place.at("implementation").at("test"), "this belongs to the tester")
        }
        _ => return Ok(()),
    };
    Err(place.mistake(why))
}

fn pair(
    client: &Member,
    server: &Member,
    protocol: Option<ProtocolName>,
    substitute: Option<(&str, Place)>,
) -> Result<Parties, Mistake> {
    let both =
        [Service::of(client, Side::Client, protocol, None)?, Service::of(server, Side::Server, protocol, substitute)?];
    if let [Ok(one), Ok(other)] = both.each_ref().map(|service| &service.program)
        && one.protocol != other.protocol
    {
        return Err(client.place.mistake(format!("this speaks {}, and its server {}", one.protocol, other.protocol)));
    }
    if let Some(member) = [client, server].into_iter().find(|member| {
        member.service.plugin_config.as_ref().is_some_and(|said| said.path.is_some() || said.sni.is_some())
    }) {
        return Err(member
            .place
            .at("plugin_config")
            .mistake("with no tester, put `path` and `sni` in `command_override`"));
    }
    Ok(Parties::Pair(both.into()))
}

fn tested(
    tester: &Member,
    subject: Option<&Member>,
    side: Option<Side>,
    protocol: Option<ProtocolName>,
    substitute: Option<(&str, Place)>,
) -> Result<Parties, Mistake> {
    let (place, test) = (tester.place.clone(), tester.service.test().map(str::trim).filter(|test| !test.is_empty()));
    let test = test.map(str::to_lowercase);
    let named_side = test.as_ref().and_then(|test| ledger::counterparts(DEFAULT_PROTOCOL, test)?.ok()).map(|row| row.0);
    let side = side.or(named_side).unwrap_or(Side::Server);
    if named_side.is_some_and(|named| named != side) {
        let message = format!("this tests a {}, and the roles put a {side} under test", side.other());
        return Err(place.at("implementation").at("test").mistake(message));
    }
    let started = match (subject, substitute) {
        (Some(member), substitute) => Some(Service::of(member, side, protocol, substitute)?),
        (None, Some((_, at))) => return Err(at.mistake("there is no service for this to replace")),
        (None, None) if side == Side::Client => {
            return Err(place.mistake("there is no client to test; add its service"));
        }
        (None, None) => None,
    };
    let spoken = started.as_ref().and_then(|service| Some(service.program.as_ref().ok()?.protocol.clone()));
    let protocol = spoken.or(protocol.map(|name| name.to_string())).unwrap_or(DEFAULT_PROTOCOL.into());

    let no_config = Config::default();
    let config = tester.service.config.as_ref().unwrap_or(&no_config);
    let model = match config.model_file.as_ref().map(|file| &file.0) {
        Some(file) if BUILT_IN_MODELS.iter().any(|name| Path::new(&file.to_lowercase()).ends_with(name)) => None,
        Some(file) if file.to_lowercase().ends_with(".ivy") => {
            let message = "margay reads no Ivy; give a .vsm file, or `quic_model.ivy` for the built-in model";
            return Err(place.at("config").at("model_file").mistake(message));
        }
        file => file.map(|file| place.resolve(file)),
    };
    let greetings =
        Vec::from_iter([tester].into_iter().chain(subject).flat_map(|member| &member.service.plugin_config));
    let said = |pick: fn(&Greeting) -> &Option<Text>| {
        greetings.iter().find_map(|greeting| Some(pick(greeting).as_ref()?.0.clone()))
    };
    let tester = Tester {
        side: side.other(),
        depth: config.test_depth.or(PANTHERS_DEPTH.filter(|_| test.as_deref().is_some_and(is_panthers_walk))),
        test: test.filter(|test| protocol == DEFAULT_PROTOCOL || !MINIP_TESTS.contains(&test.as_str())),
        properties: Vec::from_iter(config.properties.iter().flatten().map(|name| name.0.clone())),
        alpn: said(|said| &said.alpn).map(|list| list.split(',').map(|name| name.trim().into()).collect()),
        sni: said(|said| &said.sni),
        path: said(|said| &said.path),
        place,
        protocol,
        model,
    };
    Ok(Parties::Tested(tester.into(), started.map(Box::new).map_or(Subject::Outside, Subject::Started)))
}
