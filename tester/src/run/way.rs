//! How a connection's datagrams travel, whichever side margay plays.

use std::io;

use margay_shims::link::{Arrival, Link};
use margay_shims::recording::Passage;
use margay_shims::{Datagram, Shim};

use super::context::Context;
use super::session::Halt;
use super::visit::Visit;
use crate::implementation::Log;

pub(super) enum Way<'c> {
    /// With what the server prints from now on, if margay started it.
    ToServer(Link, Option<Log>),
    FromClient(Box<Visit<'c>>),
}

impl<'c> Way<'c> {
    pub async fn open(context: &'c Context, case: &'c str, shim: &mut dyn Shim) -> Result<Way<'c>, Halt> {
        Ok(match &context.clients {
            Some(clients) => Way::FromClient(Visit::begin(clients, case, shim).await?.into()),
            None => Way::ToServer(context.connect()?, context.server_log.borrow().as_ref().map(Log::starting_now)),
        })
    }

    pub async fn send(&mut self, datagram: &Datagram, shim: &dyn Shim) -> io::Result<Passage> {
        match self {
            Way::ToServer(link, _) => link.send(datagram, shim.preferred_addresses()).await,
            Way::FromClient(visit) => visit.listener.send(datagram).await,
        }
    }

    pub fn aim(&mut self, datagram: &Datagram, shim: &dyn Shim) -> io::Result<Passage> {
        match self {
            Way::ToServer(link, _) => link.aim(datagram.route.path, shim.preferred_addresses()),
            Way::FromClient(visit) => visit.listener.aim(datagram.route.path),
        }
    }

    pub fn try_receive(&mut self, shim: &dyn Shim) -> io::Result<Option<Arrival>> {
        match self {
            Way::ToServer(link, _) => link.try_receive(),
            Way::FromClient(visit) => visit.listener.try_receive(shim),
        }
    }

    pub async fn readable(&self) -> io::Result<()> {
        match self {
            Way::ToServer(link, _) => link.readable().await?,
            Way::FromClient(visit) => visit.listener.readable().await,
        }
        Ok(())
    }

    /// How a client that margay started has ended, if it has.
    pub async fn departure(&mut self) -> Option<Halt> {
        if let Way::FromClient(visit) = self { visit.departure().await } else { None }
    }

    /// Comes before the close, on which a client may end.
    pub fn prepare_to_end(&mut self) {
        if let Way::FromClient(visit) = self {
            visit.sample();
        }
    }

    /// What the peer has printed meanwhile.
    pub async fn end(self) -> Vec<Log> {
        match self {
            Way::ToServer(_, log) => Vec::from_iter(log.as_ref().map(Log::ending_now)),
            Way::FromClient(visit) => visit.end().await,
        }
    }
}
