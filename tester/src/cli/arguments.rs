//! The command line.

use std::net::{IpAddr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use margay::embedded::ping_pong::Variant;
use margay::implementation::Implementation;
use margay_models::Side;
use margay_shims::impaired::Impairment;

use super::compare::Compare;
use super::output::Output;

const EXIT_STATUS: &str = "Exit status: 0 nothing failed; 1 something failed; 2 bad usage, configuration or model; \
                           3 nothing failed, but not all could be tested.";

fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".into(), |text, line| format!("{text}\n  margay {line}"))
}

/// The end of the help of a command that judges.
fn judging(lines: &[&str]) -> String {
    format!("{}\n\n{EXIT_STATUS}", examples(lines))
}

/// Finds out which RFC requirements a QUIC or HTTP/3 server or client breaks.
#[derive(Parser)]
#[command(name = "margay", version, after_help = judging(&["test 127.0.0.1:4433", "check quic.pcap --keylog keys.log", "test --help"]))]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the suite against a server, or with --client against a client
    #[command(after_help = judging(&["test 127.0.0.1:4433", "test --iut nginx --filter final_size -v", "test --client -- curl --http3-only --cacert {{ca}} {{url}}"]))]
    Test(Test),
    /// Look for faults that need a history, with long random walks on many connections
    #[command(after_help = judging(&["explore 127.0.0.1:4433 --time 5m"]))]
    Explore(Explore),
    /// Run the scenarios in a file, such as a saved counterexample
    #[command(after_help = judging(&["replay margay-out/counterexamples/frame.flow.past_stream_limit.vsm 127.0.0.1:4433"]))]
    Replay(Replay),
    /// Run the tests of an experiment file
    #[command(after_help = judging(&["run experiment.yaml --dry-run", "run experiment.yaml --localhost"]))]
    Run(super::experiment::Experiment),
    /// Put runs side by side, or show what changed between two
    #[command(after_help = examples(&["report before-out after-out"]))]
    Report(Compare),
    /// Judge both sides of the QUIC connections in a capture
    #[command(after_help = judging(&["check quic.pcap --keylog keys.log"]))]
    Check(super::check::Check),
    /// Test the tester by mutation: coverage, vacuity and fault tolerance
    #[command(subcommand, after_help = judging(&["mutate all", "mutate tolerance 127.0.0.1:4433 --claim loss=10"]))]
    Mutate(super::mutate::Mutate),
    /// List the cases
    List(List),
    /// Show what a rule or a case demands, and where the RFC says so
    #[command(after_help = examples(&["explain frame.final_size.fin_below_sent"]))]
    Explain(Explain),
    /// Work with model files
    #[command(subcommand)]
    Model(ModelCommand),
    /// Run one of the implementations that come with margay
    #[command(subcommand)]
    Embedded(Embedded),
    /// Print a script that completes margay's commands and options
    #[command(after_help = examples(&["completions bash >~/.local/share/bash-completion/completions/margay"]))]
    Completions { shell: clap_complete::Shell },
    /// Start programs in a container, for the margay that made it
    #[command(hide = true)]
    Agent { folder: PathBuf },
}

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Args)]
pub struct Explore {
    #[command(flatten)]
    pub test: Test,
    /// How long to walk, as in 30s or 1h; confirming and shrinking what is found takes a few seconds more
    #[arg(long, default_value = "60s", value_parser = walking_time)]
    pub time: Duration,
}

fn walking_time(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_secs(1)..=Duration::from_secs(30 * 24 * 3600);
    allowed.contains(&time).then_some(time).ok_or_else(|| "give a time from 1s to 30d".into())
}

#[derive(Args)]
pub struct Replay {
    /// A .vsm file with scenarios
    pub file: PathBuf,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args, Default)]
pub struct Run {
    /// HOST:PORT or https://URL [default: the embedded quinn server]
    pub target: Option<String>,
    /// Start this implementation and test it: a known one such as quinn, ngtcp2 or nginx:retry, or a YAML file
    #[arg(long, value_name = "NAME", conflicts_with_all = ["target", "resolve"])]
    pub iut: Option<String>,
    /// Test a client, with margay as the server [default client: the embedded quinn]
    #[arg(long, conflicts_with_all = ["target", "resolve", "direct"])]
    pub client: bool,
    /// Serve one case to each connection that comes to this address, for a client that margay cannot start
    #[arg(long, value_name = "ADDR", requires = "client", conflicts_with = "iut")]
    pub listen: Option<SocketAddr>,
    /// The client to start for each case, with {{url}}, {{host}}, {{port}} and {{ca}} filled in
    #[arg(last = true, value_name = "COMMAND", requires = "client", conflicts_with_all = ["iut", "listen"])]
    pub command: Vec<String>,
    /// The application protocols to offer
    #[arg(long, value_delimiter = ',', default_value = "h3,hq-interop")]
    pub alpn: Vec<String>,
    /// The server name to ask for [default: the target's host]
    #[arg(long, value_name = "NAME")]
    pub sni: Option<String>,
    /// The path to request; a response of 2 kB to 200 kB is best [default: the URL's, or /]
    #[arg(long)]
    pub path: Option<String>,
    /// Connect to this address instead of looking up the target's host
    #[arg(long, value_name = "IP", requires = "target")]
    pub resolve: Option<IpAddr>,
    /// A certificate chain in PEM, for a server that asks for one, or to show to the clients of --listen
    #[arg(long, value_name = "FILE", requires = "key")]
    pub cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    pub key: Option<PathBuf>,
    /// The most connections to open in a second [default: 10, or no limit for a local or private address]
    #[arg(long, value_name = "N")]
    pub rate: Option<NonZeroU32>,
    /// Promise that no proxy or NAT stands before the server, for the case that changes the client's IP address
    #[arg(long)]
    pub direct: bool,
    /// How many cases to run at once [default: 256 on a server, and up to 64 on a client]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroU16>,
    /// Chooses the random walks
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Write the capture, qlog and log of every case, and not only of the findings
    #[arg(long)]
    pub keep_traces: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub model: Models,
    #[arg(skip)]
    pub adjustments: Adjustments,
}

/// What only an experiment can set.
#[derive(Clone, Default)]
pub struct Adjustments {
    /// In place of that of `--iut`.
    pub implementation: Option<Implementation>,
    pub impairment: Impairment,
    pub leeway: Duration,
}

impl Run {
    pub fn tester(&self) -> Side {
        tester(self.client)
    }
}

/// The side that margay plays.
pub fn tester(tests_clients: bool) -> Side {
    if tests_clients { Side::Server } else { Side::Client }
}

#[derive(Args)]
pub struct Filter {
    /// Only the cases whose names hold this text, or match it if it has * or ?, or that do the job of a Panther-Ivy test; may be repeated
    #[arg(long = "filter", value_name = "PATTERN")]
    pub patterns: Vec<String>,
}

#[derive(Args, Default)]
pub struct Models {
    /// A .vsm file, or a folder of them, to add to the built-in model; may be repeated
    #[arg(long = "model", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    pub filter: Filter,
    /// List the cases for clients
    #[arg(long)]
    pub client: bool,
    /// List the rules instead
    #[arg(long)]
    pub rules: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub model: Models,
}

#[derive(Args)]
pub struct Explain {
    /// The name of a rule or of a case
    pub name: String,
    #[command(flatten)]
    pub model: Models,
}

#[derive(Subcommand)]
pub enum ModelCommand {
    /// Parse and type-check a model, and run its examples
    Check(ModelPaths),
    /// Prove with z3 that every machine keeps its invariants
    Prove {
        #[command(flatten)]
        model: ModelPaths,
        /// The z3 program
        #[arg(long, value_name = "PROGRAM", default_value = "z3")]
        z3: PathBuf,
        /// The time allowed for each proof
        #[arg(long, value_name = "SECONDS", default_value = "10")]
        timeout: NonZeroU16,
    },
    /// List every MUST and SHOULD of the RFCs, and whether the model checks it
    Requirements {
        #[command(flatten)]
        model: ModelPaths,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write out the built-in model's files, to read or to edit
    Files {
        #[arg(default_value = "quic", value_parser = ["quic", "minip"])]
        protocol: String,
        /// The folder to put models/ in
        #[arg(long, value_name = "DIR", default_value = "margay-out")]
        out: PathBuf,
    },
    /// Translate a model for another tool
    Export {
        #[command(flatten)]
        model: ModelPaths,
        /// No verifier has run the kani, verus and creusot outputs
        #[arg(long, value_name = "FORMAT", value_parser = ["smt", "tla", "rust", "kani", "verus", "creusot"])]
        to: String,
        /// Only this machine; may be repeated
        #[arg(long = "machine", value_name = "NAME")]
        machines: Vec<String>,
        /// The folder to write to [default: margay-out/FORMAT]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct ModelPaths {
    /// .vsm files or folders, on top of the built-in model of their protocol [default: the built-in QUIC model]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub enum Embedded {
    /// quinn, with h3 and hq-interop and a self-signed certificate
    Quinn {
        #[arg(default_value = "127.0.0.1:4433")]
        address: SocketAddr,
        /// Answer each new client with a Retry
        #[arg(long)]
        retry: bool,
        /// Have each connection ID retired after 50 ms
        #[arg(long)]
        rotate: bool,
        /// A certificate chain in PEM, in place of the self-signed one
        #[arg(long, value_name = "FILE", requires = "key")]
        cert: Option<PathBuf>,
        /// The certificate's private key, in PEM
        #[arg(long, value_name = "FILE", requires = "cert")]
        key: Option<PathBuf>,
    },
    /// quinn, fetching a page over h3, and then again with 0-RTT
    QuinnClient {
        url: String,
        /// The certificates to trust, in PEM
        #[arg(long, value_name = "FILE")]
        ca: PathBuf,
        /// Move to another port after 100 ms
        #[arg(long)]
        migrate: bool,
    },
    /// A MiniP server, sound or with a fault
    PingPongServer(PingPong),
    /// A MiniP client, sound or with a fault
    PingPongClient(PingPong),
}

#[derive(Args)]
pub struct PingPong {
    #[arg(default_value = "127.0.0.1:4443")]
    pub address: SocketAddr,
    #[arg(long, value_enum, default_value = "functional")]
    pub variant: Variant,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use clap::error::ErrorKind;

    use super::*;

    #[test]
    fn every_example_in_the_help_is_a_command_that_margay_takes() {
        let top = Arguments::command();
        let helps = top.get_subcommands().chain([&top]).filter_map(|command| command.get_after_help());
        let text = Vec::from_iter(helps.map(ToString::to_string)).join("\n");
        let lines = Vec::from_iter(text.lines().filter(|line| line.starts_with("  margay ")));
        for line in &lines {
            let parsed = Arguments::try_parse_from(line.split_whitespace().take_while(|word| !word.starts_with('>')));
            assert!(parsed.err().is_none_or(|error| error.kind() == ErrorKind::DisplayHelp), "{line}");
        }
        assert!(lines.len() > 10);
    }
}
