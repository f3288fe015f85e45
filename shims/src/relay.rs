//! Stands between clients and a server, impairs what passes, and records it.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::task::Poll;
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use tokio::sync::oneshot;

use crate::Datagram;
use crate::impaired::{Impairment, Lane};
use crate::link::local_address_for;
use crate::recording::{Passage, Recording};
use crate::udp::{Arrival, Udp};

/// Past so many bytes, datagrams are passed on but not recorded.
pub const MAX_RECORDED: usize = 256 << 20;
/// Datagrams from further addresses are dropped.
const MAX_CLIENTS: usize = 512;
/// How many datagrams are read from one socket before the others get their turn.
const BATCH: usize = 64;

/// It runs on a thread of its own, until it is finished or dropped.
pub struct Relay {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<io::Result<Recording>>,
}

struct Middle {
    front: Udp,
    server: SocketAddr,
    /// Each address of a client has a socket of its own towards the server, which therefore sees it move.
    clients: Vec<(SocketAddr, Udp)>,
    /// Each datagram goes with the position of its client.
    up: Lane<(usize, Datagram)>,
    down: Lane<(usize, Datagram)>,
    recording: Recording,
    recorded: usize,
}

impl Relay {
    /// Listens on a free port of `host`.
    pub fn start(host: IpAddr, server: SocketAddr, impairment: Impairment, seed: u64) -> io::Result<Relay> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let front = {
            let _inside = runtime.enter();
            Udp::open(SocketAddr::new(host, 0), None)
        };
        let front = match front {
            Ok(front) => front,
            Err(error) => {
                // Unlike dropping it, this is allowed inside another runtime.
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let (address, (up, down), (stop, stopped)) = (front.local, Lane::pair(impairment, seed), oneshot::channel());
        let middle =
            Middle { front, server, clients: Vec::new(), up, down, recording: Recording::default(), recorded: 0 };
        Ok(Relay { address, stop, thread: std::thread::spawn(move || runtime.block_on(middle.run(stopped))) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A pcapng with these secrets. It has all that each side sent, as if to the other directly, lost or not.
    pub fn finish(self, key_log: &str) -> io::Result<Vec<u8>> {
        drop(self.stop);
        let mut recording = self.thread.join().map_err(|_| io::Error::other("the relay has crashed"))??;
        recording.pcapng(None, key_log, None)
    }
}

impl Middle {
    async fn run(mut self, mut stopped: oneshot::Receiver<()>) -> io::Result<Recording> {
        loop {
            self.take_in()?;
            self.pass_on().await?;
            let now = SystemTime::now();
            let wait = self.up.wait(now).into_iter().chain(self.down.wait(now)).min();
            let readable = std::future::poll_fn(|context| {
                let mut sockets = self.clients.iter().map(|(_, udp)| udp).chain([&self.front]);
                if sockets.any(|udp| udp.socket.poll_recv_ready(context).is_ready()) {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            });
            tokio::select! {
                // Only a yield lets the runtime learn of the other sockets while one stays busy.
                _ = tokio::time::timeout(wait.unwrap_or(Duration::MAX), readable) => tokio::task::yield_now().await,
                _ = &mut stopped => {
                    tokio::task::yield_now().await;
                    return self.take_in().map(|()| self.recording);
                }
            }
        }
    }

    fn take_in(&mut self) -> io::Result<()> {
        let mut arrivals = Vec::new();
        for (index, (client, udp)) in self.clients.iter().enumerate() {
            let answers =
                batch(udp).map(|Arrival { datagram, passage }| (datagram, Passage { destination: *client, ..passage }));
            arrivals.extend(answers.map(|(datagram, passage)| (index, datagram, passage)));
        }
        for Arrival { datagram, passage } in batch(&self.front) {
            let index =
                self.clients.iter().position(|(client, _)| *client == passage.source).unwrap_or(self.clients.len());
            if index == self.clients.len() && index < MAX_CLIENTS {
                self.clients.push((passage.source, Udp::open(local_address_for(self.server), Some(self.server))?));
            }
            arrivals.extend((index < MAX_CLIENTS).then_some((
                index,
                datagram,
                Passage { destination: self.server, ..passage },
            )));
        }
        arrivals.sort_by_key(|(.., passage)| passage.time);
        for (index, datagram, passage) in arrivals {
            let size = datagram.bytes.len();
            self.recorded += size;
            if self.recorded <= MAX_RECORDED {
                self.recording.push(passage, &datagram);
            }
            let lane = if passage.destination == self.server { &mut self.up } else { &mut self.down };
            lane.push((index, datagram), size, passage.time);
        }
        Ok(())
    }

    /// A side that has gone away loses its datagrams, as it would without a relay.
    async fn pass_on(&mut self) -> io::Result<()> {
        while let Some((_, (index, datagram))) = self.up.pop(SystemTime::now()) {
            let udp = &mut self.clients[index].1;
            udp.mark(datagram.route.ecn)?;
            let _ = udp.socket.send(&datagram.bytes).await;
        }
        while let Some((_, (index, datagram))) = self.down.pop(SystemTime::now()) {
            self.front.mark(datagram.route.ecn)?;
            let _ = self.front.socket.send_to(&datagram.bytes, self.clients[index].0).await;
        }
        Ok(())
    }
}

/// An error only reports that an earlier datagram was refused.
fn batch(udp: &Udp) -> impl Iterator<Item = Arrival> {
    std::iter::from_fn(|| udp.try_receive(0).transpose()).take(BATCH).flatten()
}
