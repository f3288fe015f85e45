//! Servers on loopback whose behaviour a test gives: on raw UDP, or around the shim's own endpoint.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use margay_models::{Blobs, Event, Model, Side};
use margay_shims::quic::{Endpoint, Identity, Request, Settings, Vocabulary};
use margay_shims::wire::Writer;
use margay_shims::{Io, Shim};

/// How often each client gets a turn with no datagram.
const TICK: Duration = Duration::from_millis(2);

/// Stops when dropped.
pub struct Server {
    pub address: SocketAddr,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// `accept` makes a handler for each client, which turns a datagram, or a tick, into the datagrams to send.
    pub fn raw<H>(mut accept: impl FnMut() -> H + Send + 'static) -> Server
    where
        H: FnMut(Option<&[u8]>) -> Vec<Vec<u8>>,
    {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(TICK)).unwrap();
        let (address, stop) = (socket.local_addr().unwrap(), Arc::new(AtomicBool::new(false)));
        let stopped = stop.clone();
        let serve = move || {
            let (mut clients, mut buffer) = (HashMap::new(), vec![0; 65_535]);
            // A datagram that cannot be sent is one more that is lost.
            let send = |datagrams: Vec<Vec<u8>>, to| datagrams.iter().for_each(|one| drop(socket.send_to(one, to)));
            while !stopped.load(Ordering::Relaxed) {
                match socket.recv_from(&mut buffer) {
                    Ok((size, from)) => {
                        send(clients.entry(from).or_insert_with(&mut accept)(Some(&buffer[..size])), from)
                    }
                    Err(_) => clients.iter_mut().for_each(|(to, handler)| send(handler(None), *to)),
                }
            }
        };
        Server { address, stop, thread: Some(std::thread::spawn(serve)) }
    }

    /// `handle` is given each connection after every datagram and tick, and says what to send.
    pub fn quic(handle: impl Fn(&mut Connection) -> Vec<Vec<u8>> + Copy + Send + 'static) -> Server {
        let model = Arc::new(Model::load(Vec::new()).unwrap());
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let settings = Arc::new(Settings {
            words: Vocabulary::new(model.clone()).unwrap().into(),
            side: Side::Server,
            alpn: vec!["h3".into()],
            server_name: "localhost".try_into().unwrap(),
            request: Request::default().into(),
            discredited: Vec::new(),
            identity: Some(Identity::new(vec![made.cert.into()], made.signing_key.into()).unwrap()),
        });
        Server::raw(move || {
            let mut connection = Connection {
                endpoint: Endpoint::new(settings.clone()),
                model: model.clone(),
                blobs: Blobs::default(),
                events: Vec::new(),
                start: Instant::now(),
                turn: 0,
            };
            connection.endpoint.proceed();
            move |datagram: Option<&[u8]>| {
                if let Some(datagram) = datagram {
                    connection.drive(|endpoint, io| endpoint.receive(&datagram.to_vec().into(), io));
                }
                if connection.endpoint.ending().is_some() { Vec::new() } else { handle(&mut connection) }
            }
        })
    }

    /// Conforms until a client sends a request, and from then on calls `misbehave` for `turns` turns.
    pub fn after_request(turns: u64, misbehave: impl Fn(&mut Connection) + Copy + Send + 'static) -> Server {
        Server::quic(move |connection| {
            if connection.turn < turns && (connection.turn > 0 || connection.has_request()) {
                misbehave(connection);
                connection.turn += 1;
            }
            connection.flush()
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let ended = self.thread.take().map(JoinHandle::join);
        assert!(std::thread::panicking() || matches!(ended, Some(Ok(()))), "the server panicked");
    }
}

pub struct Connection {
    endpoint: Endpoint,
    model: Arc<Model>,
    blobs: Blobs,
    /// The client's events.
    events: Vec<Event>,
    start: Instant,
    /// For a handler to count with.
    pub turn: u64,
}

impl Connection {
    fn drive<T>(&mut self, step: impl FnOnce(&mut Endpoint, &mut Io) -> T) -> T {
        let mut events = Vec::new();
        let result = step(
            &mut self.endpoint,
            &mut Io { now: self.start.elapsed(), blobs: &mut self.blobs, events: &mut events },
        );
        self.events.extend(events.into_iter().filter(|event| event.from == Side::Client));
        result
    }

    pub fn flush(&mut self) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.drive(|endpoint, io| endpoint.transmit(io))).map(|sent| sent.bytes).collect()
    }

    /// This field of each such event from the client.
    fn values(&self, name: &str, field: &str) -> impl Iterator<Item = u64> {
        let kind = self.model.event_named(name).unwrap();
        let field = self.model[kind].field_named(field).unwrap();
        self.events.iter().filter(move |event| event.kind == kind).map(move |event| event.fields[field])
    }

    fn has_request(&self) -> bool {
        self.values("stream", "id").any(|id| id == 0)
    }

    /// The Source Connection ID of the client's first Initial.
    pub fn client_id(&self) -> Vec<u8> {
        self.blobs.get(self.values("initial_packet", "scid").next().unwrap()).to_vec()
    }

    /// Queues an event with these numbers and these bytes, and zeros in its other fields.
    pub fn send(&mut self, name: &str, numbers: &[(&str, u64)], strings: &[(&str, &[u8])]) {
        let kind = self.model.event_named(name).unwrap();
        let mut event = Event::blank(&self.model, kind, Side::Server);
        let strings = strings.iter().map(|(field, bytes)| (*field, self.blobs.intern(bytes)));
        for (field, value) in strings.chain(numbers.iter().copied()) {
            event.fields[self.model[kind].field_named(field).unwrap()] = value;
        }
        self.endpoint.send(&event, &self.blobs).unwrap();
    }

    /// Queues a 1-RTT packet with exactly this payload.
    pub fn send_payload(&mut self, payload: &[u8]) {
        self.send("unknown_frame", &[("level", 3), ("type", payload[0].into())], &[("rest", &payload[1..])]);
    }

    /// Stops acknowledging and sending again, so that the client has only what the handler sends.
    pub fn neglect(&mut self) {
        for chore in 0..2 {
            self.endpoint.act("stop", &[chore]).unwrap();
        }
    }
}

pub fn varints(values: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|value| bytes.varint(*value));
    bytes
}
