//! A negative case: the illegal stimulus on one connection, and its legal twin on another at the same time.

use margay_models::tree::{RuleId, Scenario, Step, StepKind};
use margay_models::{Event, Side};
use margay_shims::Uptake;
use tokio::sync::oneshot;

use super::attempt::{Attempt, Conclusion, Trial};
use super::context::{Care, Context};
use super::demand::{Demand, Ruling, Sequel};
use super::fault::{Fault, Subject};
use super::script::{Script, Stop, trouble};
use super::session::{Halt, Session};
use super::trace::Mark;
use super::twin::{Bar, Lasted};
use crate::results::Verdict;

/// What came of the illegal half.
struct Provoked {
    ruling: Ruling,
    fault: Option<Box<Fault>>,
    /// Whether the peer went on, where that needs no twin to be wrong.
    went_on: bool,
    /// Whether a peer that never saw the stimulus, or was in trouble of its own, would have answered alike.
    by_chance: bool,
    bar: Bar,
}

pub(super) async fn run(
    context: &Context,
    case: &Scenario,
    care: Care,
    rule: RuleId,
    steps: &[Step],
    last: &Step,
) -> Attempt {
    let [mut illegal, mut legal] = [(); 2].map(|()| Trial::new(context, case, care));
    let (tell, told) = oneshot::channel();
    let provoke = async {
        let mut script = illegal.open().await?;
        let provoked = illegal.provoke(&mut script, rule, steps, last).await;
        let bar = provoked.as_ref().ok().map(|provoked| provoked.bar);
        let _ = tell.send(bar);
        // Once something is neither dropped nor refused as it should be, the model cannot say what may come next.
        let drops = context.model[rule].duty.as_ref().is_some_and(|duty| duty.drops);
        let trusted = bar.is_some() && !drops && context.model.fence_for(rule).is_none();
        illegal.close(script, &case.name, trusted).await;
        provoked.map_err(|stop| illegal.untested(stop))
    };
    let (provoked, twin) = tokio::join!(provoke, legal.twin(rule, steps, last, told));

    let (mut attempt, other) = (illegal.attempt, legal.attempt);
    attempt.sightings.extend(other.sightings);
    attempt.kept.extend(other.kept);
    if !attempt.exhibits.is_empty() {
        attempt.exhibits.extend(other.exhibits);
    }
    attempt.heard |= other.heard;
    attempt.unreachable |= other.unreachable;
    attempt.met_silence |= other.met_silence;
    let conclusion = match (provoked, twin) {
        (Ok(provoked), twin) => conclude(provoked, context.peer(), twin),
        // No other case sends what this walk did.
        (Err(_), Err(fault @ Conclusion::Faulty(_))) if case.has_walk() => fault,
        (Err(early), _) => early,
    };
    Attempt { conclusion, ..attempt }
}

fn conclude(provoked: Provoked, peer: Side, twin: Result<Uptake, Conclusion>) -> Conclusion {
    match (provoked.ruling, provoked.fault, twin) {
        (_, Some(fault), twin) if provoked.went_on || twin.is_ok() => Conclusion::Faulty(fault),
        (.., Err(Conclusion::Inconclusive(reason))) => Conclusion::Inconclusive(format!("on the legal twin, {reason}")),
        (.., Err(conclusion)) => conclusion,
        (Ruling::Dropped(_), _, Ok(uptake)) if provoked.bar.must_react && uptake < Uptake::Answered => {
            Conclusion::Inconclusive(format!("the {peer} did not react to the legal twin either"))
        }
        (Ruling::Right(did) | Ruling::Dropped(did) | Ruling::Wrong(did) | Ruling::WrongCode(did), ..) => {
            let reason = format!("{did}; the legal twin survived");
            if provoked.by_chance { Conclusion::WeakPass(reason) } else { Conclusion::Pass(reason) }
        }
    }
}

impl<'c> Trial<'c> {
    async fn provoke(
        &mut self,
        script: &mut Script<'c>,
        rule: RuleId,
        steps: &[Step],
        last: &Step,
    ) -> Result<Provoked, Stop> {
        let model = &*self.context.model;
        script.prepare(steps).await?;
        let (opened, sent_at) = (script.session.heard.is_some(), script.session.now());
        script.stimulate(last, false).await?;
        // A server's answer to the ClientHello may have to wait for a second one.
        let has_broken = |session: &Session| session.own.iter().any(|breach| breach.rule == rule);
        if self.context.clients.is_some() && !has_broken(&script.session) {
            let is_out = |session: &Session| has_broken(session) || session.shim.awaiting().is_none();
            script.session.until(self.context.patience(self.care), is_out).await?;
        }
        let Some(breach) = script.session.own.iter().find(|breach| breach.rule == rule && breach.sure) else {
            return Err(trouble("what was sent cannot be shown to break the rule here"));
        };
        let (event, at) = (breach.event.clone(), breach.at);
        let demand = Demand::new(model, rule, &script.session, opened);
        let sequel = self.follow(script, rule, &event, &demand).await?;
        let went_on = matches!(sequel, Sequel::WentOn);

        let must_serve = went_on && model.fence_for(rule).is_some();
        let unread = || {
            Stop::Skipped(match self.context.peer() {
                Side::Server => "the server answered early, and need not read the rest of the request".into(),
                Side::Client => "the client did not object, and need not have noticed yet".into(),
            })
        };
        let ruling = match must_serve {
            true => demand.rule_on_reply(&script.session.shim.reply()).ok_or_else(unread)?,
            false => demand.rule_on(&sequel, script.session.shim.uptake()),
        };
        let wrong = match (&ruling, demand.duty) {
            (Ruling::Wrong(observed), Some(duty)) => Some((Verdict::for_breach_of(duty.strength), observed)),
            (Ruling::WrongCode(observed), _) => Some((Verdict::Warn, observed)),
            _ => None,
        };
        let fault = wrong.map(|(verdict, observed)| {
            let mark = Mark { at, note: "breaks the rule", with_sequel: true };
            Box::new(self.fault(
                script,
                &self.case.name,
                (Subject::Duty(rule), verdict),
                [demand.expected(), observed.clone()],
                mark,
            ))
        });
        let (now, closed) = (script.session.now(), matches!(sequel, Sequel::Closed { .. }));
        let lasted = closed.then_some(Lasted { in_all: now, after_stimulus: now - sent_at });
        let by_chance = match sequel {
            Sequel::Closed { code, .. } => {
                model.code_of(code).is_some_and(|code| code.blameless && code.stands_for.is_some())
            }
            _ => !went_on,
        };
        // Where the only legal counterpart would end the connection, a scenario has no twin to react to.
        let has_twin = !matches!(&last.kind, StepKind::BreakBy { twin, .. } if twin.is_empty());
        let bar = Bar { lasted, must_react: demand.must_drop() && has_twin, must_serve };
        Ok(Provoked { ruling, fault, went_on: went_on && !must_serve, by_chance, bar })
    }

    /// Follows the connection from the event that broke the rule until it is clear what the peer makes of it.
    async fn follow(
        &mut self,
        script: &mut Script<'c>,
        rule: RuleId,
        event: &Event,
        demand: &Demand<'_>,
    ) -> Result<Sequel, Stop> {
        let breaks = |session: &Session| session.monitor.assess(event).is_ok_and(|found| found.broken.contains(&rule));

        let (broke, mut still_breaks) = (breaks(&script.session), true);
        let followed = async {
            script.fence().await?;
            still_breaks = !broke || breaks(&script.session);
            script.complete().await?;
            if let Some(fence) = self.context.model.fence_for(rule) {
                return self.await_reply(script, fence, demand).await;
            }
            // Acknowledgments prove that a packet was dropped, or was not. That no close is coming needs time.
            let proven = match script.session.shim.uptake() {
                Uptake::PassedOver => matches!(demand.rule_on(&Sequel::WentOn, Uptake::PassedOver), Ruling::Dropped(_)),
                uptake => uptake == Uptake::Processed && demand.only_drop(),
            };
            if !proven {
                script.survive(self.context.linger(self.care)).await?;
            }
            Ok(())
        };
        let sequel = match followed.await {
            Ok(()) => Sequel::WentOn,
            // A client has no more use for the connection once its one request has failed.
            Err(Stop::Halted(Halt::Closed { .. } | Halt::Left { .. }))
                if demand.right_abort(&script.session.shim.reply()).is_some() =>
            {
                Sequel::WentOn
            }
            Err(Stop::Unanswered(awaited)) => Sequel::Silent(awaited),
            Err(Stop::Halted(Halt::Closed { code, reason })) => Sequel::Closed { code, reason },
            Err(Stop::Halted(Halt::Left { how, crashed: false })) if demand.must_drop() => Sequel::Left(how),
            Err(stop) => return Err(stop),
        };
        self.attempt.met_silence |= matches!(sequel, Sequel::Silent(_));
        if matches!(sequel, Sequel::WentOn) && !still_breaks && !demand.must_drop() {
            return Err(trouble(format!(
                "what the {} sent meanwhile may have made the stimulus legal",
                self.context.peer()
            )));
        }
        Ok(sequel)
    }

    /// An acknowledgment shows nothing of a layer that reads late. That it will not object needs its fence, and time.
    async fn await_reply(&self, script: &mut Script<'c>, fence: &Step, demand: &Demand<'_>) -> Result<(), Stop> {
        let is_right = |session: &Session| demand.right_abort(&session.shim.reply()).is_some();
        if script.session.until(self.context.linger(Care::Hasty) / 4, is_right).await? {
            return Ok(());
        }
        // If only this connection's fence goes unanswered, the stimulus has stalled the layer.
        script
            .layer_fence(fence)
            .await
            .or_else(|stop| if matches!(stop, Stop::Unmet(_)) { Ok(()) } else { Err(stop) })?;
        script.session.rest();
        script.session.until(self.context.linger(self.care), is_right).await?;
        script.complete().await
    }
}
