//! Events as a qlog, in version 0.3 of the format, which qvis reads.

use std::time::{Duration, SystemTime};

use margay_models::tree::{Freedom, Type};
use margay_models::{Blobs, Event, Side};
use serde_json::{Map, Value, json};

use super::application::Protocol;
use super::{Level, Vocabulary};
use crate::Story;

/// Past this, a number does not survive JavaScript.
const MAX_EXACT: u64 = 1 << 53;
const ACK_DELAY_EXPONENT: u64 = 0x0a;

/// The fields that qlog names otherwise than the model does.
const RENAMED: [(&str, &str); 6] = [
    ("id", "stream_id"),
    ("code", "error_code"),
    ("sequence", "sequence_number"),
    ("cid", "connection_id"),
    ("frame_type", "trigger_frame_type"),
    ("first_refused", "id"),
];

impl Vocabulary {
    /// One trace for each connection, as `side` saw it.
    pub(super) fn qlog(&self, side: Side, story: &Story) -> Vec<u8> {
        let starts = [0].into_iter().chain(story.reconnections.iter().copied());
        let ends = story.reconnections.iter().copied().chain([story.events.len()]);
        let began = milliseconds(story.began.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
        let connections =
            starts.zip(ends).map(|(start, end)| Connection::new(self, side, story.blobs).log(story, start..end));
        // qvis fails on a trace with no events.
        let traces = connections.filter(|events| !events.is_empty()).zip(1..).map(|(events, number)| {
            json!({
                "title": format!("connection {number}"),
                "vantage_point": {"name": "margay", "type": side},
                "common_fields": {"time_format": "relative", "reference_time": began},
                "events": events,
            })
        });
        let file = json!({"qlog_version": "0.3", "qlog_format": "JSON", "title": story.title, "traces": Vec::from_iter(traces)});
        (file.to_string() + "\n").into()
    }
}

struct Connection<'a> {
    words: &'a Vocabulary,
    side: Side,
    blobs: &'a Blobs,
    entries: Vec<Value>,
    /// The position among the entries of the latest packet.
    packet: usize,
    parameters: Map<String, Value>,
    exponents: [u64; 2],
    protocol: Protocol,
}

impl<'a> Connection<'a> {
    fn new(words: &'a Vocabulary, side: Side, blobs: &'a Blobs) -> Self {
        let (entries, packet, parameters, protocol) = Default::default();
        Connection { words, side, blobs, entries, packet, parameters, exponents: [3; 2], protocol }
    }

    fn log(mut self, story: &Story, positions: std::ops::Range<usize>) -> Vec<Value> {
        for at in positions {
            let (time, event) = &story.events[at];
            self.add(*time, event);
            if let Some((_, message)) = story.mark.filter(|(marked, _)| *marked == at) {
                self.push(*time, "simulation:marker", json!({"marker_type": "margay", "message": message}));
            }
        }
        // A datagram may have come before one that was sent before it was read. qvis wants the times in order.
        self.entries.sort_by(|a, b| f64::total_cmp(&time_of(a), &time_of(b)));
        self.entries
    }

    fn push(&mut self, time: Duration, name: &str, data: Value) {
        self.entries.push(json!({"time": milliseconds(time), "name": name, "data": data}));
    }

    fn add(&mut self, time: Duration, event: &Event) {
        let (words, is_own, field) = (self.words, event.from == self.side, |index: usize| event.fields[index]);
        if let Some(packet) = self.packet(event) {
            self.packet = self.entries.len();
            self.push(time, if is_own { "transport:packet_sent" } else { "transport:packet_received" }, packet);
        } else if event.kind == words.listed_version.kind {
            if let Some(entry) = self.entries.get_mut(self.packet) {
                append(&mut entry["data"]["supported_versions"], version(field(words.listed_version.version)));
            }
        } else if words.is_a(event, words.frame.kind) {
            self.add_frame(event);
        } else if words.is_a(event, words.parameter.kind) {
            self.add_parameter(event);
        } else if event.kind == words.parameters_end.kind {
            let mut data = Value::from(std::mem::take(&mut self.parameters));
            data["owner"] = if is_own { "local" } else { "remote" }.into();
            self.push(time, "transport:parameters_set", data);
        } else if event.kind == words.negotiated.kind {
            self.protocol =
                [Protocol::Other, Protocol::H3, Protocol::Hq][field(words.negotiated.protocol) as usize % 3];
        } else if words.is_a(event, words.h3_frame.kind) {
            let data = json!({"stream_id": number(field(words.h3_event.id)), "frame": self.http3_frame(event)});
            self.push(time, http3_name(is_own), data);
        } else if event.kind == words.field_line.kind {
            let (w, stream) = (&words.field_line, number(field(words.field_line.id)));
            let line = json!({"name": self.text(field(w.name)), "value": self.text(field(w.value))});
            self.add_to_http3_frame(is_own, Some(stream), "headers", line);
        } else if event.kind == words.h3_setting.kind {
            let w = &words.h3_setting;
            let setting = json!({"name": format!("{:#x}", field(w.setting)), "value": number(field(w.value))});
            self.add_to_http3_frame(is_own, None, "settings", setting);
        }
    }

    /// `None` for an event that is no packet.
    fn packet(&self, event: &Event) -> Option<Value> {
        let (words, field) = (self.words, |index: usize| event.fields[index]);
        let mut data = json!({"header": {}, "frames": []});
        let packet_type = match event.kind {
            _ if words.model[event.kind].container != Some(words.datagram.kind) => return None,
            _ if words.is_a(event, words.protected.kind) => {
                data["path"] = field(words.protected.path).into();
                ["initial", "0RTT", "handshake", "1RTT"][Level::from_value(field(words.protected.level)) as usize]
            }
            kind if kind == words.retry.kind => "retry",
            kind if kind == words.version_negotiation.kind => "version_negotiation",
            kind if kind == words.stateless_reset.kind => "stateless_reset",
            _ => "unknown",
        };
        data["header"]["packet_type"] = packet_type.into();
        for (declared, value) in words.model[event.kind].fields.iter().zip(event.fields.iter().copied()) {
            match &*declared.name {
                "size" => data["raw"] = json!({"length": value}),
                "number" => data["header"]["packet_number"] = number(value),
                "version" => data["header"]["version"] = version(value),
                "generation" => data["header"]["key_phase"] = value.into(),
                name @ ("dcid" | "scid") => data["header"][name] = self.hex(value),
                "token" if value != 0 => data["header"]["token"] = json!({"data": self.hex(value)}),
                _ => {}
            }
        }
        if event.kind == words.damaged_packet.kind {
            data["damaged"] = true.into();
        }
        Some(data)
    }

    fn add_frame(&mut self, event: &Event) {
        let (words, frame) = (self.words, self.frame(event));
        let Some(frames) = self.entries.get_mut(self.packet).map(|entry| &mut entry["data"]["frames"]) else { return };
        if event.kind != words.ack_range.kind {
            append(frames, frame);
        }
        if let Some((range, ack)) =
            words.acknowledged_by(event).zip(frames.as_array_mut().and_then(|all| all.last_mut()))
        {
            append(&mut ack["acked_ranges"], json!([number(*range.start()), number(*range.end())]));
        }
    }

    fn frame(&self, event: &Event) -> Value {
        let (words, field) = (self.words, |index: usize| event.fields[index]);
        let mut frame = self.own_fields(event);
        frame["frame_type"] = words.model[event.kind].name.as_str().into();
        if event.kind == words.ack.kind {
            let (w, unit) = (&words.ack, 2_f64.powi(self.exponents[event.from as usize] as i32));
            frame =
                json!({"frame_type": "ack", "ack_delay": field(w.delay) as f64 * unit / 1000.0, "acked_ranges": []});
            let counts = [("ect0", w.ect0_count), ("ect1", w.ect1_count), ("ce", w.ce_count)];
            counts
                .into_iter()
                .filter(|_| field(w.ecn) == 1)
                .for_each(|(name, index)| frame[name] = number(field(index)));
        } else if let Some((code, reason)) = words.close_of(event, self.protocol) {
            let is_transport = event.kind == words.connection_close.kind;
            frame["frame_type"] = "connection_close".into();
            frame["error_space"] = if is_transport { "transport" } else { "application" }.into();
            frame["raw_error_code"] = frame["error_code"].take();
            frame["error_code"] = words.model.spell_code(code).to_lowercase().into();
            frame["reason"] = self.text(reason);
        } else if event.kind == words.new_connection_id.kind {
            frame["stateless_reset_token"] = frame.as_object_mut().and_then(|all| all.remove("token")).into();
        } else if event.kind == words.new_token.kind {
            frame["token"] = json!({"data": frame["token"]});
        } else if event.kind == words.unknown_frame.kind {
            frame = json!({"frame_type": "unknown", "raw_frame_type": number(field(words.unknown_frame.r#type))});
        }
        if let Some(uni) = frame.as_object_mut().and_then(|all| all.remove("uni")) {
            frame["stream_type"] = if uni == true { "unidirectional" } else { "bidirectional" }.into();
        }
        flag(frame, event, [("truncated", words.frame.truncated), ("long_type", words.frame.long_type)])
    }

    fn add_parameter(&mut self, event: &Event) {
        let (words, tag) = (self.words, event.fields[self.words.parameter.tag]);
        let (name, value) = match (self.own_fields(event), words.model[event.kind].name.clone()) {
            _ if event.kind == words.unknown_parameter.kind => {
                (format!("{tag:#x}"), self.hex(event.fields[words.unknown_parameter.value]))
            }
            (Value::Object(all), name) if all.len() < 2 => (name, all.into_values().next().unwrap_or(true.into())),
            (all, name) => (name, all),
        };
        if let Some(exponent) = value.as_u64().filter(|exponent| tag == ACK_DELAY_EXPONENT && *exponent <= 20) {
            self.exponents[event.from as usize] = exponent;
        }
        self.parameters.insert(name, value);
    }

    fn http3_frame(&self, event: &Event) -> Value {
        let (words, mut frame) = (self.words, self.own_fields(event));
        let name = &words.model[event.kind].name;
        frame["frame_type"] = name.trim_start_matches("h3_").trim_end_matches("_frame").into();
        if words.is_a(event, words.h3_section.kind) {
            frame["headers"] = json!([]);
        } else if event.kind == words.h3_settings.kind {
            frame["settings"] = json!([]);
        }
        flag(frame, event, [("truncated", words.h3_frame.truncated), ("overlong", words.h3_frame.overlong)])
    }

    /// Adds to the side's latest frame that has such a list, on the stream if one is given.
    fn add_to_http3_frame(&mut self, is_own: bool, stream: Option<Value>, list: &str, item: Value) {
        let fits = |entry: &&mut Value| {
            entry["name"] == http3_name(is_own)
                && entry["data"]["frame"][list].is_array()
                && stream.as_ref().is_none_or(|stream| entry["data"]["stream_id"] == *stream)
        };
        if let Some(entry) = self.entries.iter_mut().rfind(fits) {
            append(&mut entry["data"]["frame"][list], item);
        }
    }

    /// Those that are on the wire. They come from the model, so that an extension's frames are logged too.
    fn own_fields(&self, event: &Event) -> Value {
        let declared = &self.words.model[event.kind];
        let own = declared.fields.iter().zip(event.fields.iter().copied()).skip(declared.inherited);
        Value::from_iter(own.filter(|(field, _)| field.freedom == Freedom::Free).map(|(field, value)| {
            let name = RENAMED.iter().find(|(ours, _)| *ours == field.name).map_or(&*field.name, |(_, theirs)| theirs);
            let value = match field.domain.ty {
                Type::Bool => (value == 1).into(),
                Type::Bytes => self.hex(value),
                Type::Int | Type::Enum(_) => number(value),
            };
            (name, value)
        }))
    }

    fn hex(&self, handle: u64) -> Value {
        hex::encode(self.blobs.get(handle)).into()
    }

    fn text(&self, handle: u64) -> Value {
        String::from_utf8_lossy(self.blobs.get(handle)).into()
    }
}

fn http3_name(is_own: bool) -> &'static str {
    if is_own { "http:frame_created" } else { "http:frame_parsed" }
}

/// Names the flaws that the frame has.
fn flag(mut frame: Value, event: &Event, flaws: [(&str, usize); 2]) -> Value {
    flaws.into_iter().filter(|(_, index)| event.fields[*index] == 1).for_each(|(name, _)| frame[name] = true.into());
    frame
}

fn append(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

fn number(value: u64) -> Value {
    if value <= MAX_EXACT { value.into() } else { value.to_string().into() }
}

fn version(value: u64) -> Value {
    format!("{value:08x}").into()
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

fn time_of(entry: &Value) -> f64 {
    entry["time"].as_f64().unwrap_or_default()
}
