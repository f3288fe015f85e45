//! Cuts a scenario down to the fewest steps that still show a fault.

use std::time::Duration;

use futures_util::future::join_all;
use margay_models::tree::{Scenario, Step, StepKind};
use tokio::time::Instant;

use super::attempt::Attempt;
use super::context::{Care, Context};
use super::fault::Fault;
use super::tries::Tried;

/// No new round of cuts starts after this long.
const BUDGET: Duration = Duration::from_secs(8);
/// How many cuts are tried at once.
const BATCH: usize = 16;

/// The fault as the shortest scenario shows it, confirmed like any other; or as it was, if that fails.
pub(super) async fn shrink(context: &Context, fault: Fault) -> Fault {
    let deadline = Instant::now() + BUDGET;
    let mut steps = fault.scenario.steps.clone();
    let mut chunk = steps.len().div_ceil(2);
    let with_steps = |steps: &[Step]| Scenario { steps: steps.to_vec(), ..fault.scenario.clone() };
    let shows = async |steps: &[Step]| {
        Attempt::run(context, &with_steps(steps), Care::Hasty).await.faults().any(|other| other.is_like(&fault))
    };
    'rounds: while chunk > 0 && Instant::now() < deadline {
        let removable: Vec<usize> = (0..steps.len()).filter(|index| is_removable(&steps, *index)).collect();
        chunk = if removable.len() <= 6 { 1 } else { chunk.min(removable.len().div_ceil(2)) };
        for cuts in removable.chunks(chunk).collect::<Vec<_>>().chunks(BATCH) {
            let candidates: Vec<_> = cuts.iter().map(|cut| without(&steps, cut)).collect();
            let shown = join_all(candidates.iter().map(async |steps| !steps.is_empty() && shows(steps).await)).await;
            let good: Vec<usize> = (0..cuts.len()).filter(|index| shown[*index]).collect();
            if let Some(last) = good.last() {
                // Cuts that work one by one mostly work together, which saves a round for each.
                let all = without(&steps, &good.iter().flat_map(|index| cuts[*index]).copied().collect::<Vec<_>>());
                let together = good.len() > 1 && !all.is_empty() && shows(&all).await;
                steps = if together { all } else { candidates[*last].clone() };
                if together && chunk == 1 && removable.len() <= BATCH {
                    break 'rounds;
                }
                continue 'rounds;
            }
        }
        chunk /= 2;
    }
    if steps.len() == fault.scenario.steps.len() {
        return fault;
    }
    let confirmed = Tried::confirm(context, &with_steps(&steps)).await;
    let shorter = confirmed.faults().find(|other| other.is_like(&fault));
    shorter.map_or(fault.clone(), |found| Fault { scenario: with_steps(&steps), ..found.clone() })
}

/// A `break` is the point of its scenario, and later steps may name a `let` or rely on a `need`.
fn is_removable(steps: &[Step], index: usize) -> bool {
    match steps[index].kind {
        StepKind::Break { .. } | StepKind::BreakBy { .. } | StepKind::Let(..) => false,
        StepKind::Need(..) => index + 1 == steps.len(),
        _ => true,
    }
}

fn without(steps: &[Step], cut: &[usize]) -> Vec<Step> {
    steps.iter().enumerate().filter(|(index, _)| !cut.contains(index)).map(|(_, step)| step.clone()).collect()
}
