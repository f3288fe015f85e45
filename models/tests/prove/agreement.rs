//! The evaluator and the SMT translation agree on random states and events.

use margay_models::prove::{Interpreter, Options};
use margay_models::run::{Entry, Frame, Key, Plan, State};
use margay_models::tree::*;
use margay_models::{Blobs, Event, Side};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Every operator and every kind of update, with writes that overlap and arithmetic that overflows.
const EVERYTHING: &str = "module toy;
event e { a: u64, b: u64, c: u8, on: bool, name: bytes }
machine m {
    state {
        counts: map<(Side, u8), u64>,
        small: map<bool, u8> = 3,
        names: map<bytes, bytes[u8]>,
        seen: set<(u8, Side, bool)>,
        spans: map<Side, ranges>,
    }
    obligation debt(side: Side, n: u8) within 1;
    on e(from, e) {
        rule sums { require e.a + e.b > e.c || e.a - e.b <= counts.sum(from) }
        rule products { require e.on && e.a * e.c >= e.b / 3 + e.b % 5 }
        rule choices { require if e.on { e.a - 1 } else { min(e.a, e.b) } < max(saturating_sub(e.a, e.c), 2) }
        rule strings { require names[e.name].len() != e.name.len() || names[e.name] == x\"ab\" }
        rule spans { require e.a < 2 || spans[from].covers(e.a - 2, e.b) || spans[server].count(e.b, e.a) == e.c }
        counts[from, e.c] = e.a;
        if e.on { counts[client, 1] = counts[from, e.c]; } else { counts.remove(server, 0); }
        if e.a == 1 { small[e.on] = e.b; names[e.name] = e.name; }
        seen.insert(e.c, from, e.on);
        seen.remove(1, client, true);
        spans[from].insert(e.a, e.b);
        if e.c > 0 { spans[client].remove(e.c - 1, e.a); }
        spans[other(from)].insert(e.c, e.c + 2);
        owe debt(from, e.c);
        if e.a == 0 { cancel debt; }
        if e.b == 0 { owe debt(server, 1); }
    }
}";

#[test]
#[ignore = "needs z3"]
fn the_evaluator_and_the_translation_agree_on_the_built_in_model() {
    compare(&Model::load(vec![]).unwrap(), 4);
}

#[test]
#[ignore = "needs z3"]
fn the_evaluator_and_the_translation_agree_on_every_construct() {
    compare(&crate::load(EVERYTHING), 150);
}

/// Tries each transition on `samples` states and events, legal or not.
fn compare(model: &Model, samples: usize) {
    let options = Options::default();
    let mut interpreter = Interpreter::new(model, &options).unwrap();
    let mut random = Random(Xoshiro256PlusPlus::seed_from_u64(9000));
    let mut overflows = 0;
    for kind in model.concrete_events().flat_map(|kind| std::iter::repeat_n(kind, samples)) {
        let states: Vec<State> = model.machines.iter().map(|machine| random.state(machine)).collect();
        let fields = model[kind].fields.iter().map(|field| random.value(field.domain)).collect();
        let event = Event { kind, from: Side::BOTH[random.0.random_range(0..2)], fields };
        let before = Frame::new(model, &states, event.from).on(&event);
        for transition in &model[kind].transitions {
            let conditions = transition.checks.iter().flat_map(Check::operands);
            let conditions = conditions.chain(transition.notes.iter().map(|note| &note.when));
            let (mut exprs, mut expected): (Vec<_>, Vec<_>) =
                conditions.map(|expr| (Expr::new(Kind::Old(expr.clone()), expr.ty), before.eval(expr))).unzip();

            let (id, plan) = (transition.machine, Plan::new(transition, &before));
            if let Ok(plan) = &plan {
                let mut next = states.clone();
                next[id.0] = plan.preview(&states[id.0]);
                for probe in probes(model, transition, [&states[id.0], &next[id.0]], &mut random) {
                    expected.push(Frame::new(model, &next, event.from).eval(&probe));
                    exprs.push(probe);
                }
            }
            let context = format!("machine {} on {} {event:?} in {:?}", model[id].name, model[kind].name, states[id.0]);
            let found = interpreter.run(&states, &event, transition, &exprs).unwrap();
            let found = found.unwrap_or_else(|| panic!("the translation rules out {context}"));
            assert_eq!(found.plan, plan.map(drop), "{context}");
            for ((expr, found), expected) in exprs.iter().zip(&found.values).zip(&expected) {
                assert_eq!(found, expected, "{expr:?} for {context}");
            }
            overflows += expected.iter().filter(|value| value.is_err()).count();
        }
    }
    assert!(overflows > 0, "the samples must reach overflows too");
}

/// Reads of each variable that the transition writes: at every key of either state, and at one more.
fn probes(model: &Model, transition: &Transition, states: [&State; 2], random: &mut Random) -> Vec<Expr> {
    let mut probes = Vec::new();
    let written: std::collections::BTreeSet<VarId> = transition.updates.iter().map(|update| update.var).collect();
    for var in written {
        let mut entries: Vec<_> = states.iter().flat_map(|state| state.entries(var.index)).collect();
        entries.push((random.key(&model[var]), Entry::Value(0)));
        for (key, entry) in entries {
            let key: Vec<_> = model[var].keys.iter().zip(key).map(|(d, part)| Expr::constant(part, d.ty)).collect();
            let has = Expr::new(Kind::Has(var, key.clone()), Type::Bool);
            match model[var].holds {
                Holds::Presence => probes.push(has),
                Holds::Value { domain, initial } => {
                    probes.extend([has, Expr::new(Kind::Read(var, key.clone()), domain.ty)]);
                    if key.len() > 1 && (domain.ty, initial) == (Type::Int, 0) {
                        probes.push(Expr::new(Kind::Sum(var, key[0].clone()), Type::Int));
                    }
                }
                Holds::Ranges => {
                    let ranges = if let Entry::Ranges(ranges) = entry { ranges } else { Vec::new() };
                    let exact = ranges.into_iter().map(|range| [range.start, range.end - 1]);
                    for bounds in exact.chain([[0, u64::MAX], [random.number(u64::MAX), random.number(u64::MAX)]]) {
                        let [low, high] = bounds.map(|bound| Expr::constant(bound, Type::Int));
                        probes.push(Expr::new(Kind::Count(var, key.clone(), low, high), Type::Int));
                    }
                }
            }
        }
    }
    probes
}

struct Random(Xoshiro256PlusPlus);

impl Random {
    /// Mostly tiny, so that keys and bounds collide; otherwise at the top, or anywhere.
    fn number(&mut self, max: u64) -> u64 {
        match self.0.random_range(0..10) {
            0 => max.saturating_sub(self.0.random_range(0..2)),
            1 => self.0.random_range(0..=max),
            _ => self.0.random_range(0..=max.min(4)),
        }
    }

    fn value(&mut self, domain: Domain) -> u64 {
        match (domain.ty, self.number(domain.max)) {
            (Type::Bytes, length @ 1..) => length * Blobs::LENGTH_UNIT + self.0.random_range(0..2),
            (_, value) => value,
        }
    }

    fn key(&mut self, variable: &Variable) -> Key {
        std::array::from_fn(|part| variable.keys.get(part).map_or(0, |domain| self.value(*domain)))
    }

    fn entry(&mut self, holds: Holds) -> Entry {
        match holds {
            Holds::Value { domain, .. } => Entry::Value(self.value(domain)),
            Holds::Presence => Entry::Value(1),
            Holds::Ranges => Entry::Ranges((0..3).map(|_| self.number(u64::MAX)..self.number(u64::MAX)).collect()),
        }
    }

    fn state(&mut self, machine: &Machine) -> State {
        let entries = |variable: &Variable| {
            (0..self.0.random_range(0..5)).map(|_| (self.key(variable), self.entry(variable.holds))).collect()
        };
        State::from(machine.variables.iter().map(entries).collect::<Vec<Vec<_>>>())
    }
}
