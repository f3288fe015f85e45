//! A server and a client for MiniP, each sound or with one of four faults. They share no code with the model.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, SystemTime};

use margay_shims::link::MAX_DATAGRAM;

const PING: u8 = 0x01;
const PONG: u8 = 0x02;
const TIMESTAMP: u8 = 0x03;
/// How many PINGs the client sends.
pub const ROUNDS: usize = 20;
const ANSWER_TIME: Duration = Duration::from_secs(3);
/// The vulnerable variant has no room for more.
const SMALL_BUFFER: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    /// Keeps to the protocol
    Functional,
    /// Sends each datagram one to three times
    Random,
    /// Leaves the timestamp out of every fourth datagram as a client, and the whole datagram as a server
    Flaky,
    /// Sends the other side's kind of frame
    Fail,
    /// Stops on a datagram of more than 64 bytes
    Vulnerable,
}

impl Variant {
    fn send(self, socket: &UdpSocket, to: SocketAddr, kind: u8, data: &[u8], turn: usize) -> io::Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let kind_sent = if self == Variant::Fail { PING + PONG - kind } else { kind };
        let datagram = [&[kind_sent], data, &[TIMESTAMP], &now.to_le_bytes()].concat();
        let (copies, length) = match self {
            Variant::Random => (rand::random_range(1..=3), datagram.len()),
            Variant::Flaky if turn % 4 == 3 => (usize::from(kind == PING), 1 + data.len()),
            _ => (1, datagram.len()),
        };
        (0..copies).try_for_each(|_| socket.send_to(&datagram[..length], to).map(drop))
    }

    /// The data of a sound datagram of this kind, and where any datagram came from.
    fn receive(self, socket: &UdpSocket, kind: u8) -> io::Result<(Option<[u8; 4]>, SocketAddr)> {
        let mut buffer = [0; MAX_DATAGRAM];
        let (length, from) = socket.recv_from(&mut buffer)?;
        if self == Variant::Vulnerable && length > SMALL_BUFFER {
            return Err(io::Error::other(format!("{length} bytes overflowed a buffer of {SMALL_BUFFER}")));
        }
        match buffer[..length] {
            [first, a, b, c, d, TIMESTAMP, _, _, _, _, _, _, _, _] if first == kind => Ok((Some([a, b, c, d]), from)),
            _ => Ok((None, from)),
        }
    }
}

/// Serves until something goes wrong.
pub fn serve(socket: &UdpSocket, variant: Variant) -> io::Error {
    // Counted for each client, so that one client's luck does not depend on the others.
    let mut turns = vec![0u8; 1 << 16];
    let mut answer = || {
        if let (Some(data), client) = variant.receive(socket, PING)? {
            let turn = &mut turns[usize::from(client.port())];
            variant.send(socket, client, PONG, &data, (*turn).into())?;
            *turn = turn.wrapping_add(1);
        }
        Ok(())
    };
    loop {
        if let Err(error) = answer() {
            return error;
        }
    }
}

/// Pings a server, and says how many PONGs came.
pub fn ping(server: SocketAddr, variant: Variant) -> io::Result<usize> {
    let socket = UdpSocket::bind(margay_shims::link::local_address_for(server))?;
    socket.set_read_timeout(Some(ANSWER_TIME))?;
    for turn in 0..ROUNDS {
        variant.send(&socket, server, PING, b"ping", turn)?;
        match variant.receive(&socket, PONG) {
            Ok((Some(_), _)) => {}
            Err(error) if !matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                return Err(error);
            }
            _ => return Ok(turn),
        }
    }
    Ok(ROUNDS)
}
