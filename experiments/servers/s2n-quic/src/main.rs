//! Serves one page over hq-interop with s2n-quic.

use std::error::Error;
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, SystemTime};

use aws_lc_rs::hmac;
use bytes::Bytes;
use s2n_quic::provider::{datagram, endpoint_limits, stateless_reset_token, tls};
use s2n_quic::stream::{self, PeerStream, ReceiveStream, SendStream};
use s2n_quic::{Connection, Server, application};
use s2n_quic_core::stateless_reset::Token;

/// s2n-quic drops the oldest, so they need not be read.
const QUEUED_DATAGRAMS: usize = 100;
const REQUEST_INCOMPLETE: u32 = 0x10d;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [host, port, cert, key, folder, variant] = arguments.as_slice() else {
        return Err("usage: s2n-quic-server HOST PORT CERT KEY FOLDER plain|retry".into());
    };
    let page = Bytes::from(std::fs::read(Path::new(folder).join("index.html"))?);
    // Made from the private key, so that stateless resets and tickets outlive a restart.
    let secret = hmac::Key::new(hmac::HMAC_SHA256, &std::fs::read(key)?);

    let mut tls = tls::default::Server::builder()
        .with_certificate(Path::new(cert), Path::new(key))?
        .with_application_protocols(["hq-interop"])?;
    // s2n-tls uses a key only after its time of introduction.
    let introduced = SystemTime::now() - Duration::from_secs(1);
    let ticket_key = hmac::sign(&secret, b"session tickets");
    tls.config_mut().add_session_ticket_key(b"margay", ticket_key.as_ref(), introduced)?;

    let mut limits = endpoint_limits::Default::builder();
    if variant == "retry" {
        limits = limits.with_inflight_handshake_limit(0)?;
    }
    let datagrams = datagram::default::Endpoint::builder().with_recv_capacity(QUEUED_DATAGRAMS)?.build()?;
    let mut server = Server::builder()
        .with_io(SocketAddr::new(host.parse()?, port.parse()?))?
        .with_tls(tls.build()?)?
        .with_endpoint_limits(limits.build()?)?
        .with_datagram(datagrams)?
        .with_stateless_reset_token(ResetTokens(secret))?
        .start()?;
    while let Some(connection) = server.accept().await {
        tokio::spawn(serve(connection, page.clone()));
    }
    Err("the endpoint has stopped".into())
}

async fn serve(mut connection: Connection, page: Bytes) {
    while let Ok(Some(stream)) = connection.accept().await {
        match stream {
            PeerStream::Receive(receive) => _ = tokio::spawn(drain(receive)),
            PeerStream::Bidirectional(stream) => {
                let (receive, send) = stream.split();
                tokio::spawn(respond(receive, send, page.clone()));
            }
        }
    }
}

async fn respond(mut receive: ReceiveStream, mut send: SendStream, page: Bytes) -> stream::Result<()> {
    loop {
        match receive.receive().await {
            Ok(Some(chunk)) if !chunk.contains(&b'\n') => {}
            Ok(_) => break,
            // Dropping the stream would end it as if the page were empty.
            Err(_) => return send.reset(application::Error::from(REQUEST_INCOMPLETE)),
        }
    }
    tokio::spawn(drain(receive));
    // s2n-quic resets a stopped stream by itself.
    send.send(page).await?;
    send.close().await
}

/// Reads to the end, since dropping a stream sooner would send STOP_SENDING.
async fn drain(mut receive: ReceiveStream) {
    while let Ok(Some(_)) = receive.receive().await {}
}

/// s2n-quic sends stateless resets only if it is given a way to make the same token again.
struct ResetTokens(hmac::Key);

impl stateless_reset_token::Generator for ResetTokens {
    const ENABLED: bool = true;

    fn generate(&mut self, connection_id: &[u8]) -> Token {
        let tag = hmac::sign(&self.0, &[b"stateless reset ", connection_id].concat());
        Token::from(std::array::from_fn(|index| tag.as_ref()[index]))
    }
}

impl stateless_reset_token::Provider for ResetTokens {
    type Generator = Self;
    type Error = std::convert::Infallible;

    fn start(self) -> Result<Self, Self::Error> {
        Ok(self)
    }
}
