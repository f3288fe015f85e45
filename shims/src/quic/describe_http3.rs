//! HTTP/3's and QPACK's events in the words of a packet trace.

use margay_models::{Blobs, Event};

use super::Vocabulary;
use super::describe::flagged;
use crate::wire::{own_fields, withheld};

impl Vocabulary {
    pub(super) fn is_http3(&self, event: &Event) -> bool {
        let parts =
            [self.h3_setting.kind, self.h3_settings_end.kind, self.field_line.kind, self.field_section_end.kind];
        parts.contains(&event.kind) || self.is_a(event, self.h3_event.kind)
    }

    pub(super) fn http3_words(&self, event: &Event, blobs: &Blobs, in_full: bool) -> Option<String> {
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        let escaped = |index: usize| match blobs.get(field(index)) {
            [] if field(index) != 0 => withheld(field(index)),
            bytes => bytes.escape_ascii().to_string(),
        };
        let text = |index: usize| format!("{:.60}", escaped(index));
        let name = self.model[kind].name.trim_start_matches("h3_").to_uppercase();
        let (line, end, insert) = (&self.field_line, &self.field_section_end, &self.qpack_insert);
        let entry = |table: usize, index: usize| {
            ["".into(), format!(" (static {})", field(index)), format!(" (dynamic {})", field(index))]
                [field(table) as usize % 3]
                .clone()
        };
        let words = match kind {
            _ if kind == line.kind && field(line.resolved) == 0 => format!("no entry{}", entry(line.table, line.index)),
            _ if kind == line.kind => {
                let is_dynamic = field(line.table) == 2;
                let source = if is_dynamic { entry(line.table, line.index) } else { String::new() };
                let is_shown = in_full || is_dynamic || blobs.get(field(line.name)) == b":status";
                is_shown.then(|| format!("{}: {}{source}", text(line.name), text(line.value)))?
            }
            _ if kind == end.kind => {
                let flaws =
                    [(end.garbled, ", which cannot be read"), (end.oversized, ", at an integer of over 62 bits")];
                in_full.then(|| format!("field section {:.200}{}", escaped(end.outline), flagged(event, &flaws)))?
            }
            _ if kind == self.h3_settings_end.kind => in_full.then(|| "end of the settings".into())?,
            _ if kind == self.h3_setting.kind => {
                format!("setting {:#x}={}", field(self.h3_setting.setting), field(self.h3_setting.value))
            }
            _ if kind == self.h3_stream.kind => match field(self.h3_stream.r#type) {
                1 => format!("push stream {}", field(self.h3_stream.push_id)),
                known @ ..4 => format!("{} stream", ["control", "", "encoder", "decoder"][known as usize]),
                other => format!("stream type {other:#x}"),
            },
            _ if kind == self.h3_end.kind => in_full
                .then(|| format!("end of the stream{}", flagged(event, &[(self.h3_end.cut_short, ", in a frame")])))?,
            _ if kind == self.h3_data.kind => format!("DATA length={}", field(self.h3_data.length)),
            _ if kind == self.h3_unknown_frame.kind => format!("frame type {:#x}", field(self.h3_unknown_frame.r#type)),
            _ if kind == insert.kind => {
                format!("{name} {}: {}{}", text(insert.name), text(insert.value), entry(insert.table, insert.index))
            }
            _ => {
                format!("{name} {}", own_fields(&self.model, event, blobs)).trim_end().to_owned()
                    + &self.prefix_words(event)
            }
        };
        let flaws = [(self.h3_frame.truncated, " (cut short)"), (self.h3_frame.overlong, " (with bytes to spare)")];
        Some(if self.is_a(event, self.h3_frame.kind) { words + &flagged(event, &flaws) } else { words })
    }

    /// Nothing, unless the event has a section with an unusual prefix.
    fn prefix_words(&self, event: &Event) -> String {
        let (w, field) = (&self.h3_section, |index: usize| event.fields[index]);
        if !self.is_a(event, w.kind) || [w.encoded_count, w.sign, w.delta].map(field) == [0; 3] {
            return String::new();
        }
        let count = match field(w.impossible) {
            1 => format!("encoded_count={}", field(w.encoded_count)),
            _ => format!("required={}", field(w.required)),
        };
        format!(" {count} sign={} delta={}", field(w.sign), field(w.delta))
    }
}
