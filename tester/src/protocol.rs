//! Chooses the shim for a model, and sets it up.

use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use margay_models::{Model, Side};
use margay_shims::{Mismatch, Shim, plain, quic};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};

use crate::target::Target;

pub const DEFAULT_ALPN: [&str; 2] = ["h3", "hq-interop"];
/// The one protocol with a shim of its own. Any other is plain messages in UDP datagrams.
const QUIC: &str = "quic";

/// A request goes out in one packet.
const MAX_PATH: usize = 700;
const MAX_ALPN_BYTES: usize = 255;

/// What to say to a QUIC peer.
#[derive(Debug, Clone)]
pub struct Greeting {
    /// The side that margay plays.
    pub side: Side,
    pub alpn: Vec<String>,
    pub server_name: String,
    pub port: u16,
    pub path: String,
    pub identity: Option<quic::Identity>,
    pub discredited: Vec<quic::Identity>,
}

impl Greeting {
    /// The usual one.
    pub fn of(side: Side) -> Greeting {
        let (alpn, server_name) = (DEFAULT_ALPN.map(String::from).into(), "localhost".into());
        Greeting { side, alpn, server_name, port: 0, path: "/".into(), identity: None, discredited: Vec::new() }
    }

    pub fn to(self, Target { addresses, host, path }: &Target) -> Greeting {
        let port = addresses.first().map_or(0, SocketAddr::port);
        Greeting { server_name: host.clone(), port, path: path.clone().unwrap_or(self.path), ..self }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ProtocolError {
    #[error(transparent)]
    Model(#[from] Mismatch),
    #[error("`{0}` is not a server name; give a DNS name or an IP address with --sni")]
    ServerName(String),
    #[error(
        "a path starts with `/`, has at most {MAX_PATH} bytes, and has its spaces and other special characters %-encoded"
    )]
    Path,
    #[error("--alpn takes names that are not empty and have at most {MAX_ALPN_BYTES} bytes together")]
    Alpn,
    #[error("cannot use {0}: {1}")]
    Identity(String, String),
}

/// Makes one end of a new connection.
pub type Dialer = Rc<dyn Fn() -> Box<dyn Shim>>;

pub fn dialer(model: &Arc<Model>, greeting: &Greeting) -> Result<Dialer, ProtocolError> {
    let Greeting { side, alpn, server_name: name, port, path, identity, discredited } = greeting.clone();
    if model.protocol != QUIC {
        let format = Arc::new(plain::Format::new(model.clone())?);
        return Ok(Rc::new(move || Box::new(plain::Endpoint::new(format.clone(), side))));
    }
    if !path.starts_with('/') || path.len() > MAX_PATH || !path.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(ProtocolError::Path);
    }
    if alpn.iter().any(String::is_empty) || alpn.iter().map(String::len).sum::<usize>() > MAX_ALPN_BYTES {
        return Err(ProtocolError::Alpn);
    }
    let authority = if name.contains(':') { format!("[{name}]:{port}") } else { format!("{name}:{port}") };
    let settings = Arc::new(quic::Settings {
        words: Arc::new(quic::Vocabulary::new(model.clone())?),
        side,
        alpn,
        server_name: ServerName::try_from(name.clone()).map_err(|_| ProtocolError::ServerName(name))?,
        request: Arc::new(quic::Request::new(&authority, &path)),
        identity,
        discredited,
    });
    Ok(Rc::new(move || Box::new(quic::Endpoint::new(settings.clone()))))
}

/// Reads a certificate chain and its key, both in PEM.
pub fn read_identity(certificate: &Path, key: &Path) -> Result<quic::Identity, ProtocolError> {
    let (chain, key) = read_pem(certificate, key)?;
    quic::Identity::new(chain, key).map_err(|error| unusable(certificate, &error))
}

pub(crate) fn read_pem(
    certificate: &Path,
    key: &Path,
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), ProtocolError> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unusable(certificate, &error))?;
    Ok((chain, PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, &error))?))
}

fn unusable(path: &Path, error: &dyn std::error::Error) -> ProtocolError {
    ProtocolError::Identity(path.display().to_string(), error.to_string())
}

/// Checks that the model declares what its shim needs.
pub fn check_fit(model: &Arc<Model>) -> Result<(), ProtocolError> {
    Ok(match model.protocol == QUIC {
        true => quic::Vocabulary::new(model.clone()).map(drop),
        false => plain::Format::new(model.clone()).map(drop),
    }?)
}
