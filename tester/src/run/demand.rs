//! What the model demands of a peer that was sent something illegal, and whether the peer did it.

use margay_models::Model;
use margay_models::tree::{Answers, Duty, RuleId, Strength};
use margay_shims::Uptake;

use super::session::Session;

/// How a connection went on after its stimulus.
#[derive(Debug)]
pub(super) enum Sequel {
    Closed {
        code: u64,
        reason: String,
    },
    /// The peer answered every fence.
    WentOn,
    /// The peer never sent this.
    Silent(&'static str),
}

#[derive(Debug, PartialEq)]
pub(super) enum Ruling {
    Right(String),
    /// Right, if the peer does react to the twin: else nothing shows that it noticed the difference.
    Dropped(String),
    /// The duty was not done.
    Wrong(String),
    /// The peer closed, but with a code that fits no rule that was broken.
    WrongCode(String),
}

pub(super) struct Demand<'m> {
    model: &'m Model,
    /// The duty of the rule that the case is about, if it binds the peer.
    pub duty: Option<&'m Duty>,
    /// The answers of all rules that were broken, and those that the model excuses.
    accepted: Answers,
    /// Whether a peer that drops the stimulus has no way to go on with the connection, or need not.
    may_fall_silent: bool,
    tester_closed: bool,
}

impl<'m> Demand<'m> {
    /// To be made just after the stimulus is sent. `opened` is whether the peer had spoken before it.
    pub fn new(model: &'m Model, rule: RuleId, session: &Session, opened: bool) -> Demand<'m> {
        let mut accepted = session.excuses.clone();
        accepted.extend(&session.risks);
        let duties = session.own.iter().filter_map(|breach| model[breach.rule].duty.as_ref());
        duties.for_each(|duty| accepted.extend(&duty.answers));

        let duty = model[rule].duty.as_ref().filter(|duty| duty.strength != Strength::May);
        let tester_closed = session.shim.has_closed();
        let excused = session.excuses.drop && duty.is_none_or(|duty| !duty.drops);
        Demand {
            model,
            duty,
            accepted,
            may_fall_silent: tester_closed || !opened || excused || session.risks.drop,
            tester_closed,
        }
    }

    pub fn must_drop(&self) -> bool {
        self.duty.is_some_and(|duty| duty.drops)
    }

    /// Whether no close would make up for processing the stimulus.
    pub fn only_drop(&self) -> bool {
        self.must_drop() && self.accepted.codes.is_empty()
    }

    pub fn expected(&self) -> String {
        self.duty.map_or_else(|| "anything but a crash".into(), |duty| spell_duty(self.model, duty))
    }

    pub fn rule_on(&self, sequel: &Sequel, uptake: Uptake) -> Ruling {
        let reacted = uptake >= if self.must_drop() { Uptake::Answered } else { Uptake::Processed };
        let did = if uptake == Uptake::Processed { "processed it" } else { "answered it" };
        let dropped = self.accepted.drop && !reacted;
        let observed = match sequel {
            _ if self.must_drop() && reacted && !self.may_close_with(sequel) => format!("the server {did}"),
            Sequel::Closed { .. } if self.tester_closed => return Ruling::Dropped("dropped it".into()),
            Sequel::Closed { code, reason } => {
                let closed = spell_close(self.model, *code, reason);
                return match self.may_close_with(sequel) || self.duty.is_none() {
                    true => Ruling::Right(closed),
                    false if self.accepted.codes.is_empty() => Ruling::Wrong(format!("the server {closed}")),
                    false => Ruling::WrongCode(format!("the server {closed}, which fits no rule that was broken")),
                };
            }
            _ if self.duty.is_none() => return Ruling::Right("no answer is demanded".into()),
            Sequel::WentOn if dropped => return Ruling::Dropped("dropped it".into()),
            Sequel::Silent(_) if dropped && self.may_fall_silent => {
                return Ruling::Dropped("dropped it in silence".into());
            }
            Sequel::WentOn if reacted => "the server processed it, and the connection stayed open".into(),
            Sequel::WentOn => "the server did not acknowledge it, and the connection stayed open".into(),
            Sequel::Silent(awaited) => format!("the server fell silent without closing: {awaited} never came"),
        };
        Ruling::Wrong(observed)
    }

    /// Wherever some code fits, a generic one does too.
    fn may_close_with(&self, sequel: &Sequel) -> bool {
        let Sequel::Closed { code, .. } = sequel else { return false };
        let generic = self.model.code_of(*code).is_some_and(|code| code.generic);
        allows(self.model, &self.accepted, *code) || generic && !self.accepted.codes.is_empty()
    }
}

pub(super) fn allows(model: &Model, answers: &Answers, code: u64) -> bool {
    answers.codes.iter().any(|id| model[*id].values.contains(&code))
}

pub(super) fn spell_close(model: &Model, code: u64, reason: &str) -> String {
    let reason = if reason.is_empty() { String::new() } else { format!(" (\"{reason:.200}\")") };
    format!("closed with {}{reason}", model.spell_code(code))
}

/// A duty in words, as in "a close with FLOW_CONTROL_ERROR".
pub fn spell_duty(model: &Model, duty: &Duty) -> String {
    let codes: Vec<&str> = duty.answers.codes.iter().map(|id| model[*id].name.as_str()).collect();
    let close = (!codes.is_empty()).then(|| format!("a close with {}", codes.join(" or ")));
    let drop = duty.answers.drop.then(|| "the packet is dropped".to_owned());
    let answers = if duty.drops { [drop, close] } else { [close, drop] };
    answers.into_iter().flatten().collect::<Vec<_>>().join(", or ")
}
