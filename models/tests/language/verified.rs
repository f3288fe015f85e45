use margay_models::Side::Client;
use margay_models::run::{Entry, Fault, LoadedMachine, Plan, State, VerifiedStateMachine};
use margay_models::tree::MachineId;

use super::toy::Toy;

const BUDGET: &str = "
    event spend { key: u8, n: u8 }
    machine budget {
        state { spent: map<(Side, u8), u8>, keys: ranges }
        invariant within(side: Side) { spent.sum(side) <= 100 }
        invariant low_keys(n: u64) { keys.contains(n) => n < 50 }
        on spend(from, e) { spent[from, e.key] = e.n; keys.insert(e.key, e.key); }
    }
    machine twin { state { spent: map<(Side, u8), u8>, keys: ranges } }";

fn budget(toy: &Toy) -> LoadedMachine<'_> {
    LoadedMachine::new(&toy.model, MachineId(0))
}

fn spending(toy: &Toy, state: &State, key: u64, n: u64) -> Plan {
    let event = toy.event(Client, "spend", &[key, n]);
    let frame = margay_models::run::Frame::new(&toy.model, std::slice::from_ref(state), Client).on(&event);
    Plan::new(&toy.model[event.kind].transitions[0], &frame).unwrap()
}

#[test]
fn a_state_comes_back_from_json_and_goes_on_where_it_was() {
    let mut toy = Toy::new(BUDGET);
    toy.send(Client, "spend", &[1, 60]);
    let json = serde_json::to_string(&toy.monitor.states()[0]).unwrap();

    let (state, token) = budget(&toy).establish(serde_json::from_str(&json).unwrap()).unwrap();
    assert_eq!(state.entries(0), [([0, 1, 0], Entry::Value(60))]);
    assert_eq!(state.entries(1), toy.monitor.states()[0].entries(1));
    let plan = spending(&toy, &state, 2, 40);
    let (state, token) = budget(&toy).transition((state, token), &plan).unwrap();
    let plan = spending(&toy, &state, 3, 1);
    assert_eq!(budget(&toy).transition((state, token), &plan).unwrap_err(), Fault::Invariant("budget.within".into()));
}

#[test]
fn a_state_from_elsewhere_is_checked_before_it_is_trusted() {
    let toy = Toy::new(BUDGET);
    let fault = |json| budget(&toy).establish(serde_json::from_str(json).unwrap()).err();
    assert_eq!(fault("[[[[0,1,0],100]],[]]"), None);
    assert_eq!(fault("[[[[0,1,0],101]],[]]"), Some(Fault::Invariant("budget.within".into())));
    assert_eq!(fault("[[[[0,1,0],256]],[]]"), Some(Fault::Overflow("budget".into())));
    assert_eq!(fault(r#"[[],[[[0,0,0],[{"start":0,"end":51}]]]]"#), Some(Fault::Invariant("budget.low_keys".into())));
    assert_eq!(fault("[[]]"), Some(Fault::Mismatch));
}

#[test]
fn a_state_of_another_shape_is_refused() {
    let toy = Toy::new(BUDGET);
    let fault = |json| budget(&toy).establish(serde_json::from_str(json).unwrap()).err();
    assert_eq!(fault("[[],[[[0,0,0],5]]]"), Some(Fault::Mismatch));
    assert_eq!(fault(r#"[[[[0,0,0],[{"start":0,"end":1}]]],[]]"#), Some(Fault::Mismatch));
}

#[test]
fn a_token_serves_no_other_state_not_even_a_copy() {
    let toy = Toy::new(BUDGET);
    let (state, token) = budget(&toy).initial().unwrap();
    let copy = state.clone();
    let plan = Plan::idle(&copy);
    assert_eq!(budget(&toy).transition((copy, token), &plan).unwrap_err(), Fault::Mismatch);
}

#[test]
fn a_token_serves_no_other_machine() {
    let toy = Toy::new(BUDGET);
    let (state, token) = LoadedMachine::new(&toy.model, MachineId(1)).initial().unwrap();
    let plan = Plan::idle(&state);
    assert_eq!(budget(&toy).transition((state, token), &plan).unwrap_err(), Fault::Mismatch);
}

#[test]
fn a_plan_serves_only_the_state_that_it_was_made_for() {
    let toy = Toy::new(BUDGET);
    let machine = budget(&toy);
    let first = machine.initial().unwrap();
    let plan = spending(&toy, &first.0, 1, 1);
    assert_eq!(machine.transition(machine.initial().unwrap(), &plan).unwrap_err(), Fault::Mismatch);
    let second = machine.transition(first, &plan).unwrap();
    assert_eq!(machine.transition(second, &plan).unwrap_err(), Fault::Mismatch);
}
