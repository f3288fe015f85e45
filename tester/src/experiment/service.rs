//! From a service in the file to a program that margay can start.

use margay_models::Side;

use super::format::ProtocolName;
use super::pairing::Member;
use super::scalars::{Line, advice};
use super::{Mistake, Place};
use crate::implementation::Implementation;

/// Where PANTHER's servers listen.
const USUAL_PORT: u16 = 4443;
/// PANTHER's names that are spelt otherwise here.
const ALIASES: [(&str, &str); 2] = [("picoquic_shadow", "picoquic"), ("quic_go", "quic-go")];
/// No package registry has these.
const UNPACKAGED: [&str; 3] = ["lsquic", "mvfst", "quant"];
/// The clients of those whose description has only a server.
const USUAL_CLIENTS: [(&str, &[&str]); 2] = [
    ("picoquic", &["picoquicdemo", "-n", "localhost", "-a", "h3", "{{host}}", "{{port}}", "/"]),
    ("quiche", &["quiche-client", "--no-verify", "{{url}}"]),
];
/// A command in one string is split as a shell would, but these would mean more to a shell than to margay.
const SHELL_SIGNS: [char; 7] = ['|', '&', ';', '<', '>', '$', '`'];

#[derive(Clone)]
pub struct Service {
    /// Its key in the file.
    pub key: String,
    /// Of its implementation.
    pub name: String,
    /// Or why it cannot be started until the user gives a program.
    pub program: Result<Implementation, Mistake>,
    /// Whether `--iut` with its name would start the same.
    pub is_plain: bool,
}

impl Service {
    /// `substitute` is an entry of the matrix.
    pub(super) fn of(
        member: &Member,
        side: Side,
        protocol: Option<ProtocolName>,
        substitute: Option<(&str, Place)>,
    ) -> Result<Service, Mistake> {
        let Member { key, place, service } = member;
        let own = service.implementation_name().map(|name| (name, place.at("implementation").at("name")));
        let mut found = match (&service.command_override, substitute) {
            (Some(_), Some((_, at))) => {
                return Err(at.mistake(format!("`{key}` has a `command_override`, so no other can take its place")));
            }
            (Some(command), None) => {
                let name = own.map_or(*key, |(name, _)| name);
                let protocol = protocol.map_or(margay_models::DEFAULT_PROTOCOL.into(), |name| name.to_string());
                let program = overridden(member, &command.0, side, &protocol)?.named(name);
                Service { key: String::new(), name: name.into(), program: Ok(program), is_plain: false }
            }
            (None, substitute) => {
                let lacking = || place.mistake("give an `implementation` with a `name`, or a `command_override`");
                let (name, at) = substitute.or(own).ok_or_else(lacking)?;
                known(name, service.version(), side, &at)?
            }
        };
        if let Ok(program) = &mut found.program {
            if let Some(wanted) = protocol.filter(|wanted| wanted.to_string() != program.protocol) {
                return Err(place.mistake(format!("{} speaks {}, and not {wanted}", found.name, program.protocol)));
            }
            for (name, value) in service.environment.iter().flat_map(|variables| &variables.0) {
                program.set_variable(name, value);
                found.is_plain = false;
            }
        }
        if service.image.is_some() && service.command_override.is_none() {
            found.program = Err(place.at("image").mistake("margay runs no containers; give a `command_override`"));
        }
        Ok(Service { key: (*key).into(), ..found })
    }
}

fn known(given: &str, version: Option<String>, side: Side, place: &Place) -> Result<Service, Mistake> {
    let found = |name: String, program, is_plain| Ok(Service { key: String::new(), name, program, is_plain });
    if given.contains(".yaml") || given.contains(".yml") {
        let program = Implementation::find(&place.resolve(given).to_string_lossy(), side);
        let program = program.map_err(|error| place.mistake(error))?;
        return found(program.name.clone(), Ok(program), true);
    }
    let lower = given.trim().to_lowercase();
    let (base, variant) = lower.split_once(':').map_or((&*lower, None), |(base, variant)| (base, Some(variant)));
    let base = ALIASES.into_iter().find(|(alias, _)| *alias == base).map_or(base, |(_, ours)| ours);
    let variant = variant.or(version.as_deref().filter(|_| base == "ping_pong"));
    let name = variant.map_or(base.into(), |variant| format!("{base}:{variant}"));

    if Implementation::names(side).any(|known| known == base) {
        let program = Implementation::find(&name, side).map_err(|error| place.mistake(error))?;
        return found(name, Ok(program), true);
    }
    if let Some((_, words)) = USUAL_CLIENTS.into_iter().find(|(known, _)| side == Side::Client && *known == name) {
        let program = Implementation::of_words(words, side, margay_models::DEFAULT_PROTOCOL).named(&name);
        return found(name, Ok(program), false);
    }
    let mut names = Vec::from_iter(Side::BOTH.into_iter().flat_map(Implementation::names).chain(UNPACKAGED));
    names.sort_unstable();
    names.dedup();
    if !names.contains(&base) {
        return Err(place.mistake(format!("there is no implementation `{given}`; {}", advice(base, &names))));
    }
    let lacking = place.mistake(format!("margay has no {side} of {base}; give yours in `command_override`"));
    found(name, Err(lacking), false)
}

fn overridden(member: &Member, line: &Line, side: Side, protocol: &str) -> Result<Implementation, Mistake> {
    let place = member.place.at("command_override");
    let words = match line {
        Line::Words(words) => Some(words.clone()),
        Line::Shell(line) => shlex::split(line).filter(|words| !words.is_empty() && !line.contains(SHELL_SIGNS)),
    };
    let words = words.ok_or_else(|| place.mistake("no shell reads this; write it as a list of arguments"))?;
    let mut program = Implementation::of_words(&words, side, protocol);
    match side {
        _ if program.uses(&["port", "url"]) => {}
        Side::Server => program.port = Some(port(member)?),
        Side::Client => return Err(place.mistake("tell the client where to connect, with {{url}} or {{port}}")),
    }
    Ok(program)
}

/// The one inside the container, in an entry such as `6443:4443/udp`.
fn port(Member { place, service, .. }: &Member) -> Result<u16, Mistake> {
    let Some(entry) = service.ports.iter().flatten().next() else { return Ok(USUAL_PORT) };
    let number = entry.0.split('/').next().and_then(|ports| ports.rsplit(':').next()?.parse().ok());
    number.filter(|port| *port != 0).ok_or_else(|| place.at("ports").at(0).mistake("give a port, as in \"4443:4443\""))
}
