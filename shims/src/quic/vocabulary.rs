//! The events and fields that the shim needs the model to declare, looked up once by name.

use std::ops::RangeInclusive;
use std::sync::Arc;

use margay_models::tree::EventId;
use margay_models::{Event, Model, Side};

use super::application::Protocol;
use crate::Mismatch;
use crate::wire::Tags;

macro_rules! vocabulary {
    ($($event:ident { $($field:ident),* })*) => {
        /// For each event, a struct with its `kind` and the position of each field.
        #[allow(non_camel_case_types)]
        pub(super) mod layouts {
            $(#[allow(dead_code)] pub struct $event { pub kind: super::EventId, $(pub $field: usize),* })*
        }

        /// A model, bound to the shim.
        pub struct Vocabulary {
            pub(super) model: Arc<Model>,
            pub(super) frames: Tags,
            pub(super) parameters: Tags,
            pub(super) h3_frames: Tags,
            $(pub(super) $event: layouts::$event),*
        }

        impl Vocabulary {
            pub fn new(model: Arc<Model>) -> Result<Vocabulary, Mismatch> {
                check_enumerations(&model)?;
                check_families(&model)?;
                let family = |name| event(&model, name).map(|parent| Tags::of(&model, |id| model.is_a(id, parent)));
                Ok(Vocabulary {
                    frames: family("frame")?,
                    parameters: family("parameter")?,
                    h3_frames: family("h3_frame")?,
                    $($event: {
                        let kind = event(&model, stringify!($event))?;
                        layouts::$event { kind, $($field: field(&model, kind, stringify!($field))?),* }
                    },)*
                    model,
                })
            }
        }
    };
}

vocabulary! {
    datagram { size, time, path, ecn, received }
    unknown_version { version, dcid, scid, datagram_size, bits }
    version_negotiation { dcid, scid, list_size, bits, first }
    listed_version { version }
    stray_packet { dcid, size, long_header }
    stateless_reset { token, size, long_header, dcid }
    retry { dcid, scid, token, tag_valid, version, bits }
    protected { level, path, time, ecn, size }
    damaged_packet { level, runt, next_phase }
    packet {
        level, dcid, fixed_bit, reserved, number, empty, datagram_size, number_size, coalesced, first_dcid, eliciting,
        closes, path, ecn, padded, probing, delayed
    }
    long_packet { scid, version }
    initial_packet { token, spoilt }
    zero_rtt_packet {}
    handshake_packet {}
    short_packet { generation, spin, challenges }

    frame { level, packet, datagram_size, path, long_type, truncated }
    padding { length }
    ack { largest, first_range, delay, ecn, ect0_count, ect1_count, ce_count }
    ack_range { previous, gap, length }
    reset_stream { id, code }
    stop_sending { id, code }
    crypto { offset, length, differs }
    new_token { token, shows_id }
    stream { id, offset, length, fin, differs, composed }
    max_stream_data { id }
    max_streams { uni, maximum }
    stream_data_blocked { id }
    new_connection_id { sequence, retire_prior_to, cid, token }
    retire_connection_id { sequence }
    path_challenge { data }
    path_response { data }
    close { reason_is_text }
    connection_close { code, reason }
    application_close { code, reason }
    handshake_done {}
    unknown_frame { r#type, rest }

    tls_message { level, r#type, end, body, discredited }
    client_hello {
        end, session_id_size, alpn, offers_tls13, offers_older_tls, first_suite, only_suite, padding, trailing, resumes,
        early_data, stale, key_share
    }
    server_hello { end, suite, retry, tls_version, resumed }
    encrypted_extensions { accepts_early_data, has_alpn, alpn_was_offered }
    session_ticket { allows_early_data, max_early_data }
    parameter { tag, truncated, overlong }
    original_destination_connection_id { cid }
    initial_max_data { value }
    initial_max_stream_data_bidi_local { value }
    initial_max_stream_data_bidi_remote { value }
    initial_max_stream_data_uni { value }
    initial_max_streams_bidi { value }
    stateless_reset_token { token }
    preferred_address { ipv4, ipv4_port, ipv6, ipv6_port, cid, token }
    version_information { available }
    available_version { version }
    unknown_parameter { value }
    parameters_end { present, draft_codepoint, ragged }
    negotiated { protocol, request_size, authority, path }

    h3_event { id, level, fin }
    h3_bytes { data }
    h3_stream { r#type, push_id }
    h3_end { cut_short }
    h3_frame { truncated, overlong, end }
    h3_data { length }
    h3_section { encoded_count, sign, delta, required, impossible, forced, bare }
    h3_headers {}
    h3_push_promise { push_id }
    h3_settings {}
    h3_unknown_frame { r#type, payload }
    h3_setting { setting, value }
    h3_settings_end {}
    field_line {
        id, table, index, indexed, name, value, huffman, never_indexed, absent, verbatim, resolved, pseudo, capitals,
        bad_name, breaks_line, controls, token, numeric, number, first_byte, userinfo, has_port, folded
    }
    field_section_end { id, whole, garbled, oversized, digest, required, outline }
    qpack_capacity { capacity }
    qpack_insert { table, index, name, value, huffman }
    qpack_duplicate { index }
    qpack_ack { stream }
    qpack_cancel { stream }
    qpack_increment { increment }
    qpack_garbled {}
}

/// The enumerations whose variants the shim knows by position.
const ENUMERATIONS: [(&str, &[&str]); 8] = [
    ("Discredit", &["untrusted", "out_of_date", "for_another_name"]),
    ("Table", &["no_table", "static_table", "dynamic_table"]),
    ("Order", &["forwards", "backwards", "shuffled"]),
    ("Ecn", &["not_ect", "ect_1", "ect_0", "ect_ce"]),
    ("Alpn", &["usual_alpn", "no_alpn", "reserved_alpn"]),
    ("Level", &["initial", "zero_rtt", "handshake", "one_rtt"]),
    ("Protocol", &["other_protocol", "h3", "hq"]),
    (
        "Chore",
        &[
            "acknowledging",
            "retransmitting",
            "granting_credit",
            "retiring_ids",
            "answering_challenges",
            "resetting_streams",
            "reporting_ecn",
            "changing_ids",
            "following_retries",
            "shortening_integers",
            "opening_control",
            "acknowledging_sections",
            "acknowledging_inserts",
            "confirming",
        ],
    ),
];

/// The events whose fields the shim finds through an ancestor.
const FAMILIES: [(&str, &[&str]); 9] = [
    ("protected", &["packet", "damaged_packet"]),
    ("packet", &["long_packet", "short_packet"]),
    ("long_packet", &["initial_packet", "zero_rtt_packet", "handshake_packet"]),
    ("frame", &["padding", "ack", "ack_range", "crypto", "stream", "close", "unknown_frame"]),
    ("close", &["connection_close", "application_close"]),
    ("parameter", &["unknown_parameter"]),
    (
        "h3_event",
        &[
            "h3_bytes",
            "h3_stream",
            "h3_end",
            "h3_frame",
            "qpack_capacity",
            "qpack_insert",
            "qpack_duplicate",
            "qpack_ack",
            "qpack_cancel",
            "qpack_increment",
            "qpack_garbled",
        ],
    ),
    ("h3_frame", &["h3_data", "h3_section", "h3_settings", "h3_unknown_frame"]),
    ("h3_section", &["h3_headers", "h3_push_promise"]),
];

fn check_families(model: &Model) -> Result<(), Mismatch> {
    for (parent, child) in
        FAMILIES.iter().flat_map(|(parent, children)| children.iter().map(move |child| (parent, child)))
    {
        if !model.is_a(event(model, child)?, event(model, parent)?) {
            return Err(Mismatch(format!("`event {child}: {parent}`")));
        }
    }
    Ok(())
}

fn check_enumerations(model: &Model) -> Result<(), Mismatch> {
    let declared =
        |(name, variants): &&(&str, &[&str])| model.enums.iter().any(|e| e.name == *name && e.variants == *variants);
    match ENUMERATIONS.iter().find(|wanted| !declared(wanted)) {
        Some((name, variants)) => Err(Mismatch(format!("`enum {name} {{ {} }}`", variants.join(", ")))),
        None => Ok(()),
    }
}

fn event(model: &Model, name: &str) -> Result<EventId, Mismatch> {
    model.event_named(name).ok_or_else(|| Mismatch(format!("the event `{name}`")))
}

fn field(model: &Model, event: EventId, name: &str) -> Result<usize, Mismatch> {
    let name = name.trim_start_matches("r#");
    model[event].field_named(name).ok_or_else(|| Mismatch(format!("the field `{name}` of `{}`", model[event].name)))
}

impl Vocabulary {
    /// An event with these values at these positions, and zero elsewhere.
    pub(super) fn event<const N: usize>(&self, kind: EventId, from: Side, values: [(usize, u64); N]) -> Event {
        let mut event = Event::blank(&self.model, kind, from);
        set(&mut event, values);
        event
    }

    pub(super) fn is_a(&self, event: &Event, ancestor: EventId) -> bool {
        self.model.is_a(event.kind, ancestor)
    }

    /// How many packets and frames these events are.
    pub(super) fn tally(&self, events: &[Event]) -> (u64, u64) {
        let frames =
            events.iter().filter(|event| self.is_a(event, self.frame.kind) && event.kind != self.ack_range.kind);
        let packets = events.iter().filter(|event| self.model[event.kind].container == Some(self.datagram.kind));
        (packets.count() as u64, frames.count() as u64)
    }

    /// For either kind of close: its value among the model's codes, and its reason.
    pub(super) fn close_of(&self, frame: &Event, protocol: Protocol) -> Option<(u64, u64)> {
        let (transport, application, fields) = (&self.connection_close, &self.application_close, &frame.fields);
        match frame.kind {
            kind if kind == transport.kind => Some((fields[transport.code], fields[transport.reason])),
            kind if kind == application.kind => {
                Some((protocol.code(fields[application.code]), fields[application.reason]))
            }
            _ => None,
        }
    }

    /// For RESET_STREAM and STOP_SENDING: the stream, and the value among the model's codes.
    pub(super) fn abort_of(&self, frame: &Event, protocol: Protocol) -> Option<(u64, u64)> {
        let (reset, stop) = (&self.reset_stream, &self.stop_sending);
        let layouts = [(reset.kind, reset.id, reset.code), (stop.kind, stop.id, stop.code)];
        let (_, id, code) = layouts.into_iter().find(|(kind, ..)| *kind == frame.kind)?;
        Some((frame.fields[id], protocol.code(frame.fields[code])))
    }

    /// The packet numbers in one range of an ACK frame, unless they are negative.
    pub(super) fn acknowledged_by(&self, frame: &Event) -> Option<RangeInclusive<u64>> {
        let (first, later, fields) = (&self.ack, &self.ack_range, &frame.fields);
        let (high, length) = match frame.kind {
            kind if kind == first.kind => (fields[first.largest], fields[first.first_range]),
            kind if kind == later.kind => {
                (fields[later.previous].checked_sub(fields[later.gap] + 2)?, fields[later.length])
            }
            _ => return None,
        };
        Some(high.checked_sub(length)?..=high)
    }

    /// The stream that a frame names.
    pub(super) fn stream_of(&self, frame: &Event) -> Option<u64> {
        let named = [
            (self.stream.kind, self.stream.id),
            (self.reset_stream.kind, self.reset_stream.id),
            (self.stop_sending.kind, self.stop_sending.id),
            (self.max_stream_data.kind, self.max_stream_data.id),
            (self.stream_data_blocked.kind, self.stream_data_blocked.id),
        ];
        named.into_iter().find(|(kind, _)| *kind == frame.kind).map(|(_, id)| frame.fields[id])
    }

    /// Whether a packet may hold this frame and still only probe its path.
    pub(super) fn only_probes(&self, frame: &Event) -> bool {
        [self.padding.kind, self.path_challenge.kind, self.path_response.kind, self.new_connection_id.kind]
            .contains(&frame.kind)
    }

    /// Whether a packet that holds this frame must be acknowledged.
    pub(super) fn elicits(&self, frame: &Event) -> bool {
        ![self.padding.kind, self.ack.kind, self.ack_range.kind].contains(&frame.kind)
            && !self.is_a(frame, self.close.kind)
    }
}

pub(super) fn set<const N: usize>(event: &mut Event, values: [(usize, u64); N]) {
    values.into_iter().for_each(|(index, value)| event.fields[index] = value);
}
