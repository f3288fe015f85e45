//! A negative case: the illegal stimulus on one connection, and its legal twin on another at the same time.

use std::time::Duration;

use margay_models::Side;
use margay_models::tree::{RuleId, Scenario, Step, StepKind};
use margay_shims::{Reply, Uptake};
use tokio::sync::oneshot;

use super::attempt::{Attempt, Conclusion, Trial};
use super::context::{Care, Context};
use super::demand::{Demand, Ruling, Sequel, spell_abort};
use super::fault::{Fault, Subject, verdict_for};
use super::script::{Script, Stop, trouble};
use super::session::{Halt, Session};
use super::trace::Mark;
use crate::results::Verdict;

/// A twin outlives the close of its negative case by as long again as that took, but by no more than this.
const MAX_MARGIN: Duration = Duration::from_millis(200);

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

/// What the twin has to show.
#[derive(Clone, Copy)]
struct Bar {
    /// How long the other connection lived, if the peer closed it.
    lasted: Option<Lasted>,
    /// Silence is an answer only from a peer that does react to the twin.
    must_react: bool,
    /// The rule's layer reads late, and has not closed the connection. It must then be seen to work on the twin.
    must_serve: bool,
}

#[derive(Clone, Copy)]
struct Lasted {
    in_all: Duration,
    after_stimulus: Duration,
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
        let trusted = bar.is_some_and(|bar| !bar.must_react) && context.model.fence_for(rule).is_none();
        illegal.close(script, &case.name, trusted).await;
        provoked.map_err(|stop| illegal.untested(stop))
    };
    let (provoked, twin) = tokio::join!(provoke, legal.twin(rule, steps, last, told));

    let (mut attempt, other) = (illegal.attempt, legal.attempt);
    attempt.sightings.extend(other.sightings);
    attempt.kept.extend(other.kept);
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
        let breaks = |session: &Session| session.monitor.assess(&event).is_ok_and(|found| found.broken.contains(&rule));

        let (broke, mut still_breaks) = (breaks(&script.session), true);
        let layer_fence = model.fence_for(rule);
        let followed = async {
            script.fence().await?;
            still_breaks = !broke || breaks(&script.session);
            script.complete().await?;
            if let Some(fence) = layer_fence {
                return self.await_reply(script, fence, &demand).await;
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
        let went_on = matches!(sequel, Sequel::WentOn);
        if went_on && !still_breaks && !demand.must_drop() {
            return Err(trouble(format!(
                "what the {} sent meanwhile may have made the stimulus legal",
                self.context.peer()
            )));
        }

        let must_serve = went_on && layer_fence.is_some();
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
            (Ruling::Wrong(observed), Some(duty)) => Some((verdict_for(duty.strength), observed)),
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

    /// Sends the legal twin, and says what the peer showed of it.
    async fn twin(
        &mut self,
        rule: RuleId,
        steps: &[Step],
        last: &Step,
        told: oneshot::Receiver<Option<Bar>>,
    ) -> Result<Uptake, Conclusion> {
        let (mut script, name) = (self.open().await?, format!("{}.twin", self.case.name));
        let played = async {
            script.prepare(steps).await?;
            let sent_at = script.session.now();
            script.stimulate(last, true).await?;
            script.fence().await?;
            script.complete().await?;

            script.session.rest();
            let bar = tokio::select! {
                biased;
                bar = told => bar.ok().flatten(),
                halted = script.session.until(Duration::MAX, |_| false) => halted.map(|_| None)?,
            };
            let Some(bar) = bar else { return Ok(()) };
            if let Some(Lasted { in_all, after_stimulus }) = bar.lasted {
                let until = in_all.max(sent_at + after_stimulus) + after_stimulus.min(MAX_MARGIN);
                script.survive(until.saturating_sub(script.session.now())).await?;
            }
            if let Some(fence) = self.context.model.fence_for(rule).filter(|_| bar.must_serve) {
                script.layer_fence(fence).await?;
                let Reply { aborts, response } = script.session.shim.reply();
                if !aborts.is_empty() && response.is_none() {
                    return Err(Stop::Unmet(format!(
                        "the {} {}",
                        self.context.peer(),
                        spell_abort(&self.context.model, &aborts)
                    )));
                }
            }
            if bar.must_react {
                let linger = self.context.linger(self.care);
                script.session.until(linger, |session| session.shim.uptake() >= Uptake::Answered).await?;
            }
            Ok(())
        };
        let played = played.await;
        let verdict = self.legal_end(&script, played, &name).map(|()| script.session.shim.uptake());
        self.close(script, &name, true).await;
        verdict
    }
}
