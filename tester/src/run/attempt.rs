//! One try of a case: one connection, or for a negative case that and its twin's.

use std::collections::BTreeMap;
use std::time::Duration;

use margay_models::tree::{RuleId, Scenario, Step};
use margay_shims::{Phrase, Uptake};

use super::context::{Care, Context};
use super::demand::{Demand, Ruling, Sequel, allows, spell_close};
use super::fault::{Fault, Subject, verdict_for};
use super::script::{Script, Stop, trouble};
use super::session::{Halt, Session};
use super::trace::Mark;
use crate::protocol::TESTER;
use crate::results::Verdict;

/// How often a stimulus is sent that the peer seems not to have seen.
const SENDINGS: usize = 3;
/// A twin outlives the close of its negative case by as long again, but by no more than this.
const MAX_MARGIN: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) enum Conclusion {
    Pass(String),
    Skipped(String),
    Inconclusive(String),
    Faulty(Box<Fault>),
}

pub(super) struct Attempt {
    pub conclusion: Conclusion,
    /// The rules that the peer broke on the way, whatever the case was about.
    pub sightings: Vec<Fault>,
    /// The steps of the last connection, with walks written out.
    pub played: Vec<Step>,
    pub negotiated: BTreeMap<String, String>,
    /// Whether anything at all came from the peer, and whether the network said that nothing listens.
    pub heard: bool,
    pub unreachable: bool,
    /// Whether a wait for the peer ran out, so that it may be dead.
    pub met_silence: bool,
}

struct Trial<'c> {
    context: &'c Context,
    case: &'c Scenario,
    care: Care,
    attempt: Attempt,
}

/// What came of the illegal half of a negative case.
struct Provoked {
    ruling: Ruling,
    fault: Option<Box<Fault>>,
    must_drop: bool,
    /// How long the twin has to live.
    lifetime: Duration,
    /// Whether the peer went on, which needs no twin to be wrong.
    went_on: bool,
}

impl Attempt {
    pub async fn run(context: &Context, case: &Scenario, care: Care) -> Attempt {
        let (conclusion, sightings, negotiated) = (Conclusion::Pass(String::new()), Vec::new(), BTreeMap::new());
        let attempt = Attempt {
            conclusion,
            sightings,
            negotiated,
            played: Vec::new(),
            heard: false,
            unreachable: false,
            met_silence: false,
        };
        let mut trial = Trial { context, case, care, attempt };
        let conclusion = match (case.broken_rule(), case.steps.split_last()) {
            (Some(rule), Some((last, steps))) => trial.negative(rule, steps, last).await,
            _ => trial.positive().await,
        };
        Attempt { conclusion: conclusion.unwrap_or_else(|early| early), ..trial.attempt }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        let own = if let Conclusion::Faulty(fault) = &self.conclusion { Some(&**fault) } else { None };
        own.into_iter().chain(&self.sightings)
    }
}

impl<'c> Trial<'c> {
    async fn open(&mut self) -> Result<Script<'c>, Conclusion> {
        match Session::open(self.context, self.care).await {
            Ok(session) => Ok(Script::new(session, &self.case.name)),
            Err(halt) => Err(self.untested(halt.into())),
        }
    }

    async fn positive(&mut self) -> Result<Conclusion, Conclusion> {
        let mut script = self.open().await?;
        let played = async {
            script.play(&self.case.steps).await?;
            complete(&mut script).await?;
            self.await_obligations(&mut script).await
        };
        let played = played.await;
        let verdict = self.legal_end(&script, played, &self.case.name);
        self.close(script, &self.case.name, true).await;
        verdict.map(|()| Conclusion::Pass("the server took the legal traffic".into()))
    }

    async fn negative(&mut self, rule: RuleId, steps: &[Step], last: &Step) -> Result<Conclusion, Conclusion> {
        let mut script = self.open().await?;
        let provoked = self.provoke(&mut script, rule, steps, last).await;
        // Once a packet that should be dropped is not, the model cannot say what the peer may send next.
        self.close(script, &self.case.name, provoked.as_ref().is_ok_and(|provoked| !provoked.must_drop)).await;
        let provoked = provoked.map_err(|stop| self.untested(stop))?;

        let twin = self.twin(steps, last, &provoked).await;
        match (provoked.ruling, provoked.fault, twin) {
            (_, Some(fault), twin) if provoked.went_on || twin.is_ok() => Ok(Conclusion::Faulty(fault)),
            (.., Err(conclusion)) => Err(conclusion),
            (Ruling::Dropped(_), _, Ok(uptake)) if provoked.must_drop && uptake < Uptake::Answered => {
                Err(Conclusion::Inconclusive("the server did not react to the legal twin either".into()))
            }
            (Ruling::Right(did) | Ruling::Dropped(did) | Ruling::Wrong(did) | Ruling::WrongCode(did), ..) => {
                Ok(Conclusion::Pass(format!("{did}; the legal twin survived")))
            }
        }
    }

    async fn provoke(
        &mut self,
        script: &mut Script<'c>,
        rule: RuleId,
        steps: &[Step],
        last: &Step,
    ) -> Result<Provoked, Stop> {
        let model = &*self.context.model;
        prepare(script, steps).await?;
        let (opened, sent_at) = (script.session.heard.is_some(), script.session.now());
        script.stimulate(last, false).await?;
        let Some(breach) = script.session.own.iter().find(|breach| breach.rule == rule && breach.sure) else {
            return Err(trouble("what was sent cannot be shown to break the rule here"));
        };
        let (event, at) = (breach.event.clone(), breach.at);
        let demand = Demand::new(model, rule, &script.session, opened);
        let breaks = |session: &Session| session.monitor.assess(&event).is_ok_and(|found| found.broken.contains(&rule));

        let (broke, mut still_breaks) = (breaks(&script.session), true);
        let followed = async {
            fence(script).await?;
            still_breaks = !broke || breaks(&script.session);
            complete(script).await?;
            // Acknowledgments prove that a packet was dropped, or was not. That no close is coming needs time.
            let proven = match script.session.shim.uptake() {
                Uptake::PassedOver => matches!(demand.rule_on(&Sequel::WentOn, Uptake::PassedOver), Ruling::Dropped(_)),
                uptake => uptake == Uptake::Processed && demand.only_drop(),
            };
            if !proven {
                survive(script, self.context.linger(self.care)).await?;
            }
            Ok(())
        };
        let sequel = match followed.await {
            Ok(()) => Sequel::WentOn,
            Err(Stop::Unanswered(awaited)) => Sequel::Silent(awaited),
            Err(Stop::Halted(Halt::Closed { code, reason })) => Sequel::Closed { code, reason },
            Err(stop) => return Err(stop),
        };
        self.attempt.met_silence |= matches!(sequel, Sequel::Silent(_));
        let went_on = matches!(sequel, Sequel::WentOn);
        if went_on && !still_breaks && !demand.must_drop() {
            return Err(trouble("the server raised its limit while the stimulus was in flight"));
        }

        let ruling = demand.rule_on(&sequel, script.session.shim.uptake());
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
        let took =
            if matches!(sequel, Sequel::Closed { .. }) { script.session.now() - sent_at } else { Duration::ZERO };
        Ok(Provoked { ruling, fault, must_drop: demand.must_drop(), lifetime: took + took.min(MAX_MARGIN), went_on })
    }

    /// Sends the legal twin on a connection of its own, and says what the peer showed of it.
    async fn twin(&mut self, steps: &[Step], last: &Step, provoked: &Provoked) -> Result<Uptake, Conclusion> {
        let (mut script, name) = (self.open().await?, format!("{}.twin", self.case.name));
        let played = async {
            prepare(&mut script, steps).await?;
            let sent_at = script.session.now();
            script.stimulate(last, true).await?;
            fence(&mut script).await?;
            complete(&mut script).await?;
            let left = provoked.lifetime.saturating_sub(script.session.now() - sent_at);
            survive(&mut script, left).await?;
            if provoked.must_drop {
                let linger = self.context.linger(self.care);
                script.session.until(linger, |session| session.shim.uptake() >= Uptake::Answered).await?;
            }
            Ok(())
        };
        let played = played.await;
        let verdict = self.legal_end(&script, played, &name).map(|()| script.session.shim.uptake());
        self.close(script, &name, true).await;
        verdict.map_err(|conclusion| match conclusion {
            Conclusion::Inconclusive(reason) => Conclusion::Inconclusive(format!("on the legal twin, {reason}")),
            other => other,
        })
    }

    /// Waits for the peer to meet what it now owes.
    async fn await_obligations(&mut self, script: &mut Script<'c>) -> Result<(), Stop> {
        let (model, asked) = (&self.context.model, script.session.now());
        let mut overdue = Vec::new();
        let owed = |session: &Session, overdue: &[RuleId]| {
            session
                .monitor
                .pending()
                .filter(|p| p.debtor != TESTER && p.since <= asked && !overdue.contains(&p.rule))
                .min()
        };
        while let Some(pending) = owed(&script.session, &overdue) {
            let time = match self.care {
                Care::Full => pending.due.saturating_sub(script.session.now()).saturating_add(self.context.allowance()),
                Care::Hasty => self.context.linger(Care::Hasty),
            };
            if script.session.until(time, |session| owed(session, &overdue) != Some(pending)).await? {
                continue;
            }
            // A peer that is merely stalled acknowledges this no sooner than it pays.
            complete(script).await?;
            if owed(&script.session, &overdue) == Some(pending) {
                let (rule, waited) = (&model[pending.rule], script.session.now() - pending.since);
                let raises = |event: &margay_models::Event| model.can_raise(event.kind, pending.rule);
                let at = script.session.trace.find(pending.since, raises).unwrap_or(0);
                let words = [
                    format!("an answer within {} ms", rule.within.unwrap_or_default().as_millis()),
                    format!("none came in {} ms", waited.as_millis()),
                ];
                let mark = Mark { at, note: "calls for an answer", with_sequel: true };
                let subject = (Subject::Overdue(pending.rule), verdict_for(rule.strength));
                self.attempt.sightings.push(self.fault(script, &rule.name, subject, words, mark));
                overdue.push(pending.rule);
                self.attempt.met_silence = true;
            }
        }
        Ok(())
    }

    /// Judges the end of a connection on which the tester meant to break no rule.
    fn legal_end(&mut self, script: &Script, played: Result<(), Stop>, name: &str) -> Result<(), Conclusion> {
        let (model, session) = (&self.context.model, &script.session);
        if let Some(breach) = session.own.first() {
            return Err(Conclusion::Inconclusive(format!("margay itself broke {}", model[breach.rule].name)));
        }
        let (subject, observed) = match played {
            Ok(()) => return Ok(()),
            Err(Stop::Halted(Halt::Closed { .. })) if session.shim.has_closed() => return Ok(()),
            Err(Stop::Halted(Halt::Closed { code, reason })) if allows(model, &session.risks, code) => {
                return Err(Conclusion::Skipped(format!(
                    "the server {}, as it may",
                    spell_close(model, code, &reason)
                )));
            }
            Err(Stop::Halted(Halt::Closed { code, reason }))
                if model.code_of(code).is_some_and(|code| !code.blameless) =>
            {
                (Subject::Rejected(code), format!("the server {}", spell_close(model, code, &reason)))
            }
            Err(Stop::Unanswered(awaited)) if !session.shim.negotiated().is_empty() => {
                self.attempt.met_silence = true;
                (Subject::Silence, format!("the server fell silent without closing: {awaited} never came"))
            }
            Err(stop) => return Err(self.untested(stop)),
        };
        let mark = Mark { at: session.trace.last_landmark(), note: "is legal", with_sequel: true };
        let words = ["the connection stays open".into(), observed];
        Err(Conclusion::Faulty(self.fault(script, name, (subject, Verdict::Fail), words, mark).into()))
    }

    fn untested(&mut self, stop: Stop) -> Conclusion {
        self.attempt.met_silence |= matches!(stop, Stop::Unanswered(_) | Stop::Halted(Halt::Unreachable));
        self.attempt.unreachable |= matches!(stop, Stop::Halted(Halt::Unreachable));
        Conclusion::Inconclusive(match stop {
            Stop::Skipped(reason) => return Conclusion::Skipped(reason),
            Stop::Unanswered(awaited) => format!("{awaited} never came"),
            Stop::Halted(Halt::Unreachable) => "nothing listens on the server's port".into(),
            Stop::Halted(Halt::Trouble(reason)) => reason,
            Stop::Halted(Halt::Closed { code, reason }) => {
                format!("the server {}", spell_close(&self.context.model, code, &reason))
            }
        })
    }

    /// Collects what the peer broke, and ends the connection.
    async fn close(&mut self, script: Script<'c>, name: &str, trusted: bool) {
        let session = &script.session;
        let first_own = session.own.first().map_or(usize::MAX, |breach| breach.at);
        for breach in session.theirs.iter().filter(|breach| trusted || breach.at < first_own) {
            let rule = &self.context.model[breach.rule];
            let sent = match session.shim.describe(&breach.event, &session.monitor.blobs, true) {
                Some(Phrase::Packet(packet, remarks)) => format!("{packet} {remarks}"),
                Some(Phrase::Content(words)) => words,
                None => self.context.model[breach.event.kind].name.clone(),
            };
            let words = ["only what the rule allows".into(), format!("the server sent {}", sent.trim_end())];
            let mark = Mark { at: breach.at, note: "breaks the rule", with_sequel: false };
            let fault =
                self.fault(&script, name, (Subject::Sent(breach.rule), verdict_for(rule.strength)), words, mark);
            self.attempt.sightings.push(fault);
        }
        self.attempt.heard |= session.heard.is_some();
        self.attempt.met_silence |= session.heard.is_none() && session.trace.len() > 0;
        self.attempt.negotiated.extend(session.shim.negotiated().into_iter().map(|(name, value)| (name.into(), value)));
        self.attempt.played = script.played;
        script.session.leave().await;
    }

    fn fault(
        &self,
        script: &Script,
        name: &str,
        (subject, verdict): (Subject, Verdict),
        words: [String; 2],
        mark: Mark,
    ) -> Fault {
        let ([expected, observed], session) = (words, &script.session);
        let trace = session.trace.excerpt(&mark, &*session.shim, &session.monitor.blobs);
        // A twin that is only a fence, at the very start, has played nothing but what the probe plays.
        let steps = match script.played.is_empty() {
            true => super::probe_of(&self.context.model).map_or_else(Vec::new, |probe| probe.steps.clone()),
            false => script.played.clone(),
        };
        let scenario = Scenario { name: name.into(), steps, ..self.case.clone() };
        Fault { subject, verdict, expected, observed, trace, scenario, chosen: script.chosen.clone() }
    }
}

/// Plays the steps before a stimulus, and makes sure that the peer has seen them all.
async fn prepare(script: &mut Script<'_>, steps: &[Step]) -> Result<(), Stop> {
    script.play(steps).await?;
    script.session.shim.settle();
    script.catch_up().await?;
    let model = &script.session.context.model;
    script
        .session
        .own
        .first()
        .map_or(Ok(()), |breach| Err(trouble(format!("margay itself broke {}", model[breach.rule].name))))
}

/// Sends fences behind the stimulus, and the stimulus again for as long as it may have been lost.
async fn fence(script: &mut Script<'_>) -> Result<(), Stop> {
    for sending in 1..=SENDINGS {
        script.session.shim.fence();
        script.catch_up().await?;
        if script.session.shim.uptake() >= Uptake::Answered || sending == SENDINGS {
            break;
        }
        script.session.shim.repeat_stimulus();
    }
    Ok(())
}

/// Establishes the connection if it is not yet, and has a fence acknowledged on it.
async fn complete(script: &mut Script<'_>) -> Result<(), Stop> {
    script.session.shim.proceed();
    script.catch_up().await?;
    script.session.shim.settle();
    script.catch_up().await
}

/// Shows that the connection is still open after this long.
async fn survive(script: &mut Script<'_>, time: Duration) -> Result<(), Stop> {
    if time.is_zero() {
        return Ok(());
    }
    script.session.rest();
    script.session.until(time, |_| false).await?;
    complete(script).await
}
