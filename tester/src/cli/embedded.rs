//! `margay embedded`.

use std::io::{self, Write};
use std::net::{SocketAddr, UdpSocket};

use margay::embedded::{ping_pong, quinn, quinn_client};

use super::arguments::{Embedded, PingPong};
use super::{Failure, block_on};

pub fn run(program: &Embedded) -> Result<u8, Failure> {
    let stopped = |error: io::Error| Failure::Untested(format!("ping_pong stopped: {error}"));
    match program {
        Embedded::Quinn { address, retry, rotate, cert, key } => block_on(async {
            let bind = |address| quinn::Server::bind(address, cert.as_deref().zip(key.as_deref()), *rotate);
            let server = listening(*address, bind, quinn::Server::address)?;
            server.serve(*retry).await;
            Ok(0)
        }),
        Embedded::QuinnClient { url, ca, migrate } => block_on(async {
            let size = quinn_client::fetch_twice(url, ca, *migrate).await;
            let size = size.map_err(|error| Failure::Untested(format!("cannot fetch {url}: {error}")))?;
            writeln!(anstream::stdout(), "{size} bytes from {url}")?;
            Ok(0)
        }),
        Embedded::PingPongServer(PingPong { address, variant }) => {
            let socket = listening(*address, UdpSocket::bind, UdpSocket::local_addr)?;
            Err(stopped(ping_pong::serve(&socket, *variant)))
        }
        Embedded::PingPongClient(PingPong { address, variant }) => {
            let pongs = ping_pong::ping(*address, *variant).map_err(stopped)?;
            writeln!(anstream::stdout(), "{pongs} PONGs from {address}")?;
            Ok(u8::from(pongs < ping_pong::ROUNDS))
        }
    }
}

fn listening<S>(
    address: SocketAddr,
    bind: impl FnOnce(SocketAddr) -> io::Result<S>,
    bound_to: impl FnOnce(&S) -> io::Result<SocketAddr>,
) -> Result<S, Failure> {
    let cannot = |error| Failure::Usage(format!("cannot listen on {address}: {error}"));
    let server = bind(address).map_err(cannot)?;
    writeln!(anstream::stdout(), "listening on {}", bound_to(&server).map_err(cannot)?)?;
    Ok(server)
}
