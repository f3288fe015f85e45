//! The values of one field at which an expression may change its mind.

use std::cmp::Ordering;

use crate::run::{Frame, Monitor};
use crate::tree::{Domain, Expr, Kind, Op, Type, Wire};
use crate::{Blobs, Event};

/// The longest string that the search makes; longer ones would not fit a small datagram.
const MAX_LENGTH: u64 = 255;
/// How many of a map's keys are tried in a field that indexes it.
const MAX_KEYS: usize = 6;

/// One free field of an event, seen as a position on a line: a number divided by its step, or a length.
#[derive(Clone, Copy)]
pub(super) struct Knob {
    pub index: usize,
    pub domain: Domain,
}

/// How the two sides of a comparison stand. `None` for any other node, or on overflow.
pub(super) fn ordering(frame: &Frame, node: &Expr) -> Option<Ordering> {
    match &node.kind {
        Kind::Binary(op, a, b) if op.compares() => Some(frame.eval(a).ok()?.cmp(&frame.eval(b).ok()?)),
        _ => None,
    }
}

impl Knob {
    pub fn moves(&self, expr: &Expr) -> bool {
        expr.fields >> self.index & 1 == 1
    }

    fn has_length(&self) -> bool {
        self.domain.ty == Type::Bytes && !matches!(self.domain.wire, Some(Wire::Fixed(_)))
    }

    pub fn position(&self, event: &Event) -> u64 {
        event.fields[self.index] / if self.domain.ty == Type::Bytes { Blobs::LENGTH_UNIT } else { self.domain.step }
    }

    pub fn last_position(&self) -> u64 {
        if self.domain.ty == Type::Bytes { self.domain.max.min(MAX_LENGTH) } else { self.domain.max / self.domain.step }
    }

    /// The value at a position. For bytes it is a stand-in that has the right length and equals no real string.
    fn probe(&self, event: &Event, position: u64) -> u64 {
        match self.domain.ty {
            Type::Bytes if position == 0 => 0,
            Type::Bytes => (position + 1) * Blobs::LENGTH_UNIT - 1,
            _ => (position * self.domain.step)
                .saturating_add(event.fields[self.index] % self.domain.step)
                .min(self.domain.max),
        }
    }

    /// The value at a position, if the field can take it.
    pub fn value_at(&self, event: &Event, position: u64, blobs: &mut Blobs) -> Option<u64> {
        match self.domain.ty {
            _ if position > self.last_position() => None,
            Type::Bytes if !self.has_length() => Some(blobs.random(self.domain.max as usize)),
            Type::Bytes => Some(blobs.random(position as usize)),
            _ => Some(self.probe(event, position)),
        }
    }

    /// The values one position below and above.
    pub fn neighbours(&self, event: &Event, blobs: &mut Blobs) -> Vec<u64> {
        let here = self.position(event);
        let positions = [here.checked_sub(1), here.checked_add(1)].into_iter().flatten();
        positions.filter_map(|position| self.value_at(event, position, blobs)).collect()
    }

    /// The values of another kind at the same position: other variants, other remainders, other bytes.
    pub fn siblings(&self, event: &Event, blobs: &mut Blobs) -> Vec<u64> {
        let Domain { ty, max, step, .. } = self.domain;
        match ty {
            Type::Bool | Type::Enum(_) => (0..=max).collect(),
            Type::Int => (0..step).map(|rest| (self.position(event) * step).saturating_add(rest).min(max)).collect(),
            Type::Bytes => self.value_at(event, self.position(event), blobs).into_iter().collect(),
        }
    }

    /// Values worth trying in this field, for the sake of `exprs`.
    pub fn candidates(&self, exprs: &[&Expr], event: &Event, monitor: &mut Monitor) -> Vec<u64> {
        let (mut positions, mut values) = (Vec::new(), Vec::new());
        if self.domain.ty == Type::Int || self.domain.ty == Type::Bytes {
            let mut visited: Vec<&Expr> = Vec::new();
            for expr in exprs.iter().filter(|expr| self.moves(expr)) {
                expr.visit(&mut |node| {
                    if self.moves(node) && !visited.contains(&node) {
                        visited.push(node);
                        self.inspect(node, event, monitor, &mut positions, &mut values);
                    }
                });
            }
        }
        let around = positions.into_iter().flat_map(|p: u64| [p.checked_sub(1), Some(p), p.checked_add(1)]).flatten();
        let mut positions: Vec<u64> = around.collect();
        positions.sort_unstable();
        positions.dedup();

        let blobs = &mut monitor.blobs;
        let mut all = self.siblings(event, blobs);
        all.extend(positions.into_iter().filter_map(|position| self.value_at(event, position, blobs)));
        let exact =
            |value: u64| self.domain.ty != Type::Bytes || self.has_length() || Blobs::length(value) == self.domain.max;
        all.extend(values.into_iter().filter(|value| self.domain.admits(*value) && exact(*value)));
        all.extend(self.neighbours(event, blobs));
        all.retain(|value| *value != event.fields[self.index]);
        all
    }

    fn inspect(&self, node: &Expr, event: &Event, monitor: &Monitor, positions: &mut Vec<u64>, values: &mut Vec<u64>) {
        let frame = monitor.frame(event.from).on(event);
        let is_field = |expr: &Expr| expr.kind == Kind::Field(self.index);
        match &node.kind {
            Kind::Binary(Op::Eq | Op::Ne, a, b) if is_field(a) || is_field(b) => {
                values.extend(frame.eval(if is_field(a) { b } else { a }));
            }
            Kind::Binary(op, a, _) if op.compares() && a.ty == Type::Int => {
                positions.extend(self.turning_point(node, event, monitor));
            }
            Kind::Read(var, key) | Kind::Has(var, key) => {
                let (Some(part), Ok(current)) = (key.iter().position(is_field), frame.key(key)) else { return };
                let alike = |other: &[u64; 3]| (0..key.len()).all(|i| i == part || other[i] == current[i]);
                let mut known: Vec<u64> =
                    frame.state(*var).keys(var.index).filter(alike).map(|key| key[part]).collect();
                known.sort_unstable();
                values.extend(known.iter().rev().take(MAX_KEYS));
            }
            Kind::Count(var, key, ..) if self.domain.ty == Type::Int => {
                let Some(set) = frame.key(key).ok().and_then(|key| frame.state(*var).ranges(var.index, &key)) else {
                    return;
                };
                let edges = set.iter().rev().take(2).flat_map(|range| [range.start, range.end]);
                positions.extend(edges.map(|edge| edge / self.domain.step));
            }
            _ => {}
        }
    }

    /// The first position at which a comparison stands otherwise than at position 0, found by halving. That is exact
    /// where the two sides move steadily with the field, and merely one more value to try where they do not.
    fn turning_point(&self, comparison: &Expr, event: &Event, monitor: &Monitor) -> Option<u64> {
        let mut trial = event.clone();
        let mut at = |position| {
            trial.fields[self.index] = self.probe(event, position);
            ordering(&monitor.frame(event.from).on(&trial), comparison)
        };
        let (mut low, mut high) = (0, self.last_position());
        let first = at(low);
        if first == at(high) {
            return None;
        }
        while high - low > 1 {
            let middle = low + (high - low) / 2;
            if at(middle) == first { low = middle } else { high = middle }
        }
        Some(high)
    }
}
