//! Retry tokens, whose form quiche leaves to the application.

use std::net::SocketAddr;
use std::time::Instant;

use ring::hmac;

const MARK: &[u8] = b"retry";
const TAG_BYTES: usize = 32;
const LIFETIME_SECONDS: u64 = 10;

/// A token is the mark, a tag, the time of issue, and the client's first Destination Connection ID.
pub struct Tokens {
    key: hmac::Key,
    epoch: Instant,
}

pub enum Token<'a> {
    /// Absent, or not from a Retry of ours.
    Foreign,
    Invalid,
    Valid {
        original_id: &'a [u8],
    },
}

impl Tokens {
    pub fn new() -> Tokens {
        Tokens { key: hmac::Key::new(hmac::HMAC_SHA256, &crate::random::<32>()), epoch: Instant::now() }
    }

    pub fn issue(&self, peer: SocketAddr, retry_id: &[u8], original_id: &[u8]) -> Vec<u8> {
        let body = [&self.epoch.elapsed().as_secs().to_be_bytes(), original_id].concat();
        [MARK, hmac::sign(&self.key, &signed(peer, retry_id, &body)).as_ref(), &body].concat()
    }

    pub fn check<'a>(&self, peer: SocketAddr, retry_id: &[u8], token: &'a [u8]) -> Token<'a> {
        let Some(token) = token.strip_prefix(MARK) else { return Token::Foreign };
        self.open(peer, retry_id, token).map_or(Token::Invalid, |original_id| Token::Valid { original_id })
    }

    fn open<'a>(&self, peer: SocketAddr, retry_id: &[u8], token: &'a [u8]) -> Option<&'a [u8]> {
        let (tag, body) = token.split_at_checked(TAG_BYTES)?;
        hmac::verify(&self.key, &signed(peer, retry_id, body), tag).ok()?;
        let (issued, original_id) = body.split_first_chunk()?;
        (self.epoch.elapsed().as_secs() <= u64::from_be_bytes(*issued) + LIFETIME_SECONDS).then_some(original_id)
    }
}

fn signed(peer: SocketAddr, retry_id: &[u8], body: &[u8]) -> Vec<u8> {
    [format!("{peer} {retry_id:?} ").as_bytes(), body].concat()
}
