//! Paths, ECN, and what a path may do to datagrams.

use margay_models::Side::{Client, Server};
use margay_shims::link::{Link, PREFERRED};
use margay_shims::{Datagram, Route};

use crate::observer::Pin::{Bytes, Int};
use crate::pair::Pair;

#[test]
fn a_probe_is_answered_on_its_path_and_moves_nobody() {
    let mut pair = Pair::established();
    pair.server.send("new_connection_id", &[("cid", Bytes(b"a second"))]);
    pair.run();
    pair.client.send("path_challenge", &[("path", Int(2))]);
    pair.run();
    assert_eq!(pair.client.observer.values(Server, "path_response", "path"), [2]);
    let second = pair.server.observer.monitor.blobs.intern(b"a second");
    let [paths, ids] = ["path", "dcid"].map(|field| pair.server.observer.values(Client, "short_packet", field));
    assert!(paths.iter().zip(ids).all(|(path, id)| (*path == 2) == (id == second)));
    assert_eq!(paths.iter().filter(|path| **path == 2).count(), 1);
}

#[test]
fn any_other_packet_takes_the_chores_along() {
    let mut pair = Pair::established();
    pair.client.send("ping", &[("path", Int(3))]);
    pair.run();
    pair.server.send("ping", &[("path", Int(3))]);
    pair.run();
    assert_eq!(pair.server.observer.values(Client, "ack", "path").last(), Some(&3));
}

#[test]
fn ecn_marks_are_counted_in_acknowledgments() {
    let mut pair = Pair::established();
    for codepoint in [2, 2, 1, 3] {
        pair.client.act("mark", &[codepoint]);
        pair.client.send("ping", &[]);
        pair.run();
    }
    let last = |field| pair.client.observer.values(Server, "ack", field).pop();
    assert_eq!(["ect0_count", "ect1_count", "ce_count"].map(last), [2, 1, 1].map(Some));
}

#[test]
fn a_held_datagram_arrives_after_later_ones_and_a_copy_is_exact() {
    let mut pair = Pair::established();
    pair.client.act("hold", &[1]);
    pair.client.send("max_data", &[("maximum", Int(1))]);
    pair.client.send("max_data", &[("maximum", Int(2))]);
    let mut sent = pair.client.flush(pair.now);
    pair.client.act("release", &[]);
    pair.client.act("duplicate", &[0]);
    sent.extend(pair.client.flush(pair.now));
    assert_eq!((sent.len(), &sent[0]), (3, &sent[2]));
    sent.iter().for_each(|datagram| pair.server.receive(datagram, pair.now));
    assert_eq!(pair.server.observer.values(Client, "max_data", "maximum"), [2, 1]);
    assert_eq!(pair.client.observer.values(Client, "max_data", "maximum"), [1, 2]);
}

#[test]
fn an_overlooked_packet_is_sent_again() {
    let mut pair = Pair::established();
    pair.client.act("overlook", &[2]);
    pair.server.send("max_data", &[]);
    pair.run();
    assert_eq!(pair.client.observer.seen(Server, "max_data").count(), 3);
}

#[test]
fn a_stateless_reset_is_known_by_its_token_even_on_the_next_connection() {
    let (mut pair, token) = (Pair::established(), Bytes(b"sixteen bytes..."));
    pair.server.send("new_connection_id", &[("token", token)]);
    pair.run();
    pair.reconnect();
    pair.connect();
    pair.server.send("stateless_reset", &[("token", token), ("size", Int(50))]);
    pair.server.send("stateless_reset", &[("size", Int(51))]);
    pair.run();
    assert_eq!(pair.client.observer.values(Server, "stateless_reset", "size"), [50]);
    assert_eq!(pair.client.observer.values(Server, "damaged_packet", "size"), [51]);
}

fn on_a_runtime(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap().block_on(test);
}

#[test]
fn each_path_has_an_address_of_its_own_and_its_answers_name_it() {
    on_a_runtime(async {
        let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let (mut link, mut sources) = (Link::connect(peer.local_addr().unwrap(), false).unwrap(), Vec::new());
        for path in [0, 1, 8] {
            link.send(&Datagram { bytes: vec![path], route: Route { path, ecn: 2 } }, &[]).await.unwrap();
            let (_, source) = peer.recv_from(&mut [0]).unwrap();
            peer.send_to(&[path], source).unwrap();
            sources.push(source);
            let arrival = loop {
                link.readable().await.unwrap();
                if let Some(arrival) = link.try_receive().unwrap() {
                    break arrival;
                }
            };
            assert_eq!(arrival.datagram, Datagram { bytes: vec![path], route: Route { path, ecn: 0 } });
        }
        assert!(sources[0] != sources[1] && sources[0].ip() == sources[1].ip() && sources[0].ip() != sources[2].ip());
    });
}

#[test]
fn a_preferred_address_on_another_host_gets_no_traffic() {
    on_a_runtime(async {
        let [peer, other] = ["127.0.0.1:0", "127.0.0.3:0"].map(|address| std::net::UdpSocket::bind(address).unwrap());
        let mut link = Link::connect(peer.local_addr().unwrap(), false).unwrap();
        let datagram = Datagram { bytes: vec![0], route: Route { path: PREFERRED, ecn: 0 } };
        let refused = link.send(&datagram, &[other.local_addr().unwrap()]).await.unwrap_err();
        assert_eq!(refused.kind(), std::io::ErrorKind::Unsupported);
    });
}

#[test]
fn an_address_that_the_peer_must_see_needs_a_direct_link() {
    on_a_runtime(async {
        let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        for direct in [false, true] {
            let mut link = Link::connect(peer.local_addr().unwrap(), direct).unwrap();
            let sent = link.send(&Datagram { bytes: vec![0], route: Route { path: 11, ecn: 0 } }, &[]).await;
            assert_eq!(sent.is_ok(), direct);
        }
    });
}

#[test]
fn a_server_validates_the_path_from_its_preferred_address_and_then_follows_the_client_there() {
    let mut pair = Pair::established();
    for (frame, expected) in [("path_challenge", 0), ("ping", PREFERRED)] {
        pair.client.send(frame, &[("path", Int(PREFERRED.into()))]);
        pair.run();
        assert_eq!(pair.client.observer.values(Server, "path_challenge", "path"), [u64::from(PREFERRED)]);
        pair.server.send("ping", &[]);
        pair.run();
        assert_eq!(pair.client.observer.values(Server, "ping", "path").last(), Some(&expected.into()));
    }
}
