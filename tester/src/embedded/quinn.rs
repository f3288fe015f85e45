//! A server on quinn that answers every request, in h3 or hq-interop, with one page. It reads all of a POST first.

use std::error::Error;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quinn::crypto::rustls::{HandshakeData, QuicServerConfig};
use quinn::{
    Connection, Endpoint, EndpointConfig, Incoming, RecvStream, SendStream, ServerConfig, TokioRuntime, TransportConfig,
};
use quinn_proto::RandomConnectionIdGenerator;

use crate::implementation::{page, self_signed};
use crate::protocol::read_pem;

/// quinn's default is no limit at all, which would leave nothing to test.
const CONNECTION_WINDOW: u32 = 4 << 20;
/// Small enough that one packet can go past it.
const MAX_DATAGRAM_FRAME: usize = 1000;
/// Enough that no ticket of a run is forgotten before its case uses it.
const SESSIONS: usize = 8192;
const MAX_REQUEST: usize = 4096;
const ID_LIFETIME: Duration = Duration::from_millis(50);

type Served = Result<(), Box<dyn Error + Send + Sync>>;

pub(super) fn transport() -> TransportConfig {
    let mut transport = TransportConfig::default();
    transport.receive_window(CONNECTION_WINDOW.into()).datagram_receive_buffer_size(Some(MAX_DATAGRAM_FRAME));
    transport
}

pub struct Server {
    endpoint: Endpoint,
}

impl Server {
    /// Must be called inside a tokio runtime. `files` hold a certificate chain and its key; without them it makes its own.
    /// With `rotate`, its connection IDs expire.
    pub fn bind(address: SocketAddr, files: Option<(&Path, &Path)>, rotate: bool) -> io::Result<Server> {
        let (chain, key) = match files {
            Some((certificate, key)) => read_pem(certificate, key).map_err(io::Error::other)?,
            None => self_signed().map(|made| (vec![made.cert.into()], made.signing_key.into()))?,
        };
        let mut tls = rustls::ServerConfig::builder_with_provider(Arc::new(margay_shims::quic::crypto_provider()))
            .with_protocol_versions(&[&rustls::version::TLS13])
            .and_then(|tls| tls.with_no_client_auth().with_single_cert(chain, key))
            .map_err(io::Error::other)?;
        tls.alpn_protocols = vec![b"h3".into(), b"hq-interop".into()];
        tls.key_log = Arc::new(rustls::KeyLogFile::new());
        tls.max_early_data_size = u32::MAX;
        tls.session_storage = rustls::server::ServerSessionMemoryCache::new(SESSIONS);

        let mut config =
            ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(io::Error::other)?));
        config.transport_config(transport().into());
        let mut settings = EndpointConfig::default();
        if rotate {
            settings.cid_generator(|| Box::new(*RandomConnectionIdGenerator::default().set_lifetime(ID_LIFETIME)));
        }
        Ok(Server {
            endpoint: Endpoint::new(settings, Some(config), UdpSocket::bind(address)?, Arc::new(TokioRuntime))?,
        })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.endpoint.local_addr()
    }

    /// With `retry`, every client must first prove its address.
    pub async fn serve(self, retry: bool) {
        let page = Bytes::from(page());
        while let Some(incoming) = self.endpoint.accept().await {
            if retry && incoming.may_retry() {
                let _ = incoming.retry();
            } else {
                tokio::spawn(connection(incoming, page.clone()));
            }
        }
    }
}

async fn connection(incoming: Incoming, page: Bytes) -> Served {
    let connection = incoming.await?;
    let handshake = connection.handshake_data().and_then(|data| data.downcast::<HandshakeData>().ok());
    match handshake.and_then(|data| data.protocol).as_deref() {
        Some(b"h3") => h3_connection(connection, page).await,
        _ => loop {
            let (send, receive) = connection.accept_bi().await?;
            tokio::spawn(hq_request(send, receive, page.clone()));
        },
    }
}

async fn h3_connection(connection: Connection, page: Bytes) -> Served {
    let mut h3 = h3::server::Connection::new(h3_quinn::Connection::new(connection)).await?;
    while let Some(resolver) = h3.accept().await? {
        let page = page.clone();
        tokio::spawn(async move {
            let (request, mut stream) = resolver.resolve_request().await?;
            if request.method() == http::Method::POST {
                let content = async {
                    while stream.recv_data().await?.is_some() {}
                    stream.recv_trailers().await
                };
                // A stream that is merely dropped would end cleanly, with no response.
                content.await.inspect_err(|_| stream.stop_stream(h3::error::Code::H3_REQUEST_INCOMPLETE))?;
            }
            stream.stop_sending(h3::error::Code::H3_NO_ERROR);
            stream.send_response(http::Response::new(())).await?;
            if request.method() != http::Method::HEAD {
                stream.send_data(page).await?;
            }
            stream.finish().await
        });
    }
    Ok(())
}

async fn hq_request(mut send: SendStream, mut receive: RecvStream, page: Bytes) -> Served {
    // quinn resets a stopped stream when its handle is dropped.
    tokio::select! {
        request = receive.read_to_end(MAX_REQUEST) => drop(request?),
        _ = send.stopped() => return Ok(()),
    }
    Ok(send.write_chunk(page).await?)
}
