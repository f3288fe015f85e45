//! What an experiment may change about a program: its command, its variables, a tool around it, and where it logs.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use margay_models::Side;

use super::child::Invocation;
use super::{Implementation, ImplementationError, Running};

const SERVER_PLACEHOLDERS: [&str; 6] = ["host", "port", "spare_port", "cert", "key", "www"];
const CLIENT_PLACEHOLDERS: [&str; 5] = ["host", "port", "url", "ca", "spki"];
const COMMON_PLACEHOLDERS: [&str; 2] = ["scratch", "margay"];

/// A tool that a program runs under. Its templates may use `{{records}}`, the folder of the program's records, and
/// `{{record}}`, the start of the paths in it that belong to this start of the program.
#[derive(Debug, Clone, Default)]
pub struct Wrapper {
    /// What comes before the program.
    pub words: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// The program is then asked to end before it is killed.
    pub reports_at_exit: bool,
}

/// A folder that keeps the log of each start.
#[derive(Debug, Clone)]
pub(super) struct Records {
    pub folder: PathBuf,
    starts: Rc<Cell<usize>>,
}

impl Records {
    pub fn next(&self) -> PathBuf {
        self.starts.update(|count| count + 1);
        self.folder.join(self.starts.get().to_string())
    }
}

/// The template that gives exactly this text.
fn literal(text: &str) -> String {
    text.replace('{', "{{ '{' }}")
}

impl Implementation {
    /// A command in which all is literal. There is at least one word.
    pub fn of_literal(words: &[String]) -> Implementation {
        Implementation::of_command(&Vec::from_iter(words.iter().map(|word| literal(word))), "")
    }

    /// A command in which all is literal but for the placeholders of its side. There is at least one word.
    pub fn of_words(words: &[impl AsRef<str>], side: Side, protocol: &str) -> Implementation {
        let template = |word: &str| {
            placeholders(side)
                .map(|name| format!("{{{{{name}}}}}"))
                .fold(literal(word), |word, placeholder| word.replace(&literal(&placeholder), &placeholder))
        };
        Implementation::of_command(&Vec::from_iter(words.iter().map(|word| template(word.as_ref()))), protocol)
    }

    pub fn named(self, name: &str) -> Implementation {
        Implementation { name: name.into(), ..self }
    }

    /// A server that will get its command from its image.
    pub fn of_image(name: &str, protocol: &str) -> Implementation {
        Implementation { name: name.into(), folder: Some(".".into()), protocol: protocol.into(), ..Default::default() }
    }

    pub fn has_command(&self) -> bool {
        !self.program.command.is_empty()
    }

    /// The words are literal.
    pub fn set_command(&mut self, words: &[String]) {
        self.program.command = Vec::from_iter(words.iter().map(|word| literal(word)));
    }

    /// The folder of a user's description, if the program needs files from it.
    pub fn needed_folder(&self) -> Option<&Path> {
        self.folder.as_deref().filter(|_| self.uses(&["here"]))
    }

    /// The value is literal.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.program.environment.insert(name.into(), literal(value));
    }

    /// Whether its command or its variables have any of these placeholders.
    pub fn uses(&self, placeholders: &[&str]) -> bool {
        let names = |text: &String| {
            let used = minijinja::Environment::empty().template_from_str(text).map(|t| t.undeclared_variables(false));
            used.is_ok_and(|used| placeholders.iter().any(|name| used.contains(*name)))
        };
        self.program.command.iter().chain(self.program.environment.values()).any(names)
    }

    /// Makes the folder, in which the starts will leave `1.log`, `2.log` and so on.
    pub fn keep_records(&mut self, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        self.records = Some(Records { folder: std::path::absolute(folder)?, starts: Rc::default() });
        Ok(())
    }

    /// The command, with what is not yet known in capitals, and the names of its variables.
    pub fn preview(&self, side: Side) -> Result<(Vec<String>, Vec<String>), ImplementationError> {
        let unknown = placeholders(side).chain(["here", "path", "record", "records"]);
        let mut values = BTreeMap::from_iter(unknown.map(|name| (name, name.to_uppercase())));
        values.extend([("margay", "margay".into()), ("variant", self.variant.clone())]);
        values.extend(self.port.map(|port| ("port", port.to_string())));
        let Invocation { words, variables, .. } = self.invocation(&values)?;
        Ok((words, variables.into_keys().collect()))
    }

    /// Starts a command that is neither a client nor a server.
    pub fn run_once(&self) -> Result<Running, ImplementationError> {
        let scratch = self.unpack().map_err(|error| ImplementationError::Start(self.name.clone(), error))?;
        self.launch(BTreeMap::new(), scratch.path(), scratch.path())
    }
}

fn placeholders(side: Side) -> impl Iterator<Item = &'static str> {
    let own: &[&str] = if side == Side::Server { &SERVER_PLACEHOLDERS } else { &CLIENT_PLACEHOLDERS };
    own.iter().copied().chain(COMMON_PLACEHOLDERS)
}
