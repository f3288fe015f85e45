//! Times connections that have the peer to itself.

use std::time::Duration;

use margay_models::tree::Scenario;
use margay_shims::Fetched;
use tokio::time::Instant;

use super::context::{Care, Context};
use super::script::{Script, Stop};
use super::session::{Halt, Session};
use crate::results::{Throughput, Timings};

/// Noise only ever adds, so the fastest counts: of so many connections, and of so many fences on each.
const SAMPLES: usize = 3;
/// The connection that starts after this is the last.
const SAMPLING_TIME: Duration = Duration::from_millis(100);
/// A smaller response would time the handling of requests, and a smaller download the first few round trips.
const LEAST_RESPONSE: u64 = 16_000;
const LEAST_DOWNLOAD: u64 = 250_000;
/// The response is asked for again, so many at once, until about this much has come.
const AT_ONCE: u64 = 16;
const ENOUGH: u64 = 2_000_000;
/// The download is cut short after this, and ten round trips more.
const DOWNLOAD_TIME: Duration = Duration::from_millis(100);

pub(super) async fn measure(context: &Context, probe: &Scenario, downloads: bool) -> Timings {
    let (mut timings, start) = (Timings::default(), Instant::now());
    for turn in 1..=SAMPLES {
        let Ok(session) = Session::open(context, &probe.name, Care::Hasty).await else { break };
        let (mut script, is_last) = (Script::new(session, probe), turn == SAMPLES || start.elapsed() > SAMPLING_TIME);
        let timed = time(&mut script, probe, downloads && is_last, &mut timings).await;
        script.session.leave().await;
        // Whatever goes wrong here is for the cases to find.
        if is_last || timed.is_err() {
            break;
        }
    }
    timings
}

async fn time(script: &mut Script<'_>, probe: &Scenario, downloads: bool, timings: &mut Timings) -> Result<(), Stop> {
    let context = script.session.context;
    if !script.session.shim.has_fences() {
        script.play(&probe.steps).await?;
        script.session.until(context.patience(Care::Hasty), |session| session.heard.is_some()).await?;
        keep_least(&mut timings.round_trip_ms, context.round_trip().ok_or(Stop::Unanswered("an answer"))?);
        return Ok(());
    }
    // The model would take longer over each packet than most peers do.
    script.session.judges = false;
    script.catch_up().await?;
    let start = script.session.now();
    script.session.shim.proceed();
    script.catch_up().await?;
    keep_least(&mut timings.handshake_ms, script.session.now() - start);

    let mut round_trip = Duration::MAX;
    for _ in 0..SAMPLES {
        let start = script.session.now();
        script.settle().await?;
        round_trip = round_trip.min(script.session.now() - start);
        keep_least(&mut timings.round_trip_ms, round_trip);
    }
    if downloads {
        timings.throughput = download(&mut script.session, DOWNLOAD_TIME + round_trip * 10).await?;
    }
    Ok(())
}

fn keep_least(least: &mut Option<f64>, sample: Duration) {
    *least = Some(least.unwrap_or(f64::MAX).min(sample.as_micros() as f64 / 1000.0));
}

async fn download(session: &mut Session<'_>, limit: Duration) -> Result<Option<Throughput>, Halt> {
    let (start, mut asked, mut last) = (session.now(), 0, Duration::ZERO);
    let mut so_far = Fetched::default();
    while so_far.bytes < ENOUGH && session.now() < start + limit {
        let wanted = match so_far.bytes.checked_div(so_far.responses) {
            None => 1,
            Some(..LEAST_RESPONSE) => return Ok(None),
            Some(_) => so_far.responses + AT_ONCE,
        };
        while asked < wanted && session.shim.fetch() {
            asked += 1;
        }
        let left = (start + limit).saturating_sub(session.now());
        if asked == so_far.responses || !session.until(left, |session| session.shim.fetched() != so_far).await? {
            break;
        }
        (so_far, last) = (session.shim.fetched(), session.now());
    }
    let seconds = last.saturating_sub(start).as_secs_f64();
    Ok((so_far.bytes >= LEAST_DOWNLOAD).then_some(Throughput { bytes: so_far.bytes, seconds }))
}
