//! A conversation with z3, run as an outside program.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::term::{Term, literal};
use super::{Options, ProveError};

const END_OF_REPLY: &str = "end-of-reply";
/// How long z3 may overrun its own time limit, which it does not notice in every phase, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
pub enum Stall {
    #[error("z3 answered `unknown` ({0})")]
    Unknown(String),
    #[error("z3 ran out of time after {0:?}")]
    TimedOut(Duration),
    #[error(transparent)]
    Broken(#[from] ProveError),
}

pub struct Z3<'o> {
    options: &'o Options,
    process: Process,
    /// Commands that have no reply wait here for one that has.
    unsent: String,
    depth: usize,
    seed: usize,
    /// The process still owes a reply, so it can be asked nothing more.
    stuck: bool,
}

/// What a satisfying assignment makes of some terms. Negative numbers are left out.
pub struct Values(FxHashMap<Term, u128>);

impl Values {
    pub fn wide(&self, term: &Term) -> Option<u128> {
        term.value().or_else(|| self.0.get(term).copied())
    }

    pub fn get(&self, term: &Term) -> Option<u64> {
        self.wide(term)?.try_into().ok()
    }
}

impl<'o> Z3<'o> {
    pub fn start(options: &'o Options) -> Result<Self, ProveError> {
        Ok(Z3 { options, process: Process::spawn(options)?, unsent: String::new(), depth: 0, seed: 0, stuck: false })
    }

    /// Forgets all that was said, and opens the first scope.
    pub fn begin(&mut self) -> Result<(), ProveError> {
        if self.stuck {
            *self = Z3::start(self.options)?;
        }
        self.pop_to(0);
        self.push();
        self.seed(0);
        Ok(())
    }

    /// Chooses where the solver starts, until the next `begin`. Closing a scope does not undo an option.
    pub fn seed(&mut self, seed: usize) {
        if std::mem::replace(&mut self.seed, seed) != seed {
            self.tell(&format!("(set-option :smt.random_seed {seed})\n"));
        }
    }

    /// Opens a scope, and returns the depth at which it is closed again.
    pub fn push(&mut self) -> usize {
        self.tell("(push 1)\n");
        self.depth += 1;
        self.depth - 1
    }

    pub fn pop_to(&mut self, depth: usize) {
        let scopes = std::mem::replace(&mut self.depth, depth) - depth;
        self.tell(&format!("(pop {scopes})\n"));
    }

    pub fn tell(&mut self, commands: &str) {
        self.unsent += commands;
    }

    pub fn satisfiable(&mut self) -> Result<bool, Stall> {
        match self.ask("(check-sat)")?.as_str() {
            "sat" => Ok(true),
            "unsat" => Ok(false),
            "unknown" => {
                let reply = self.ask("(get-info :reason-unknown)")?;
                let reason = reply.split('"').nth(1).unwrap_or("no reason given").trim_matches(['(', ')']);
                let late = reason.contains("timeout") || reason.contains("canceled") || reason.contains("resource");
                Err(if late { Stall::TimedOut(self.options.timeout) } else { Stall::Unknown(reason.into()) })
            }
            reply => Err(ProveError::Reply(reply.into()).into()),
        }
    }

    /// Only right after `satisfiable` has said yes.
    pub fn values<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term>) -> Result<Values, Stall> {
        let terms: Vec<&Term> = terms.into_iter().filter(|term| term.value().is_none()).unique().collect();
        if terms.is_empty() {
            return Ok(Values(FxHashMap::default()));
        }
        let reply = self.ask(&format!("(get-value ({}))", terms.iter().join(" ")))?;
        let values = last_words(&reply);
        if values.len() != terms.len() {
            return Err(ProveError::Reply(reply).into());
        }
        Ok(Values(
            terms.into_iter().zip(values).filter_map(|(term, word)| Some((term.clone(), literal(word)?))).collect(),
        ))
    }

    fn ask(&mut self, question: &str) -> Result<String, Stall> {
        let text = format!("{}{question}\n(echo \"{END_OF_REPLY}\")\n", std::mem::take(&mut self.unsent));
        self.process.input.send(text).map_err(|_| ProveError::Stopped)?;
        match self.process.replies.recv_timeout(self.options.timeout.saturating_add(GRACE)) {
            // z3 reports a command that is cut short by its time limit as an error, and then skips it.
            Ok(reply) if reply.contains("(error") && reply.contains("canceled") => Err(self.give_up()),
            Ok(reply) if reply.contains("(error") => Err(ProveError::Reply(reply).into()),
            Ok(reply) => Ok(reply),
            Err(RecvTimeoutError::Timeout) => Err(self.give_up()),
            Err(RecvTimeoutError::Disconnected) => Err(ProveError::Stopped.into()),
        }
    }

    fn give_up(&mut self) -> Stall {
        self.stuck = true;
        Stall::TimedOut(self.options.timeout)
    }
}

/// The last word of each pair in `((term value) …)`. That of a negative number, `(- 1)`, keeps its parenthesis.
fn last_words(reply: &str) -> Vec<&str> {
    let (mut depth, mut words) = (0, Vec::new());
    for (index, bracket) in reply.match_indices(['(', ')']) {
        depth += if bracket == "(" { 1 } else { -1 };
        if bracket == ")" && depth == 1 {
            words.extend(reply[..index].split_whitespace().next_back());
        }
    }
    words
}

/// Each pipe has a thread, so that a solver that neither reads nor writes cannot block the prover.
struct Process {
    child: Child,
    input: Sender<String>,
    replies: Receiver<String>,
}

impl Process {
    fn spawn(options: &Options) -> Result<Process, ProveError> {
        let milliseconds = options.timeout.as_millis().clamp(1, i32::MAX as u128);
        let mut command = Command::new(&options.z3);
        command.args(["-in", "-smt2", &format!("-t:{milliseconds}")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => ProveError::Missing(options.z3.clone()),
            _ => ProveError::Unrunnable { program: options.z3.clone(), cause },
        })?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let ((input, texts), (sink, replies)) = (channel::<String>(), channel());
        thread::spawn(move || texts.iter().try_for_each(|text| stdin.write_all(text.as_bytes())));
        thread::spawn(move || {
            let mut lines = Vec::new();
            for line in BufReader::new(stdout).lines().map_while(Result::ok) {
                if line.trim_matches('"') != END_OF_REPLY {
                    lines.push(line);
                } else if sink.send(lines.drain(..).join("\n")).is_err() {
                    break;
                }
            }
        });
        Ok(Process { child, input, replies })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the process has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
