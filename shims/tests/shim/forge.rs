//! Packets protected by rustls, which shares no code with the shim's packet protection.

use rustls::crypto::ring::cipher_suite::TLS13_AES_128_GCM_SHA256;
use rustls::quic::{Keys, Version};

pub const DCID: &[u8] = b"original";

/// A long header packet with the Initial keys that `DCID` gives `side`. `kind` is its two type bits.
pub fn long_packet(side: rustls::Side, kind: u8, number: u8, payload: &[u8]) -> Vec<u8> {
    let suite = TLS13_AES_128_GCM_SHA256.tls13().unwrap();
    let keys = Keys::initial(Version::V1, suite, suite.quic.unwrap(), DCID, side).local;
    let token_length: &[u8] = if kind == 0 { &[0] } else { &[] };
    let length = (0x4000 | (4 + payload.len() + 16) as u16).to_be_bytes();
    let mut header =
        [&[0xc3 | kind << 4, 0, 0, 0, 1, 8], DCID, &[8], DCID, token_length, &length, &[0, 0, 0, number]].concat();

    let mut body = payload.to_vec();
    let tag = keys.packet.encrypt_in_place(number.into(), &header, &mut body).unwrap();
    body.extend(tag.as_ref());
    let (first, rest) = header.split_first_mut().unwrap();
    keys.header.encrypt_in_place(&body[..16], first, rest.last_chunk_mut::<4>().unwrap()).unwrap();
    [header, body].concat()
}

pub fn client_initial(number: u8, payload: &[u8]) -> Vec<u8> {
    long_packet(rustls::Side::Client, 0, number, payload)
}

/// The secret behind the client's Initial keys, for a decoder to install at another level.
pub fn client_secret() -> [u8; 32] {
    let salt = hex::decode("38762cf7f55934b34d179ae6a4c80cadccbb7f0a").unwrap();
    let common = ring::hkdf::Salt::new(ring::hkdf::HKDF_SHA256, &salt).extract(DCID);
    let mut secret = [0; 32];
    common.expand(&[b"\x00\x20\x0ftls13 client in\x00"], ring::hkdf::HKDF_SHA256).unwrap().fill(&mut secret).unwrap();
    secret
}

pub fn crypto_frame(offset: u8, data: &[u8]) -> Vec<u8> {
    [&[0x06, 0x40, offset], &(0x4000 | data.len() as u16).to_be_bytes()[..], data].concat()
}

/// One of the vectors of RFC 9001 appendix A.
pub fn vector(name: &str) -> Vec<u8> {
    let file = include_str!("../rfc9001-vectors.txt");
    hex::decode(file.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap()).unwrap()
}
