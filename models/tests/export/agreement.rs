//! Each crate, compiled, breaks the same rules and reaches the same states as the evaluator.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use margay_models::Model;
use margay_models::export::{Format, export};
use margay_models::run::{Entry, State};
use margay_models::tree::{EventId, Freedom, Holds, Type, Variable};

use super::driver::{self, Bare};
use super::trace::{self, Step, Trace};
use super::workbench::{awkward, exported, load, machine, quic, run, scratch, written};

const TRACES: u64 = 70;
const EVENTS: usize = 200;

#[test]
fn the_rust_of_quic_agrees_with_the_evaluator_on_traces_that_break_most_rules() {
    let model = quic();
    let traces = agrees("quic", &model, Format::Rust);

    let outcomes = || traces.iter().flat_map(|trace| &trace.steps).filter_map(|step| step.outcome.as_ref());
    let broken: BTreeSet<_> = outcomes().flat_map(|(broken, _)| broken).collect();
    let checked: BTreeSet<_> = model.events.iter().flat_map(|event| event.checks()).map(|check| check.rule).collect();
    let legal = outcomes().filter(|(broken, _)| broken.is_empty()).count();
    println!("{} events, {legal} legal; {} of {} rules broken", outcomes().count(), broken.len(), checked.len());
    assert!(broken.len() * 10 >= checked.len() * 7, "only {} of {} rules were broken", broken.len(), checked.len());
    assert!(legal * 4 >= TRACES as usize * EVENTS, "only {legal} events were legal");

    let variables = model.machines.iter().enumerate().flat_map(|(id, m)| (0..m.variables.len()).map(move |v| (id, v)));
    let (written, unwritten): (Vec<_>, Vec<_>) =
        variables.partition(|(id, index)| outcomes().any(|(_, states)| !states[*id].entries(*index).is_empty()));
    println!("{} variables written, {} not", written.len(), unwritten.len());
    assert!(written.len() >= unwritten.len() * 2, "never written: {unwritten:?}");
}

#[test]
fn the_rust_of_a_model_with_awkward_names_agrees_with_the_evaluator() {
    agrees("awkward", &awkward(), Format::Rust);
}

#[test]
fn a_machine_that_handles_nothing_makes_a_crate_that_compiles() {
    let model = awkward();
    let folder = exported("idle", &model, Format::Rust, &[machine(&model, "events")]);
    run(Command::new("rustc")
        .args("--edition 2021 --crate-type lib -D warnings src/lib.rs".split(' '))
        .current_dir(folder));
}

#[test]
fn an_overflow_is_an_error_where_the_evaluator_finds_one() {
    for (name, body) in [
        ("add", "wide = wide + e.n;"),
        ("sub", "wide = e.n - wide;"),
        ("mul", "wide = e.n * 2;"),
        ("sum", "each[from, e.n % 2] = e.n; wide = each.sum(from);"),
        ("domain", "narrow = e.n;"),
        ("length", "short = e.text;"),
    ] {
        let model = load(&format!(
            "module toy::overflow;
            event put {{ n: u64, text: bytes }}
            machine store {{
                state {{ wide: u64, narrow: u8, short: bytes[2], each: map<(Side, u1), u64> }}
                on put(from, e) {{
                    /// A refused event overflows nothing.
                    rule not_five {{ require e.n != 5 }}
                    {body}
                }}
            }}"
        ));
        let traces = agrees(name, &model, Format::Rust);
        assert!(traces.iter().flat_map(|trace| &trace.steps).any(|step| step.outcome.is_none()), "{name}");
    }
}

#[test]
fn the_export_for_kani_compiles_without_kani_and_agrees_with_the_evaluator() {
    both_models_agree(Format::Kani);
}

#[test]
#[ignore = "needs vstd from crates.io"]
fn the_export_for_verus_compiles_against_vstd_and_agrees_with_the_evaluator() {
    both_models_agree(Format::Verus);
}

#[test]
#[ignore = "needs creusot-std from crates.io"]
fn the_export_for_creusot_compiles_against_creusot_std_and_agrees_with_the_evaluator() {
    both_models_agree(Format::Creusot);
}

fn both_models_agree(format: Format) {
    agrees("quic", &quic(), format);
    agrees("awkward", &awkward(), format);
}

fn agrees(name: &str, model: &Arc<Model>, format: Format) -> Vec<Trace> {
    let handled = |id: &EventId| model[*id].transitions.iter().any(|t| t.checks.len() + t.updates.len() > 0);
    let kinds: Vec<_> = model.concrete_events().filter(handled).collect();
    let mut traces: Vec<_> = (0..TRACES).map(|seed| trace::generate(model, &kinds, seed, EVENTS)).collect();
    // Among all events, too few of one machine's would follow each other to reach its rules.
    for machine in 0..model.machines.len() {
        let is_its = |id: &EventId| model[*id].transitions.iter().any(|transition| transition.machine.0 == machine);
        let its = Vec::from_iter(kinds.iter().copied().filter(is_its));
        traces.extend((!its.is_empty()).then(|| trace::generate(model, &its, machine as u64, EVENTS / 2)));
    }

    let mut files = export(model, format, &[]);
    let (program, bare) = driver::program(&files);
    files.push(program);
    let folder = written(&format!("{format}-{name}"), &files);
    let input: Vec<_> = traces.iter().map(|trace| input(model, &kinds, trace)).collect();
    std::fs::write(folder.join("traces"), input.join("\n")).unwrap();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--", "traces"]).current_dir(&folder).env("CARGO_PROFILE_DEV_DEBUG", "false");
    let printed = run(cargo.env("CARGO_TARGET_DIR", scratch(&format!("target-{format}"))));
    let mut lines = printed.lines();
    for (seed, trace) in traces.iter().enumerate() {
        for (position, step) in trace.steps.iter().enumerate() {
            let event = model.spell_event(&step.event, &trace.blobs, |_| true);
            assert_eq!(lines.next(), Some(&*expected(model, &bare, step)), "seed {seed}, event {position}: {event}");
        }
    }
    assert_eq!(lines.next(), None, "the compiler warned");
    traces
}

fn input(model: &Model, kinds: &[EventId], trace: &Trace) -> String {
    let lines = trace.steps.iter().map(|Step { event, .. }| {
        let fields = model[event.kind].fields.iter().zip(&event.fields);
        let values = fields.map(|(field, value)| match (field.freedom, field.domain.ty) {
            (Freedom::Constant(_), _) => String::new(),
            (_, Type::Bytes) => format!(" {value} x{}", hex::encode(trace.blobs.get(*value))),
            _ => format!(" {value}"),
        });
        let kind = kinds.iter().position(|kind| *kind == event.kind).unwrap();
        format!("{} {kind}{}\n", event.from as u8, values.collect::<String>())
    });
    lines.collect()
}

fn expected(model: &Model, bare: &Bare, step: &Step) -> String {
    let Some((broken, states)) = &step.outcome else { return "overflow".into() };
    let broken: Vec<_> = broken.iter().map(|rule| &model[*rule].name).collect();
    let machines = model.machines.iter().zip(states).zip(bare);
    let variables = machines.flat_map(|((machine, state), bare)| {
        machine.variables.iter().enumerate().map(|(index, variable)| {
            match (rows(variable, state, index), variable.holds) {
                (rows, Holds::Value { initial, .. }) if rows.is_empty() && bare[index] => vec![vec![initial]],
                (rows, _) => rows,
            }
        })
    });
    format!("{broken:?} {:?}", variables.collect::<Vec<_>>())
}

fn rows(variable: &Variable, state: &State, index: usize) -> Vec<Vec<u64>> {
    let rows = state.entries(index).into_iter().flat_map(|(key, entry)| {
        let key = &key[..variable.keys.len()];
        match entry {
            Entry::Value(value) => vec![[key, &[value]].concat()],
            Entry::Ranges(runs) => runs.iter().map(|run| [key, &[run.start, run.end]].concat()).collect(),
        }
    });
    rows.collect()
}
