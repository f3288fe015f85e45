//! Recorded traffic: the UDP datagrams and the TLS secrets in a pcap or pcapng file.

mod file;
mod keylog;
mod layers;
mod window;

pub use file::{CaptureError, Item, Place, Record, Stop, read};
pub use keylog::{KeyLog, Lines};
pub use layers::{Udp, Unread};
