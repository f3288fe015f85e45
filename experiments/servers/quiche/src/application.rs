//! Reads the requests of one connection, and sends the page as fast as flow control allows.

use std::collections::{BTreeMap, HashSet};

use quiche::h3::NameValue;
use quiche::{Connection, Shutdown, h3};

const READ_BYTES: usize = 4096;

#[derive(Default)]
pub struct Application {
    h3: Option<h3::Connection>,
    /// Streams that have been given a response or a reset.
    answered: HashSet<u64>,
    /// Those of POSTs, which are answered at their end.
    posts: HashSet<u64>,
    unfinished: BTreeMap<u64, Response>,
}

#[derive(Default)]
struct Response {
    headers_only: bool,
    headers_sent: bool,
    body_sent: usize,
}

impl Application {
    pub fn advance(&mut self, connection: &mut Connection, page: &[u8]) {
        if !connection.is_established() && !connection.is_in_early_data() {
            return;
        }
        while connection.dgram_recv_buf().is_ok() {}
        if connection.application_proto() == b"h3" {
            // On an error, quiche closes the connection by itself.
            let _ = self.read_h3(connection);
        } else {
            self.read_hq(connection);
        }
        self.unfinished.retain(|&stream, response| match response.send(connection, self.h3.as_mut(), stream, page) {
            Ok(()) => response.body_sent < page.len(),
            Err(error) => matches!(error, h3::Error::Done | h3::Error::StreamBlocked),
        });
        // quiche resets a stopped stream by itself, but frees it only once it has reported that.
        for stream in connection.writable() {
            let _ = connection.stream_capacity(stream);
        }
    }

    fn read_h3(&mut self, connection: &mut Connection) -> h3::Result<()> {
        loop {
            let h3 = match &mut self.h3 {
                Some(h3) => h3,
                absent => absent.insert(h3::Connection::with_transport(connection, &h3::Config::new()?)?),
            };
            match h3.poll(connection)? {
                (stream, h3::Event::Headers { list, .. }) => {
                    let method = list.iter().find(|field| field.name() == b":method").map(|field| field.value());
                    match method {
                        _ if self.posts.contains(&stream) => {}
                        Some(b"POST") => _ = self.posts.insert(stream),
                        _ => self.respond(stream, method == Some(b"HEAD")),
                    }
                }
                (stream, h3::Event::Finished) if self.posts.remove(&stream) => self.respond(stream, false),
                (stream, h3::Event::Data) => while h3.recv_body(connection, stream, &mut [0; READ_BYTES]).is_ok() {},
                (stream, h3::Event::Finished | h3::Event::Reset(_)) => self.abandon(connection, stream),
                (stream, h3::Event::PriorityUpdate) => _ = h3.take_last_priority_update(stream),
                (_, h3::Event::GoAway) => {}
            }
        }
    }

    fn read_hq(&mut self, connection: &mut Connection) {
        let mut buffer = [0; READ_BYTES];
        for stream in connection.readable() {
            let outcome = loop {
                match connection.stream_recv(stream, &mut buffer) {
                    Ok((length, fin)) if fin || buffer[..length].contains(&b'\n') => self.respond(stream, false),
                    Ok(_) => {}
                    Err(error) => break error,
                }
            };
            if matches!(outcome, quiche::Error::StreamReset(_)) {
                self.abandon(connection, stream);
            }
        }
    }

    fn respond(&mut self, stream: u64, headers_only: bool) {
        if self.claim(stream) {
            self.unfinished.insert(stream, Response { headers_only, ..Response::default() });
        }
    }

    /// Ends our side of a stream whose request will never be whole.
    fn abandon(&mut self, connection: &mut Connection, stream: u64) {
        // A stream with no capacity to report has been stopped, and so reset already.
        if self.claim(stream) && connection.stream_capacity(stream).is_ok() {
            let _ = connection.stream_shutdown(stream, Shutdown::Write, h3::WireErrorCode::RequestIncomplete as u64);
        }
    }

    /// True once for each of the client's bidirectional streams.
    fn claim(&mut self, stream: u64) -> bool {
        stream.is_multiple_of(4) && self.answered.insert(stream)
    }
}

impl Response {
    fn send(
        &mut self,
        connection: &mut Connection,
        h3: Option<&mut h3::Connection>,
        stream: u64,
        page: &[u8],
    ) -> h3::Result<()> {
        let rest = &page[self.body_sent..];
        self.body_sent += match h3 {
            None => connection.stream_send(stream, rest, true)?,
            Some(h3) => {
                if !self.headers_sent {
                    h3.send_response(connection, stream, &[h3::Header::new(b":status", b"200")], self.headers_only)?;
                    self.headers_sent = true;
                }
                if self.headers_only { rest.len() } else { h3.send_body(connection, stream, rest, true)? }
            }
        };
        Ok(())
    }
}
