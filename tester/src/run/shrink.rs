//! Cuts a scenario down to the fewest steps that still show a fault.

use std::time::Duration;

use futures_util::future::join_all;
use margay_models::Side;
use margay_models::tree::{Expr, Kind, Scenario, Step, StepKind, Type};
use tokio::time::{Instant, timeout, timeout_at};

use super::attempt::Attempt;
use super::context::{Care, Context};
use super::fault::{Fault, Subject};
use super::tries::Tried;

/// A scenario that a person wrote is short already. What a walk played is not, least of all in exploring.
const SCRIPT_BUDGET: Duration = Duration::from_millis(350);
pub(super) const SHORT_BUDGET: Duration = Duration::from_secs(1);
pub(super) const LONG_BUDGET: Duration = Duration::from_secs(10);
/// Under a rate limit, the budget grows by the time that so many connections take.
const RATED_TRIES: u32 = 100;
/// How many cuts are tried at once.
const BATCH: usize = 16;

/// The fault as the shortest scenario shows it, confirmed like any other; or as it was, if that fails.
///
/// The search gets the budget, and the confirmation twice that.
pub(super) async fn shrink(context: &Context, fault: Fault, walk_budget: Duration) -> Fault {
    // With fewer steps, what rests on timing may show only now and then.
    if matches!(fault.subject, Subject::Seemed(_)) && !fault.scenario.retraces_walk() {
        return fault;
    }
    let budget = if fault.scenario.retraces_walk() { walk_budget } else { SCRIPT_BUDGET }
        + context.allowance() * 2
        + context.spacing * RATED_TRIES;
    let deadline = Instant::now() + budget;
    let shows = async |case: &Scenario| {
        let attempt = timeout_at(deadline, Attempt::run(context, case, Care::Hasty)).await;
        attempt.is_ok_and(|attempt| attempt.faults().any(|other| other.is_like(&fault)))
    };
    let scenario = cut_down(&fault.scenario, context.side, BATCH, budget, shows).await;
    if scenario.steps.len() == fault.scenario.steps.len() {
        return fault;
    }
    let Ok(Some(confirmed)) = timeout(budget * 2, Tried::confirm(context, &scenario, &fault)).await else {
        return fault;
    };
    let shorter = confirmed.faults().find(|other| other.is_like(&fault));
    shorter.map_or(fault.clone(), |found| {
        // A step of a walk that the cuts have made illegal is passed over, but in a saved file it would skip the case.
        let steps = if scenario.retraces_walk() { found.scenario.steps.clone() } else { scenario.steps };
        Fault { scenario: Scenario { steps, ..fault.scenario }, ..found.clone() }
    })
}

/// Removes steps for as long as `shows` holds, trying up to `batch` cuts at once. No cut starts after the budget.
pub(super) async fn cut_down(
    scenario: &Scenario,
    tester: Side,
    batch: usize,
    budget: Duration,
    shows: impl AsyncFn(&Scenario) -> bool,
) -> Scenario {
    let deadline = Instant::now() + budget;
    let shows = async |steps: &[Step]| {
        !steps.is_empty()
            && Instant::now() < deadline
            && shows(&Scenario { steps: steps.to_vec(), ..scenario.clone() }).await
    };
    let mut steps = scenario.steps.clone();
    let mut chunk = steps.len();
    loop {
        chunk = if steps.len() <= batch.min(8) { 1 } else { chunk.min(steps.len()).div_ceil(2) };
        let before = steps.len();
        let removable: Vec<usize> = (0..before).filter(|index| is_removable(&steps, *index, tester)).collect();
        let (cuts, mut gone): (Vec<&[usize]>, Vec<usize>) = (removable.chunks(chunk).collect(), Vec::new());
        for cuts in cuts.rchunks(batch) {
            let shown =
                join_all(cuts.iter().map(async |cut| shows(&without(&steps, &[&gone[..], cut].concat())).await)).await;
            let good: Vec<&[usize]> = cuts.iter().zip(shown).filter_map(|(cut, shown)| shown.then_some(*cut)).collect();
            // Cuts that work one by one mostly work together.
            let all = [&gone[..], &good.concat()].concat();
            if good.len() <= 1 || shows(&without(&steps, &all)).await {
                gone = all;
                continue;
            }
            for (index, cut) in good.into_iter().enumerate() {
                if index == 0 || shows(&without(&steps, &[&gone[..], cut].concat())).await {
                    gone.extend(cut);
                }
            }
        }
        steps = without(&steps, &gone);
        if chunk == 1 && (steps.len() == before || before <= 8) {
            return Scenario { steps, ..scenario.clone() };
        }
    }
}

/// A `break` is the point of its scenario, and later steps may name a `let` or rely on a `need`. Without a block
/// that waits for the peer in this role, they would race it, and show the fault only now and then.
fn is_removable(steps: &[Step], index: usize, tester: Side) -> bool {
    let me = Expr::constant(tester as u64, Type::SIDE);
    let applies =
        |condition: &Expr| condition.substitute(&|node| (node.kind == Kind::From).then(|| me.clone())).value();
    let waits = |step: &Step| matches!(step.kind, StepKind::Need(..) | StepKind::Await(..));
    match &steps[index].kind {
        StepKind::Break { .. } | StepKind::BreakBy { .. } | StepKind::Let(..) => false,
        StepKind::Need(..) => index + 1 == steps.len(),
        StepKind::If(condition, body) if applies(condition) == Some(1) && body.iter().any(waits) => {
            index + 1 == steps.len()
        }
        _ => true,
    }
}

fn without(steps: &[Step], cut: &[usize]) -> Vec<Step> {
    steps.iter().enumerate().filter(|(index, _)| !cut.contains(index)).map(|(_, step)| step.clone()).collect()
}
