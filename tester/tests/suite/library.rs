//! margay as another project's tests call it.

use std::net::UdpSocket;

use margay::ServerTest;
use margay::results::{Outcome, Verdict};

use crate::command::Embedded;

#[test]
fn a_test_gets_the_verdicts_of_the_cases_that_it_chose() {
    let server = Embedded::start("quinn 127.0.0.1:0");
    let sound = ServerTest::new(&server.address).filter("handshake_done.from_client").alpn("hq-interop");
    let results = sound.run().unwrap();
    assert_eq!((results.outcome(), results.negotiated["alpn"].as_str()), (Outcome::Passed, "hq-interop"));
    let results = sound.filter("*.retired_unissued").run().unwrap();
    assert_eq!(results.case("frame.connection_id.retired_unissued").unwrap().verdict, Verdict::Fail);
}

#[test]
fn testing_nothing_is_an_error() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let test = ServerTest::new(silent.local_addr().unwrap());
    assert!(test.clone().filter("no such case").run().unwrap_err().to_string().contains("no case matches"));
    assert!(test.run().unwrap_err().to_string().contains("no answer"));
}
