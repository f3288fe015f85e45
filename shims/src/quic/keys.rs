//! Packet protection: RFC 9001 §5 and §6.

use margay_models::Side;
use ring::{aead, hkdf};
use smallvec::SmallVec;

use super::{Level, Version};

pub const TAG_SIZE: usize = 16;
const SAMPLE_SIZE: usize = 16;
/// The sample starts as if the packet number had its greatest size.
const SAMPLE_OFFSET: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Suite {
    Aes128Gcm = 0x1301,
    Aes256Gcm = 0x1302,
    Chacha20Poly1305 = 0x1303,
}

impl Suite {
    pub fn from_id(id: u64) -> Option<Suite> {
        [Suite::Aes128Gcm, Suite::Aes256Gcm, Suite::Chacha20Poly1305].into_iter().find(|suite| *suite as u64 == id)
    }

    pub fn name(self) -> &'static str {
        match self {
            Suite::Aes128Gcm => "TLS_AES_128_GCM_SHA256",
            Suite::Aes256Gcm => "TLS_AES_256_GCM_SHA384",
            Suite::Chacha20Poly1305 => "TLS_CHACHA20_POLY1305_SHA256",
        }
    }

    fn algorithms(self) -> (hkdf::Algorithm, &'static aead::Algorithm, &'static aead::quic::Algorithm) {
        match self {
            Suite::Aes128Gcm => (hkdf::HKDF_SHA256, &aead::AES_128_GCM, &aead::quic::AES_128),
            Suite::Aes256Gcm => (hkdf::HKDF_SHA384, &aead::AES_256_GCM, &aead::quic::AES_256),
            Suite::Chacha20Poly1305 => (hkdf::HKDF_SHA256, &aead::CHACHA20_POLY1305, &aead::quic::CHACHA20),
        }
    }
}

struct Length(usize);

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

/// TLS 1.3's HKDF-Expand-Label, with no context.
fn expand<L: hkdf::KeyType, T>(
    secret: &hkdf::Prk,
    label: [&str; 2],
    kind: L,
    take: impl FnOnce(hkdf::Okm<L>) -> T,
) -> T {
    let [start, end] = label.map(str::as_bytes);
    let info: [&[u8]; 6] =
        [&(kind.len() as u16).to_be_bytes(), &[(6 + start.len() + end.len()) as u8], b"tls13 ", start, end, &[0]];
    take(secret.expand(&info, kind).expect("keys are far shorter than HKDF's limit"))
}

/// The key of one generation, and the secret that the next one comes from.
struct PacketKey {
    secret: hkdf::Prk,
    key: aead::LessSafeKey,
    iv: [u8; 12],
}

impl PacketKey {
    fn new(version: Version, suite: Suite, secret: hkdf::Prk) -> PacketKey {
        let label = version.constants().label;
        let key = aead::LessSafeKey::new(expand(&secret, [label, "key"], suite.algorithms().1, |okm| okm.into()));
        let mut iv = [0; 12];
        expand(&secret, [label, "iv"], Length(iv.len()), |okm| okm.fill(&mut iv)).expect("the lengths are the same");
        PacketKey { secret, key, iv }
    }

    fn next(&self, version: Version, suite: Suite) -> PacketKey {
        let label = [version.constants().label, "ku"];
        PacketKey::new(version, suite, expand(&self.secret, label, suite.algorithms().0, |okm| okm.into()))
    }

    fn nonce(&self, number: u64) -> aead::Nonce {
        let mut nonce = self.iv;
        nonce[4..].iter_mut().zip(number.to_be_bytes()).for_each(|(byte, mask)| *byte ^= mask);
        aead::Nonce::assume_unique_for_key(nonce)
    }
}

/// What one side protects its packets with, at one level.
pub struct Keys {
    version: Version,
    suite: Suite,
    header: aead::quic::HeaderProtectionKey,
    current: PacketKey,
    previous: Option<PacketKey>,
    /// How many key updates lie behind `current`.
    pub generation: u64,
}

/// What was under a packet's protection.
pub struct Opened {
    /// The whole packet in the clear, without its tag.
    pub bytes: Vec<u8>,
    pub number: u64,
    pub number_size: usize,
    pub generation: u64,
}

impl Keys {
    pub fn new(version: Version, suite: Suite, secret: &[u8]) -> Keys {
        Keys::from_secret(version, suite, hkdf::Prk::new_less_safe(suite.algorithms().0, secret))
    }

    fn from_secret(version: Version, suite: Suite, secret: hkdf::Prk) -> Keys {
        let header = expand(&secret, [version.constants().label, "hp"], suite.algorithms().2, |okm| okm.into());
        Keys { version, suite, header, current: PacketKey::new(version, suite, secret), previous: None, generation: 0 }
    }

    pub fn initial(version: Version, client_dcid: &[u8], side: Side) -> Keys {
        let common = hkdf::Salt::new(hkdf::HKDF_SHA256, &version.constants().initial_salt).extract(client_dcid);
        let label = [if side == Side::Client { "client" } else { "server" }, " in"];
        Keys::from_secret(version, Suite::Aes128Gcm, expand(&common, label, hkdf::HKDF_SHA256, |okm| okm.into()))
    }

    pub fn update(&mut self) {
        let next = self.current.next(self.version, self.suite);
        self.previous = Some(std::mem::replace(&mut self.current, next));
        self.generation += 1;
    }

    pub fn can_sample(packet: &[u8], number_at: usize) -> bool {
        packet.len() >= number_at + SAMPLE_OFFSET + SAMPLE_SIZE
    }

    /// The mask for the packet number, and that for the first byte.
    fn mask(&self, packet: &[u8], number_at: usize) -> Option<([u8; 4], u8)> {
        let sample = packet.get(number_at + SAMPLE_OFFSET..)?.get(..SAMPLE_SIZE)?;
        let [first, number @ ..] = self.header.new_mask(sample).ok()?;
        Some((number, first & if packet[0] & 0x80 == 0 { 0x1f } else { 0x0f }))
    }

    /// Protects a header and payload in place. The packet number and payload together need at least four bytes.
    ///
    /// Any generation before the current one stands for the last, and any other for the current one.
    pub fn seal(&self, packet: &mut Vec<u8>, number_at: usize, number: u64, generation: u64) {
        let key = self.previous.as_ref().filter(|_| generation < self.generation).unwrap_or(&self.current);
        let payload_at = number_at + usize::from(packet[0] & 3) + 1;
        let (header, payload) = packet.split_at_mut(payload_at);
        let tag = key.key.seal_in_place_separate_tag(key.nonce(number), aead::Aad::from(header), payload);
        packet.extend(tag.expect("a datagram is far shorter than the cipher's limit").as_ref());
        if let Some((number_mask, first_mask)) = self.mask(packet, number_at) {
            packet[0] ^= first_mask;
            packet[number_at..payload_at].iter_mut().zip(number_mask).for_each(|(byte, mask)| *byte ^= mask);
        }
    }

    /// Opens a packet, and follows a key update if it shows one. `expected` is the next number in its space.
    pub fn open(&mut self, packet: &[u8], number_at: usize, level: Level, expected: u64) -> Option<Opened> {
        let (number_mask, first_mask) = self.mask(packet, number_at)?;
        let first = packet[0] ^ first_mask;
        let number_size = usize::from(first & 3) + 1;
        let mut header = SmallVec::<[u8; 32]>::from_slice(&packet[..number_at + number_size]);
        header[0] = first;
        header[number_at..].iter_mut().zip(number_mask).for_each(|(byte, mask)| *byte ^= mask);
        let low = header[number_at..].iter().fold(0, |value, byte| value << 8 | u64::from(*byte));
        let number = full_number(low, number_size, expected);

        let attempt = |key: &PacketKey, generation| {
            let mut bytes = [&header[..], &packet[header.len()..]].concat();
            let payload = &mut bytes[header.len()..];
            key.key.open_in_place(key.nonce(number), aead::Aad::from(&header[..]), payload).ok()?;
            bytes.truncate(packet.len() - TAG_SIZE);
            Some(Opened { bytes, number, number_size, generation })
        };
        if level != Level::OneRtt || u64::from(first >> 2 & 1) == self.generation % 2 {
            return attempt(&self.current, self.generation);
        }
        self.previous.as_ref().and_then(|key| attempt(key, self.generation - 1)).or_else(|| {
            let opened = attempt(&self.current.next(self.version, self.suite), self.generation + 1)?;
            self.update();
            Some(opened)
        })
    }
}

/// The number nearest to `expected` that ends in these bytes.
fn full_number(low: u64, size: usize, expected: u64) -> u64 {
    let window = 1 << (8 * size);
    let earliest = (expected + 1).saturating_sub(window / 2).min((1 << 62) - window);
    earliest + (low.wrapping_sub(earliest) & (window - 1))
}

/// The integrity tag for a Retry packet, given without its tag.
pub fn retry_tag(version: Version, client_dcid: &[u8], retry: &[u8]) -> [u8; TAG_SIZE] {
    let covered = [&[client_dcid.len() as u8], client_dcid, retry].concat();
    let key = aead::UnboundKey::new(&aead::AES_128_GCM, &version.constants().retry_key.to_be_bytes())
        .expect("the key has the right length");
    let nonce = aead::Nonce::assume_unique_for_key(version.constants().retry_nonce);
    let tag = aead::LessSafeKey::new(key).seal_in_place_separate_tag(nonce, aead::Aad::from(covered), &mut []);
    tag.expect("there is nothing to encrypt").as_ref().try_into().expect("a tag has 16 bytes")
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSIONS: [Version; 2] = [Version::V1, Version::V2];

    /// One of the vectors in appendix A of RFC 9001, or of RFC 9369.
    fn vector(version: Version, name: &str) -> Vec<u8> {
        let files = [include_str!("../../tests/rfc9001-vectors.txt"), include_str!("../../tests/rfc9369-vectors.txt")];
        let line = files[version as usize].lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        hex::decode(line.unwrap()).unwrap()
    }

    fn check_both_ways(mut keys: Keys, level: Level, name: &str, payload: &[u8], number: u64) {
        let [header, protected] = ["header", "packet"].map(|part| vector(keys.version, &format!("{name}_{part}")));
        let number_at = header.len() - usize::from(header[0] & 3) - 1;
        let clear = [&header, payload].concat();
        let mut sealed = clear.clone();
        keys.seal(&mut sealed, number_at, number, 0);
        assert_eq!(sealed, protected);

        let opened = keys.open(&protected, number_at, level, number).unwrap();
        assert_eq!((opened.bytes, opened.number), (clear, number));
        *sealed.last_mut().unwrap() ^= 1;
        assert!(keys.open(&sealed, number_at, level, number).is_none());
    }

    fn chacha(version: Version, secret: &str) -> Keys {
        Keys::new(version, Suite::Chacha20Poly1305, &vector(version, secret))
    }

    #[test]
    fn the_clients_initial_matches_the_rfcs() {
        for version in VERSIONS {
            let mut payload = vector(version, "client_payload");
            payload.resize(1162, 0);
            let keys = Keys::initial(version, &vector(version, "dcid"), Side::Client);
            check_both_ways(keys, Level::Initial, "client", &payload, 2);
        }
    }

    #[test]
    fn the_servers_initial_matches_the_rfcs() {
        for version in VERSIONS {
            let keys = Keys::initial(version, &vector(version, "dcid"), Side::Server);
            check_both_ways(keys, Level::Initial, "server", &vector(version, "server_payload"), 1);
        }
    }

    #[test]
    fn the_chacha20_packet_matches_the_rfcs() {
        for version in VERSIONS {
            check_both_ways(chacha(version, "chacha_secret"), Level::OneRtt, "chacha", &[0x01], 654_360_564);
        }
    }

    #[test]
    fn the_retry_tag_matches_the_rfcs() {
        for version in VERSIONS {
            let retry = vector(version, "retry_packet");
            let (body, tag) = retry.split_at(retry.len() - TAG_SIZE);
            assert_eq!(retry_tag(version, &vector(version, "dcid"), body), tag);
        }
    }

    #[test]
    fn a_key_update_uses_the_rfcs_next_secret_and_keeps_the_old_key() {
        for version in VERSIONS {
            let [mut sender, mut receiver] = [(); 2].map(|()| chacha(version, "chacha_secret"));
            sender.current = chacha(version, "chacha_next_secret").current;
            let mut packet = vec![0x47, 0, 0, 0, 9, 0x01];
            sender.seal(&mut packet, 1, 9, 0);
            assert_eq!(receiver.open(&packet, 1, Level::OneRtt, 9).unwrap().generation, 1);
            let old = vector(version, "chacha_packet");
            assert_eq!(receiver.open(&old, 1, Level::OneRtt, 654_360_564).unwrap().generation, 0);
        }
    }

    #[test]
    fn a_packet_number_is_the_nearest_that_fits() {
        assert_eq!(full_number(0x9b32, 2, 0xa82f30ea + 1), 0xa82f9b32);
        assert_eq!(full_number(0xff, 1, 0), 0xff);
        assert_eq!(full_number(0x01, 1, 0xfe), 0x101);
        assert_eq!(full_number(0xfe, 1, 0x101), 0xfe);
        assert_eq!(full_number(0x80, 1, 0x100), 0x180);
        assert_eq!(full_number(0x00, 1, (1 << 62) - 1), (1 << 62) - 0x100);
    }
}
