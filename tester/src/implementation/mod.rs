//! Implementations as data: a YAML file that says how to start one.

mod process;
mod site;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::Deserialize;

pub use process::Process;
pub use site::{page, self_signed};

static KNOWN: Dir = include_dir!("$CARGO_MANIFEST_DIR/experiments/implementations");

/// The largest description that is read.
const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Implementation {
    #[serde(skip)]
    pub name: String,
    /// The folder of a user's file; `None` for a built-in one.
    #[serde(skip)]
    folder: Option<PathBuf>,
    #[serde(default)]
    pub description: String,
    /// How to get the program.
    install: Option<String>,
    /// The built-in model to test it against, unless the user gives another.
    #[serde(default = "default_protocol")]
    pub protocol: String,
    /// The values that `{{variant}}` may take. The first is the default.
    #[serde(default)]
    variants: Vec<String>,
    #[serde(skip)]
    variant: String,
    server: Program,
}

fn default_protocol() -> String {
    margay_models::DEFAULT_PROTOCOL.into()
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Program {
    command: Vec<String>,
    #[serde(default)]
    environment: BTreeMap<String, String>,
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
    pub fn find(name: &str) -> Result<Implementation, ImplementationError> {
        let split = name.rsplit_once(':').filter(|_| !Path::new(name).is_file());
        let found = Implementation::read(split.map_or(name, |(base, _)| base))?;
        let variant = match split {
            None => found.variants.first().cloned().unwrap_or_default(),
            Some((_, variant)) if found.variants.iter().any(|known| known == variant) => variant.into(),
            Some(_) if found.variants.is_empty() => {
                return Err(ImplementationError::Unknown(name.into(), "it has no variants".into()));
            }
            Some(_) => {
                return Err(ImplementationError::Unknown(
                    name.into(),
                    format!("its variants are {}", found.variants.join(", ")),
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

    fn read(name: &str) -> Result<Implementation, ImplementationError> {
        if let Some(file) = KNOWN.get_file(format!("{name}.yaml")) {
            return Implementation::parse(name, &String::from_utf8_lossy(file.contents()), None);
        }
        let path = Path::new(name);
        if path.extension().is_none() && !path.is_file() {
            let known: Vec<&str> = Implementation::names().collect();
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
        Implementation::parse(name, &text, std::path::absolute(path).map_err(unreadable)?.parent())
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        KNOWN.files().filter_map(|file| file.path().to_str()?.strip_suffix(".yaml"))
    }

    fn parse(name: &str, text: &str, folder: Option<&Path>) -> Result<Implementation, ImplementationError> {
        let wrong = |cause: String| ImplementationError::Description(name.into(), cause);
        let parsed: Implementation =
            yaml_serde::from_str(text.trim_start_matches('\u{feff}')).map_err(|e| wrong(e.to_string()))?;
        if parsed.server.command.is_empty() {
            return Err(wrong("server.command is empty; list the program and its arguments".into()));
        }
        Ok(Implementation { name: name.into(), folder: folder.map(Path::to_owned), ..parsed })
    }

    fn install_hint(&self) -> String {
        self.install.as_ref().map_or_else(String::new, |how| format!("; to install it: {how}"))
    }
}
