//! On a long connection the monitor leaves out what cannot have changed. It must judge as if it did not.

use margay_models::Side;
use margay_models::run::Plan;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::toy::Toy;

const MODEL: &str = "
    event data { id: u8, size: u8, flag: bool } event grant { id: u8, limit: u8 } event mode { on: bool }
    machine modes { state { on: map<Side, bool> } on mode(from, e) { on[from] = e.on; } }
    machine grants {
        state { limit: map<(Side, u8), u8> = 2, known: ranges }
        on grant(from, e) { limit[other(from), e.id] = e.limit; known.insert(e.id, e.id); }
        on mode(from, e) { if !e.on { known.remove(0, 1); } }
    }
    machine flow {
        state { last: map<(Side, u8), u8>, open: set<u8>, twice: u8 }
        on data(from, e) {
            /// Doc.
            rule within { require e.size <= grants.limit[from, e.id] || modes.on[from] && grants.known.contains(e.id) }
            if e.flag || e.id in open {
                /// Doc.
                rule small { require last.sum(from) < if modes.on[other(from)] { 4 } else { 6 } }
            }
            last[from, e.id] = e.size;
            open.insert(e.id);
            if e.flag { twice = 1; }
            twice = 2;
        }
        on grant(from, e) { open.remove(e.id); if e.limit == 3 { twice = 0; } }
    }";

#[test]
fn a_long_connection_is_judged_as_a_short_one_is() {
    let mut breaches = 0;
    for seed in 0..60 {
        let (mut toy, mut random) = (Toy::new(MODEL), StdRng::seed_from_u64(seed));
        let mut fields = [0; 3];
        for _ in 0..2500 {
            // Each input stays as it is for long, so that the monitor comes to rely on it.
            if random.random_ratio(1, 150) {
                let index = random.random_range(0..3);
                fields[index] = random.random_range(0..[3, 4, 2][index]);
            }
            let from = Side::BOTH[usize::from(random.random_ratio(1, 4))];
            let event = match random.random_range(0..400) {
                0 => toy.event(from, "mode", &[random.random_range(0..2)]),
                1 => toy.event(from, "grant", &[random.random_range(0..3), random.random_range(0..4)]),
                _ => toy.event(from, "data", &fields),
            };
            let (broken, mut states) = (toy.monitor.assess(&event).unwrap().broken, toy.monitor.states().to_vec());
            for transition in &toy.model[event.kind].transitions {
                if transition.checks.iter().all(|check| !broken.contains(&check.rule)) {
                    let plan = Plan::new(transition, &toy.monitor.frame(from).on(&event)).unwrap();
                    states[transition.machine.0] = plan.preview(&states[transition.machine.0]);
                }
            }
            let violations = toy.monitor.observe(&event, toy.now).unwrap().violations;
            assert_eq!(Vec::from_iter(violations.iter().map(|violation| violation.rule)), &broken[..], "seed {seed}");
            for (expected, found) in states.iter().zip(toy.monitor.states()) {
                assert!((0..found.variables()).all(|var| expected.entries(var) == found.entries(var)), "seed {seed}");
            }
            breaches += broken.len();
        }
    }
    assert!(breaches > 1000);
}
