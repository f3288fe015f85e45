//! Runs experiments, and reads what they leave.

use std::path::{Path, PathBuf};

use margay::experiment::{Standing, Summary};
use margay::results::Results;
use serde_json::{Value, json};

use crate::command::{ROOT, Workspace};

pub struct Ran {
    pub workspace: Workspace,
    pub status: i32,
    pub summary: Summary,
}

impl Ran {
    pub fn of(workspace: Workspace, line: &str) -> Ran {
        let outcome = workspace.run(&format!("run --json {line}"));
        Ran { workspace, status: outcome.status, summary: serde_json::from_str(&outcome.stdout).unwrap() }
    }

    pub fn standings(&self) -> Vec<Standing> {
        Vec::from_iter(self.summary.tests.iter().map(|test| test.outcome))
    }

    pub fn folder(&self, test: usize) -> PathBuf {
        self.workspace.path(&self.summary.folder).join(&self.summary.tests[test].folder)
    }

    pub fn results(&self, test: usize) -> Results {
        margay::compare::Run::read(&self.folder(test)).unwrap().results
    }

    /// All that a service's files with this in their names hold.
    pub fn records(&self, test: usize, service: &str, part: &str) -> String {
        let files = files_below(&self.folder(test).join("logs").join(service)).into_iter();
        files
            .filter(|file| file.file_name().unwrap().to_str().unwrap().contains(part))
            .map(|file| text(&file))
            .collect()
    }
}

pub fn text(file: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into()
}

pub fn files_below(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect()
}

pub fn run_with(file: &Value, options: &str) -> Ran {
    let workspace = Workspace::new();
    workspace.write("e.yaml", &file.to_string());
    Ran::of(workspace, &format!("e.yaml {options}"))
}

pub fn run(file: &Value) -> Ran {
    run_with(file, "")
}

pub fn example(name: &str) -> Ran {
    Ran::of(Workspace::new(), &format!("'{ROOT}/experiments/examples/{name}.yaml'"))
}

/// One quick case against a variant of ping_pong.
pub fn minip(variant: &str, role: &str) -> Value {
    json!({"services": {
        "iut": {"implementation": {"name": "ping_pong"}, "protocol": {"name": "minip", "version": variant, "role": role}},
        "tester": {"type": "tester", "implementation": {"test": if role == "server" { "unasked" } else { "ping_client_test" }}},
    }})
}

pub fn pair(server: Value, client: Value) -> Value {
    let mut file = json!({"services": {"server": server, "client": client}});
    file["services"]["client"]["role"] = "client".into();
    file
}

pub fn quinn() -> Value {
    json!({"implementation": {"name": "quinn"}})
}

pub const AWKWARD: [&str; 10] = [
    "/path with spaces/f.txt",
    "Hello & Goodbye",
    "> out.txt",
    "a:b;c",
    "$HOME",
    "{{x}}",
    "{% raw %}{# #}",
    "it's \"quoted\" \\",
    "two\nlines\r\n",
    "",
];

/// Has a server get each awkward text as an argument and as a variable, and write them all to the file `got`.
pub fn with_awkward_texts(got: &str) -> Value {
    let variables = String::from_iter((0..AWKWARD.len()).map(|at| format!(" \"$V{at}\"")));
    let script = format!(
        "printf '%s\\0' \"$@\"{variables} >{got}; exec \"$0\" embedded ping-pong-server {{{{host}}}}:{{{{port}}}}"
    );
    let mut file = minip("functional", "server");
    file["services"]["iut"]["command_override"] =
        Value::from_iter(["sh", "-c", &script, "{{margay}}"].into_iter().chain(AWKWARD));
    file["services"]["iut"]["environment"] =
        AWKWARD.iter().enumerate().map(|(at, text)| (format!("V{at}"), *text)).collect();
    file
}

pub fn awkward_bytes() -> String {
    String::from_iter(AWKWARD.map(|text| format!("{text}\0")))
}
