//! Runs the command, and holds what came of it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::server::Server;

/// A run that takes this long has hung, and is ended so that the other tests can report.
const HUNG: Duration = Duration::from_secs(180);

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    /// Standard output and standard error.
    pub printed: String,
    pub results: Value,
    out: TempDir,
}

impl Outcome {
    pub fn of_case(case: &str, server: &Server) -> Outcome {
        Outcome::of(&["test", "--filter", &format!("*{case}")], server)
    }

    pub fn of(arguments: &[&str], server: &Server) -> Outcome {
        let out = TempDir::new().unwrap();
        let log = File::create(out.path().join("printed")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_margay"));
        command.args(arguments).arg(server.address.to_string()).arg("--verbose").arg("--out").arg(out.path());
        // Without colour, escapes are stripped on the way out, which would hide those that came from the wire.
        command.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR");
        let (mut child, start) =
            (command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap(), Instant::now());
        while child.try_wait().unwrap().is_none() && start.elapsed() < HUNG {
            std::thread::sleep(Duration::from_millis(10));
        }
        child.kill().unwrap();
        let status = child.wait().unwrap().code();

        let printed = fs::read_to_string(out.path().join("printed")).unwrap();
        let Some(status @ (0 | 1 | 3)) = status else { panic!("margay ended with {status:?}:\n{printed}") };
        let results = serde_json::from_slice(&fs::read(out.path().join("results.json")).unwrap()).unwrap();
        Outcome { status, printed, results, out }
    }

    pub fn findings(&self) -> Vec<&str> {
        self.results["findings"].as_array().unwrap().iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.out.path().join(name)).unwrap()
    }

    pub fn counterexample(&self) -> PathBuf {
        self.out.path().join(self.results["findings"][0]["counterexample"].as_str().unwrap())
    }

    /// Nobody is accused, nothing passes, and the output gives this cause.
    #[track_caller]
    pub fn assert_untested(&self, cause: &str) {
        assert_eq!((self.status, self.findings()), (3, Vec::new()), "{}", self.printed);
        assert!(self.results["cases"].as_array().unwrap().iter().all(|case| case["verdict"] == "inconclusive"));
        assert!(self.printed.contains(cause), "{}", self.printed);
    }

    #[track_caller]
    pub fn assert_fails(&self, rule: &str) {
        assert!(self.status == 1 && self.findings().contains(&rule), "{}", self.printed);
    }
}
