//! Events in the words of a packet trace.

use margay_models::{Blobs, Event};

use super::application::Protocol;
use super::{Level, Version, Vocabulary};
use crate::Phrase;
use crate::wire::own_fields;

impl Vocabulary {
    pub(super) fn describe(&self, event: &Event, blobs: &Blobs, protocol: Protocol, in_full: bool) -> Option<Phrase> {
        let (name, field) = (&self.model[event.kind].name, |index: usize| event.fields[index]);
        let fields = || own_fields(&self.model, event, blobs);
        Some(match event.kind {
            _ if self.is_a(event, self.packet.kind) => {
                let label =
                    format!("{} {}", Level::from_value(field(self.packet.level)).name(), field(self.packet.number));
                let remarks = self.header_remarks(event, in_full);
                Phrase::Packet(
                    label,
                    if remarks.is_empty() { String::new() } else { format!("({})", remarks.join(", ")) },
                )
            }
            kind if kind == self.damaged_packet.kind => {
                let remark =
                    if field(self.damaged_packet.runt) == 1 { "(too short to open)" } else { "(does not open)" };
                Phrase::Packet(
                    format!("{} ?", Level::from_value(field(self.damaged_packet.level)).name()),
                    remark.into(),
                )
            }
            kind if kind == self.retry.kind => {
                Phrase::Packet("Retry".into(), if in_full { fields() } else { String::new() })
            }
            kind if kind == self.version_negotiation.kind => Phrase::Packet("Version Negotiation".into(), fields()),
            kind if kind == self.unknown_version.kind => Phrase::Packet("Unknown version".into(), fields()),
            kind if kind == self.stray_packet.kind => Phrase::Packet("Stray packet".into(), fields()),
            kind if kind == self.stateless_reset.kind => Phrase::Packet("Stateless Reset".into(), fields()),
            _ if self.is_a(event, self.frame.kind) => {
                Phrase::Content(self.frame_words(event, blobs, protocol, in_full)?)
            }
            _ if self.is_http3(event) => Phrase::Content(format!("[{}]", self.http3_words(event, blobs, in_full)?)),
            _ if !in_full => return None,
            kind if kind == self.parameters_end.kind && field(self.parameters_end.present) == 0 => {
                Phrase::Content("no transport parameters extension".into())
            }
            kind if kind == self.datagram.kind => {
                Phrase::Packet("Datagram".into(), format!("of {} bytes", field(self.datagram.size)))
            }
            _ if self.is_a(event, self.parameter.kind) => {
                let flaws =
                    [(self.parameter.truncated, " (cut short)"), (self.parameter.overlong, " (with a byte too many)")];
                Phrase::Content(format!("{name} {}", fields()).trim_end().to_owned() + &flagged(event, &flaws))
            }
            _ => Phrase::Content(format!("{name} {}", fields())),
        })
    }

    fn header_remarks(&self, packet: &Event, in_full: bool) -> Vec<String> {
        let (w, field) = (&self.packet, |index: usize| packet.fields[index]);
        let mut remarks = Vec::from_iter((field(w.path) != 0).then(|| format!("path {}", field(w.path))));
        remarks.extend((field(w.delayed) == 1).then(|| "held back".into()));
        if packet.kind == self.short_packet.kind {
            let generation = field(self.short_packet.generation);
            remarks.extend((generation > 0).then(|| format!("keys {generation}")));
        } else {
            remarks.extend((field(self.long_packet.version) == Version::V2.number()).then(|| "version 2".into()));
        }
        if !in_full {
            return remarks;
        }
        remarks.extend((field(w.ecn) != 0).then(|| ["ECT(1)", "ECT(0)", "CE"][(field(w.ecn) as usize - 1) % 3].into()));
        remarks.push(format!("datagram of {} bytes", field(w.datagram_size)));
        remarks.push(format!("DCID of {}", Blobs::length(field(w.dcid))));
        if self.is_a(packet, self.long_packet.kind) {
            remarks.push(format!("SCID of {}", Blobs::length(field(self.long_packet.scid))));
        }
        remarks.extend((field(w.fixed_bit) == 0).then(|| "fixed bit 0".into()));
        remarks.extend((field(w.reserved) != 0).then(|| format!("reserved bits {:02b}", field(w.reserved))));
        remarks.extend((field(w.dcid) != field(w.first_dcid)).then(|| "behind a packet with another DCID".into()));
        remarks.extend((field(w.empty) == 1).then(|| "no frames".into()));
        remarks
    }

    fn frame_words(&self, frame: &Event, blobs: &Blobs, protocol: Protocol, in_full: bool) -> Option<String> {
        let (w, field) = (&self.frame, |index: usize| frame.fields[index]);
        let span = |low: i128, high: i128| if low == high { low.to_string() } else { format!("{low}..{high}") };
        let name = self.model[frame.kind].name.to_uppercase();
        let words = match (frame.kind, self.close_of(frame, protocol)) {
            (kind, _) if kind == self.padding.kind && !in_full && field(w.level) == Level::Initial as u64 => {
                return None;
            }
            (kind, _) if kind == self.padding.kind => name,
            _ if field(w.truncated) == 1 => name,
            (kind, _) if kind == self.ack.kind => {
                let high = i128::from(field(self.ack.largest));
                let counts = [self.ack.ect0_count, self.ack.ect1_count, self.ack.ce_count].map(field);
                let counts =
                    if in_full && field(self.ack.ecn) == 1 { format!(" ECN {counts:?}") } else { String::new() };
                let delay = if in_full { format!(" delay={}", field(self.ack.delay)) } else { String::new() };
                format!("ACK {}{delay}{counts}", span(high - i128::from(field(self.ack.first_range)), high))
            }
            (kind, _) if kind == self.ack_range.kind => {
                let high = i128::from(field(self.ack_range.previous)) - i128::from(field(self.ack_range.gap)) - 2;
                span(high - i128::from(field(self.ack_range.length)), high)
            }
            (kind, _) if kind == self.unknown_frame.kind => {
                format!("frame type {:#x}", field(self.unknown_frame.r#type))
            }
            (_, Some((code, reason))) => {
                let reason = String::from_utf8_lossy(blobs.get(reason));
                let reason = if reason.is_empty() { String::new() } else { format!(" \"{reason:.60}\"") };
                format!("CONNECTION_CLOSE {}{reason}", self.model.spell_code(code))
            }
            _ => {
                let words = format!("{name} {}", own_fields(&self.model, frame, blobs)).replace(" composed", "");
                let code = self.abort_of(frame, protocol).and_then(|(_, code)| self.model.code_of(code));
                match code.filter(|code| code.values.start() == code.values.end()) {
                    Some(code) => format!("{words} ({})", code.name),
                    None => words.trim_end().to_owned(),
                }
            }
        };
        let flaws = [(w.truncated, " (cut short)"), (w.long_type, " (type written long)")];
        let size =
            in_full && [self.path_challenge.kind, self.path_response.kind, self.stream.kind].contains(&frame.kind);
        let size = if size { format!(" (datagram of {} bytes)", field(w.datagram_size)) } else { String::new() };
        Some(words + &flagged(frame, &flaws) + &size)
    }
}

pub(super) fn flagged(event: &Event, remarks: &[(usize, &str)]) -> String {
    remarks.iter().filter(|(index, _)| event.fields[*index] == 1).map(|(_, remark)| *remark).collect()
}
