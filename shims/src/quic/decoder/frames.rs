//! A packet's payload to frame events. The model declares most layouts; those with variable parts are read here.

use margay_models::tree::EventId;
use margay_models::{Event, Side};

use super::Decoder;
use crate::Io;
use crate::quic::Level;
use crate::quic::application::Protocol;
use crate::quic::vocabulary::set;
use crate::wire::{Reader, read_fields, varint_size};

/// How far into each stream, and how much in all, data is kept to compare with what is sent again.
const KEPT_PER_STREAM: usize = 64 << 10;
const KEPT_IN_ALL: usize = 1 << 20;

/// The packet that frames stand in.
pub(super) struct Place {
    pub from: Side,
    pub level: Level,
    pub number: u64,
    pub datagram_size: u64,
    pub path: u8,
}

pub(super) fn starts_with_close(payload: &[u8]) -> bool {
    payload.iter().find(|byte| **byte != 0) == Some(&0x1c)
}

impl Decoder {
    pub(super) fn frames(&mut self, payload: &[u8], place: &Place, io: &mut Io) {
        let mut bytes = Reader(payload);
        while !bytes.is_empty() {
            let (before, position) = (bytes.0.len(), io.events.len());
            let tag = bytes.varint();
            let long_type = tag.is_some_and(|tag| before - bytes.0.len() > varint_size(tag));
            let whole = match tag {
                Some(0x00) => self.padding(&mut bytes, place, io),
                Some(tag @ (0x02 | 0x03)) => self.ack(tag, &mut bytes, place, io),
                Some(0x06) => self.crypto(&mut bytes, place, io),
                Some(tag @ 0x08..=0x0f) => self.stream(tag, &mut bytes, place, io),
                Some(tag) => self.declared(tag, &mut bytes, place, io),
                // Not even the type is whole, so it is none that is known.
                None => self.declared((1 << 62) - 1, &mut Reader(bytes.rest()), place, io),
            };
            io.events[position].fields[self.words.frame.long_type] = long_type.into();
            if let (None, Some(last)) = (whole, io.events.last_mut()) {
                last.fields[self.words.frame.truncated] = 1;
                return;
            }
        }
    }

    /// Reports a frame before its own fields are read, so that one which is cut short is reported too.
    fn begin<'e>(&self, kind: EventId, place: &Place, events: &'e mut Vec<Event>) -> &'e mut Event {
        let w = &self.words.frame;
        let Place { level, number, datagram_size, path, .. } = *place;
        let common =
            [(w.level, level as u64), (w.packet, number), (w.datagram_size, datagram_size), (w.path, path.into())];
        events.push(self.words.event(kind, place.from, common));
        let last = events.len() - 1;
        &mut events[last]
    }

    fn padding(&self, bytes: &mut Reader, place: &Place, io: &mut Io) -> Option<()> {
        let more = bytes.0.iter().take_while(|byte| **byte == 0).count() as u64;
        self.begin(self.words.padding.kind, place, io.events).fields[self.words.padding.length] = 1 + more;
        bytes.take(more).map(drop)
    }

    fn ack(&self, tag: u64, bytes: &mut Reader, place: &Place, io: &mut Io) -> Option<()> {
        let (w, position) = (&self.words.ack, io.events.len());
        let event = self.begin(w.kind, place, io.events);
        let (largest, delay, count, first) = (bytes.varint()?, bytes.varint()?, bytes.varint()?, bytes.varint()?);
        set(event, [(w.largest, largest), (w.delay, delay), (w.first_range, first), (w.ecn, tag & 1)]);

        let (w, mut lowest) = (&self.words.ack_range, largest.checked_sub(first));
        for _ in 0..count {
            // Once a range is negative, those after it mean nothing.
            let event = lowest.map(|previous| (self.begin(w.kind, place, io.events), previous));
            let (gap, length) = (bytes.varint()?, bytes.varint()?);
            if let Some((event, previous)) = event {
                set(event, [(w.previous, previous), (w.gap, gap), (w.length, length)]);
                lowest = previous.checked_sub(gap + 2 + length);
            }
        }
        let w = &self.words.ack;
        for count in [w.ect0_count, w.ect1_count, w.ce_count].into_iter().filter(|_| tag & 1 == 1) {
            io.events[position].fields[count] = bytes.varint()?;
        }
        Some(())
    }

    fn crypto(&mut self, bytes: &mut Reader, place: &Place, io: &mut Io) -> Option<()> {
        let w = &self.words.crypto;
        let event = self.begin(w.kind, place, io.events);
        let (offset, data) = (bytes.varint()?, bytes.counted()?);
        set(event, [(w.offset, offset), (w.length, data.len() as u64)]);
        self.handshake_bytes(place, offset, data, io);
        Some(())
    }

    fn stream(&mut self, tag: u64, bytes: &mut Reader, place: &Place, io: &mut Io) -> Option<()> {
        let w = &self.words.stream;
        let event = self.begin(w.kind, place, io.events);
        let id = bytes.varint()?;
        event.fields[w.id] = id;
        let offset = if tag & 4 != 0 { bytes.varint()? } else { 0 };
        let data = if tag & 2 != 0 { bytes.counted()? } else { bytes.rest() };

        let kept = self.senders[place.from as usize].streams.entry(id).or_default();
        let before = kept.size();
        let differs = kept.add(offset, data, if self.kept < KEPT_IN_ALL { KEPT_PER_STREAM } else { before });
        self.kept += kept.size() - before;
        set(event, [(w.offset, offset), (w.length, data.len() as u64), (w.fin, tag & 1), (w.differs, differs.into())]);
        if self.protocol == Protocol::H3 && place.level.space() == Level::OneRtt.space() {
            self.http3_bytes(place, id, (offset, data, tag & 1 == 1), io);
        }
        Some(())
    }

    fn declared(&mut self, tag: u64, bytes: &mut Reader, place: &Place, io: &mut Io) -> Option<()> {
        let words = &self.words;
        let Some(kind) = words.frames.get(tag) else {
            let w = &words.unknown_frame;
            set(self.begin(w.kind, place, io.events), [(w.r#type, tag), (w.rest, io.blobs.intern(bytes.rest()))]);
            return Some(());
        };
        let event = self.begin(kind, place, io.events);
        let whole = read_fields(&words.model[kind], tag, bytes, event, io.blobs);
        if let Some((_, reason)) = words.close_of(event, self.protocol) {
            event.fields[words.close.reason_is_text] = std::str::from_utf8(io.blobs.get(reason)).is_ok().into();
        } else if kind == words.new_token.kind {
            let token = io.blobs.get(event.fields[words.new_token.token]);
            let mut ids = self.senders.iter().flat_map(|sender| &sender.scid).chain(&self.client_dcids);
            let shows = ids.any(|id| id.len() >= 8 && token.windows(id.len()).any(|part| part == id));
            event.fields[words.new_token.shows_id] = shows.into();
        } else if kind == words.new_connection_id.kind {
            self.senders[place.from as usize].issue(io.blobs.get(event.fields[words.new_connection_id.cid]));
            self.memory.keep_token(place.from, io.blobs.get(event.fields[words.new_connection_id.token]));
        }
        whole
    }
}
