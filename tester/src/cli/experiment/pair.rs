//! Two implementations and no tester: margay relays between them, and judges the recording.

use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use margay::check::{Checker, check_plain};
use margay::experiment::Service;
use margay::implementation::{Launcher, Process, Running};
use margay::protocol::ProtocolError;
use margay::relay::Relay;
use margay::report::write_file;
use margay::results::{CaseResult, Evidence, Finding, Results, Verdict};
use margay_models::{DEFAULT_PROTOCOL, Model, Side};
use margay_shims::capture::KeyLog;

use super::stage::Stage;
use crate::cli::failure::Failure;

/// The case that says whether the two did what they were started for.
const EXCHANGE: &str = "experiment.exchange";
/// It is judged only where a server has confirmed a handshake. Some clients report success without one.
const CONFIRMATION: &str = "frame.handshake_done.from_client.server";
const CAPTURE: &str = "capture.pcapng";
const KEY_LOG: &str = "keys.log";
/// For a test that gives none.
const USUAL_LIMIT: Duration = Duration::from_secs(30);
/// Lets the last datagrams through the link, beside its own delays.
const LAST_DATAGRAMS: Duration = Duration::from_millis(20);

/// Why the exchange does not count as done.
enum Trouble {
    Crash(Side, String),
    Doubt(String),
}

struct Recorded {
    capture: Vec<u8>,
    has_keys: bool,
    server: SocketAddr,
}

enum Judge {
    Quic(Checker),
    Plain(Arc<Model>),
}

impl Judge {
    fn of(protocol: &str) -> Result<Judge, Failure> {
        let model = Model::load_or(protocol, Vec::new())?;
        Ok(match protocol {
            DEFAULT_PROTOCOL => Judge::Quic(Checker::new(model).map_err(ProtocolError::from)?),
            _ => Judge::Plain(model.into()),
        })
    }

    fn model(&self) -> &Arc<Model> {
        match self {
            Judge::Quic(checker) => checker.model(),
            Judge::Plain(model) => model,
        }
    }

    /// With what the recording lacks to show an exchange.
    fn judge(&self, Recorded { capture, has_keys, server }: &Recorded) -> Result<(Results, Option<&str>), String> {
        match self {
            Judge::Quic(checker) => {
                let results = checker.check(&capture[..], &mut KeyLog::default()).map_err(|e| e.to_string())?.results;
                let keyless = (!has_keys).then_some("neither program wrote its keys to SSLKEYLOGFILE");
                let lack = results.case(CONFIRMATION).is_none().then_some("the recording shows no completed handshake");
                Ok((results, keyless.or(lack)))
            }
            Judge::Plain(model) => check_plain(model, capture, *server)
                .map(|(results, has_answered)| (results, (!has_answered).then_some("the server never answered"))),
        }
    }
}

pub async fn run(stage: &Stage<'_>, both: &[Service; 2]) -> Result<(), Failure> {
    let (output, start) = (stage.output(), Instant::now());
    let judge = Judge::of(&both[1].program.clone()?.protocol)?;
    output.prepare(judge.model())?;
    let (recorded, trouble) = record(stage, both).await?;
    let path = stage.folder.join(CAPTURE);
    write_file(&path, &recorded.capture)?;
    let judged = judge.judge(&recorded);
    let (results, lack) = judged.map_err(|error| Failure::Untested(format!("cannot judge the recording: {error}")))?;
    let mut results = Results {
        target: path.display().to_string(),
        implementation: Some(format!("{} to {}", both[0].name, both[1].name)),
        seed: stage.arguments.seed_of(stage.trial),
        seconds: start.elapsed().as_secs_f64(),
        ..results
    };
    let lack = (results.connections == 0).then_some("the client ended without making a connection").or(lack);
    let (verdict, reason) = match trouble.or(lack.map(|why| Trouble::Doubt(why.into()))) {
        None => (Verdict::Pass, "the client connected, and ended with success".into()),
        Some(Trouble::Doubt(why)) => (Verdict::Inconclusive, why),
        Some(Trouble::Crash(side, how)) => {
            results.findings.push(crash(side, &how));
            (Verdict::Fail, how)
        }
    };
    results.error = (results.cases.is_empty() && verdict == Verdict::Inconclusive).then(|| reason.clone());
    results.cases.push(CaseResult::new(EXCHANGE, verdict, reason, 1));
    stage.wind_up(&mut results).await;
    output.conclude(judge.model(), results, &|_| String::new()).map(drop)
}

async fn record(stage: &Stage<'_>, both: &[Service; 2]) -> Result<(Recorded, Option<Trouble>), Failure> {
    let key_log = |service| std::path::absolute(stage.records_of(service).join(KEY_LOG));
    let program = |service| {
        let mut program = stage.program(service)?;
        program.set_variable("SSLKEYLOGFILE", &key_log(service)?.to_string_lossy());
        Ok::<_, Failure>(program)
    };
    let (trial, link) = (stage.trial, stage.trial.link.unwrap_or_default());
    let limit = trial.limit.unwrap_or(USUAL_LIMIT * trial.tool.map_or(1, |tool| tool.slowdown));
    let (client, (mut server, trust)) = (program(&both[0])?, Process::start_trusted(program(&both[1])?)?);
    let launcher = Launcher::new(client, &trust, "/")?;
    let (scratch, relay) = (
        launcher.scratch()?,
        Relay::start(launcher.address(), server.address(), link, stage.arguments.seed_of(trial))?,
    );

    let mut client = None;
    let exchange = async {
        server.wait_for_port().await.map_err(Failure::Untested)?;
        client.insert(launcher.start(relay.address(), scratch.path())?).wait_for_exit(limit).await;
        tokio::time::sleep(LAST_DATAGRAMS + link.latency + link.jitter).await;
        Ok::<_, Failure>(())
    };
    let exchanged = tokio::select! {
        exchanged = exchange => exchanged,
        () = stage.stopped(Some(limit)) => Ok(()),
    };
    let trouble = trouble(client.as_mut(), &mut server, limit);
    if let Some(client) = client {
        client.stop().await;
    }
    server.stop().await;
    let keys = both.iter().filter_map(|service| std::fs::read_to_string(key_log(service).ok()?).ok());
    let keys = Vec::from_iter(keys).join("\n");
    let capture = relay.finish(&keys)?;
    exchanged.map(|()| (Recorded { capture, has_keys: !keys.trim().is_empty(), server: server.address() }, trouble))
}

fn trouble(client: Option<&mut Running>, server: &mut Process, limit: Duration) -> Option<Trouble> {
    let limit = humantime::format_duration(limit);
    let Some(client) = client else { return Some(Trouble::Doubt(format!("the server did not listen within {limit}"))) };
    if server.has_crashed() {
        return Some(Trouble::Crash(Side::Server, format!("the server {}", server.exit()?)));
    }
    let Some(status) = client.status() else {
        return Some(Trouble::Doubt(format!("the client did not end within {limit}")));
    };
    let how = format!("the client {}", client.exit()?);
    if status.signal().is_some() {
        Some(Trouble::Crash(Side::Client, how))
    } else {
        (!status.success()).then_some(Trouble::Doubt(how))
    }
}

fn crash(side: Side, how: &str) -> Finding {
    Finding {
        rule: EXCHANGE.into(),
        verdict: Verdict::Fail,
        known: false,
        died: true,
        side,
        level: "MUST".into(),
        cites: Vec::new(),
        statement: "An endpoint survives whatever its peer sends.".into(),
        expected: format!("the {side} does not crash"),
        observed: how.into(),
        cases: vec![EXCHANGE.into()],
        trace: Vec::new(),
        close_reason: None,
        evidence: Evidence { pcapng: Some(CAPTURE.into()), ..Evidence::default() },
        counterexample: None,
        scenario: None,
    }
}
