//! A client on quinn that fetches one page over h3, and then fetches it again on a resumed connection.

use std::error::Error;
use std::net::{SocketAddr, UdpSocket};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use margay_shims::link::local_address_for;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ClientConfig, Connection, Endpoint};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::quinn::transport;
use crate::target::Target;

/// How long after its start a client that migrates does so.
const MIGRATION_DELAY: Duration = Duration::from_millis(100);

type Fetched<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Returns the size of the second response. `authority` is a PEM file with the certificates to trust.
pub async fn fetch_twice(url: &str, authority: &Path, migrate: bool) -> Fetched<usize> {
    let Target { addresses, host, .. } = Target::parse(url, None)?;
    let server = *addresses.first().ok_or("the host has no address")?;
    let mut endpoint = Endpoint::client(local_address_for(server))?;
    endpoint.set_default_client_config(configuration(authority)?);
    if migrate {
        tokio::spawn(move_later(endpoint.clone(), server));
    }
    let fetched = async {
        fetch(endpoint.connect(server, &host)?.await?, url).await?;
        match endpoint.connect(server, &host)?.into_0rtt() {
            Ok((connection, accepted)) => {
                let mut early = Box::pin(fetch(connection.clone(), url));
                tokio::select! {
                    biased;
                    // quinn discards the streams of rejected 0-RTT, and h3 would close on seeing that or on being dropped.
                    false = accepted => fetch(connection, url).await,
                    fetched = &mut early => fetched,
                }
            }
            Err(connecting) => fetch(connecting.await?, url).await,
        }
    };
    let fetched = fetched.await;
    endpoint.wait_idle().await;
    fetched
}

fn configuration(authority: &Path) -> Fetched<ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(authority)? {
        roots.add(certificate?)?;
    }
    let mut tls = rustls::ClientConfig::builder_with_provider(Arc::new(margay_shims::quic::crypto_provider()))
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots)
        .with_no_client_auth();
    (tls.alpn_protocols, tls.enable_early_data) = (vec![b"h3".into()], true);
    tls.key_log = Arc::new(rustls::KeyLogFile::new());
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls)?));
    config.transport_config(transport().into());
    Ok(config)
}

async fn move_later(endpoint: Endpoint, server: SocketAddr) -> Fetched<()> {
    tokio::time::sleep(MIGRATION_DELAY).await;
    Ok(endpoint.rebind(UdpSocket::bind(local_address_for(server))?)?)
}

async fn fetch(connection: Connection, url: &str) -> Fetched<usize> {
    let (mut driver, mut requests) = h3::client::new(h3_quinn::Connection::new(connection)).await?;
    let exchange = async move {
        let mut stream = requests.send_request(http::Request::get(url).body(())?).await?;
        stream.finish().await?;
        while stream.recv_response().await?.status().is_informational() {}
        let mut size = 0;
        while let Some(data) = stream.recv_data().await? {
            size += data.remaining();
        }
        stream.recv_trailers().await?;
        Ok(size)
    };
    // The driver closes the connection: with the code of any error, or once `requests` is dropped.
    tokio::join!(exchange, driver.wait_idle()).0
}
