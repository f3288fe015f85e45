//! The datagrams of a capture, to change and to write out again.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use etherparse::PacketBuilder;
use margay::check::Checker;
use margay::results::{Results, Verdict};
use margay_models::{Model, Side};
use margay_shims::capture::{self, Item, KeyLog};

use crate::command::ROOT;

pub const RAW: u32 = 101;

#[derive(Clone)]
pub struct Datagram {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub payload: Vec<u8>,
    /// How many bytes at its end the capture leaves out.
    pub cut: usize,
}

#[derive(Clone)]
pub struct Recorded {
    pub datagrams: Vec<Datagram>,
    pub key_log: String,
}

/// Without the extension.
pub fn path(name: &str) -> String {
    format!("{ROOT}/tester/tests/suite/captures/{name}")
}

pub fn names() -> Vec<String> {
    let files = std::fs::read_dir(path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(files.filter_map(|file| Some(file.strip_suffix(".pcap")?.to_owned())));
    names.sort();
    names
}

pub fn checker() -> Checker {
    Checker::new(Model::load(Vec::new()).unwrap()).unwrap()
}

pub fn check(bytes: &[u8], key_log: &str) -> Results {
    static CHECKER: LazyLock<Checker> = LazyLock::new(checker);
    let mut keys = KeyLog::default();
    keys.read(key_log.as_bytes()).unwrap();
    CHECKER.check(bytes, &mut keys).unwrap().results
}

pub fn accusations(results: &Results) -> Vec<(String, Side, Verdict)> {
    results.findings.iter().map(|found| (found.rule.clone(), found.side, found.verdict)).collect()
}

impl Recorded {
    pub fn named(name: &str) -> Recorded {
        let key_log = std::fs::read_to_string(path(name) + ".keylog").unwrap();
        Recorded { key_log, ..Recorded::read(&std::fs::read(path(name) + ".pcap").unwrap()) }
    }

    pub fn read(file: &[u8]) -> Recorded {
        let mut recorded = Recorded { datagrams: Vec::new(), key_log: String::new() };
        let stop = capture::read(file, "quic", |item| match item {
            Item::Secrets(text) => _ = text.read_to_string(&mut recorded.key_log).unwrap(),
            Item::Record(record) => {
                let udp = record.udp().unwrap();
                let (source, destination, payload) = (udp.source, udp.destination, udp.payload.into());
                recorded.datagrams.push(Datagram { source, destination, payload, cut: 0 });
            }
        });
        assert_eq!(stop.unwrap(), None);
        recorded
    }

    pub fn check(&self) -> Results {
        check(&self.pcap(RAW, &[]), &self.key_log)
    }

    /// Each record starts with `header`, and comes a millisecond after the one before.
    pub fn pcap(&self, link: u32, header: &[u8]) -> Vec<u8> {
        let mut file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 1 << 18, link].map(u32::to_le_bytes).concat();
        for (time, datagram) in (0..).zip(&self.datagrams) {
            let record = [header, &datagram.ip_packet()].concat();
            let kept = &record[..record.len() - datagram.cut];
            file.extend(
                [time / 1000, time % 1000 * 1000, kept.len() as u32, record.len() as u32]
                    .map(u32::to_le_bytes)
                    .concat(),
            );
            file.extend(kept);
        }
        file
    }

    /// With the secrets in a block of their own, before the packet at this position.
    pub fn pcapng(&self, secrets_at: usize) -> Vec<u8> {
        let block = |kind: u32, words: &[u32], bytes: &[u8]| {
            let mut body = [&words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>(), bytes].concat();
            body.resize(body.len().next_multiple_of(4), 0);
            let length = (body.len() as u32 + 12).to_be_bytes();
            [&kind.to_be_bytes()[..], &length, &body, &length].concat()
        };
        let packets = self.datagrams.iter().map(Datagram::ip_packet);
        let mut blocks = Vec::from_iter(packets.map(|ip| block(6, &[0, 0, 0, ip.len() as u32, ip.len() as u32], &ip)));
        blocks.insert(secrets_at, block(10, &[0x544c_534b, self.key_log.len() as u32], self.key_log.as_bytes()));
        let section = block(0x0a0d_0d0a, &[0x1a2b_3c4d, 1 << 16, u32::MAX, u32::MAX], &[]);
        [section, block(1, &[RAW << 16, 0], &[]), blocks.concat()].concat()
    }
}

impl Datagram {
    fn ip_packet(&self) -> Vec<u8> {
        let builder = match (self.source.ip(), self.destination.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => PacketBuilder::ipv4(from.octets(), to.octets(), 64),
            (IpAddr::V6(from), IpAddr::V6(to)) => PacketBuilder::ipv6(from.octets(), to.octets(), 64),
            _ => panic!("addresses of two families"),
        };
        let mut packet = Vec::new();
        builder.udp(self.source.port(), self.destination.port()).write(&mut packet, &self.payload).unwrap();
        packet
    }
}
