//! The TLS handshake, run by rustls, which hands over its secrets through a key log.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use margay_models::Side;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::quic::{ClientConnection, Connection, KeyChange, ServerConnection, Space, Version};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, KeyLog, KeyLogFile, ServerConfig, SignatureScheme};

use super::endpoint::Settings;
use super::hello::{Edits, GREASE, ReservedGroup, Stopped, TRANSPORT_PARAMETERS, edit, editing_suites};
use super::{Level, Suite};

/// More than a server allows a ticket's age to be off, and less than a ticket lives.
const STALENESS: Duration = Duration::from_secs(200);

/// ring's algorithms. They include no post-quantum key share, so a ClientHello fits one small datagram.
#[allow(deprecated, reason = "rustls steers towards post-quantum key exchange, which test traffic has no need of")]
pub fn crypto_provider() -> CryptoProvider {
    // A ClientHello has a share for the first group only, so that is the cheapest. Offered P-384, a rustls server asks
    // for it at the cost of a round trip; P-256 is the group that every TLS 1.3 server must have.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
    CryptoProvider { kx_groups, ..rustls::crypto::ring::default_provider() }
}

/// A certificate chain and its key.
#[derive(Debug, Clone)]
pub struct Identity(Arc<CertifiedKey>);

impl Identity {
    pub fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Identity, Error> {
        Ok(Identity(CertifiedKey::from_der(chain, key, &crypto_provider())?.into()))
    }

    fn resolver(&self) -> Arc<SingleCertAndKey> {
        Arc::new(self.0.clone().into())
    }
}

/// In the order of the model's `enum Alpn`.
#[derive(Clone, Copy, Default)]
pub(super) enum Alpn {
    #[default]
    Usual,
    Absent,
    Reserved,
}

/// What a client asks for in its ClientHello, or how a server answers.
#[derive(Default)]
pub(super) struct Offer {
    pub alpn: Alpn,
    pub resumes: bool,
    pub early_data: bool,
    pub stale: bool,
    pub lacks_share: bool,
    pub rejects_early_data: bool,
    /// A server shows this instead of its own.
    pub identity: Option<Identity>,
    pub edits: Edits,
}

impl Offer {
    /// Whether no sound answer to it exists, so that TLS will refuse a server that goes on.
    pub fn is_hopeless(&self) -> bool {
        let Edits { parameters_in, offers_tls13, .. } = self.edits;
        parameters_in != TRANSPORT_PARAMETERS || !offers_tls13 || matches!(self.alpn, Alpn::Reserved)
    }
}

/// A connection's configuration, which holds the tickets that the next one may use.
#[derive(Clone)]
pub(super) enum Tickets {
    Client(ClientConfig),
    Server(ServerConfig),
}

pub(super) struct Tls {
    connection: Connection,
    secrets: Arc<Secrets>,
    /// The level at which TLS writes next.
    writing: Level,
    pub tickets: Tickets,
}

fn configure(settings: &Settings, offer: &Offer) -> Result<Tickets, Error> {
    let mut provider = CryptoProvider { cipher_suites: editing_suites(), ..crypto_provider() };
    if offer.lacks_share {
        provider.kx_groups.insert(0, &ReservedGroup);
    }
    let provider = Arc::new(provider);
    let versions = [&rustls::version::TLS13];
    let resolver = offer.identity.as_ref().or(settings.identity.as_ref()).map(Identity::resolver);
    if settings.side == Side::Server {
        let resolver = resolver.ok_or(Error::General("a server needs a certificate".into()))?;
        let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&versions)?;
        return Ok(Tickets::Server(builder.with_no_client_auth().with_cert_resolver(resolver)));
    }
    let clock = Arc::new(Stopped(UnixTime::now()));
    let builder = ClientConfig::builder_with_details(provider.clone(), clock).with_protocol_versions(&versions)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(provider)));
    Ok(Tickets::Client(match resolver {
        Some(resolver) => builder.with_client_cert_resolver(resolver),
        None => builder.with_no_client_auth(),
    }))
}

impl Tls {
    pub fn new(settings: &Settings, earlier: Option<Tickets>, offer: &Offer, parameters: &[u8]) -> Result<Tls, Error> {
        let earlier = earlier.filter(|_| offer.resumes || settings.side == Side::Server);
        let (tickets, secrets) =
            (earlier.map_or_else(|| configure(settings, offer), Ok)?, Arc::new(Secrets::default()));
        let alpn = match offer.alpn {
            Alpn::Usual => settings.alpn.iter().map(|name| name.as_bytes().to_vec()).collect(),
            Alpn::Absent => Vec::new(),
            Alpn::Reserved => vec![GREASE.to_vec()],
        };
        let parameters = [&offer.edits.write(), parameters].concat();
        // Only the keys that rustls derives depend on the version, and those are not used.
        let connection = match tickets.clone() {
            Tickets::Client(mut config) => {
                (config.alpn_protocols, config.key_log) = (alpn, secrets.clone());
                config.enable_early_data = offer.early_data;
                if let Some(issued) = config.time_provider.current_time().filter(|_| offer.stale) {
                    let later = Duration::from_secs(issued.as_secs()) + STALENESS;
                    config.time_provider = Arc::new(Stopped(UnixTime::since_unix_epoch(later)));
                }
                ClientConnection::new(config.into(), Version::V1, settings.server_name.clone(), parameters)?.into()
            }
            Tickets::Server(mut config) => {
                (config.alpn_protocols, config.key_log) = (alpn, secrets.clone());
                config.max_early_data_size = if offer.rejects_early_data { 0 } else { u32::MAX };
                ServerConnection::new(config.into(), Version::V1, parameters)?.into()
            }
        };
        Ok(Tls { connection, secrets, writing: Level::Initial, tickets })
    }

    pub fn read(&mut self, level: Level, bytes: &[u8]) -> Result<(), Error> {
        self.connection
            .read_hs_in_space(bytes, [Space::Initial, Space::Handshake, Space::ApplicationData][level.space()])
    }

    /// The next bytes to send, and their level.
    pub fn write(&mut self) -> Option<(Level, Vec<u8>)> {
        loop {
            let (level, mut bytes) = (self.writing, Vec::new());
            let change = self.connection.write_hs(&mut bytes);
            self.writing = match change {
                Some(KeyChange::Handshake { .. }) => Level::Handshake,
                Some(KeyChange::OneRtt { .. }) => Level::OneRtt,
                None => level,
            };
            if !bytes.is_empty() || change.is_none() {
                return (!bytes.is_empty()).then(|| (level, edit(&bytes).unwrap_or(bytes)));
            }
        }
    }

    /// The secrets that have appeared since the last call.
    pub fn take_secrets(&mut self) -> Vec<(Side, Level, Vec<u8>)> {
        std::mem::take(&mut self.secrets.lock().fresh)
    }

    pub fn key_log(&self) -> String {
        self.secrets.lock().lines.clone()
    }

    pub fn suite(&self) -> Option<Suite> {
        Suite::from_id(u16::from(self.connection.negotiated_cipher_suite()?.suite()).into())
    }

    pub fn alpn(&self) -> Option<&[u8]> {
        self.connection.alpn_protocol()
    }

    /// Whether the peer's Finished has been read.
    pub fn is_complete(&self) -> bool {
        !self.connection.is_handshaking()
    }
}

#[derive(Debug, Default)]
struct Secrets(Mutex<Logged>);

#[derive(Debug, Default)]
struct Logged {
    fresh: Vec<(Side, Level, Vec<u8>)>,
    lines: String,
}

impl Secrets {
    fn lock(&self) -> MutexGuard<'_, Logged> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl KeyLog for Secrets {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        // Writes only if SSLKEYLOGFILE is set.
        static FILE: LazyLock<KeyLogFile> = LazyLock::new(KeyLogFile::new);
        FILE.log(label, client_random, secret);

        let (side, level) = match label {
            "CLIENT_EARLY_TRAFFIC_SECRET" => (Side::Client, Level::ZeroRtt),
            "CLIENT_HANDSHAKE_TRAFFIC_SECRET" => (Side::Client, Level::Handshake),
            "SERVER_HANDSHAKE_TRAFFIC_SECRET" => (Side::Server, Level::Handshake),
            "CLIENT_TRAFFIC_SECRET_0" => (Side::Client, Level::OneRtt),
            "SERVER_TRAFFIC_SECRET_0" => (Side::Server, Level::OneRtt),
            _ => return,
        };
        let mut logged = self.lock();
        logged.fresh.push((side, level, secret.to_vec()));
        logged.lines += &format!("{label} {} {}\n", hex::encode(client_random), hex::encode(secret));
    }
}

/// Servers under test have certificates of every kind, and nothing secret is sent to them.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

type Signed = Result<HandshakeSignatureValid, Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Signed {
        Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
    }

    fn verify_tls13_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Signed {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
