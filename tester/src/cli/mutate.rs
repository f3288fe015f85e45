//! `margay mutate`.

use std::collections::BTreeSet;
use std::future::pending;
use std::num::NonZeroU16;
use std::time::Instant;

use clap::{Args, Subcommand, ValueEnum};
use margay::mutate::results::Mutation;
use margay::mutate::{self, Campaign, Family, Level, Trial};
use margay::protocol;
use margay::results::Results;
use margay::run::{Options, Progress, Suite};
use margay_models::Source;

use super::arguments::{Run, Test};
use super::block_on;
use super::failure::Failure;
use super::peer::Setup;
use super::test::{Job, conclude, interruption, load, prepare, progress_bar};

#[derive(Subcommand)]
pub enum Mutate {
    /// Mutate what the peer sends, and count the mutants that the model catches
    Coverage {
        #[command(flatten)]
        test: Test,
        #[command(flatten)]
        sampling: Sampling,
    },
    /// Mutate the rules, and list those, and their parts, that a run never put to the test
    Vacuity(Test),
    /// Put faults on the link, and find the worst of each kind under which the peer finishes a transfer
    Tolerance {
        #[command(flatten)]
        run: Run,
        #[command(flatten)]
        faults: Faults,
    },
    /// Do all three, for one report
    All {
        #[command(flatten)]
        test: Test,
        #[command(flatten)]
        sampling: Sampling,
        #[command(flatten)]
        faults: Faults,
    },
}

#[derive(Args)]
pub struct Sampling {
    /// In how many traces to mutate each field and each event
    #[arg(long, value_name = "N", default_value = "5")]
    traces: NonZeroU16,
}

#[derive(Args)]
pub struct Faults {
    /// Search only this family; may be repeated [default: those of the claims, or else all]
    #[arg(long = "family", value_name = "FAMILY")]
    families: Vec<Family>,
    /// A fault that the peer is said to tolerate, as in loss=10 or delay=200; may be repeated
    #[arg(long = "claim", value_name = "FAMILY=N")]
    claims: Vec<Level>,
    /// How many transfers have to finish at each level
    #[arg(long, value_name = "N", default_value = "8")]
    tries: NonZeroU16,
}

impl Faults {
    fn trial(&self) -> Result<Trial, Failure> {
        let mut claimed = BTreeSet::new();
        if let Some(Level(family, _)) = self.claims.iter().find(|claim| !claimed.insert(claim.0)) {
            return Err(Failure::Usage(format!("{} is claimed twice; keep the higher level", family.name())));
        }
        let named = if self.families.is_empty() { claimed } else { self.families.iter().copied().collect() };
        let families = Family::value_variants().iter().filter(|family| named.is_empty() || named.contains(family));
        Ok(Trial { families: families.copied().collect(), claims: self.claims.clone(), tries: self.tries.get().into() })
    }
}

pub fn run(command: &Mutate) -> Result<u8, Failure> {
    let (arguments, filter, sampling, faults) = match command {
        Mutate::Coverage { test, sampling } => (&test.run, Some(&test.filter), Some(sampling), None),
        Mutate::Vacuity(test) => (&test.run, Some(&test.filter), None, None),
        Mutate::Tolerance { run, faults } => (run, None, None, Some(faults)),
        Mutate::All { test, sampling, faults } => (&test.run, Some(&test.filter), Some(sampling), Some(faults)),
    };
    let (wants_vacuity, trial) =
        (matches!(command, Mutate::Vacuity(_) | Mutate::All { .. }), faults.map(Faults::trial).transpose()?);
    let unfit = [
        ("--expect", arguments.output.expect.is_some()),
        ("--keep-traces", arguments.keep_traces),
        ("--listen", arguments.listen.is_some()),
    ];
    if let Some((option, _)) = unfit.iter().find(|(_, is_given)| *is_given) {
        return Err(Failure::Usage(format!("{option} does not apply to `margay mutate`; leave it out")));
    }
    let (model, tester) = (load(arguments, Source::read_all(&arguments.model.paths)?)?, arguments.tester());
    let mut cases = match filter {
        Some(filter) => filter.resolve(&model, tester)?.select("case", model.cases(tester), |case| &case.name)?,
        None => Vec::new(),
    };
    // What comes after the run needs the peer alive.
    cases.retain(|case| !case.perilous || matches!(command, Mutate::Vacuity(_)));

    let results = block_on(async {
        let (start, interrupted) = (Instant::now(), interruption()?);
        let (probe, Setup { mut peer, greeting, implementation, options, .. }) = prepare(arguments, &model)?;
        let bar = progress_bar(Job::Test { is_whole: false }, cases.len());
        let progress = |progress| {
            if let Progress::Cases(done) = progress {
                bar.set_position(done.min(cases.len()) as u64);
            }
        };
        let (mut recorded, mut mutation) = (None, Mutation::default());
        let work = async {
            let (dial, options) = (protocol::dialer(&model, &greeting)?, Options { shrink: false, ..options });
            let suite = Suite { model: model.clone(), dial, probe, cases: &cases, options, progress: &progress };
            let (results, archive) = suite.clone().record(&mut peer, pending()).await;
            let results = recorded.insert(results);
            if results.error.is_some() {
                return Ok(());
            }
            bar.set_message("mutating");
            let campaign = Campaign::new(suite, &peer, results);
            if let Some(trial) = &trial {
                mutation.tolerance = Some(mutate::tolerance(&campaign, trial).await);
            }
            if let Some(sampling) = sampling {
                mutation.coverage =
                    Some(mutate::coverage(&campaign, results, &archive, sampling.traces.get().into()).await);
            }
            mutation.vacuity = wants_vacuity.then(|| mutate::vacuity(&campaign, results, &archive));
            campaign.end(results);
            Ok::<_, Failure>(())
        };
        let worked = tokio::select! {
            biased;
            () = interrupted => None,
            worked = work => Some(worked),
        };
        bar.finish_and_clear();
        peer.stop().await;
        let interrupted = worked.transpose()?.is_none();
        let results =
            recorded.unwrap_or_else(|| Results { side: tester.other(), seed: arguments.seed, ..Results::new(&model) });
        Ok(Results {
            implementation,
            interrupted,
            seconds: start.elapsed().as_secs_f64(),
            ..mutate::conclude(results, mutation)
        })
    })?;
    conclude(arguments, &model, results)
}
