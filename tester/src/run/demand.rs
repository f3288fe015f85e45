//! What the model demands of a peer that was sent something illegal, and whether the peer did it.

use margay_models::tree::{Answers, Duty, RuleId, Strength};
use margay_models::{Model, Side};
use margay_shims::{Reply, Response, Uptake};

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
    /// A client that had only to drop the stimulus has ended, in this way.
    Left(String),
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
    peer: Side,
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
            peer: session.context.peer(),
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
        let peer = self.peer;
        let reacted = uptake >= if self.must_drop() { Uptake::Answered } else { Uptake::Processed };
        let did = if uptake == Uptake::Processed { "processed it" } else { "answered it" };
        let dropped = self.accepted.drop && !reacted;
        let observed = match sequel {
            _ if self.must_drop() && reacted && !self.may_close_with(sequel) => format!("the {peer} {did}"),
            Sequel::Closed { .. } | Sequel::Left(_) if self.tester_closed => {
                return Ruling::Dropped("dropped it".into());
            }
            Sequel::Closed { code, reason } => {
                let closed = spell_close(self.model, *code, reason);
                return match self.may_close_with(sequel) || self.duty.is_none() {
                    true => Ruling::Right(closed),
                    false if self.accepted.codes.is_empty() => Ruling::Wrong(format!("the {peer} {closed}")),
                    false => Ruling::WrongCode(format!("the {peer} {closed}, which fits no rule that was broken")),
                };
            }
            Sequel::Left(how) => format!("the {peer} gave up the connection: it {how}"),
            _ if self.duty.is_none() => return Ruling::Right("no answer is demanded".into()),
            Sequel::WentOn if dropped => return Ruling::Dropped("dropped it".into()),
            Sequel::Silent(_) if dropped && self.may_fall_silent => {
                return Ruling::Dropped("dropped it in silence".into());
            }
            Sequel::WentOn if reacted => format!("the {peer} processed it, and the connection stayed open"),
            Sequel::WentOn => format!("the {peer} did not acknowledge it, and the connection stayed open"),
            Sequel::Silent(awaited) => format!("the {peer} fell silent without closing: {awaited} never came"),
        };
        Ruling::Wrong(observed)
    }

    /// For a stimulus that a higher layer reads, on a connection that went on. `None` if the layer need not have read it.
    pub fn rule_on_reply(&self, reply: &Reply) -> Option<Ruling> {
        if let Some(code) = self.right_abort(reply) {
            return Some(Ruling::Right(spell_abort(self.model, &[code])));
        }
        let Some(duty) = self.duty else { return Some(Ruling::Right("no answer is demanded".into())) };
        let peer = self.peer;
        let response = reply.response.iter().map(|(Response::Served(did) | Response::Refused(did))| did.clone());
        let aborts = (!reply.aborts.is_empty()).then(|| spell_abort(self.model, &reply.aborts));
        let did = Vec::from_iter(response.chain(aborts));
        let did = if did.is_empty() { "acknowledged it".into() } else { did.join(" and ") };
        Some(match reply.response {
            _ if self.accepted.drop => return None,
            _ if duty.answers.resets.is_empty() => {
                Ruling::Wrong(format!("the {peer} {did}, and the connection stayed open"))
            }
            Some(Response::Served(_)) => Ruling::Wrong(format!("the {peer} {did}")),
            None if reply.aborts.is_empty() && peer == Side::Client => {
                Ruling::Wrong("the client acknowledged it, and did not abort the stream".into())
            }
            None if reply.aborts.is_empty() => {
                Ruling::Wrong("the server neither answered nor aborted the stream".into())
            }
            _ => Ruling::WrongCode(format!("the {peer} {did}, which refuses it in another way")),
        })
    }

    pub fn right_abort(&self, reply: &Reply) -> Option<u64> {
        reply.aborts.iter().copied().find(|code| self.model.fits(*code, &self.accepted.resets))
    }

    fn may_close_with(&self, sequel: &Sequel) -> bool {
        matches!(sequel, Sequel::Closed { code, .. } if self.model.fits(*code, &self.accepted.codes))
    }
}

pub(super) fn spell_abort(model: &Model, codes: &[u64]) -> String {
    format!(
        "aborted the stream with {}",
        Vec::from_iter(codes.iter().map(|code| model.spell_code(*code))).join(" and ")
    )
}

pub(super) fn spell_close(model: &Model, code: u64, reason: &str) -> String {
    let reason = if reason.is_empty() { String::new() } else { format!(" (\"{reason:.200}\")") };
    format!("closed with {}{reason}", model.spell_code(code))
}

/// A duty in words, as in "a close with FLOW_CONTROL_ERROR".
pub fn spell_duty(model: &Model, duty: &Duty) -> String {
    let spell = |what: &str, resets: bool| {
        let codes = duty.answers.codes.iter().filter(|id| duty.answers.resets.contains(id) == resets);
        let codes = Vec::from_iter(codes.map(|id| model[*id].name.as_str()));
        (!codes.is_empty()).then(|| format!("{what} with {}", codes.join(" or ")))
    };
    let (reset, close) = (spell("a stream error", true), spell("a close", false));
    let drop = duty.answers.drop.then(|| "the packet is dropped".to_owned());
    let answers = if duty.drops { [drop, reset, close] } else { [reset, close, drop] };
    answers.into_iter().flatten().collect::<Vec<_>>().join(", or ")
}
