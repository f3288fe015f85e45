//! Runs the binary in a folder of its own.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use margay::results::{Finding, Results, Verdict};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_margay");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Workspace(TempDir);

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    results: Option<Results>,
}

impl Workspace {
    pub fn new() -> Workspace {
        Workspace(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.finish(line, self.command(line).output().unwrap())
    }

    pub fn finish(&self, line: &str, output: Output) -> Outcome {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        println!("$ margay {line}\n{stdout}{stderr}");
        let results = std::fs::read(self.path("margay-out/results.json")).ok();
        let results = results.map(|bytes| serde_json::from_slice(&bytes).unwrap());
        Outcome { status: output.status.code().unwrap(), stdout, stderr, results }
    }
}

pub fn margay(line: &str) -> Outcome {
    Workspace::new().run(line)
}

impl Outcome {
    pub fn results(&self) -> &Results {
        self.results.as_ref().expect("results.json was not written")
    }

    pub fn verdicts(&self) -> BTreeMap<&str, Verdict> {
        self.results().cases.iter().map(|case| (case.id.as_str(), case.verdict)).collect()
    }

    pub fn only_finding(&self) -> &Finding {
        assert_eq!(self.results().findings.len(), 1);
        &self.results().findings[0]
    }

    /// Checks that the command printed one line of error and nothing else.
    pub fn assert_refused(&self, status: i32, words: &str) {
        assert_eq!((self.status, self.stdout.as_str(), self.stderr.lines().count()), (status, "", 1));
        assert!(self.stderr.starts_with("error: ") && self.stderr.contains(words), "{}", self.stderr);
    }
}

/// One of `margay embedded`'s servers, which the run under test did not start.
pub struct Embedded {
    pub child: Child,
    pub address: String,
}

impl Embedded {
    pub fn start(line: &str) -> Embedded {
        let mut command = Command::new(BINARY);
        let mut child = command.arg("embedded").args(line.split(' ')).stdout(Stdio::piped()).spawn().unwrap();
        let greeting = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Embedded { address: greeting.strip_prefix("listening on ").unwrap().into(), child }
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
