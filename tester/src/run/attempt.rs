//! One try of a case, and how the end of a connection is turned into evidence.

use std::collections::BTreeSet;
use std::time::Duration;

use margay_models::tree::{RuleId, Scenario, Step};

use super::archive::Recorded;
use super::context::{Care, Context};
use super::demand::{spell_abort, spell_close};
use super::fault::{Fault, Subject};
use super::negative;
use super::record::Exhibit;
use super::script::{Script, Stop, trouble};
use super::session::{Halt, Session};
use super::trace::{Describe, Mark};
use crate::results::{Finding, Verdict};

#[derive(Clone)]
pub(super) enum Conclusion {
    Pass(String),
    /// A right answer that could have come by chance. It needs as many tries as a fault does.
    WeakPass(String),
    Skipped(String),
    /// A skip that rests on something not having come. It needs as many tries, too.
    Missed(String),
    Inconclusive(String),
    Faulty(Box<Fault>),
}

pub(super) struct Attempt {
    pub conclusion: Conclusion,
    /// The rules that the peer broke on the way, whatever the case was about.
    pub sightings: Vec<Fault>,
    /// The rules that the peer kept where it could have broken them.
    pub kept: BTreeSet<RuleId>,
    /// The steps of the last connection, with walks written out.
    pub played: Vec<Step>,
    /// Its session, and then its twin's.
    pub exhibits: Vec<Exhibit>,
    /// Whether anything at all came from the peer, and whether the network said that nothing listens.
    pub heard: bool,
    pub unreachable: bool,
    /// Whether a wait for the peer ran out, so that it may be dead.
    pub met_silence: bool,
}

/// One connection of an attempt, and what it has shown so far.
pub(super) struct Trial<'c> {
    pub context: &'c Context,
    pub case: &'c Scenario,
    pub care: Care,
    pub attempt: Attempt,
    /// When a peer that left something unanswered was asked once more.
    prodded: Option<Duration>,
}

impl Attempt {
    pub async fn run(context: &Context, case: &Scenario, care: Care) -> Attempt {
        let mut attempt = if let (Some(rule), Some((last, steps))) = (case.broken_rule(), case.steps.split_last()) {
            negative::run(context, case, care, rule, steps, last).await
        } else {
            let mut trial = Trial::new(context, case, care);
            let conclusion = trial.positive().await.unwrap_or_else(|early| early);
            Attempt { conclusion, ..trial.attempt }
        };
        if let Some(crash) = attempt.sightings.extract_if(.., |fault| fault.subject == Subject::Death).last() {
            attempt.conclusion = Conclusion::Faulty(crash.into());
        }
        attempt
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        let own = if let Conclusion::Faulty(fault) = &self.conclusion { Some(&**fault) } else { None };
        own.into_iter().chain(&self.sightings)
    }
}

impl<'c> Trial<'c> {
    pub fn new(context: &'c Context, case: &'c Scenario, care: Care) -> Self {
        let (conclusion, (sightings, kept, played, exhibits)) = (Conclusion::Pass(String::new()), Default::default());
        let attempt = Attempt {
            conclusion,
            sightings,
            kept,
            played,
            exhibits,
            heard: false,
            unreachable: false,
            met_silence: false,
        };
        Trial { context, case, care, attempt, prodded: None }
    }

    pub async fn open(&mut self) -> Result<Script<'c>, Conclusion> {
        let session = Session::open(self.context, &self.case.name, self.care).await;
        let mut script = Script::new(session.map_err(|halt| self.untested(halt.into()))?, self.case);
        // A server's scenario starts from what the client has said first.
        if self.context.clients.is_some()
            && let Err(stop) = script.catch_up().await
        {
            self.close(script, &self.case.name, true).await;
            return Err(self.untested(stop));
        }
        Ok(script)
    }

    async fn positive(&mut self) -> Result<Conclusion, Conclusion> {
        let (mut script, peer) = (self.open().await?, self.context.peer());
        let played = async {
            // What an `await` waited for in vain may be something that the peer owes.
            let played = script.play(&self.case.steps).await;
            if matches!(played, Ok(()) | Err(Stop::Unmet(_))) {
                let ended = async {
                    script.complete().await?;
                    self.await_obligations(&mut script).await
                };
                match ended.await {
                    // A silence that is allowed does not make up for what was awaited.
                    Err(Stop::Unanswered(_)) if played.is_err() && script.session.risks.drop => {}
                    ended => ended?,
                }
            }
            played?;
            // Where nothing is acknowledged, only time shows that the peer has had its say.
            if !script.session.shim.has_fences() {
                script.survive(self.context.linger(self.care)).await?;
            }
            script.session.heard.map(drop).ok_or_else(|| trouble(format!("the {peer} sent nothing")))
        };
        let played = played.await;
        if let Err(Stop::Unanswered(_)) = played {
            // This tells a peer that refuses one packet from one that has fallen silent.
            self.prodded = Some(script.session.now());
            script.session.shim.settle();
            let _ = script.session.until(self.context.linger(Care::Hasty), |_| false).await;
        }
        let verdict = self.legal_end(&script, played, &self.case.name);
        self.close(script, &self.case.name, true).await;
        verdict?;
        let met = |rule: RuleId| {
            self.attempt.kept.contains(&rule)
                || self.attempt.sightings.iter().any(|fault| fault.subject.rule() == Some(rule))
        };
        Ok(match self.context.model.namesake(self.case) {
            Some(rule) if !met(rule) && !self.case.is_control() => {
                Conclusion::Inconclusive(format!("the {peer} never came to keep the rule, or to break it"))
            }
            _ => Conclusion::Pass(format!("the {peer} took the legal traffic")),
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
                .filter(|p| p.debtor != session.context.side && p.since <= asked && !overdue.contains(&p.rule))
                .min()
        };
        while let Some(pending) = owed(&script.session, &overdue) {
            let time = match self.care {
                Care::Full => pending.due.saturating_sub(script.session.now()).saturating_add(self.context.allowance()),
                _ => self.context.linger(Care::Hasty),
            };
            if script.session.until(time, |session| owed(session, &overdue) != Some(pending)).await? {
                continue;
            }
            // A peer that is merely stalled acknowledges this no sooner than it pays.
            script.complete().await?;
            if owed(&script.session, &overdue) == Some(pending) {
                let (rule, waited) = (&model[pending.rule], script.session.now() - pending.since);
                let raises = |event: &margay_models::Event| model.can_raise(event.kind, pending.rule);
                let at = script.session.trace.find(pending.since, raises).unwrap_or(0);
                let words = [
                    format!("an answer within {} ms", rule.within.unwrap_or_default().as_millis()),
                    format!("none came in {} ms", waited.as_millis()),
                ];
                let mark = Mark { at, note: "calls for an answer", with_sequel: true };
                let subject = (Subject::Overdue(pending.rule), Verdict::for_breach_of(rule.strength));
                self.attempt.sightings.push(self.fault(script, &rule.name, subject, words, mark));
                overdue.push(pending.rule);
                self.attempt.met_silence = true;
            }
        }
        Ok(())
    }

    /// Judges the end of a connection on which the tester meant to break no rule.
    pub fn legal_end(&mut self, script: &Script, played: Result<(), Stop>, name: &str) -> Result<(), Conclusion> {
        let (model, session, peer) = (&self.context.model, &script.session, self.context.peer());
        if let Some(reason) = session.own_breach() {
            return Err(Conclusion::Inconclusive(reason));
        }
        let blames = |code: u64| model.code_of(code).is_some_and(|code| !code.blameless);
        let mut aborts = session.shim.aborts().into_iter();
        let refusal = aborts.find(|code| blames(*code) && !model.is_among(*code, &session.risks.resets));
        let (subject, observed) = match played {
            Ok(()) | Err(Stop::Unmet(_) | Stop::Skipped(_) | Stop::Missed(_)) if refusal.is_some() => {
                let code = refusal.unwrap_or_default();
                (Subject::Rejected(code), format!("the {peer} {}", spell_abort(model, &[code])))
            }
            Ok(()) => return Ok(()),
            Err(Stop::Halted(Halt::Closed { .. } | Halt::Left { .. })) if session.shim.has_closed() => return Ok(()),
            Err(Stop::Halted(Halt::Closed { code, .. })) if session.shim.has_served() && !blames(code) => return Ok(()),
            Err(Stop::Halted(Halt::Left { .. })) if session.shim.has_served() || session.risks.drop => return Ok(()),
            Err(Stop::Halted(Halt::Closed { code, reason })) if model.is_among(code, &session.risks.codes) => {
                return Err(Conclusion::Skipped(format!(
                    "the {peer} {}, as it may",
                    spell_close(model, code, &reason)
                )));
            }
            Err(Stop::Halted(Halt::Closed { code, reason })) if blames(code) => {
                (Subject::Rejected(code), format!("the {peer} {}", spell_close(model, code, &reason)))
            }
            Err(Stop::Unanswered(_)) if session.risks.drop => return Ok(()),
            Err(Stop::Unanswered(awaited)) if !session.shim.negotiated().is_empty() => {
                self.attempt.met_silence = true;
                let lately = session.heard.is_some_and(|heard| {
                    self.prodded.is_some_and(|prodded| heard > prodded)
                        || session.now() < heard + self.context.linger(Care::Full)
                });
                let did = if lately { "went on with other packets, but" } else { "fell silent without closing:" };
                (Subject::Silence, format!("the {peer} {did} {awaited} never came"))
            }
            Err(stop) => return Err(self.untested(stop)),
        };
        let mark = Mark { at: session.trace.last_landmark(), note: "is legal", with_sequel: true };
        let words = ["it is accepted, and the connection stays open".into(), observed];
        Err(Conclusion::Faulty(self.fault(script, name, (subject, Verdict::Fail), words, mark).into()))
    }

    pub fn untested(&mut self, stop: Stop) -> Conclusion {
        self.attempt.met_silence |= matches!(stop, Stop::Unanswered(_) | Stop::Halted(Halt::Unreachable));
        self.attempt.unreachable |= matches!(stop, Stop::Halted(Halt::Unreachable));
        Conclusion::Inconclusive(match stop {
            Stop::Skipped(reason) | Stop::Halted(Halt::Unavailable(reason)) => return Conclusion::Skipped(reason),
            Stop::Missed(reason) => return Conclusion::Missed(reason),
            Stop::Unanswered(awaited) => format!("{awaited} never came"),
            Stop::Halted(Halt::Left { how, .. }) => format!("the client sent no close, and {how}"),
            Stop::Halted(Halt::Unreachable) => "nothing listens on the server's port".into(),
            Stop::Unmet(reason) | Stop::Halted(Halt::Trouble(reason)) => reason,
            Stop::Halted(Halt::Closed { code, reason }) => {
                format!("the {} {}", self.context.peer(), spell_close(&self.context.model, code, &reason))
            }
        })
    }

    /// Collects what the peer broke, and ends the connection.
    pub async fn close(&mut self, script: Script<'c>, name: &str, trusted: bool) {
        let session = &script.session;
        let first_own = session.own.first().map_or(usize::MAX, |breach| breach.at);
        for breach in session.theirs.iter().filter(|breach| trusted || breach.at < first_own) {
            let rule = &self.context.model[breach.rule];
            let sent = session.shim.spell(&breach.event, &session.monitor.blobs);
            let sent = sent.unwrap_or_else(|| self.context.model[breach.event.kind].name.clone());
            let words = [Finding::ONLY_ALLOWED.into(), format!("the {} sent {}", self.context.peer(), sent)];
            let mark = Mark { at: breach.at, note: "breaks the rule", with_sequel: false };
            let subject = if rule.circumstantial { Subject::Seemed(breach.rule) } else { Subject::Sent(breach.rule) };
            let fault = self.fault(&script, name, (subject, Verdict::for_breach_of(rule.strength)), words, mark);
            self.attempt.sightings.push(fault);
        }
        if let Some(how) = &session.crash {
            let mark = session.trace.last_step();
            let words = ["the client does not crash".into(), format!("the client {how}")];
            self.attempt.sightings.push(self.fault(&script, name, (Subject::Death, Verdict::Fail), words, mark));
        }
        let rules = (0..self.context.model.rules.len()).map(RuleId);
        self.attempt.kept.extend(rules.filter(|rule| session.monitor.has_held(*rule, self.context.peer())));
        self.attempt.heard |= session.heard.is_some();
        self.attempt.met_silence |= session.heard.is_none() && session.trace.len() > 0;
        self.context.note_negotiated(session.shim.negotiated(), self.case.is_probe());
        self.attempt.exhibits.push(session.exhibit.clone());
        if let Some(archive) = self.context.archive.as_ref().filter(|_| self.care == Care::Full) {
            archive.borrow_mut().push(Recorded::of(session, self.case));
        }
        self.attempt.played = script.played;
        script.session.leave().await;
    }

    pub fn fault(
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
            true => super::probe_of(&self.context.model, self.context.side)
                .map_or_else(Vec::new, |probe| probe.steps.clone()),
            false => script.played.clone(),
        };
        let scenario = Scenario { name: name.into(), steps, ..self.case.clone() };
        let exhibit = Some(Exhibit { mark: Some(mark), ..session.exhibit.clone() });
        Fault { subject, verdict, expected, observed, trace, exhibit, scenario, chosen: script.chosen.clone() }
    }
}
