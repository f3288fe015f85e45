//! QUIC servers with a planted fault, made of the shim's own endpoint, which by itself ignores every error.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use margay_models::{Blobs, Event, Model, Side};
use margay_shims::quic::{Endpoint, Identity, Request, Settings, Vocabulary};
use margay_shims::{Io, Shim};

pub const PROTOCOL_VIOLATION: u64 = 0x0a;
/// A HEADERS frame with the status 200.
pub const OK: &str = "01030000d9";

/// What a fake server may look at and do after each event from its client.
pub struct Turn<'a> {
    model: &'a Model,
    pub endpoint: &'a mut Endpoint,
    event: &'a Event,
    pub blobs: &'a mut Blobs,
    /// Zero at first, and kept for the connection.
    pub memory: &'a mut u64,
}

impl Turn<'_> {
    pub fn is(&self, name: &str) -> bool {
        self.model.is_a(self.event.kind, self.model.event_named(name).unwrap())
    }

    pub fn field(&self, name: &str) -> u64 {
        self.event.fields[self.model[self.event.kind].field_named(name).unwrap()]
    }

    /// Sends a frame in a 1-RTT packet.
    pub fn send(&mut self, name: &str, fields: &[(&str, u64)]) {
        let mut event = Event::blank(self.model, self.model.event_named(name).unwrap(), Side::Server);
        for (field, value) in [("level", 3)].iter().chain(fields) {
            event.fields[self.model[event.kind].field_named(field).unwrap()] = *value;
        }
        self.endpoint.send(&event, self.blobs).unwrap();
    }

    /// Adds bytes, given in hexadecimal, to a stream.
    pub fn write(&mut self, id: u64, bytes: &str, fin: bool) {
        let data = self.blobs.intern(&hex::decode(bytes).unwrap());
        self.send("h3_bytes", &[("id", id), ("data", data), ("fin", fin.into())]);
    }

    pub fn close(&mut self, code: u64) {
        if !self.endpoint.has_closed() {
            self.send("connection_close", &[("code", code)]);
        }
    }
}

/// An endpoint that neither grants credit nor resets streams, since either could make a client's fault legal.
fn passive(settings: &Arc<Settings>) -> Endpoint {
    let (mut endpoint, [granting_credit, resetting_streams]) = (Endpoint::new(settings.clone()), [2, 5]);
    for chore in [granting_credit, resetting_streams] {
        endpoint.act("stop", &[chore]).unwrap();
    }
    endpoint.proceed();
    endpoint
}

/// Also serves each request at its end.
pub fn start(behave: impl Fn(&mut Turn) + Send + 'static) -> SocketAddr {
    start_bare(move |turn| {
        behave(turn);
        if turn.is("h3_end") && turn.field("id").is_multiple_of(4) && !turn.endpoint.has_closed() {
            turn.write(turn.field("id"), OK, true);
        }
    })
}

/// Serves for as long as the test process lives.
pub fn start_bare(behave: impl Fn(&mut Turn) + Send + 'static) -> SocketAddr {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    let model = Arc::new(Model::load(Vec::new()).unwrap());
    let certified = margay::implementation::self_signed().unwrap();
    let settings = Arc::new(Settings {
        words: Arc::new(Vocabulary::new(model.clone()).unwrap()),
        side: Side::Server,
        alpn: vec!["h3".into()],
        server_name: "localhost".try_into().unwrap(),
        request: Arc::new(Request::default()),
        discredited: Vec::new(),
        identity: Some(Identity::new(vec![certified.cert.into()], certified.signing_key.into()).unwrap()),
    });
    std::thread::spawn(move || {
        let (start, mut buffer) = (Instant::now(), [0; 2048]);
        let mut connections: HashMap<SocketAddr, (Endpoint, Blobs, u64)> = HashMap::new();
        socket.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        loop {
            let mut events = Vec::new();
            if let Ok((length, client)) = socket.recv_from(&mut buffer) {
                let new = || (passive(&settings), Blobs::default(), 0);
                let (endpoint, blobs, memory) = connections.entry(client).or_insert_with(new);
                let datagram = buffer[..length].to_vec().into();
                endpoint.receive(&datagram, &mut Io { now: start.elapsed(), blobs, events: &mut events });
                events.iter().for_each(|event| behave(&mut Turn { model: &model, endpoint, event, blobs, memory }));
            }
            for (client, (endpoint, blobs, _)) in &mut connections {
                while let Some(datagram) =
                    endpoint.transmit(&mut Io { now: start.elapsed(), blobs, events: &mut events })
                {
                    let _ = socket.send_to(&datagram.bytes, client);
                }
            }
            connections.retain(|_, (endpoint, ..)| !endpoint.has_closed() && endpoint.ending().is_none());
        }
    });
    address
}
