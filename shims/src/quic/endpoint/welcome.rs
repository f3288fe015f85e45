//! What only a server does before its TLS starts: telling connections apart, Retry, and choosing its answer.

use std::net::SocketAddr;

use margay_models::tree::IntWire;
use margay_models::{Blobs, Event, Side};

use super::{Endpoint, random_bytes};
use crate::quic::header::{Header, LongKind};
use crate::quic::keys::Keys;
use crate::quic::{Level, Version};
use crate::wire::Writer;
use crate::{Ending, Refusal};

const PREFERRED_ADDRESS: u64 = 0x0d;

#[derive(Default)]
pub(super) struct Welcome {
    /// The version and the Destination Connection ID of the client's first Initial.
    original: Option<(u64, Vec<u8>)>,
    has_hello: bool,
    pub early_data: bool,
    /// This side has sent its transport parameters.
    pub has_answered: bool,
    /// A Retry can be followed only as this side's first packet.
    has_spoken: bool,
    /// The Source Connection ID of each Retry, and of the one that a client is to follow.
    retry_ids: Vec<Vec<u8>>,
    offered: Option<Vec<u8>>,
    followed: bool,
    pub spare_address: Option<SocketAddr>,
}

impl Welcome {
    pub fn awaited(&self) -> Option<&'static str> {
        let retry = self.offered.as_ref().filter(|_| !self.followed).map(|_| "an answer to the Retry");
        (!self.has_hello).then_some("a ClientHello").or(retry)
    }

    /// The client's first choice, and that of the Retry which it followed.
    pub fn connection_ids(&self) -> [Option<Vec<u8>>; 2] {
        [self.original.clone().map(|(_, dcid)| dcid), self.offered.clone()]
    }
}

/// The version, the Destination Connection ID, the packet and where its number is, if it starts with an Initial.
fn initial_of(datagram: &[u8]) -> Option<(Version, &[u8], &[u8], usize)> {
    match Header::parse(datagram)? {
        Header::Long {
            dcid, kind: LongKind::Protected { version, level: Level::Initial, number_at, end, .. }, ..
        } => Some((version, dcid, &datagram[..end], number_at)),
        _ => None,
    }
}

impl Endpoint {
    /// Only the first Initials of a connection have the keys of their own Destination Connection ID.
    pub(super) fn opened_by(&self, datagram: &[u8]) -> Option<Vec<u8>> {
        let (version, dcid, packet, number_at) = initial_of(datagram)?;
        if dcid == self.scid || self.welcome.retry_ids.iter().any(|id| id == dcid) {
            return None;
        }
        Keys::initial(version, dcid, Side::Client).open(packet, number_at, Level::Initial, 0)?;
        Some([&version.number().to_be_bytes(), dcid].concat())
    }

    /// A client that has followed a Retry shows it even in a packet that does not open.
    pub(super) fn notice_follower(&mut self, datagram: &[u8]) {
        if initial_of(datagram).zip(self.welcome.retry_ids.last()).is_some_and(|((_, dcid, ..), id)| dcid == id) {
            self.outbox.answered(|draft| draft.form.raw);
        }
    }

    pub(super) fn follow_welcome(&mut self, event: &Event, blobs: &Blobs) {
        let (words, welcome, field) = (&self.words, &mut self.welcome, |index: usize| event.fields[index]);
        if event.kind == words.client_hello.kind {
            (welcome.has_hello, welcome.early_data) = (true, field(words.client_hello.early_data) == 1);
        } else if event.kind == words.parameters_end.kind {
            welcome.has_answered |= event.from == Side::Server;
        } else if event.kind == words.initial_packet.kind && event.from == Side::Client {
            let dcid = blobs.get(field(words.packet.dcid));
            welcome.original.get_or_insert_with(|| (field(words.long_packet.version), dcid.to_vec()));
            if welcome.offered.as_deref() == Some(dcid) && !std::mem::replace(&mut welcome.followed, true) {
                self.progress.retried = true;
                self.chores.forget_received(Level::Initial);
            }
        } else if event.kind == words.initial_packet.kind {
            welcome.has_spoken = true;
        } else if event.kind == words.retry.kind && event.from == Side::Server {
            let (w, scid) = (&words.retry, blobs.get(field(words.retry.scid)).to_vec());
            let is_new = welcome.original.as_ref().is_some_and(|own| own.0 == field(w.version) && own.1 != scid);
            if is_new && field(w.tag_valid) == 1 && field(w.token) != 0 && !welcome.has_spoken {
                welcome.offered.get_or_insert(scid.clone());
            }
            welcome.retry_ids.extend(welcome.original.as_ref().is_some_and(|own| own.1 != scid).then_some(scid));
        }
    }

    pub(super) fn encrypted_extensions(&mut self, event: &Event) -> Result<(), Refusal> {
        self.before_hello("`encrypted_extensions`")?;
        let (w, lacks) = (&self.words.encrypted_extensions, |index: usize| event.fields[index] == 0);
        self.offer.rejects_early_data = lacks(w.accepts_early_data);
        self.offer.edits.names_none = lacks(w.has_alpn);
        self.offer.edits.names_reserved = !lacks(w.has_alpn) && lacks(w.alpn_was_offered);
        Ok(())
    }

    /// `discredit` is a position in the model's `enum Discredit`.
    pub(super) fn show_certificate(&mut self, discredit: u64) {
        self.offer.identity = self.settings.discredited.get(discredit as usize).cloned();
        if self.offer.identity.is_none() {
            self.ending = Some(Ending::Pointless("the client is not known to verify certificates".into()));
        }
    }

    pub(super) fn prefer_address(&mut self) {
        let Some(address) = self.welcome.spare_address.filter(|address| !address.ip().is_unspecified()) else {
            self.ending = Some(Ending::Pointless("margay does not know its own address".into()));
            return;
        };
        let port = address.port().to_be_bytes();
        let mut value = match address {
            SocketAddr::V4(v4) => [&v4.ip().octets()[..], &port, &[0; 18]].concat(),
            SocketAddr::V6(v6) => [&[0; 6][..], &v6.ip().octets(), &port].concat(),
        };
        value.prefixed(&random_bytes(self.scid.len()), IntWire::BigEndian(1));
        value.extend(random_bytes(16));
        self.parameters.choose(PREFERRED_ADDRESS, value);
    }
}
