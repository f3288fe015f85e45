use std::net::UdpSocket;
use std::time::Duration;

use margay_shims::capture::{self, Item};
use margay_shims::impaired::Impairment;
use margay_shims::relay::Relay;

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    socket
}

#[test]
fn each_client_gets_its_own_answer_and_the_recording_shows_the_two_ends() {
    let (server, clients, latency) = (socket(), [socket(), socket()], Duration::from_millis(20));
    let relay = Relay::start(
        [127, 0, 0, 1].into(),
        server.local_addr().unwrap(),
        Impairment { latency, ..Impairment::default() },
        1,
    )
    .unwrap();
    let (mut buffer, mut expected) = ([0; 8], Vec::new());
    for (number, client) in (0..).zip(&clients) {
        client.send_to(&[number], relay.address()).unwrap();
        let (_, seen_as) = server.recv_from(&mut buffer).unwrap();
        server.send_to(&[buffer[0] + 10], seen_as).unwrap();
        assert_eq!((client.recv_from(&mut buffer).unwrap(), buffer[0]), ((1, relay.address()), number + 10));
        let [near, far] = [client, &server].map(|socket| socket.local_addr().unwrap());
        expected.extend([(near, far, number), (far, near, number + 10)]);
    }
    let (mut found, mut times) = (Vec::new(), Vec::new());
    let each = |item: Item| {
        let Item::Record(record) = item else { return };
        let udp = record.udp().unwrap();
        assert!(record.place.is_none());
        found.push((udp.source, udp.destination, udp.payload[0]));
        times.push(record.time);
    };
    capture::read(&relay.finish("").unwrap()[..], "quic", each).unwrap();
    assert_eq!(found, expected);
    assert!(times.windows(2).all(|pair| pair[1] + Duration::from_micros(2) >= pair[0] + latency));
}
