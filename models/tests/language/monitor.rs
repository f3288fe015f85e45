use std::time::Duration;

use margay_models::Side::{self, Client, Server};
use margay_models::run::{Fault, Monitor};

use super::toy::{Toy, load};

#[test]
fn reads_see_the_state_from_before_the_event() {
    let mut toy = Toy::new(
        "event tick;
         machine first { state { a: u8 = 1, b: u8 = 2 } on tick(from, e) { a = b; b = a; } }
         machine second { state { copy: u8 } on tick(from, e) { copy = first.a; } }",
    );
    toy.send(Client, "tick", &[]);
    assert_eq!([toy.value("first", "a"), toy.value("first", "b"), toy.value("second", "copy")], [2, 1, 1].map(Some));
}

const CHAIN: &str = "
    event put { n: u8 } event ask;
    machine store {
        state { n: u8 }
        on put(from, e) {
            n = e.n;
            /// Doc.
            rule large { require e.n < 10 }
        }
    }
    machine reader { state { n: u8 } on ask(from, e) { n = store.n; } }
    machine far_reader {
        on ask(from, e) {
            /// Doc.
            rule r { require reader.n == 99 }
        }
    }
    machine bystander {
        state { n: u8 }
        on put(from, e) { n = e.n; }
        on ask(from, e) {
            /// Doc.
            rule r { require n == 99 }
        }
    }";

#[test]
fn a_machine_whose_rule_trips_stays_while_the_others_move() {
    let mut toy = Toy::new(CHAIN);
    assert_eq!(toy.send(Client, "put", &[9]), "");
    assert_eq!(toy.send(Client, "put", &[10]), "store.large");
    assert_eq!((toy.value("store", "n"), toy.value("bystander", "n")), (Some(9), Some(10)));
}

#[test]
fn a_machine_that_missed_an_update_becomes_unsure_with_all_its_readers() {
    let mut toy = Toy::new(CHAIN);
    toy.send(Client, "put", &[10]);
    assert_eq!(toy.send(Client, "put", &[10]), "store.large?");
    assert_eq!(toy.send(Client, "ask", &[]), "far_reader.r? bystander.r");
}

#[test]
fn a_violation_that_costs_no_update_leaves_its_machine_sure() {
    let mut toy = Toy::new(CHAIN);
    for _ in 0..2 {
        assert_eq!(toy.send(Client, "ask", &[]), "far_reader.r bystander.r");
    }
}

#[test]
fn assessing_an_event_changes_nothing() {
    let mut toy = Toy::new(CHAIN);
    assert_eq!(toy.monitor.assess(&toy.event(Client, "put", &[10])).unwrap().broken.len(), 1);
    assert_eq!(toy.value("bystander", "n"), None);
    assert_eq!(toy.send(Client, "put", &[10]), "store.large");
}

#[test]
fn a_rule_has_held_only_for_a_side_that_met_it() {
    let mut toy = Toy::new(CHAIN);
    toy.send(Client, "put", &[9]);
    toy.send(Server, "put", &[10]);
    assert_eq!(Side::BOTH.map(|side| toy.has_held("store.large", side)), [true, false]);
}

const PACKETS: &str = "
    code BAD = 1; code ALSO = 2; code RISKY = 3;
    event packet { flaw: u2 } event frame within packet { n: u8 } event part within frame;
    machine header {
        on packet(from, p) {
            /// Doc.
            rule dropped { require p.flaw != 1 else must drop or close BAD }
            /// Doc.
            rule closed { require p.flaw != 2 else must close BAD or drop }
            if p.flaw == 2 { excuse close ALSO; }
            if p.flaw == 3 { risk close RISKY; }
        }
    }
    machine body {
        state { n: u8 }
        on frame(from, f) { n = f.n; }
        on part(from, p) {
            /// Doc.
            rule part { require false }
        }
    }";

#[test]
fn a_container_that_must_be_dropped_takes_its_contents_with_it() {
    let mut toy = Toy::new(PACKETS);
    assert_eq!(toy.send(Client, "packet", &[1]), "header.dropped");
    toy.send(Client, "frame", &[5]);
    assert_eq!(toy.send(Client, "part", &[]), "");
    assert_eq!(toy.value("body", "n"), None);

    toy.send(Client, "packet", &[0]);
    toy.send(Client, "frame", &[6]);
    assert_eq!(toy.value("body", "n"), Some(6));
    // The receiver may have processed the frame after all.
    assert_eq!(toy.send(Client, "part", &[]), "body.part?");
}

#[test]
fn contents_stay_where_dropping_is_only_an_alternative() {
    let mut toy = Toy::new(PACKETS);
    assert_eq!(toy.send(Client, "packet", &[2]), "header.closed");
    toy.send(Client, "frame", &[5]);
    assert_eq!(toy.value("body", "n"), Some(5));
}

#[test]
fn the_lenient_side_processes_what_it_ought_to_drop() {
    for (from, stored) in [(Server, Some(5)), (Client, None)] {
        let mut toy = Toy::lenient(PACKETS, Some(Client));
        assert_eq!(toy.send(from, "packet", &[1]), "header.dropped");
        toy.send(from, "frame", &[5]);
        assert_eq!(toy.value("body", "n"), stored);
    }
}

#[test]
fn excuses_and_risks_are_reported_where_they_are_reached() {
    let mut toy = Toy::new(PACKETS);
    let counts = [0, 2, 3].map(|flaw| {
        let judgement = toy.observe(Client, "packet", &[flaw]).unwrap();
        (judgement.excuses.codes.len(), judgement.risks.codes.len())
    });
    assert_eq!(counts, [(0, 0), (1, 0), (0, 1)]);
}

const PINGS: &str = "
    event ping { n: u8 } event pong { n: u8 } event forget { n: u8 } event close; event hush; event resume;
    machine echo {
        /// Doc.
        obligation unanswered(side: Side, n: u8) within 100;
        /// Doc.
        obligation silence(side: Side) never;
        on ping(from, e) { owe unanswered(other(from), e.n); }
        on pong(from, e) { meet unanswered(from, e.n); breach silence(from); }
        on forget(from, e) { cancel unanswered(other(from), e.n); }
        on close(from, e) { cancel unanswered; }
        on hush(from, e) { owe silence(other(from)); }
        on resume(from, e) { meet silence(other(from)); }
    }
    machine form {
        on ping(from, e) {
            /// Doc.
            rule zero { require e.n > 0 }
        }
    }";

fn deadlines(toy: &Toy) -> Vec<(Side, u128)> {
    let mut deadlines: Vec<_> = toy.monitor.pending().map(|p| (p.debtor, p.due.as_millis())).collect();
    deadlines.sort();
    deadlines
}

#[test]
fn an_obligation_is_pending_from_its_first_cause_until_it_is_met() {
    let mut toy = Toy::new(PINGS);
    toy.now = Duration::from_millis(10);
    toy.send(Client, "ping", &[1]);
    toy.now = Duration::from_millis(50);
    toy.send(Client, "ping", &[1]);
    toy.send(Server, "pong", &[2]);
    toy.send(Client, "pong", &[1]);
    assert_eq!(deadlines(&toy), [(Server, 110)]);
    assert!(!toy.has_held("echo.unanswered", Server));

    toy.send(Server, "pong", &[1]);
    assert_eq!(deadlines(&toy), []);
    assert_eq!(Side::BOTH.map(|side| toy.has_held("echo.unanswered", side)), [false, true]);
}

#[test]
fn a_cancelled_obligation_proves_nothing() {
    let mut toy = Toy::new(PINGS);
    toy.send(Client, "ping", &[1]);
    toy.send(Client, "ping", &[2]);
    toy.send(Client, "forget", &[1]);
    assert_eq!(deadlines(&toy), [(Server, 100)]);
    toy.send(Client, "close", &[]);
    assert_eq!(deadlines(&toy), []);
    toy.send(Server, "pong", &[1]);
    assert!(!toy.has_held("echo.unanswered", Server));
}

#[test]
fn an_illegal_event_starts_no_clock() {
    let mut toy = Toy::new(PINGS);
    assert_eq!(toy.send(Client, "ping", &[0]), "form.zero");
    assert_eq!(deadlines(&toy), []);
}

#[test]
fn a_prohibition_lasts_until_it_is_lifted() {
    let mut toy = Toy::new(PINGS);
    toy.send(Client, "hush", &[]);
    assert_eq!(deadlines(&toy), []);
    assert_eq!(toy.send(Client, "pong", &[1]), "");
    assert_eq!(toy.send(Server, "pong", &[1]), "echo.silence");
    toy.send(Client, "resume", &[]);
    assert_eq!(toy.send(Server, "pong", &[1]), "");
}

#[test]
fn an_unsure_machine_holds_no_obligation_against_anyone() {
    let mut toy = Toy::new(PINGS);
    toy.send(Client, "ping", &[1]);
    toy.send(Client, "hush", &[]);
    toy.send(Server, "pong", &[1]);
    assert_eq!(deadlines(&toy), []);
}

const SUMS: &str = "
    event add { n: u8 } event take { n: u8 } event put { key: u8, n: u8 }
    machine m {
        state { total: u8, small: map<u8, u8> }
        invariant stays_small(key: u8) { small[key] < 10 }
        on add(from, e) { total = total + e.n; }
        on take(from, e) {
            /// Doc.
            rule too_much { require e.n <= total || e.n == 200 }
            total = total - e.n;
        }
        on put(from, e) { small[e.key] = e.n; }
    }";

#[test]
fn a_number_that_leaves_its_range_is_the_models_fault() {
    let mut toy = Toy::new(SUMS);
    assert_eq!(toy.observe(Client, "take", &[200]).unwrap_err(), Fault::Overflow("m".into()));
    toy.send(Client, "add", &[255]);
    assert_eq!(toy.observe(Client, "add", &[1]).unwrap_err(), Fault::Overflow("m".into()));
}

#[test]
fn a_rule_guards_the_arithmetic_of_its_transition() {
    assert_eq!(Toy::new(SUMS).send(Client, "take", &[1]), "m.too_much");
}

#[test]
fn a_broken_invariant_is_the_models_fault() {
    let mut toy = Toy::new(SUMS);
    toy.send(Client, "put", &[3, 9]);
    assert_eq!(toy.observe(Client, "put", &[3, 10]).unwrap_err(), Fault::Invariant("m.stays_small".into()));
}

#[test]
fn an_invariant_must_hold_from_the_start() {
    let model = load("machine m { state { n: map<Side, u8> } invariant positive(side: Side) { n[side] > 0 } }");
    assert_eq!(Monitor::new(model, None).err(), Some(Fault::Invariant("m.positive".into())));
}
