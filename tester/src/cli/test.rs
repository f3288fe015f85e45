//! `margay test`, `explore` and `replay`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use margay::implementation::Implementation;
use margay::protocol::{self, DEFAULT_ALPN};
use margay::results::Results;
use margay::run::{Options, Progress, Suite, probe_of};
use margay_models::tree::Scenario;
use margay_models::{DEFAULT_PROTOCOL, Model, Side, Source};
use tokio::signal::unix::{SignalKind, signal};

use super::arguments::{Explore, Replay, Run, Test};
use super::block_on;
use super::failure::Failure;
use super::peer::Setup;

#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    Test { is_whole: bool },
    Explore(Duration),
    Replay,
}

pub fn test(arguments: &Test) -> Result<u8, Failure> {
    let model = load(&arguments.run, Source::read_all(&arguments.run.model.paths)?)?;
    let tester = arguments.run.tester();
    let cases = arguments.filter.resolve(&model, tester)?.select("case", model.cases(tester), |case| &case.name)?;
    let job = Job::Test { is_whole: arguments.filter.patterns.is_empty() };
    let results = block_on(run(&arguments.run, model.clone(), &cases, job))?;
    conclude(&arguments.run, &model, results)
}

pub fn explore(Explore { test: arguments, time }: &Explore) -> Result<u8, Failure> {
    let model = load(&arguments.run, Source::read_all(&arguments.run.model.paths)?)?;
    let walks = Vec::from_iter(
        model.scenarios_for(arguments.run.tester()).filter(|case| case.has_walk() && !case.perilous).cloned(),
    );
    if walks.is_empty() {
        return Err(Failure::Usage("the model has no scenario with a `walk`, which would say what to explore".into()));
    }
    let walks = arguments.filter.select("walk", walks, |case| &case.name)?;
    let results = block_on(run(&arguments.run, model.clone(), &walks, Job::Explore(*time)))?;
    conclude(&arguments.run, &model, results)
}

pub fn replay(arguments: &Replay) -> Result<u8, Failure> {
    let mut sources = Source::read_all(&arguments.run.model.paths)?;
    let file = sources.len() as u32;
    sources.push(Source::read(&arguments.file)?);
    let model = load(&arguments.run, sources)?;
    let cases: Vec<Scenario> = model.scenarios.iter().filter(|scenario| scenario.span.file == file).cloned().collect();
    if cases.is_empty() {
        return Err(Failure::Usage(format!("{} holds no scenario", arguments.file.display())));
    }
    if let Some(case) = cases.iter().find(|case| !case.against.suits(arguments.run.tester())) {
        let how = if arguments.run.client { "server; leave out --client" } else { "client; give --client" };
        return Err(Failure::Usage(format!("`{}` tests a {how}", case.name)));
    }
    let mut results = block_on(run(&arguments.run, model.clone(), &cases, Job::Replay))?;
    // The file is its own counterexample, and a user may have edited it.
    let path = std::path::absolute(&arguments.file).unwrap_or_else(|_| arguments.file.clone());
    for finding in &mut results.findings {
        (finding.scenario, finding.counterexample) = (None, Some(path.display().to_string()));
    }
    conclude(&arguments.run, &model, results)
}

/// Files that name no protocol are about that of the implementation.
pub fn load(arguments: &Run, sources: Vec<Source>) -> Result<Arc<Model>, Failure> {
    let implementation =
        arguments.iut.as_deref().map(|name| Implementation::find(name, arguments.tester().other())).transpose()?;
    let protocol = implementation.as_ref().map_or(DEFAULT_PROTOCOL, |found| &found.protocol);
    let model = Arc::new(Model::load_or(protocol, sources)?);
    // Freeing it piece by piece would only delay the exit.
    std::mem::forget(model.clone());
    Ok(model)
}

async fn run(arguments: &Run, model: Arc<Model>, cases: &[Scenario], job: Job) -> Result<Results, Failure> {
    run_until(arguments, model, cases, job, interruption()?).await
}

pub async fn run_until(
    arguments: &Run,
    model: Arc<Model>,
    cases: &[Scenario],
    job: Job,
    interrupted: impl Future<Output = ()>,
) -> Result<Results, Failure> {
    let (probe, Setup { mut peer, greeting, implementation, address, options }) = prepare(arguments, &model)?;
    let explore_for = if let Job::Explore(time) = job { Some(time) } else { None };
    let downloads = job == Job::Test { is_whole: true };
    let options = Options { shrink: options.shrink && job != Job::Replay, downloads, explore_for, ..options };

    let bar = if arguments.listen.is_some() { ProgressBar::hidden() } else { progress_bar(job, cases.len()) };
    let progress = |progress| match progress {
        Progress::Cases(done) => {
            bar.set_position(if explore_for.is_some() { done } else { done.min(cases.len()) } as u64)
        }
        Progress::Shrinking => bar.set_message("shrinking"),
    };
    let tested = async {
        let dial = protocol::dialer(&model, &greeting)?;
        let suite = Suite { model: model.clone(), dial, probe, cases, options, progress: &progress };
        Ok::<_, Failure>(suite.run(&mut peer, interrupted).await)
    };
    let tested = tested.await;
    bar.finish_and_clear();
    peer.stop().await;
    let results = tested?;
    Ok(Results {
        implementation,
        target: address.map_or(results.target.clone(), |address| address.to_string()),
        ..results
    })
}

/// Finds the probe, makes the output folder, and starts the peer.
pub fn prepare<'m>(arguments: &Run, model: &'m Arc<Model>) -> Result<(&'m Scenario, Setup), Failure> {
    protocol::check_fit(model)?;
    let peer = arguments.tester().other();
    let no_probe =
        || Failure::Usage(format!("the model has no scenario named `probe`, to show whether the {peer} is there"));
    let probe = probe_of(model, arguments.tester()).ok_or_else(no_probe)?;
    arguments.output.prepare(model)?;
    Ok((probe, Setup::new(arguments, model)?))
}

/// Drawn on a terminal only.
pub fn progress_bar(job: Job, cases: usize) -> ProgressBar {
    let template = match job {
        Job::Explore(_) => "{elapsed}: {pos} walks {msg}",
        _ => "{bar:40} {pos}/{len} cases {msg}",
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(cases as u64).with_style(style)
}

/// Starts to catch the signals at once, and ends when one comes.
pub fn interruption() -> Result<impl Future<Output = ()>, Failure> {
    let catch = |kind| signal(kind).map_err(|error| Failure::Untested(format!("cannot catch signals: {error}")));
    let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

pub fn conclude(arguments: &Run, model: &Model, results: Results) -> Result<u8, Failure> {
    arguments.output.conclude(model, advised(arguments, results), &|file| replay_command(arguments, file))
}

/// With a next step added to the error of a refused handshake.
pub fn advised(arguments: &Run, results: Results) -> Results {
    let side = results.side;
    let advised = |error: String| match side {
        // Servers name the cause in many ways, so any refusal shows what was offered.
        Side::Server if error.contains("closed with TLS_") => {
            format!("{error}; margay offered the ALPN {} (see --alpn and --sni)", arguments.alpn.join(", "))
        }
        Side::Client if ["TLS_", "CRYPTO_ERROR"].iter().any(|code| error.contains(&format!("closed with {code}"))) => {
            format!(
                "{error}; the client has to trust {{{{ca}}}}, or the --cert of --listen, and to offer the ALPN {}",
                arguments.alpn.join(" or ")
            )
        }
        _ => error,
    };
    Results { error: results.error.map(advised), ..results }
}

/// The command that replays a file against the same peer, ready for a shell.
pub fn replay_command(arguments: &Run, file: &Path) -> String {
    let text = |path: &Path| path.display().to_string();
    let mut words = vec!["margay".into(), "replay".into(), text(file)];
    words.extend(arguments.target.clone());
    words.extend(arguments.direct.then(|| "--direct".into()));
    words.extend(arguments.client.then(|| "--client".into()));
    let options = [
        ("--listen", arguments.listen.map(|address| address.to_string())),
        ("--iut", arguments.iut.clone()),
        ("--alpn", (arguments.alpn != DEFAULT_ALPN).then(|| arguments.alpn.join(","))),
        ("--sni", arguments.sni.clone()),
        ("--path", arguments.path.clone()),
        ("--resolve", arguments.resolve.map(|address| address.to_string())),
        ("--cert", arguments.cert.as_deref().map(text)),
        ("--key", arguments.key.as_deref().map(text)),
    ];
    let models = arguments.model.paths.iter().map(|path| ("--model", Some(text(path))));
    words.extend(
        options.into_iter().chain(models).filter_map(|(option, value)| Some([option.into(), value?])).flatten(),
    );
    words.extend((!arguments.command.is_empty()).then(|| "--".into()).into_iter().chain(arguments.command.clone()));
    shell_line(&words)
}

/// For a person to read or to paste. Nothing that margay runs goes through this.
pub fn shell_line(words: &[impl AsRef<str>]) -> String {
    let words = Vec::from_iter(words.iter().map(AsRef::as_ref));
    shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" "))
}
