//! What a scenario puts into the ClientHello, and into the packet that holds it.

use margay_models::{Blobs, Event};

use super::Endpoint;
use super::draft::Form;
use crate::Refusal;
use crate::quic::hello::{DRAFT_TRANSPORT_PARAMETERS, Edits, TRANSPORT_PARAMETERS};
use crate::quic::tls::Alpn;
use crate::wire::{leading_varints, write_fields};

/// Leaves room for the rest of a ClientHello, whose extensions have 65,535 bytes in all.
const MAX_PADDING: u64 = 60_000;

impl Endpoint {
    /// Sends the ClientHello, for the first time or after a Retry, with the first packet in this form.
    pub(super) fn greet(&mut self, dcid: Vec<u8>, token: Vec<u8>, mut form: Form) {
        self.scid = form.scid.take().unwrap_or_default();
        self.progress.version = form.version.take().unwrap_or_default();
        if self.progress.holds_retry() {
            return self.follow_retry(dcid, token, Some(form));
        }
        (self.dcid, self.token, self.progress.original) = (dcid, token, self.progress.version);
        self.hello_in(form);
    }

    pub(super) fn client_hello(&mut self, event: &Event) -> Result<(), Refusal> {
        self.before_hello("`client_hello`")?;
        let (w, field) = (&self.words.client_hello, |index: usize| event.fields[index]);
        self.offer.edits = Edits {
            session_id_size: field(w.session_id_size),
            offers_tls13: field(w.offers_tls13) == 1,
            offers_older_tls: field(w.offers_older_tls) == 1,
            first_suite: field(w.first_suite),
            only_suite: field(w.only_suite) == 1,
            padding: field(w.padding).min(MAX_PADDING),
            ..self.offer.edits
        };
        self.offer.alpn = [Alpn::Usual, Alpn::Absent, Alpn::Reserved][field(w.alpn) as usize % 3];
        (self.offer.resumes, self.offer.early_data) = (field(w.resumes) == 1, field(w.early_data) == 1);
        (self.offer.stale, self.offer.lacks_share) = (field(w.stale) == 1, field(w.key_share) == 0);
        self.progress.trailing = field(w.trailing) as usize;
        self.check_offer()
    }

    /// A ticket's binder covers the ClientHello as rustls wrote it.
    fn check_offer(&self) -> Result<(), Refusal> {
        match self.offer.resumes && (self.offer.edits != Edits::default() || self.offer.lacks_share) {
            true => Err(Refusal("a ClientHello that resumes can differ from the usual one in nothing else".into())),
            false => Ok(()),
        }
    }

    pub(super) fn parameter(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal> {
        self.before_hello("a transport parameter")?;
        let (words, field) = (&self.words, |index: usize| event.fields[index]);
        if event.kind == words.parameters_end.kind {
            let w = &words.parameters_end;
            self.parameters.ragged = field(w.ragged) == 1;
            self.offer.edits.parameters_in = match (field(w.present), field(w.draft_codepoint)) {
                (_, 1) => DRAFT_TRANSPORT_PARAMETERS,
                (1, _) => TRANSPORT_PARAMETERS,
                _ => 0,
            };
            return self.check_offer();
        }
        let declared = &words.model[event.kind];
        let (id, mut value) = match write_fields(declared, event, blobs) {
            Some((id, value)) => (id, self.sized(value, leading_varints(declared))),
            None if event.kind == words.unknown_parameter.kind => {
                (field(words.parameter.tag), blobs.get(field(words.unknown_parameter.value)).to_vec())
            }
            None => return Err(Refusal(format!("`{}` has no tag", declared.name))),
        };
        value.truncate(value.len().saturating_sub(field(words.parameter.truncated) as usize));
        value.resize(value.len() + field(words.parameter.overlong) as usize, 0);
        self.parameters.choose(id, value);
        Ok(())
    }
}
