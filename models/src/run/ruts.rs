//! A long connection repeats itself: most fields and most variables are as they were at the last event of a type.
//! The transitions are therefore cut down to what is left of them when all that stays the same is filled in.

use std::sync::Arc;

use super::{Frame, Plan};
use crate::tree::{Change, EventId, Expr, Kind, MachineId, Model, Op, Transition, VarId};
use crate::{Event, Side};

/// Before so many events on the connection, and so many of the type, cutting down would cost more than it saves.
const WARM_UP: u32 = 400;
const WARM_UP_OF_TYPE: u32 = 8;

/// Transitions that are cut down, each with the position of its original.
pub(super) type Residue = Arc<[(usize, Transition)]>;

#[derive(Default)]
pub(super) struct Ruts {
    events: u32,
    /// For each machine, how many variables those before it have.
    firsts: Vec<usize>,
    ruts: Vec<Rut>,
    /// The variables that have been written since the first rut was made.
    written: Inputs,
}

/// The events of one type from one sender.
struct Rut {
    of: (EventId, Side),
    events: u32,
    /// Those of the first event.
    fields: Vec<u64>,
    /// What has ever been seen to change. It only grows, so a residue is made a bounded number of times.
    varying: Inputs,
    /// What the residue takes to be as it was.
    assumed: Inputs,
    residue: Option<Residue>,
}

/// A bit for each field of an event, and then one for each variable. Variables may share a bit.
#[derive(Clone, Copy, Default)]
struct Inputs([u64; 16]);

impl Inputs {
    const FIELDS: usize = 64;
    const VARIABLES: usize = 15 * 64;

    fn has(&self, bit: usize) -> bool {
        self.0[bit / 64] >> (bit % 64) & 1 == 1
    }

    fn add(&mut self, bit: usize) {
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    /// Whether any of them is new.
    fn add_fields(&mut self, bits: u64) -> bool {
        let new = bits & !self.0[0];
        self.0[0] |= bits;
        new != 0
    }
}

impl Ruts {
    /// What is to be run for the event in place of its transitions, if anything.
    #[inline]
    pub fn residue(&mut self, frame: &Frame, event: &Event) -> Option<Residue> {
        if self.events < WARM_UP {
            self.events += 1;
            return None;
        }
        let known = self.ruts.iter().position(|rut| rut.of == (event.kind, event.from));
        let index = known.unwrap_or_else(|| self.add(frame.model, event));
        let rut = &mut self.ruts[index];
        let fields = rut.fields.iter().zip(&event.fields).rev();
        let changed = fields.fold(0, |bits, (first, field)| bits << 1 | u64::from(first != field));
        if !rut.varying.add_fields(changed) && rut.residue.is_some() {
            return rut.residue.clone();
        }
        rut.events += 1;
        rut.residue = (rut.events > WARM_UP_OF_TYPE).then(|| {
            let mut cutter = Cutter { frame, firsts: &self.firsts, varying: &rut.varying, assumed: Inputs::default() };
            let transitions = frame.model[event.kind].transitions_from(event.from).iter().enumerate();
            let residue =
                transitions.filter_map(|(index, transition)| Some((index, cutter.transition(transition)?))).collect();
            rut.assumed = cutter.assumed;
            residue
        });
        // This event runs in full, so that the rules which are left out count as kept.
        None
    }

    fn add(&mut self, model: &Model, event: &Event) -> usize {
        if self.ruts.is_empty() {
            let counts = model.machines.iter().map(|machine| machine.variables.len());
            self.firsts = counts.scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count))).collect();
        }
        let (of, fields, assumed) = ((event.kind, event.from), event.fields[..].into(), Inputs::default());
        self.ruts.push(Rut { of, events: 0, fields, varying: self.written, assumed, residue: None });
        self.ruts.len() - 1
    }

    /// Follows each plan that has been carried out.
    #[inline]
    pub fn note(&mut self, machine: MachineId, plan: &Plan) {
        let Some(first) = self.firsts.get(machine.0) else { return };
        for bit in plan.writes.iter().map(|(index, ..)| bit(*first, *index)) {
            if !self.written.has(bit) {
                self.written.add(bit);
                for rut in &mut self.ruts {
                    rut.varying.add(bit);
                    rut.residue.take_if(|_| rut.assumed.has(bit));
                }
            }
        }
    }
}

fn bit(first: usize, index: usize) -> usize {
    Inputs::FIELDS + (first + index) % Inputs::VARIABLES
}

struct Cutter<'a> {
    frame: &'a Frame<'a>,
    firsts: &'a [usize],
    varying: &'a Inputs,
    assumed: Inputs,
}

impl Cutter<'_> {
    fn transition(&mut self, transition: &Transition) -> Option<Transition> {
        let mut residue = transition.rewritten(|expr| self.cut(expr))?;
        residue.checks.retain(|check| (check.when.value(), check.guard.value()) != (Some(1), Some(1)));
        let written = Vec::from_iter(residue.updates.iter().map(|update| update.var));
        residue.updates.retain(|update| {
            let (frame, var) = (self.frame, update.var);
            let is_alone = written.iter().filter(|other| **other == var).count() == 1;
            let (Change::Set(value), Ok(key)) = (&update.change, frame.key(&update.key)) else { return true };
            let is_fixed = update.operands().all(|operand| operand.value().is_some());
            let is_idle = is_alone && is_fixed && frame.state(var).get(var.index, &key) == value.value();
            !(is_idle && frame.model[var].obligation.is_none() && self.assumes(var))
        });
        (!residue.is_empty()).then_some(residue)
    }

    fn assumes(&mut self, var: VarId) -> bool {
        self.assumes_bit(bit(self.firsts[var.machine.0], var.index))
    }

    /// Whether the input may be taken to stay as it is. If so, that is now relied on.
    fn assumes_bit(&mut self, bit: usize) -> bool {
        let stays = !self.varying.has(bit);
        if stays {
            self.assumed.add(bit);
        }
        stays
    }

    fn cut(&mut self, expr: &Expr) -> Expr {
        let kind = match &expr.kind {
            Kind::Binary(op @ (Op::And | Op::Or), a, b) => match self.cut(a) {
                a if a.value() == Some(u64::from(*op == Op::Or)) => return a,
                a => Kind::Binary(*op, a, self.cut(b)),
            },
            Kind::If(condition, a, b) => match self.cut(condition) {
                fixed if fixed.value().is_some() => return self.cut(if fixed.value() == Some(1) { a } else { b }),
                condition => Kind::If(condition, self.cut(a), self.cut(b)),
            },
            other => other.map(|child| self.cut(child)),
        };
        let cut = Expr::new(kind, expr.ty);
        let is_fixed = match (&cut.kind, cut.kind.variable()) {
            (Kind::Field(index), _) => self.assumes_bit(*index),
            (kind, Some(var)) => kind.children().all(|part| part.value().is_some()) && self.assumes(var),
            _ => false,
        };
        if is_fixed && let Ok(value) = self.frame.eval(&cut) { Expr::constant(value, cut.ty) } else { cut }
    }
}
