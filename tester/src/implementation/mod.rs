//! Implementations as data: a YAML file that says how to start one.

mod adjust;
pub mod agent;
mod authority;
mod child;
mod container;
mod launch;
mod launcher;
mod log;
mod process;
mod site;
mod usage;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use include_dir::{Dir, include_dir};
use margay_models::Side;
use serde::Deserialize;
use tempfile::TempDir;

pub use adjust::Wrapper;
pub use authority::{Authority, Trust};
pub use container::{Container, Setting};
pub use launch::Running;
pub use launcher::Launcher;
pub use log::Log;
pub use process::Process;
pub use site::{page, self_signed};
pub use usage::Usage;

static KNOWN: Dir = include_dir!("$CARGO_MANIFEST_DIR/experiments/implementations");

/// The largest description that is read.
const MAX_FILE_BYTES: u64 = 64 << 10;
/// A pipe takes so much without a reader.
const MAX_INPUT: usize = 4096;

/// The server or the client of an implementation.
#[derive(Debug, Clone, Default)]
pub struct Implementation {
    pub name: String,
    /// The folder of a user's file or command; `None` for a built-in one.
    folder: Option<PathBuf>,
    pub protocol: String,
    variant: String,
    program: Program,
    usage: Rc<Cell<Usage>>,
    /// Where a server listens that cannot be told.
    pub port: Option<u16>,
    pub wrapper: Wrapper,
    /// Where it runs, if not on this machine.
    pub container: Option<Rc<Container>>,
    records: Option<adjust::Records>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    #[serde(default, rename = "description")]
    _description: String,
    /// The built-in model to test it against, unless the user gives another.
    #[serde(default = "default_protocol")]
    protocol: String,
    server: Option<Program>,
    client: Option<Program>,
}

fn default_protocol() -> String {
    margay_models::DEFAULT_PROTOCOL.into()
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Program {
    /// How to get it.
    install: Option<String>,
    /// The values that `{{variant}}` may take. The first is the default.
    #[serde(default)]
    variants: Vec<String>,
    command: Vec<String>,
    #[serde(default)]
    environment: BTreeMap<String, String>,
    #[serde(default)]
    input: String,
    /// How many cases a client can take at once.
    jobs: Option<NonZeroUsize>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImplementationError {
    #[error("there is no implementation `{0}`; {1}")]
    Unknown(String, String),
    #[error("{0}: {1}")]
    Description(String, String),
    #[error("{name} needs the program `{program}`, which was not found{install}")]
    Missing { name: String, program: String, install: String },
    #[error("cannot start {0}: {1}")]
    Start(String, io::Error),
}

impl Implementation {
    /// A built-in implementation by its name, or a user's by the path of its YAML file; then perhaps `:variant`.
    pub fn find(name: &str, side: Side) -> Result<Implementation, ImplementationError> {
        let split = name.rsplit_once(':').filter(|_| !Path::new(name).is_file());
        let found = Implementation::read(split.map_or(name, |(base, _)| base), side)?;
        let variant = match split {
            None => found.program.variants.first().cloned().unwrap_or_default(),
            Some((_, variant)) if found.program.variants.iter().any(|known| known == variant) => variant.into(),
            Some(_) if found.program.variants.is_empty() => {
                return Err(ImplementationError::Unknown(name.into(), "it has no variants".into()));
            }
            Some(_) => {
                return Err(ImplementationError::Unknown(
                    name.into(),
                    format!("its variants are {}", found.program.variants.join(", ")),
                ));
            }
        };
        Ok(Implementation { name: name.into(), variant, ..found })
    }

    /// The name of the embedded implementation of a protocol.
    pub fn embedded(protocol: &str) -> Option<&'static str> {
        [("quic", "quinn"), ("minip", "ping_pong")]
            .into_iter()
            .find(|(known, _)| *known == protocol)
            .map(|(_, name)| name)
    }

    fn read(name: &str, side: Side) -> Result<Implementation, ImplementationError> {
        if let Some(file) = KNOWN.get_file(format!("{name}.yaml")) {
            return Implementation::parse(name, &String::from_utf8_lossy(file.contents()), None, side);
        }
        let path = Path::new(name);
        if path.extension().is_none() && !path.is_file() {
            let known: Vec<&str> = Implementation::names(side).collect();
            let hint = match margay_models::nearest(name, known.iter().copied()) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("give a YAML file, or one of: {}", known.join(", ")),
            };
            return Err(ImplementationError::Unknown(name.into(), hint));
        }
        let unreadable = |error: io::Error| ImplementationError::Description(name.into(), error.to_string());
        let mut file = io::Read::take(std::fs::File::open(path).map_err(unreadable)?, MAX_FILE_BYTES + 1);
        let text = io::read_to_string(&mut file).map_err(unreadable)?;
        if file.limit() == 0 {
            return Err(unreadable(io::Error::other(format!("it is larger than the limit of {MAX_FILE_BYTES} bytes"))));
        }
        Implementation::parse(name, &text, std::path::absolute(path).map_err(unreadable)?.parent(), side)
    }

    /// The built-in ones that have this side.
    pub(crate) fn names(side: Side) -> impl Iterator<Item = &'static str> {
        let names = KNOWN.files().filter_map(|file| file.path().to_str()?.strip_suffix(".yaml"));
        names.filter(move |name| Implementation::read(name, side).is_ok())
    }

    fn parse(name: &str, text: &str, folder: Option<&Path>, side: Side) -> Result<Implementation, ImplementationError> {
        let wrong = |cause: String| ImplementationError::Description(name.into(), cause);
        let Description { protocol, server, client, .. } =
            yaml_serde::from_str(text.trim_start_matches('\u{feff}')).map_err(|e| wrong(e.to_string()))?;
        let (program, hint) = match side {
            Side::Server => (server, "give --client to test its client"),
            Side::Client => (client, "leave out --client to test its server"),
        };
        let program = program.ok_or_else(|| wrong(format!("it has no `{side}`; {hint}")))?;
        if program.command.is_empty() {
            return Err(wrong(format!("{side}.command is empty; list the program and its arguments")));
        } else if program.input.len() > MAX_INPUT {
            return Err(wrong(format!("{side}.input is longer than the limit of {MAX_INPUT} bytes")));
        }
        Ok(Implementation {
            name: name.into(),
            folder: folder.map(Path::to_owned),
            protocol,
            program,
            ..Implementation::default()
        })
    }

    /// A client that the command line gives. There is at least one word.
    pub fn of_command(command: &[String], protocol: &str) -> Implementation {
        let program = Program { command: command.to_vec(), ..Program::default() };
        let (name, folder) = (format!("`{}`", command[0]), Some(".".into()));
        Implementation { name, folder, protocol: protocol.into(), program, ..Implementation::default() }
    }

    /// A scratch folder, which holds the built-in files if it needs those.
    fn unpack(&self) -> io::Result<TempDir> {
        let parent = self.container.as_ref().map_or_else(std::env::temp_dir, |container| container.folder.clone());
        let folder = TempDir::with_prefix_in("margay-", parent)?;
        if self.folder.is_none() {
            KNOWN.extract(folder.path())?;
        }
        Ok(folder)
    }

    /// The address at which the program reaches margay.
    pub fn margays_address(&self) -> IpAddr {
        self.container.as_ref().map_or(Ipv4Addr::LOCALHOST.into(), |container| container.setting.outside)
    }

    fn install_hint(&self) -> String {
        let how = self.program.install.as_ref().filter(|_| self.container.is_none());
        how.map_or_else(String::new, |how| format!("; to install it: {how}"))
    }
}
