//! The field lines that a scenario gives, to an encoded field section.

use margay_models::{Blobs, Event, Side};

use super::Endpoint;
use crate::qpack::{Line, Prefix, Source};

/// The section that the next HEADERS or PUSH_PROMISE will hold.
#[derive(Default)]
pub(super) struct Pending {
    lines: Vec<Line>,
    /// The usual lines with these names are left out.
    replaced: Vec<Vec<u8>>,
    /// What follows the lines.
    verbatim: Vec<u8>,
}

/// `table` is a position in the model's `enum Table`.
pub(super) fn source(table: u64, index: u64) -> Source {
    [Source::Literal, Source::Static(index), Source::Dynamic(index)][table as usize % 3]
}

impl Endpoint {
    pub(super) fn add_line(&mut self, event: &Event, blobs: &Blobs) {
        let (w, pending) = (&self.words.field_line, &mut self.http3.section);
        let (flag, text) = (|index: usize| event.fields[index] == 1, |index: usize| blobs.get(event.fields[index]));
        let line = Line {
            source: source(event.fields[w.table], event.fields[w.index]),
            indexed: flag(w.indexed),
            name: text(w.name).to_vec(),
            value: text(w.value).to_vec(),
            huffman: flag(w.huffman),
            never_indexed: flag(w.never_indexed),
        };
        pending.replaced.push(line.name.clone());
        pending.verbatim.extend(text(w.verbatim));
        pending.lines.extend((!flag(w.absent) && text(w.verbatim).is_empty()).then_some(line));
    }

    /// Encodes what is pending, with the prefix that the event of its frame asks for.
    pub(super) fn take_section(&mut self, frame: &Event) -> Vec<u8> {
        let (w, field) = (&self.words.h3_section, |index: usize| frame.fields[index]);
        let Pending { lines: given, replaced, verbatim } = std::mem::take(&mut self.http3.section);
        let mut lines = match self.side {
            _ if field(w.bare) == 1 => Vec::new(),
            Side::Server if frame.kind == self.words.h3_headers.kind => vec![Line::plain(":status", b"200")],
            _ => self.settings.request.lines(),
        };
        lines.retain(|usual| !replaced.contains(&usual.name));
        lines.extend(given);

        let required = if field(w.forced) == 1 { field(w.required) } else { Line::needed(&lines) };
        let encoded_count = match field(w.encoded_count) {
            0 => Prefix::encode_count(required, self.decoder.max_table_capacity(self.side)),
            given => given,
        };
        let (prefix, mut section) =
            (Prefix { encoded_count, sign: field(w.sign) == 1, delta: field(w.delta) }, Vec::new());
        prefix.write(&mut section);
        lines.iter().for_each(|line| line.write(&mut section, prefix.base(required).unwrap_or(0)));
        [section, verbatim].concat()
    }
}
