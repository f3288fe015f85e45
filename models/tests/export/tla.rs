//! The TLA+ export, under the checker of the crate tla-checker.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use margay_models::export::Format;
use margay_models::run::{Entry, Frame, LoadedMachine, Plan, State, VerifiedStateMachine};
use margay_models::tree::{Expr, Holds, Kind, MachineId, Op, Type};
use margay_models::{Event, Model, Side};

use super::workbench::{attempt, awkward, exported, machine, quic};

const CENTRAL: [&str; 5] = ["flow", "streams", "stream_state", "final_size", "connection_id"];
/// These read so much of other machines that the checker does not finish in half a minute.
const TOO_WIDE: [&str; 7] = ["challenge", "flight", "in_flight", "opening", "opening_budget", "resumption", "route"];

#[test]
#[ignore = "needs `tla`, from the crate tla-checker, in PATH"]
fn the_machines_of_quic_with_claims_pass_and_the_central_ones_move_on_every_event_that_can_move_them() {
    let model = quic();
    let claiming = model.machines.iter().enumerate().filter(|(_, machine)| {
        machine.invariants.len() + machine.properties.len() > 0 && !TOO_WIDE.contains(&&*machine.name)
    });
    let mut claiming = Vec::from_iter(claiming);
    // The checker has one thread, and takes longest over the central ones.
    claiming.sort_by_key(|(_, machine)| CENTRAL.iter().position(|name| *name == machine.name).unwrap_or(usize::MAX));
    let waiting = Mutex::new(claiming.into_iter().map(|(id, _)| MachineId(id)));
    let work = |worker: usize| {
        let folder = exported(&format!("tla-quic-{worker}"), &model, Format::Tla, &[]);
        std::iter::from_fn(|| waiting.lock().unwrap().next()).for_each(|id| passes_and_moves(&model, &folder, id));
    };
    let workers = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..workers).for_each(|worker| drop(scope.spawn(move || work(worker)))));
}

fn passes_and_moves(model: &Model, folder: &Path, id: MachineId) {
    let name = &model[id].name;
    let states = passes(folder, name);
    if !CENTRAL.contains(&&**name) {
        return;
    }
    assert!(states >= 200, "{name} has only {states} states");
    let taken = actions_that_changed_the_state(folder, name);
    for event in &model.events {
        let moves = event.transitions.iter().any(|t| t.machine == id && !t.updates.is_empty());
        let action = format!("on{}", event.name.replace('_', ""));
        assert_eq!(taken.contains(&action), moves, "{name} on {}", event.name);
    }
}

#[test]
#[ignore = "needs `tla`, from the crate tla-checker, in PATH"]
fn the_checker_finds_guards_that_are_off_by_one() {
    for name in CENTRAL {
        let mut model = Model::load(vec![]).unwrap();
        let id = machine(&model, name);
        let transitions = model.events.iter_mut().flat_map(|event| &mut event.transitions);
        for check in transitions.filter(|transition| transition.machine == id).flat_map(|t| &mut t.checks) {
            check.guard = weakened(&check.guard);
        }
        let (passed, printed) = check(&exported("tla-planted", &model, Format::Tla, &[id]), name);
        assert!(!passed && printed.contains("_violation\""), "{name}: {printed}");
    }
}

#[test]
#[ignore = "needs `tla`, from the crate tla-checker, in PATH"]
fn awkward_names_pass_and_the_checker_reaches_as_many_states_as_the_evaluator() {
    let model = awkward();
    let folder = exported("tla-awkward", &model, Format::Tla, &[]);
    // The machine is about names, not states, and has very many of those.
    let configuration = std::fs::read_to_string(folder.join("mod.cfg")).unwrap();
    std::fs::write(
        folder.join("mod.cfg"),
        configuration.replace("Events = 3", "Events = 2").replace("{0, 1, 2}", "{0}"),
    )
    .unwrap();
    for module in ["mod", "tlc_", "events"] {
        passes(&folder, module);
    }
    assert_eq!(passes(&folder, "on_result"), states_of_on_result(&model));
}

fn check(folder: &Path, module: &str) -> (bool, String) {
    let options = ["--json", "--export-dot", "graph.dot", "--dot-mode", "full"];
    attempt(Command::new("tla").arg(format!("{module}.tla")).args(options).current_dir(folder))
}

/// How many states the checker reached.
fn passes(folder: &Path, module: &str) -> u64 {
    let (passed, printed) = check(folder, module);
    assert!(passed, "{module}: {printed}");
    let report: serde_json::Value = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
    assert_eq!(report["status"], "ok", "{module}");
    println!("{module}: {}", report["stats"]);
    report["stats"]["states_explored"].as_u64().unwrap()
}

/// From the graph of the last check, in lower case.
fn actions_that_changed_the_state(folder: &Path, module: &str) -> BTreeSet<String> {
    let graph = std::fs::read_to_string(folder.join("graph.dot")).unwrap();
    let edges = graph.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [from, "->", to, label] if from != to => label.split('"').nth(1),
        _ => None,
    });
    let labels: BTreeSet<_> = edges.collect();
    // Of actions that have the same text, the graph names only one.
    let text = std::fs::read_to_string(folder.join(format!("{module}.tla"))).unwrap();
    let actions = || text.split("\n\n").filter_map(|definition| definition.split_once(" ==\n"));
    let taken: BTreeSet<_> = actions().filter(|(name, _)| labels.contains(name)).map(|(_, body)| body).collect();
    actions().filter(|(_, body)| taken.contains(body)).map(|(name, _)| name.to_lowercase()).collect()
}

/// Lets each comparison that the guard needs to hold be out by one.
fn weakened(guard: &Expr) -> Expr {
    let Kind::Binary(op, a, b) = &guard.kind else { return guard.clone() };
    let at_most = |a: &Expr, b: &Expr| {
        Expr::binary(Op::Le, a.clone(), Expr::binary(Op::Add, b.clone(), Expr::constant(1, Type::Int)))
    };
    match op {
        Op::And | Op::Or => Expr::binary(*op, weakened(a), weakened(b)),
        Op::Lt => Expr::binary(Op::Le, a.clone(), b.clone()),
        Op::Le => at_most(a, b),
        Op::Eq if a.ty == Type::Int => at_most(a, b).and(&at_most(b, a)),
        _ => guard.clone(),
    }
}

/// How many states three events reach, with numbers up to two.
fn states_of_on_result(model: &Model) -> u64 {
    let (id, kind) = (machine(model, "on_result"), model.event_named("result").unwrap());
    let (machine, transition) = (LoadedMachine::new(model, id), &model[kind].transitions[0]);
    let fields = (0..18).map(|n| [n % 3, n / 3 % 3, n / 9].into_iter().collect());
    let events: Vec<_> = fields
        .flat_map(|f: smallvec::SmallVec<_>| Side::BOTH.map(|from| Event { kind, from, fields: f.clone() }))
        .collect();
    let next = |state: &State, event| {
        let verified = machine.establish(state.clone()).unwrap();
        let frame = Frame { first_machine: id.0, ..Frame::new(model, std::slice::from_ref(&verified.0), Side::Client) }
            .on(event);
        let legal =
            transition.checks.iter().all(|c| frame.holds(&c.when) != Ok(true) || frame.holds(&c.guard) == Ok(true));
        let plan = legal.then(|| Plan::new(transition, &frame).unwrap())?;
        Some(machine.transition(verified, &plan).unwrap().0)
    };
    // The export does not tell a stored zero from an absent key, since the machine does not.
    let identity = |state: &State| {
        let variables = model[id].variables.iter().enumerate().map(|(index, variable)| {
            let counts = |(_, entry): &(_, Entry)| variable.holds == Holds::Presence || *entry != Entry::Value(0);
            state.entries(index).into_iter().filter(counts).collect::<Vec<_>>()
        });
        format!("{:?}", variables.collect::<Vec<_>>())
    };

    let mut layer = vec![machine.initial().unwrap().0];
    let mut seen = BTreeSet::from([identity(&layer[0])]);
    for _ in 0..3 {
        let reached = layer.iter().flat_map(|state| events.iter().filter_map(|event| next(state, event)));
        layer = reached.filter(|state| seen.insert(identity(state))).collect();
    }
    seen.len() as u64
}
