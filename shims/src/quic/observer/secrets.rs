//! Gives the decoder its keys from a key log, each once the handshake has shown how to read what it protects.

use margay_models::Event;

use crate::Io;
use crate::capture::KeyLog;
use crate::quic::{Decoder, Level, Suite, Vocabulary};

#[derive(Default)]
pub(super) struct Secrets {
    suite: Option<Suite>,
    /// Known once the EncryptedExtensions have been seen.
    accepts_early_data: Option<bool>,
    stage: Stage,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Stage {
    #[default]
    Initial,
    Handshake,
    Complete,
    Missing,
}

impl Secrets {
    pub fn note(&mut self, words: &Vocabulary, event: &Event) {
        if event.kind == words.server_hello.kind && event.fields[words.server_hello.retry] == 0 {
            self.suite = Suite::from_id(event.fields[words.server_hello.suite]);
            self.stage = if self.suite.is_none() { Stage::Missing } else { self.stage };
        } else if event.kind == words.encrypted_extensions.kind {
            self.accepts_early_data = Some(event.fields[words.encrypted_extensions.accepts_early_data] == 1);
        }
    }

    pub fn are_missing(&self) -> bool {
        self.stage == Stage::Missing
    }

    /// Installs the next keys if they are due, and reports the packets that waited for them.
    ///
    /// The application's wait for the EncryptedExtensions, which name its protocol, unless the client has finished.
    pub fn install(&mut self, decoder: &mut Decoder, keys: &KeyLog, has_finished: bool, io: &mut Io) {
        let Some(suite) = self.suite else { return };
        let next = match self.stage {
            Stage::Initial => Stage::Handshake,
            Stage::Handshake if self.accepts_early_data.is_some() || has_finished => Stage::Complete,
            _ => return,
        };
        let Some(random) = decoder.client_random() else { return };
        let is_due = |level| match level {
            Level::ZeroRtt => next == Stage::Complete && self.accepts_early_data.is_some(),
            _ => (level == Level::Handshake) == (next == Stage::Handshake),
        };
        let mut due = keys.secrets_of(&random).filter(|(_, level, _)| is_due(*level)).peekable();
        self.stage = if due.peek().is_none() && next == Stage::Handshake { Stage::Missing } else { next };
        due.for_each(|(side, level, secret)| decoder.install(side, level, suite, secret));
        decoder.rejects_early_data = self.accepts_early_data == Some(false);
        decoder.expects_keys = self.stage == Stage::Handshake;
        decoder.reopen(io);
    }
}
