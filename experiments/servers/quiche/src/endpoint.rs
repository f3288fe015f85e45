//! All that quiche leaves to its user below the application: the socket, timers, routing and admission.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use quiche::{Config, Connection, ConnectionId, Header, MIN_CLIENT_INITIAL_LEN, RecvInfo, RetryConnectionIds, Type};

use crate::application::Application;
use crate::random;
use crate::retry::{Token, Tokens};

/// quiche has 128 bytes for its transport parameters, which after a Retry hold two of our IDs and one of the client's.
const ID_BYTES: usize = 8;
/// The shortest Destination Connection ID that a client may start with (RFC 9000 §7.2).
const MIN_FIRST_ID_BYTES: usize = 8;
const MAX_RECEIVED: usize = 65_535;
const MAX_SENT: usize = 1_500;
/// A socket refuses a time-out of zero.
const MIN_WAIT: Duration = Duration::from_micros(1);

pub struct Endpoint {
    socket: UdpSocket,
    local: SocketAddr,
    config: Config,
    /// Present if every client must first prove its address.
    tokens: Option<Tokens>,
    page: Vec<u8>,
    clients: HashMap<ClientKey, Client>,
    routes: HashMap<Vec<u8>, ClientKey>,
}

/// The first connection ID that we chose.
type ClientKey = [u8; ID_BYTES];

struct Client {
    connection: Connection,
    application: Application,
    deadline: Option<Instant>,
}

impl Endpoint {
    pub fn new(socket: UdpSocket, config: Config, tokens: Option<Tokens>, page: Vec<u8>) -> io::Result<Endpoint> {
        let local = socket.local_addr()?;
        Ok(Endpoint { socket, local, config, tokens, page, clients: HashMap::new(), routes: HashMap::new() })
    }

    pub fn serve(mut self) -> io::Result<()> {
        let mut buffer = vec![0; MAX_RECEIVED];
        loop {
            let next = self.clients.iter().filter_map(|(key, client)| Some((client.deadline?, *key))).min();
            let wait = next.map(|(deadline, _)| deadline.saturating_duration_since(Instant::now()));
            if let Some((_, key)) = next.filter(|_| wait == Some(Duration::ZERO)) {
                self.advance(key, Connection::on_timeout);
            }
            self.socket.set_read_timeout(wait.map(|wait| wait.max(MIN_WAIT)))?;
            self.socket.set_nonblocking(wait == Some(Duration::ZERO))?;
            if let Ok((length, from)) = self.socket.recv_from(&mut buffer) {
                self.receive(&mut buffer[..length], from);
            }
        }
    }

    fn receive(&mut self, datagram: &mut [u8], from: SocketAddr) {
        let full_size = datagram.len() >= MIN_CLIENT_INITIAL_LEN;
        if let Some((version, destination, source)) = long_header(datagram)
            && !quiche::version_is_supported(version)
        {
            if full_size && version != 0 {
                let (source, destination) = (ConnectionId::from_ref(source), ConnectionId::from_ref(destination));
                self.answer(from, |out| quiche::negotiate_version(&source, &destination, out));
            }
            return;
        }
        let Ok(header) = Header::from_slice(datagram, ID_BYTES) else { return };
        let key = match (self.routes.get(&*header.dcid), header.ty) {
            (_, Type::Initial) if !full_size => None,
            (None, Type::Initial) => self.admit(&header, datagram, from),
            (known, _) => known.copied(),
        };
        if let Some(key) = key {
            let info = RecvInfo { from, to: self.local };
            // On an error, quiche closes the connection by itself.
            self.advance(key, |connection| _ = connection.recv(datagram, info));
        }
    }

    fn admit(&mut self, header: &Header, datagram: &mut [u8], from: SocketAddr) -> Option<ClientKey> {
        if header.dcid.len() < MIN_FIRST_ID_BYTES {
            return None;
        }
        let key: ClientKey = random();
        let id = ConnectionId::from_ref(&key);
        self.config.set_stateless_reset_token(Some(u128::from_be_bytes(random())));
        let token = header.token.as_deref().unwrap_or_default();
        let connection = match self.tokens.as_ref().map(|tokens| (tokens, tokens.check(from, &header.dcid, token))) {
            None => quiche::accept(&id, None, self.local, from, &mut self.config),
            Some((_, Token::Valid { original_id })) => {
                let original_destination_cid = &ConnectionId::from_ref(original_id);
                let ids = RetryConnectionIds { original_destination_cid, retry_source_cid: &header.dcid };
                quiche::accept_with_retry(&id, ids, self.local, from, &mut self.config)
            }
            Some((tokens, Token::Foreign)) => {
                let token = tokens.issue(from, &id, &header.dcid);
                self.answer(from, |out| quiche::retry(&header.scid, &header.dcid, &id, &token, header.version, out));
                return None;
            }
            Some((_, Token::Invalid)) => {
                let _ = self.refuse_token(&id, datagram, from);
                return None;
            }
        };
        let client = Client { connection: connection.ok()?, application: Application::default(), deadline: None };
        self.clients.insert(key, client);
        self.routes.extend([(key.to_vec(), key), (header.dcid.to_vec(), key)]);
        Some(key)
    }

    /// A client takes only one Retry, so it is told at once (RFC 9000 §8.1.2).
    fn refuse_token(&mut self, id: &ConnectionId, datagram: &mut [u8], from: SocketAddr) -> quiche::Result<()> {
        let mut connection = quiche::accept(id, None, self.local, from, &mut self.config)?;
        connection.recv(datagram, RecvInfo { from, to: self.local })?;
        connection.close(false, quiche::WireErrorCode::InvalidToken as u64, b"")?;
        transmit(&mut connection, &self.socket, self.local);
        Ok(())
    }

    fn answer(&self, to: SocketAddr, write: impl FnOnce(&mut [u8]) -> quiche::Result<usize>) {
        let mut out = [0; MAX_SENT];
        if let Ok(length) = write(&mut out) {
            let _ = self.socket.send_to(&out[..length], to);
        }
    }

    /// Gives a connection an input, and does all that follows from it.
    fn advance(&mut self, key: ClientKey, input: impl FnOnce(&mut Connection)) {
        let Some(Client { connection, application, deadline }) = self.clients.get_mut(&key) else { return };
        input(connection);
        application.advance(connection, &self.page);
        while connection.path_event_next().is_some() {}
        while let Some(retired) = connection.retired_scid_next() {
            self.routes.remove(&*retired);
        }
        while connection.is_established() && connection.scids_left() > 0 {
            let id: [u8; ID_BYTES] = random();
            if connection.new_scid(&ConnectionId::from_ref(&id), u128::from_be_bytes(random()), false).is_err() {
                break;
            }
            self.routes.insert(id.to_vec(), key);
        }
        transmit(connection, &self.socket, self.local);
        *deadline = connection.timeout_instant();
        if connection.is_closed() {
            self.clients.remove(&key);
            self.routes.retain(|_, client| *client != key);
        }
    }
}

/// Asks for each path in turn, so that one at its amplification limit does not hold up the others.
fn transmit(connection: &mut Connection, socket: &UdpSocket, local: SocketAddr) {
    let mut out = [0; MAX_SENT];
    for peer in connection.paths_iter(local) {
        loop {
            // Given both addresses, quiche would send more than probes on a path that is not the active one.
            match connection.send_on_path(&mut out, None, Some(peer)) {
                Ok((length, info)) => _ = socket.send_to(&out[..length], info.to),
                Err(quiche::Error::Done) => break,
                Err(_) if connection.close(false, quiche::WireErrorCode::InternalError as u64, b"").is_ok() => {}
                Err(_) => break,
            }
        }
    }
}

/// The version and the Destination and Source Connection IDs, by RFC 8999 alone: quiche's parser reads on as if
/// every version were 1.
fn long_header(datagram: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (_, rest) = datagram.split_first().filter(|(first, _)| *first & 0x80 != 0)?;
    let (version, rest) = rest.split_first_chunk()?;
    let (destination, rest) = connection_id(rest)?;
    Some((u32::from_be_bytes(*version), destination, connection_id(rest)?.0))
}

fn connection_id(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first()?;
    rest.split_at_checked(usize::from(*length))
}
