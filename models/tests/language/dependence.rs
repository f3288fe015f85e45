//! What a rule depends on, and whether another order of events would excuse its breach.

use std::sync::Arc;
use std::time::Duration;

use margay_models::Side::{Client, Server};
use margay_models::run::{Hindsight, Monitor};

use super::toy::{Toy, try_load};

const MODEL: &str = "
    event data { size: u8 } event grant { limit: u8 } event tick;
    machine turn { state { last: Side } on data | grant | tick(from, e) { last = from; } }
    machine clock { state { ticks: u8 } on tick(from, e) { ticks = ticks + 1; } }
    machine grants { state { limit: map<Side, u8> } on grant(from, e) { limit[other(from)] = e.limit; } }
    machine flow {
        on data(from, e) {
            /// Doc.
            rule within { require e.size <= grants.limit[from] }
            /// Doc.
            rule tiny { require e.size < 100 }
            /// Doc.
            rule in_turn { require turn.last != from || e.size <= grants.limit[from] }
            /// Doc.
            rule timely circumstantial { require clock.ticks == 0 }
        }
    }";

#[test]
fn a_slice_judges_its_rules_and_keeps_no_other_state() {
    let model = Arc::new(try_load(MODEL).unwrap().sliced(|rule| !rule.circumstantial));
    let mut toy = Toy { monitor: Monitor::new(model.clone(), None).unwrap(), model, now: Duration::ZERO };
    toy.send(Server, "grant", &[5]);
    toy.send(Server, "tick", &[]);
    assert_eq!([toy.send(Client, "data", &[6]), toy.send(Client, "data", &[5])], ["flow.within", ""]);
    assert_eq!(toy.monitor.states()[1].variables(), 0);
}

#[test]
fn the_basis_of_a_rule_tells_the_sides_apart() {
    let model = Toy::new(MODEL).model;
    let [data, grant] = ["data", "grant"].map(|name| model.event_named(name).unwrap());
    let basis = |rule| Vec::from_iter(model.basis(model.rule_named(rule).unwrap(), data, Client));
    assert_eq!((basis("flow.within"), basis("flow.tiny")), (vec![(grant, Server)], vec![]));
}

#[test]
fn a_permission_that_is_seen_late_excuses_a_breach_and_other_events_do_not() {
    let mut toy = Toy::new(MODEL);
    toy.send(Client, "tick", &[]);
    let data = toy.event(Client, "data", &[6]);
    let mut hindsight = Hindsight::new(&toy.monitor, toy.model.rule_named("flow.in_turn").unwrap(), &data);
    hindsight.admit(&toy.event(Server, "grant", &[5]));
    assert!(hindsight.is_still_broken());
    hindsight.admit(&toy.event(Server, "grant", &[6]));
    assert!(!hindsight.is_still_broken());
}
