//! What packet numbers and acknowledgments show of the packets that a capture lacks.
//!
//! A number that never shows may have been skipped, lost on the path, or missed by the capture. Only the last hides
//! anything from a judge, and only then does the receiver acknowledge it.

use margay_models::{Event, Side};
use rangemap::RangeSet;

use crate::quic::{Level, Vocabulary};

/// Past so many separate gaps, a space counts as spoilt.
const MAX_GAPS: usize = 100_000;

/// By space.
#[derive(Default)]
pub(super) struct Gaps([Space; 3]);

#[derive(Default)]
pub(super) struct Space {
    senders: [Numbers; 2],
    /// A packet was acknowledged before it was seen.
    pub is_spoilt: bool,
}

#[derive(Default)]
pub(super) struct Numbers {
    next: u64,
    /// Those below `next`.
    unseen: RangeSet<u64>,
    /// Those that came out of order, and those that overtook them.
    disordered: RangeSet<u64>,
    /// The receiver has spoken for all below this.
    answered: u64,
    pub closed_in: Option<u64>,
}

impl Gaps {
    pub fn space(&self, space: usize) -> &Space {
        &self.0[space]
    }

    pub fn any_is_spoilt(&self) -> bool {
        self.0.iter().any(|space| space.is_spoilt)
    }

    pub fn note(&mut self, words: &Vocabulary, event: &Event) {
        let space_at = |index: usize| Level::from_value(event.fields[index]).space();
        if let Some(range) = words.acknowledged_by(event) {
            let space = &mut self.0[space_at(words.frame.level)];
            let (numbers, range) = (&mut space.senders[event.from.other() as usize], *range.start()..range.end() + 1);
            space.is_spoilt |= range.end > numbers.next || numbers.unseen.overlaps(&range);
            numbers.answered = numbers.answered.max(range.end);
        } else if words.is_a(event, words.packet.kind) {
            let (space, number) = (&mut self.0[space_at(words.packet.level)], event.fields[words.packet.number]);
            let numbers = &mut space.senders[event.from as usize];
            if event.fields[words.packet.closes] == 1 {
                numbers.closed_in.get_or_insert(number);
            }
            if number != numbers.next && !space.is_spoilt {
                numbers.note_jump(number);
                space.is_spoilt = numbers.unseen.len() + numbers.disordered.len() > MAX_GAPS;
            }
            numbers.next = numbers.next.max(number + 1);
        }
    }
}

impl Space {
    pub fn of(&self, sender: Side) -> &Numbers {
        &self.senders[sender as usize]
    }
}

impl Numbers {
    fn note_jump(&mut self, number: u64) {
        if number > self.next {
            self.unseen.insert(self.next..number);
        } else {
            self.unseen.remove(number..number + 1);
            self.disordered.insert(number..self.next);
        }
    }

    /// Whether each number below `end` has been seen, or passed over by the receiver too.
    pub fn are_whole_below(&self, end: u64) -> bool {
        end <= self.answered || end <= self.next && !self.unseen.overlaps(&(self.answered..end))
    }

    pub fn is_disordered(&self, number: u64) -> bool {
        self.disordered.contains(&number)
    }
}
