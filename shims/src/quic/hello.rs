//! ClientHellos and EncryptedExtensions that rustls would not write.
//!
//! The wanted edits travel through rustls in front of the transport parameters. [`edit`] carries them out, once on the
//! way to the wire and once on the way into the transcript hash, so the handshake can still complete.

use std::sync::LazyLock;

use margay_models::tree::IntWire::BigEndian;
use rustls::crypto::hash::{Context, Hash, HashAlgorithm, Output};
use rustls::crypto::{ActiveKeyExchange, CipherSuiteCommon, SharedSecret, SupportedKxGroup, ring};
use rustls::pki_types::UnixTime;
use rustls::time_provider::TimeProvider;
use rustls::{Error, NamedGroup, SupportedCipherSuite, Tls13CipherSuite};

use super::Suite;
use crate::wire::{Reader, Writer};

pub const CLIENT_HELLO: u64 = 1;
pub const ENCRYPTED_EXTENSIONS: u64 = 8;
pub const FINISHED: u64 = 20;

pub const ALPN: u64 = 16;
pub const PADDING: u64 = 21;
pub const PRE_SHARED_KEY: u64 = 41;
pub const EARLY_DATA: u64 = 42;
pub const SUPPORTED_VERSIONS: u64 = 43;
pub const KEY_SHARE: u64 = 51;
pub const TRANSPORT_PARAMETERS: u64 = 57;
pub const DRAFT_TRANSPORT_PARAMETERS: u64 = 0xffa5;

pub const TLS_1_2: u64 = 0x0303;
pub const TLS_1_3: u64 = 0x0304;
/// Reserved by RFC 8701, as an application protocol, a TLS version and a group.
pub const GREASE: [u8; 2] = [0x0a, 0x0a];
/// ECDHE with AES-128-GCM, for either kind of certificate.
const TLS_1_2_SUITES: [u64; 2] = [0xc02b, 0xc02f];

const MARKER: &[u8] = b"margay edits";

#[derive(Clone, Copy, PartialEq)]
pub struct Edits {
    pub session_id_size: u64,
    pub offers_tls13: bool,
    pub offers_older_tls: bool,
    pub first_suite: u64,
    pub only_suite: bool,
    pub padding: u64,
    /// The extension that holds the transport parameters, or zero for none.
    pub parameters_in: u64,
    /// A server names no application protocol, or a reserved one.
    pub names_none: bool,
    pub names_reserved: bool,
}

impl Default for Edits {
    fn default() -> Edits {
        Edits {
            session_id_size: 0,
            offers_tls13: true,
            offers_older_tls: false,
            first_suite: Suite::Aes128Gcm as u64,
            only_suite: false,
            padding: 0,
            parameters_in: TRANSPORT_PARAMETERS,
            names_none: false,
            names_reserved: false,
        }
    }
}

impl Edits {
    /// What to put in front of the transport parameters.
    pub fn write(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if *self != Edits::default() {
            bytes.extend(MARKER);
            let flags =
                [self.offers_tls13, self.offers_older_tls, self.only_suite, self.names_none, self.names_reserved]
                    .map(u64::from);
            let numbers = [self.session_id_size, self.first_suite, self.padding, self.parameters_in];
            flags.into_iter().chain(numbers).for_each(|value| bytes.varint(value));
        }
        bytes
    }

    fn read(bytes: &mut Reader) -> Option<Edits> {
        bytes.0 = bytes.0.strip_prefix(MARKER)?;
        Some(Edits {
            offers_tls13: bytes.varint()? == 1,
            offers_older_tls: bytes.varint()? == 1,
            only_suite: bytes.varint()? == 1,
            names_none: bytes.varint()? == 1,
            names_reserved: bytes.varint()? == 1,
            session_id_size: bytes.varint()?,
            first_suite: bytes.varint()?,
            padding: bytes.varint()?,
            parameters_in: bytes.varint()?,
        })
    }
}

/// The extensions of a TLS message, each with its type.
pub struct Extensions<'a>(Vec<(u64, &'a [u8])>);

impl<'a> Extensions<'a> {
    pub fn read(bytes: &mut Reader<'a>) -> Option<Extensions<'a>> {
        let (mut list, mut extensions) = (Reader(bytes.prefixed(2)?), Vec::new());
        while !list.is_empty() {
            extensions.push((list.uint(2)?, list.prefixed(2)?));
        }
        Some(Extensions(extensions))
    }

    fn write(&self) -> Vec<u8> {
        let (mut list, mut bytes) = (Vec::new(), Vec::new());
        for (kind, value) in &self.0 {
            list.uint(*kind, 2);
            list.prefixed(value, BigEndian(2));
        }
        bytes.prefixed(&list, BigEndian(2));
        bytes
    }

    /// The edits that they ask for, and the same extensions with the transport parameters where those say.
    fn take_edits(mut self) -> Option<(Edits, Extensions<'a>)> {
        let position = self.0.iter().position(|(kind, _)| *kind == TRANSPORT_PARAMETERS)?;
        let mut parameters = Reader(self.0[position].1);
        let edits = Edits::read(&mut parameters)?;
        self.0[position] = (edits.parameters_in, parameters.0);
        if edits.parameters_in == 0 {
            self.0.remove(position);
        }
        Some((edits, self))
    }

    pub fn get(&self, wanted: u64) -> Option<&'a [u8]> {
        self.0.iter().find(|(kind, _)| *kind == wanted).map(|(_, value)| *value)
    }
}

pub struct ClientHello<'a> {
    version_and_random: &'a [u8],
    pub session_id: &'a [u8],
    pub suites: Vec<u64>,
    pub extensions: Extensions<'a>,
}

impl<'a> ClientHello<'a> {
    pub fn read(mut body: Reader<'a>) -> Option<ClientHello<'a>> {
        let (version_and_random, session_id) = (body.take(2 + 32)?, body.prefixed(1)?);
        let (suites, _compression) = (Reader(body.prefixed(2)?).uints(2).collect(), body.prefixed(1)?);
        Some(ClientHello { version_and_random, session_id, suites, extensions: Extensions::read(&mut body)? })
    }
}

/// The same whole messages, if one of them asks for edits, with those carried out.
pub fn edit(messages: &[u8]) -> Option<Vec<u8>> {
    let mut rest = Reader(messages);
    loop {
        let (before, kind, mut body) = (messages.len() - rest.0.len(), rest.uint(1)?, Reader(rest.prefixed(3)?));
        let edited = match kind {
            CLIENT_HELLO => ClientHello::read(body).and_then(edit_hello),
            ENCRYPTED_EXTENSIONS => Extensions::read(&mut body).and_then(edit_answer),
            _ => None,
        };
        if let Some(body) = edited {
            let mut bytes = messages[..=before].to_vec();
            bytes.prefixed(&body, BigEndian(3));
            return Some([&bytes, rest.0].concat());
        }
    }
}

fn edit_answer(extensions: Extensions) -> Option<Vec<u8>> {
    let (edits, mut extensions) = extensions.take_edits()?;
    extensions.0.retain(|(kind, _)| *kind != ALPN || !edits.names_none && !edits.names_reserved);
    extensions.0.extend(edits.names_reserved.then_some((ALPN, &[0, 3, 2, GREASE[0], GREASE[1]][..])));
    Some(extensions.write())
}

fn edit_hello(hello: ClientHello) -> Option<Vec<u8>> {
    let (edits, mut extensions) = hello.extensions.take_edits()?;

    let others = hello.suites.iter().copied().filter(|suite| *suite != edits.first_suite && !edits.only_suite);
    let older = TLS_1_2_SUITES.into_iter().filter(|_| edits.offers_older_tls);
    let mut suites = Vec::new();
    [edits.first_suite].into_iter().chain(others).chain(older).for_each(|suite| suites.uint(suite, 2));

    let mut offered = Vec::new();
    let known = [(edits.offers_tls13, TLS_1_3), (edits.offers_older_tls, TLS_1_2)];
    known.into_iter().filter(|(offers, _)| *offers).for_each(|(_, version)| offered.uint(version, 2));
    let mut versions = Vec::new();
    versions.prefixed(if offered.is_empty() { &GREASE } else { &offered }, BigEndian(1));

    let padding = vec![0; edits.padding as usize];
    extensions.0.iter_mut().filter(|(kind, _)| *kind == SUPPORTED_VERSIONS).for_each(|(_, value)| *value = &versions);
    extensions.0.extend((edits.padding > 0).then_some((PADDING, &padding[..])));

    let mut body = hello.version_and_random.to_vec();
    let session_id = hello.version_and_random.iter().rev().cycle().take(edits.session_id_size as usize);
    body.prefixed(&Vec::from_iter(session_id.copied()), BigEndian(1));
    body.prefixed(&suites, BigEndian(2));
    body.prefixed(&[0], BigEndian(1));
    Some([body, extensions.write()].concat())
}

/// A group that no server has.
#[derive(Debug)]
pub struct ReservedGroup;

impl SupportedKxGroup for ReservedGroup {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        Ok(Box::new(ReservedGroup))
    }

    fn name(&self) -> NamedGroup {
        u16::from_be_bytes(GREASE).into()
    }
}

impl ActiveKeyExchange for ReservedGroup {
    fn complete(self: Box<Self>, _: &[u8]) -> Result<SharedSecret, Error> {
        Err(rustls::PeerMisbehaved::WrongGroupForKeyShare.into())
    }

    fn pub_key(&self) -> &[u8] {
        &[0]
    }

    fn group(&self) -> NamedGroup {
        self.name()
    }
}

/// A clock that stands still. rustls counts in whole seconds, so a running one may overstate a ticket's age.
#[derive(Debug)]
pub struct Stopped(pub UnixTime);

impl TimeProvider for Stopped {
    fn current_time(&self) -> Option<UnixTime> {
        Some(self.0)
    }
}

/// QUIC's cipher suites, with transcript hashes that see each message as it is sent.
pub fn editing_suites() -> Vec<SupportedCipherSuite> {
    static PLAIN: [&SupportedCipherSuite; 3] = [
        &ring::cipher_suite::TLS13_AES_128_GCM_SHA256,
        &ring::cipher_suite::TLS13_AES_256_GCM_SHA384,
        &ring::cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
    ];
    fn plain() -> impl Iterator<Item = &'static Tls13CipherSuite> {
        PLAIN.iter().filter_map(|suite| suite.tls13())
    }
    static HASHES: LazyLock<Vec<Editing<&dyn Hash>>> =
        LazyLock::new(|| plain().map(|suite| Editing(suite.common.hash_provider)).collect());
    static SUITES: LazyLock<Vec<Tls13CipherSuite>> = LazyLock::new(|| {
        Vec::from_iter(plain().zip(&*HASHES).map(|(suite, hash)| Tls13CipherSuite {
            common: CipherSuiteCommon { hash_provider: hash, ..suite.common },
            ..*suite
        }))
    });
    SUITES.iter().map(SupportedCipherSuite::Tls13).collect()
}

struct Editing<T>(T);

impl Hash for Editing<&'static dyn Hash> {
    fn start(&self) -> Box<dyn Context> {
        Box::new(Editing(self.0.start()))
    }

    fn hash(&self, data: &[u8]) -> Output {
        self.0.hash(data)
    }

    fn output_len(&self) -> usize {
        self.0.output_len()
    }

    fn algorithm(&self) -> HashAlgorithm {
        self.0.algorithm()
    }
}

impl Context for Editing<Box<dyn Context>> {
    fn fork_finish(&self) -> Output {
        self.0.fork_finish()
    }

    fn fork(&self) -> Box<dyn Context> {
        Box::new(Editing(self.0.fork()))
    }

    fn finish(self: Box<Self>) -> Output {
        self.0.finish()
    }

    /// rustls hands over whole messages.
    fn update(&mut self, data: &[u8]) {
        self.0.update(edit(data).as_deref().unwrap_or(data));
    }
}
