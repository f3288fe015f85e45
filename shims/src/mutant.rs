//! A shim that makes a live peer look like a faulty one.

use std::net::SocketAddr;
use std::time::Duration;

use margay_models::mutate::Operator;
use margay_models::tree::EventId;
use margay_models::{Blobs, Event};

use crate::{Datagram, Detour, Ending, Fetched, Io, Phrase, Refusal, Reply, Shim, Story, Uptake};

#[derive(Debug, Clone, Copy)]
pub enum Distortion {
    /// The close or the abort that answers a stimulus is removed, or has its code changed.
    Answer(Operator),
    /// The peer seems to send another number than the one that it goes by.
    Field { kind: EventId, field: usize, max: u64, operator: Operator },
}

pub struct Mutant {
    inner: Box<dyn Shim>,
    distortion: Distortion,
    /// What happens to answers, once the stimulus has begun.
    on_answer: Option<Operator>,
    /// Once a close has been swallowed: what the peer had shown before it.
    silenced: Option<Uptake>,
    ending: Option<Ending>,
}

impl Mutant {
    pub fn new(inner: Box<dyn Shim>, distortion: Distortion) -> Mutant {
        Mutant { inner, distortion, on_answer: None, silenced: None, ending: None }
    }

    fn distorted(&self, aborts: Vec<u64>) -> Vec<u64> {
        match self.on_answer {
            None => aborts,
            Some(Operator::Remove(_)) => Vec::new(),
            Some(operator) => aborts.into_iter().map(|code| operator.on_number(code, u64::MAX)).collect(),
        }
    }
}

macro_rules! pass_on {
    ($($name:ident(& $($own:ident)+ $(, $argument:ident: $ty:ty)*) $(-> $result:ty)?;)*) => {$(
        pass_on!(@one $name [$($own)+] ($($argument: $ty),*) $($result)?);
    )*};
    (@one $name:ident [self] ($($argument:ident: $ty:ty),*) $($result:ty)?) => {
        fn $name(&self, $($argument: $ty),*) $(-> $result)? {
            self.inner.$name($($argument),*)
        }
    };
    (@one $name:ident [mut self] ($($argument:ident: $ty:ty),*) $($result:ty)?) => {
        fn $name(&mut self, $($argument: $ty),*) $(-> $result)? {
            self.inner.$name($($argument),*)
        }
    };
}

/// A method that is left out here would fall back to the trait's, and not to the inner shim's.
#[warn(clippy::missing_trait_methods)]
impl Shim for Mutant {
    fn receive(&mut self, datagram: &Datagram, io: &mut Io) {
        if self.silenced.is_some() {
            return;
        }
        let (first, uptake) = (io.events.len(), self.inner.uptake());
        self.inner.receive(datagram, io);
        if let Distortion::Field { kind, field, max, operator } = self.distortion {
            for event in io.events[first..].iter_mut().filter(|event| event.kind == kind) {
                event.fields[field] = operator.on_number(event.fields[field], max);
            }
        }
        match (self.on_answer, self.inner.ending()) {
            (Some(Operator::Remove(_)), Some(Ending::Closed { .. })) => {
                io.events.truncate(first);
                self.silenced = Some(uptake);
            }
            (Some(operator), Some(Ending::Closed { code, reason })) => {
                self.ending =
                    Some(Ending::Closed { code: operator.on_number(*code, u64::MAX), reason: reason.clone() });
            }
            _ => {}
        }
    }

    fn begin_stimulus(&mut self) {
        if let Distortion::Answer(operator) = self.distortion {
            self.on_answer = Some(operator);
        }
        self.inner.begin_stimulus();
    }

    fn timer(&self) -> Option<Duration> {
        self.inner.timer().filter(|_| self.silenced.is_none())
    }

    fn awaiting(&self) -> Option<&'static str> {
        self.silenced.map(|_| "an answer").or_else(|| self.inner.awaiting())
    }

    fn uptake(&self) -> Uptake {
        self.silenced.unwrap_or_else(|| self.inner.uptake())
    }

    fn reply(&self) -> Reply {
        let Reply { aborts, response } = self.inner.reply();
        Reply { aborts: self.distorted(aborts), response }
    }

    fn aborts(&self) -> Vec<u64> {
        self.distorted(self.inner.aborts())
    }

    fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref().or(self.inner.ending()).filter(|_| self.silenced.is_none())
    }

    pass_on! {
        transmit(&mut self, io: &mut Io) -> Option<Datagram>;
        preferred_addresses(&self) -> &[SocketAddr];
        opening(&self, datagram: &Datagram) -> Option<Vec<u8>>;
        listens_also(&mut self, address: SocketAddr);
        has_served(&self) -> bool;
        act(&mut self, action: &str, arguments: &[u64]) -> Result<bool, Refusal>;
        send(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal>;
        send_filler(&mut self, event: &Event);
        has_fences(&self) -> bool;
        settle(&mut self);
        fence(&mut self);
        proceed(&mut self);
        end_stimulus(&mut self);
        repeat_stimulus(&mut self);
        has_closed(&self) -> bool;
        leave(&mut self);
        start_over(&mut self);
        ignore_closes(&mut self);
        negotiated(&self) -> Vec<(&'static str, String)>;
        tally(&self, events: &[Event]) -> (u64, u64);
        describe(&self, event: &Event, blobs: &Blobs, in_full: bool) -> Option<Phrase>;
        detour(&self, packet: &Event, reported: Duration) -> Option<Detour>;
        key_log(&self) -> String;
        qlog(&self, story: &Story) -> Option<Vec<u8>>;
        fetch(&mut self) -> bool;
        fetched(&self) -> Fetched;
    }
}
