//! What makes a witness easy to read: few entries, and small numbers.

use itertools::Itertools;

use super::memory::Memory;
use super::query::Query;
use super::term::Term;
use crate::Blobs;
use crate::tree::{Holds, Type};

/// The sizes that numbers and strings are brought down to, where the goal allows.
const SIZES: [u64; 6] = [1 << 16, 16, 4, 2, 1, 0];
const LOW_MEMBERS: u64 = 8;

/// Conditions to add where they can be, in groups, the most wanted first. They may bring new terms into use.
pub fn wishes(query: &mut Query) -> Vec<Vec<Term>> {
    let low_members = low_members(&mut query.translator.memory);
    let (translator, memory) = (&query.translator, &query.translator.memory);
    let model = memory.model;

    let fields = translator.fields.iter().map(|((event, index), term)| (term, model[*event].fields[*index].domain.ty));
    let parameters = query.parameters.iter().map(|(term, domain)| (term, domain.ty));
    let inputs: Vec<_> = [(&translator.from, Type::SIDE)].into_iter().chain(fields).chain(parameters).collect();
    let small_inputs = |size| inputs.iter().map(|(term, ty)| no_larger(term, *ty, size)).collect();

    // A set is wished small as a whole: a wish for one mark would only push its members above that mark.
    let sets = |size| {
        let sets = memory.marks.iter().chunk_by(|mark| (mark.var, &mark.key));
        let small = sets
            .into_iter()
            .map(|((var, _), marks)| (var, Term::all(marks.map(|mark| no_larger(&mark.below, Type::Int, size)))));
        small.collect::<Vec<_>>()
    };
    let small_state = |size| {
        let values = memory.cells.iter().filter_map(|cell| match model[cell.var].holds {
            Holds::Value { domain, .. } => Some(no_larger(&cell.value, domain.ty, size)),
            _ => None,
        });
        values.chain(sets(size).into_iter().map(|(_, small)| small)).collect()
    };

    let absent: Vec<_> = memory.cells.iter().map(|cell| (cell.var, cell.present.negated())).chain(sets(0)).collect();
    let variables = absent.chunk_by(|a, b| a.0 == b.0).map(|own| Term::all(own.iter().map(|(_, term)| term.clone())));
    let accounted = memory.sums.iter().map(|sum| sum.value.equals(&memory.in_use(sum)));

    // Inputs come before single entries, for a like reason: a wish that key 0 be absent would move the event to key 1.
    let mut groups = vec![accounted.collect(), variables.collect()];
    groups.extend(SIZES.map(small_inputs));
    groups.push(absent.into_iter().map(|(_, term)| term).collect());
    groups.extend(SIZES.map(small_state));
    groups.push(low_members);
    groups
}

/// That the sets of ranges hold nothing but small numbers.
fn low_members(memory: &mut Memory) -> Vec<Term> {
    let (marks, bound) = (memory.marks.clone(), Term::number(LOW_MEMBERS));
    marks.iter().map(|mark| mark.below.at_most(&memory.below(mark.var, &mark.key, &bound))).collect()
}

fn no_larger(term: &Term, ty: Type, size: u64) -> Term {
    match ty {
        Type::Bool => Term::truth(size > 0).or(&term.negated()),
        Type::Bytes => term.less_than(&Term::number((size + 1) * Blobs::LENGTH_UNIT)),
        Type::Int | Type::Enum(_) => term.at_most(&Term::number(size)),
    }
}
