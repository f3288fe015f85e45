//! One side's secrets, and the keys that each version derives from them.

use margay_models::Side;

use crate::quic::keys::Keys;
use crate::quic::{Level, Suite, Version};

#[derive(Default)]
pub(super) struct Keyring([Option<(Secret, Derived)>; 4]);

/// By version.
type Derived = [Option<Box<Keys>>; 2];

pub(super) enum Secret {
    /// The client's Destination Connection ID, and whose keys these are.
    Initial(Vec<u8>, Side),
    Tls(Suite, Vec<u8>),
}

impl Keyring {
    pub fn set(&mut self, level: Level, secret: Secret) {
        self.0[level as usize] = Some((secret, [None, None]));
    }

    pub fn has(&self, level: Level) -> bool {
        self.0[level as usize].is_some()
    }

    pub fn get(&mut self, level: Level, version: Version) -> Option<&mut Keys> {
        let (secret, derived) = self.0[level as usize].as_mut()?;
        Some(derived[version as usize].get_or_insert_with(|| match secret {
            Secret::Initial(dcid, side) => Keys::initial(version, dcid, *side).into(),
            Secret::Tls(suite, secret) => Keys::new(version, *suite, secret).into(),
        }))
    }
}
