//! Tries a case until its verdict can be trusted.
//!
//! One illegal packet from the peer is proof. Any other fault must show in three tries, and in none may the peer do
//! right.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{join_all, maybe_done};
use margay_models::Model;
use margay_models::tree::{RuleId, Scenario};
use tokio::time::{Instant, sleep};

use super::attempt::{Attempt, Conclusion};
use super::context::{Care, Context};
use super::fault::{Fault, Subject};
use super::record::Exhibit;
use crate::results::{CaseResult, Verdict};

const CONFIRMATIONS: usize = 3;
/// Tries that came to nothing are made up for, up to this many in all.
const MAX_TRIES: usize = 5;

pub(super) struct Tried {
    pub result: CaseResult,
    /// The fault that is the case's verdict, if it has one.
    pub own: Option<Fault>,
    /// The other confirmed faults.
    pub sightings: Vec<Fault>,
    pub kept: BTreeSet<RuleId>,
    pub met_silence: bool,
    pub unreachable: bool,
    pub heard: bool,
    /// The sessions of the try that the verdict rests on.
    pub exhibits: Vec<Exhibit>,
}

/// A case's final verdict, and its sessions if they are kept.
#[derive(Clone)]
pub(super) struct Judged {
    pub result: CaseResult,
    pub exhibits: Vec<Exhibit>,
}

impl Tried {
    pub async fn run(context: &Context, case: &Scenario) -> Tried {
        let (start, hedged) = (Instant::now(), Cell::new(false));
        let mut others = pin!(maybe_done(async {
            // A try that takes this long is likely to need confirming.
            let late =
                Duration::from_millis(case.pauses()) + context.linger(Care::Full) * 3 / 2 + context.allowance() * 4;
            sleep(late).await;
            hedged.set(true);
            join_all((1..CONFIRMATIONS).map(|_| Attempt::run(context, case, Care::Full))).await
        }));
        // A walk is confirmed by what it sent. Under a rate limit, or with a program to start, any try may take long.
        let may_hedge = !case.has_walk() && context.spacing.is_zero() && context.clients.is_none();
        let mut first = tokio::select! {
            first = Attempt::run(context, case, Care::Full) => first,
            never = async { others.as_mut().await; pending().await }, if may_hedge => never,
        };
        // A fault that has its own case is no more this one's verdict for being seen here three times.
        let is_anothers = |fault: &Fault| {
            context.owned.borrow().contains(&fault.subject)
                && !matches!(fault.subject, Subject::Sent(_))
                && !owns(&context.model, case, fault)
        };
        if matches!(first.conclusion, Conclusion::Pass(_) | Conclusion::Skipped(_) | Conclusion::Missed(_)) {
            first.sightings.retain(|fault| !is_anothers(fault));
        }
        let mut attempts = vec![first];
        if hedged.get() && wanted(&attempts) > 0 {
            others.as_mut().await;
            attempts.extend(others.take_output().into_iter().flatten());
        }
        let mut tried = Tried::go_on(context, case, attempts).await;
        tried.result.seconds = start.elapsed().as_secs_f64();
        tried
    }

    /// For a case that is expected to show a fault: all the tries that would confirm it, at once.
    /// `None` unless each of them shows it, since a counterexample has to replay.
    pub async fn confirm(context: &Context, case: &Scenario, fault: &Fault) -> Option<Tried> {
        let attempts = join_all((0..CONFIRMATIONS).map(|_| Attempt::run(context, case, Care::Full))).await;
        let always = support(fault, &attempts) == Some(CONFIRMATIONS);
        always.then(|| Tried::from_attempts(&context.model, case, &attempts))
    }

    /// Adds to at least one attempt as many as the verdict needs.
    async fn go_on(context: &Context, case: &Scenario, mut attempts: Vec<Attempt>) -> Tried {
        // A walk would choose otherwise the next time, so what it sent is what is tried again.
        let unproven = attempts[0].faults().find(|fault| !matches!(fault.subject, Subject::Sent(_)));
        let again = match unproven {
            Some(fault) if case.has_walk() => Scenario { name: case.name.clone(), ..fault.scenario.clone() },
            _ => case.clone(),
        };
        loop {
            let more = wanted(&attempts).min(MAX_TRIES - attempts.len());
            let never_came = |attempt: &Attempt| context.clients.is_some() && !attempt.heard;
            if more == 0 || attempts.iter().any(|attempt| attempt.unreachable || never_came(attempt)) {
                let mut tried = Tried::from_attempts(&context.model, case, &attempts);
                for fault in std::mem::take(&mut tried.sightings) {
                    tried.sightings.extend((!shows_in_control(context, &fault).await).then_some(fault));
                }
                let owned = tried.sightings.iter().filter(|fault| case.is_probe() || owns(&context.model, case, fault));
                context.owned.borrow_mut().extend(owned.map(|fault| fault.subject));
                return tried;
            }
            attempts.extend(join_all((0..more).map(|_| Attempt::run(context, &again, Care::Full))).await);
        }
    }

    /// A case that was not run.
    pub fn untried(case: &Scenario, reason: &str) -> Tried {
        Tried {
            result: CaseResult::new(&case.name, Verdict::Inconclusive, reason, 0),
            own: None,
            sightings: Vec::new(),
            kept: BTreeSet::new(),
            met_silence: false,
            unreachable: false,
            heard: false,
            exhibits: Vec::new(),
        }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.own.iter().chain(&self.sightings)
    }

    fn from_attempts<'a>(model: &Model, case: &Scenario, attempts: &'a [Attempt]) -> Tried {
        let tries = attempts.len();
        let confirm = |fault: &Fault| match (fault.subject, support(fault, attempts)) {
            (Subject::Sent(_), _) => Some(fault.clone()),
            (_, Some(seen @ CONFIRMATIONS..)) => {
                Some(Fault { observed: format!("{} ({seen} of {tries} tries)", fault.observed), ..fault.clone() })
            }
            _ => None,
        };
        let mut sightings: Vec<Fault> = Vec::new();
        for fault in attempts.iter().flat_map(|attempt| &attempt.sightings) {
            if !sightings.iter().any(|known| known.is_like(fault)) {
                sightings.extend(confirm(fault));
            }
        }

        let conclusions = || attempts.iter().map(|attempt| &attempt.conclusion);
        let faults =
            || conclusions().filter_map(|c| if let Conclusion::Faulty(fault) = c { Some(&**fault) } else { None });
        let own = faults().find_map(confirm);
        let passes =
            Vec::from_iter(attempts.iter().filter(|attempt| matches!(attempt.conclusion, Conclusion::Pass(_))));
        let doubts = attempts.iter().flat_map(Attempt::faults).filter(|fault| confirm(fault).is_none()).map(|fault| {
            let shows = |attempt: &Attempt| attempt.faults().any(|other| other.is_like(fault));
            let seen = attempts.iter().filter(|attempt| shows(attempt)).count();
            let is_own = faults().any(|own| own.is_like(fault)) || owns(model, case, fault);
            // The tries that lack it may all have missed the case's point.
            let in_every_pass = !passes.is_empty() && passes.iter().all(|attempt| shows(attempt));
            let bars_a_pass = is_own && (seen * 2 > tries || in_every_pass);
            (format!("in only {seen} of {tries} tries, {}", fault.observed), bars_a_pass)
        });
        let doubt = doubts.min_by_key(|(_, bars_a_pass)| !bars_a_pass);
        let ruling = |attempt: &'a Attempt| match &attempt.conclusion {
            Conclusion::Pass(reason) => Some((Verdict::Pass, reason)),
            Conclusion::WeakPass(reason) => (weak_passes(attempts) >= CONFIRMATIONS).then_some((Verdict::Pass, reason)),
            Conclusion::Skipped(reason) | Conclusion::Missed(reason) => Some((Verdict::Skipped, reason)),
            Conclusion::Inconclusive(reason) => Some((Verdict::Inconclusive, reason)),
            Conclusion::Faulty(_) => None,
        };
        let (verdict, reason) = match (&own, attempts.iter().filter_map(ruling).min(), doubt) {
            (Some(fault), ..) => (fault.verdict, fault.observed.clone()),
            (_, Some((verdict @ (Verdict::Pass | Verdict::Skipped), reason)), Some((doubt, false))) => {
                (verdict, format!("{reason}; {doubt}"))
            }
            (.., Some((doubt, _))) => (Verdict::Inconclusive, doubt),
            (_, best, None) => best
                .map_or((Verdict::Inconclusive, "the tries did not agree".into()), |(verdict, why)| {
                    (verdict, why.clone())
                }),
        };
        let telling = attempts.iter().rev().max_by_key(|attempt| {
            let shown = |fault: &&Fault| attempt.faults().any(|other| other.is_like(fault));
            let agrees = ruling(attempt).is_some_and(|(its, _)| its == verdict);
            (own.iter().filter(shown).count(), sightings.iter().filter(shown).count(), agrees)
        });
        let unreachable = attempts.iter().any(|attempt| attempt.unreachable);
        let met_silence = attempts.iter().any(|attempt| attempt.met_silence);
        Tried {
            result: CaseResult::new(&case.name, verdict, reason, tries),
            own,
            sightings,
            kept: attempts.iter().flat_map(|attempt| &attempt.kept).copied().collect(),
            met_silence,
            unreachable,
            heard: attempts.iter().any(|attempt| attempt.heard),
            exhibits: telling.map(|attempt| attempt.exhibits.clone()).unwrap_or_default(),
        }
    }
}

/// Whether the rule has a control, in which nothing is unusual, and that shows the fault too. It is then no evidence.
async fn shows_in_control(context: &Context, fault: &Fault) -> bool {
    let Some(control) = fault.subject.rule().and_then(|rule| context.model.control_of(rule, context.side)) else {
        return false;
    };
    let cell = context.controls.borrow_mut().entry(fault.subject).or_default().clone();
    let tried = async || Attempt::run(context, control, Care::Full).await.faults().any(|other| other.is_like(fault));
    *cell.get_or_init(tried).await
}

pub(super) fn owns(model: &Model, case: &Scenario, fault: &Fault) -> bool {
    fault.subject.rule().is_some_and(|rule| case.is_named_after(&model[rule]))
}

/// How many attempts show the fault; `None` if one passed without it.
fn support(fault: &Fault, attempts: &[Attempt]) -> Option<usize> {
    let shows = |attempt: &&Attempt| attempt.faults().any(|other| other.is_like(fault));
    let tested = |attempt: &Attempt| match fault.subject {
        Subject::Seemed(rule) | Subject::Overdue(rule) => attempt.kept.contains(&rule),
        _ => true,
    };
    let refutes =
        |attempt: &Attempt| matches!(attempt.conclusion, Conclusion::Pass(_)) && tested(attempt) && !shows(&attempt);
    (!attempts.iter().any(refutes)).then(|| attempts.iter().filter(shows).count())
}

fn weak_passes(attempts: &[Attempt]) -> usize {
    attempts.iter().filter(|attempt| matches!(attempt.conclusion, Conclusion::WeakPass(_))).count()
}

/// How many more tries would settle the case.
fn wanted(attempts: &[Attempt]) -> usize {
    let unproven = attempts.iter().flat_map(Attempt::faults).filter(|fault| !matches!(fault.subject, Subject::Sent(_)));
    let for_faults =
        unproven.filter_map(|fault| support(fault, attempts)).map(|seen| CONFIRMATIONS.saturating_sub(seen)).max();
    let undecided = |attempt: &Attempt| {
        matches!(attempt.conclusion, Conclusion::Inconclusive(_) | Conclusion::WeakPass(_) | Conclusion::Missed(_))
    };
    let counted = Some(weak_passes(attempts)).filter(|count| *count > 0).unwrap_or(attempts.len());
    for_faults.unwrap_or(if attempts.iter().all(undecided) { CONFIRMATIONS.saturating_sub(counted) } else { 0 })
}
