//! Serves one page over h3 and hq-interop with quiche.

mod application;
mod endpoint;
mod retry;

use std::error::Error;
use std::net::UdpSocket;
use std::path::Path;

use endpoint::Endpoint;
use retry::Tokens;

const STREAM_WINDOW: u64 = 256 << 10;
const CONNECTION_WINDOW: u64 = 1 << 20;
const STREAMS: u64 = 100;
const IDLE_MILLISECONDS: u64 = 30_000;
/// quiche also keeps no more paths than this.
const CONNECTION_IDS: u64 = 8;
const QUEUED_DATAGRAMS: usize = 100;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [host, port, cert, key, folder, variant] = arguments.as_slice() else {
        return Err("usage: quiche-server HOST PORT CERT KEY FOLDER plain|retry".into());
    };
    let page = std::fs::read(Path::new(folder).join("index.html"))?;
    let socket = UdpSocket::bind((host.as_str(), port.parse()?))?;
    let tokens = (variant == "retry").then(Tokens::new);
    Ok(Endpoint::new(socket, configuration(cert, key)?, tokens, page)?.serve()?)
}

fn configuration(cert: &str, key: &str) -> quiche::Result<quiche::Config> {
    let mut config = quiche::Config::new(quiche::PROTOCOL_VERSION)?;
    config.load_cert_chain_from_pem_file(cert)?;
    config.load_priv_key_from_pem_file(key)?;
    config.set_application_protos(&[b"h3", b"hq-interop"])?;
    config.set_max_idle_timeout(IDLE_MILLISECONDS);
    config.set_initial_max_data(CONNECTION_WINDOW);
    config.set_initial_max_stream_data_bidi_local(STREAM_WINDOW);
    config.set_initial_max_stream_data_bidi_remote(STREAM_WINDOW);
    config.set_initial_max_stream_data_uni(STREAM_WINDOW);
    config.set_initial_max_streams_bidi(STREAMS);
    config.set_initial_max_streams_uni(STREAMS);
    config.set_active_connection_id_limit(CONNECTION_IDS);
    config.enable_early_data();
    config.enable_dgram(true, QUEUED_DATAGRAMS, QUEUED_DATAGRAMS);
    // Each datagram is sent as soon as quiche has made it.
    config.enable_pacing(false);
    Ok(config)
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut bytes).expect("the system has randomness");
    bytes
}
