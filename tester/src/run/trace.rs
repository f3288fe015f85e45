//! The events of a connection, and the few packets of them that explain a fault.

use std::ops::RangeInclusive;
use std::time::Duration;

use margay_models::{Blobs, Event};
use margay_shims::{Phrase, Shim};

use crate::results::TraceLine;

/// Past this many events, only notable datagrams and the latest landmark are kept.
const MAX_EVENTS: usize = 5_000;
/// How many packets are shown: of the scenario's own before the mark, of any just before it, and after it.
const LANDMARKS: usize = 4;
const BEFORE: usize = 1;
const AFTER: usize = 7;
/// How many frames of a packet are named, beside a marked one.
const MAX_PHRASES: usize = 6;

#[derive(Default)]
pub(crate) struct Trace {
    events: Vec<(Duration, Event)>,
    /// The positions at which the scenario sent something.
    landmarks: Vec<usize>,
    /// Those at which the peer's reply to the stimulus grew.
    replies: Vec<usize>,
    /// And those at which a further connection starts.
    pub reconnections: Vec<usize>,
    /// The position from which the events are kept only until the next landmark.
    provisional: Option<usize>,
}

/// The event that an excerpt is about.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub at: usize,
    pub note: &'static str,
    /// Whether what followed matters too.
    pub with_sequel: bool,
}

/// Whatever has words for events.
pub(crate) trait Describe {
    fn describe(&self, event: &Event, blobs: &Blobs, in_full: bool) -> Option<Phrase>;

    /// The event in full, as the object of a sentence.
    fn spell(&self, event: &Event, blobs: &Blobs) -> Option<String> {
        Some(match self.describe(event, blobs, true)? {
            Phrase::Packet(packet, remarks) => format!("{packet} {remarks}").trim_end().into(),
            Phrase::Content(words) => words.trim_end().into(),
        })
    }
}

impl Describe for dyn Shim + '_ {
    fn describe(&self, event: &Event, blobs: &Blobs, in_full: bool) -> Option<Phrase> {
        Shim::describe(self, event, blobs, in_full)
    }
}

type Line = (RangeInclusive<usize>, TraceLine);

/// A position stands for the packet that holds it, or for the next one if it lies between two.
fn line_of(lines: &[Line], at: usize) -> usize {
    lines.iter().position(|(events, _)| at <= *events.end()).unwrap_or(lines.len().saturating_sub(1))
}

impl Trace {
    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn is_full(&self) -> bool {
        self.events.len() >= MAX_EVENTS
    }

    pub fn events(&self) -> &[(Duration, Event)] {
        &self.events
    }

    /// The first events, among which none is left out.
    pub fn unbroken(&self) -> &[(Duration, Event)] {
        &self.events[..self.events.len().min(MAX_EVENTS)]
    }

    pub fn record(&mut self, now: Duration, events: impl Iterator<Item = Event>, notable: bool) {
        let stays = notable || !self.is_full();
        if stays || self.last_landmark() == self.events.len() {
            self.provisional = (!stays).then_some(self.events.len());
            self.events.extend(events.map(|event| (now, event)));
        }
    }

    /// For a trace that is complete, and may be kept for long.
    pub fn shrink_to_fit(&mut self) {
        self.events.shrink_to_fit();
    }

    /// Notes that the next packet is one that the scenario asked for.
    pub fn landmark(&mut self) {
        self.events.truncate(self.provisional.take().unwrap_or(usize::MAX));
        self.landmarks.push(self.events.len());
    }

    /// Notes that the next packet holds part of the reply to the stimulus.
    pub fn reply(&mut self) {
        self.replies.push(self.events.len());
    }

    /// Notes that the next packet is of a further connection.
    pub fn reconnect(&mut self) {
        self.provisional = None;
        self.reconnections.push(self.events.len());
    }

    pub fn last_landmark(&self) -> usize {
        self.landmarks.last().copied().unwrap_or(0)
    }

    /// For a peer that died.
    pub fn last_step(&self) -> Mark {
        Mark { at: self.last_landmark(), note: "was the last step", with_sequel: true }
    }

    /// The position of the last event at this time that `wanted` picks.
    pub fn find(&self, time: Duration, wanted: impl Fn(&Event) -> bool) -> Option<usize> {
        self.events.iter().rposition(|(at, event)| *at == time && wanted(event))
    }

    /// The position and the label of the packet that an excerpt marks.
    pub fn marked_packet(
        &self,
        mark: &Mark,
        shim: &(impl Describe + ?Sized),
        blobs: &Blobs,
    ) -> Option<(usize, String)> {
        let lines = self.lines(mark, shim, blobs);
        let (events, line) = lines.get(line_of(&lines, mark.at))?;
        Some((*events.start(), line.packet.clone()))
    }

    pub fn excerpt(&self, mark: &Mark, shim: &(impl Describe + ?Sized), blobs: &Blobs) -> Vec<TraceLine> {
        let lines = self.lines(mark, shim, blobs);
        let line_of = |at: usize| line_of(&lines, at);
        let marked = line_of(mark.at);
        let landmarks = self.landmarks.iter().rev().map(|at| line_of(*at)).filter(|line| *line < marked);
        let mut shown: Vec<usize> = landmarks.take(LANDMARKS).collect();
        match mark.with_sequel {
            true => {
                // Up to the peer's second packet, and then its last.
                let mut answers = (marked + 1..lines.len()).filter(|line| lines[*line].1.from != lines[marked].1.from);
                let (last, second) = (answers.clone().next_back(), answers.nth(1));
                shown.extend((marked..=second.or(last).unwrap_or(usize::MAX).min(marked + AFTER)).chain(last));
                shown.extend(self.replies.iter().map(|at| line_of(*at)));
            }
            false => shown.extend(marked.saturating_sub(BEFORE)..=marked),
        }
        shown.sort_unstable();
        shown.dedup();

        let line = |index: &usize| {
            let after_gap = *index != shown[0] && !shown.contains(&(index - 1));
            Some(TraceLine {
                note: (*index == marked).then(|| mark.note.into()),
                after_gap,
                ..lines.get(*index)?.1.clone()
            })
        };
        shown.iter().filter_map(line).collect()
    }

    /// One line for each packet, with the positions of the events that it describes.
    fn lines(&self, mark: &Mark, shim: &(impl Describe + ?Sized), blobs: &Blobs) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        let mut phrases = 0;
        for (at, (time, event)) in self.events.iter().enumerate() {
            // A landmark stands for the packet that follows it.
            let in_full = at == mark.at && !self.landmarks.contains(&at);
            match (shim.describe(event, blobs, in_full), lines.last_mut()) {
                (Some(Phrase::Packet(packet, contents)), _) => {
                    let milliseconds = time.as_micros() as f64 / 1000.0;
                    lines.push((
                        at..=at,
                        TraceLine { milliseconds, from: event.from, packet, contents, note: None, after_gap: false },
                    ));
                    phrases = 0;
                }
                (Some(Phrase::Content(words)), Some((events, line))) => {
                    (*events, phrases) = (*events.start()..=at, phrases + 1);
                    let words = if phrases <= MAX_PHRASES || at == mark.at { &words } else { "…" };
                    if !(words == "…" && line.contents.ends_with('…')) {
                        line.contents += if line.contents.is_empty() {
                            ""
                        } else if phrases == 1 {
                            " "
                        } else {
                            ", "
                        };
                        line.contents += words;
                    }
                }
                _ => {}
            }
        }
        lines
    }
}
