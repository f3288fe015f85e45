//! Just enough of HTTP/3 and hq-interop that the bytes on a stream are legal for the server.

use margay_models::tree::IntWire;

use crate::wire::{Writer, padded_slice};

/// The stream that is opened as HTTP/3's control stream, by the client; the server's is the next.
pub(super) const CONTROL_STREAM: u64 = 2;
/// The stream type, then an empty SETTINGS frame.
pub(super) const CONTROL_OPENING: &[u8] = &[0x00, 0x04, 0x00];
/// A stream type that HTTP/3 reserves, so that what follows it has no meaning.
const RESERVED_STREAM_TYPE: &[u8] = &[0x21];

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
}

/// A GET, in each protocol.
#[derive(Debug, Clone, Default)]
pub struct Request {
    h3: Vec<u8>,
    hq: Vec<u8>,
}

impl Request {
    pub fn new(authority: &str, path: &str) -> Request {
        // No dynamic table; then entries of QPACK's static table: `:method GET`, `:scheme https`, and two names.
        let mut fields = vec![0x00, 0x00, 0xc0 | 17, 0xc0 | 23];
        for (name, value) in [(0, authority), (1, path)] {
            fields.push(0x50 | name);
            string_literal(&mut fields, value.as_bytes());
        }
        let mut h3 = vec![0x01];
        h3.prefixed(&fields, IntWire::Varint);
        Request { h3, hq: format!("GET {path}\r\n").into() }
    }

    pub(super) fn bytes(&self, protocol: Protocol) -> &[u8] {
        match protocol {
            Protocol::H3 => &self.h3,
            Protocol::Hq => &self.hq,
            Protocol::Other => &[],
        }
    }

    /// What a stream holds at these offsets. Past the end of what it has to say, that is zeros.
    pub(super) fn slice(&self, protocol: Protocol, stream: u64, offset: u64, length: u64) -> Vec<u8> {
        let content = match stream {
            _ if stream & 2 == 0 => self.bytes(protocol),
            _ if stream & !1 == CONTROL_STREAM => CONTROL_OPENING,
            _ => RESERVED_STREAM_TYPE,
        };
        padded_slice(content, offset, length)
    }
}

/// A length with a 7-bit prefix, and the bytes without Huffman coding.
fn string_literal(out: &mut Vec<u8>, value: &[u8]) {
    out.push(value.len().min(127) as u8);
    if let Some(mut rest) = value.len().checked_sub(127) {
        while rest >= 128 {
            out.push(0x80 | rest as u8);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
    out.extend(value);
}
