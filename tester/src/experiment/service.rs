//! From a service in the file to a program that margay can start.

use margay_models::Side;

use super::format::ProtocolName;
use super::housing::{housing, port};
use super::pairing::Member;
use super::scalars::{Line, advice};
use super::{Mistake, Place};
use crate::compose::{Housing, Image};
use crate::implementation::Implementation;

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
    /// Or why it cannot be started until the user gives a program or an image.
    pub program: Result<Implementation, Mistake>,
    /// Whether `--iut` with its name would start the same.
    pub is_plain: bool,
    /// Its container, if it has one.
    pub housing: Option<Housing>,
}

impl Service {
    /// `substitute` is an entry of the matrix.
    pub(super) fn of(
        member: &Member,
        side: Side,
        protocol: Option<ProtocolName>,
        substitute: Option<(&str, Place)>,
    ) -> Result<Service, Mistake> {
        let Member { key, place, service, is_housed } = member;
        let own = service.implementation_name().map(|name| (name, place.at("implementation").at("name")));
        let label = substitute.as_ref().or(own.as_ref()).map_or(*key, |(name, _)| name);
        let spoken = protocol.map_or(margay_models::DEFAULT_PROTOCOL.into(), |name| name.to_string());
        let has_image = service.image.is_some();
        let mut found = match (&service.command_override, substitute) {
            (Some(_), Some((_, at))) => {
                return Err(at.mistake(format!("`{key}` has a `command_override`, so no other can take its place")));
            }
            (Some(command), None) => Service::new(label, Ok(overridden(member, &command.0, side, &spoken)?), false),
            (None, _) if has_image && !is_described(label, side) => {
                let program = match side {
                    _ if !is_housed => Err("on localhost there are no images; give a `command_override`"),
                    Side::Client => Err("give a `command_override`, with {{url}} or {{port}} for where to connect"),
                    Side::Server => Ok(Implementation::of_image(label, &spoken)),
                };
                Service::new(label, program.map_err(|why| place.at("image").mistake(why)), false)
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
            if *is_housed {
                (program.port, found.is_plain) = ((side == Side::Server).then(|| port(member)).transpose()?, false);
                let is_embedded = program.uses(&["margay"]);
                let ours = if is_embedded { Some("margay".into()) } else { built_in(label, side) };
                match service.image.as_ref().map(|name| Image::Users(name.0.trim().into())).or(ours.map(Image::Ours)) {
                    Some(image) => found.housing = Some(housing(member, image)?),
                    None => {
                        found.program =
                            Err(place.mistake("margay has no image of this; give an `image`, or --localhost"))
                    }
                }
            }
        }
        Ok(Service { key: (*key).into(), ..found })
    }

    fn new(name: &str, program: Result<Implementation, Mistake>, is_plain: bool) -> Service {
        let program = program.map(|program| program.named(name));
        Service { key: String::new(), name: name.into(), program, is_plain, housing: None }
    }
}

fn is_file(name: &str) -> bool {
    name.contains(".yaml") || name.contains(".yml")
}

/// margay's spelling of a name, and the variant.
fn split(given: &str) -> (String, Option<String>) {
    let lower = given.trim().to_lowercase();
    let (base, variant) = lower.split_once(':').map_or((&*lower, None), |(base, variant)| (base, Some(variant)));
    let base = ALIASES.into_iter().find(|(alias, _)| *alias == base).map_or(base, |(_, ours)| ours);
    (base.into(), variant.map(String::from))
}

/// The name of its built-in description, if that has this side.
fn built_in(given: &str, side: Side) -> Option<String> {
    Some(split(given).0).filter(|base| Implementation::names(side).any(|known| known == base))
}

/// Whether margay knows a command for it.
fn is_described(given: &str, side: Side) -> bool {
    is_file(given) || built_in(given, side).is_some() || usual_client(&split(given).0, side).is_some()
}

fn usual_client(name: &str, side: Side) -> Option<&'static [&'static str]> {
    USUAL_CLIENTS.into_iter().find(|(known, _)| side == Side::Client && *known == name).map(|(_, words)| words)
}

fn known(given: &str, version: Option<String>, side: Side, place: &Place) -> Result<Service, Mistake> {
    if is_file(given) {
        let program = Implementation::find(&place.resolve(given).to_string_lossy(), side);
        let program = program.map_err(|error| place.mistake(error))?;
        return Ok(Service::new(&program.name.clone(), Ok(program), true));
    }
    let (base, variant) = split(given);
    let variant = variant.or(version.filter(|_| base == "ping_pong"));
    let name = variant.map_or(base.clone(), |variant| format!("{base}:{variant}"));

    if built_in(given, side).is_some() {
        let program = Implementation::find(&name, side).map_err(|error| place.mistake(error))?;
        return Ok(Service::new(&name, Ok(program), true));
    }
    if let Some(words) = usual_client(&name, side) {
        let program = Implementation::of_words(words, side, margay_models::DEFAULT_PROTOCOL);
        return Ok(Service::new(&name, Ok(program), false));
    }
    let mut names = Vec::from_iter(Side::BOTH.into_iter().flat_map(Implementation::names).chain(UNPACKAGED));
    names.sort_unstable();
    names.dedup();
    if !names.contains(&&*base) {
        return Err(place.mistake(format!("there is no implementation `{given}`; {}", advice(&base, &names))));
    }
    let lacking = format!("margay has no {side} of {base}; give yours in `command_override`, or an `image` of it");
    Ok(Service::new(&name, Err(place.mistake(lacking)), false))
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
