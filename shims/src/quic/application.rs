//! The application protocols, and the one request that a run makes in them.

use margay_models::tree::IntWire;

use crate::qpack::{Line, Prefix};
use crate::wire::Writer;

/// HTTP/3's types of unidirectional stream.
pub(super) mod stream_type {
    pub const CONTROL: u64 = 0x00;
    pub const PUSH: u64 = 0x01;
    pub const ENCODER: u64 = 0x02;
    pub const DECODER: u64 = 0x03;
}

/// The types of the HTTP/3 frames whose layout the model cannot declare.
pub(super) mod frame_type {
    pub const DATA: u64 = 0x00;
    pub const HEADERS: u64 = 0x01;
    pub const SETTINGS: u64 = 0x04;
    pub const PUSH_PROMISE: u64 = 0x05;
}

/// As a type of stream or as a setting, HTTP/3 reserves it to mean nothing.
pub(super) const RESERVED: u64 = 0x21;

/// In the order of the model's `enum Protocol`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Protocol {
    #[default]
    Other,
    H3,
    Hq,
}

impl Protocol {
    pub fn from_alpn(alpn: &[u8]) -> Protocol {
        match alpn.split(|byte| *byte == b'-').next() {
            Some(b"h3") => Protocol::H3,
            Some(b"hq") => Protocol::Hq,
            _ => Protocol::Other,
        }
    }

    /// A short one that succeeds.
    pub fn response(self) -> Vec<u8> {
        let content = b"margay\n";
        if self != Protocol::H3 {
            return content.into();
        }
        [headers(&[Line::plain(":status", b"200")]), h3_frame(frame_type::DATA, content)].concat()
    }

    /// An error code of this protocol, as a value of the model's codes.
    pub fn code(self, number: u64) -> u64 {
        number | if self == Protocol::H3 { 2 << 62 } else { 1 << 62 }
    }
}

/// A GET, in each protocol.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub(super) authority: String,
    pub(super) path: String,
    h3: Vec<u8>,
    hq: Vec<u8>,
}

impl Request {
    pub fn new(authority: &str, path: &str) -> Request {
        let hq = format!("GET {path}\r\n").into();
        let mut request = Request { authority: authority.into(), path: path.into(), h3: Vec::new(), hq };
        request.h3 = headers(&request.lines());
        request
    }

    pub(super) fn lines(&self) -> Vec<Line> {
        let fields = [(":method", "GET"), (":scheme", "https"), (":authority", &self.authority), (":path", &self.path)];
        fields.map(|(name, value)| Line::plain(name, value.as_bytes())).into()
    }

    pub(super) fn bytes(&self, protocol: Protocol) -> &[u8] {
        match protocol {
            Protocol::H3 => &self.h3,
            Protocol::Hq => &self.hq,
            Protocol::Other => &[],
        }
    }
}

/// A HEADERS frame that needs no dynamic table.
fn headers(lines: &[Line]) -> Vec<u8> {
    let mut section = Vec::new();
    Prefix::default().write(&mut section);
    lines.iter().for_each(|line| line.write(&mut section, 0));
    h3_frame(frame_type::HEADERS, &section)
}

pub(super) fn h3_frame(kind: u64, payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    frame.varint(kind);
    frame.prefixed(payload, IntWire::Varint);
    frame
}
