//! The obligations as one SMT-LIB script.

use super::obligations::{self, Obligation};
use super::query::Query;
use crate::Model;

const PREAMBLE: &str = "\
; Run with `z3 FILE`. Each query first prints what it shows and the answer that it expects.
;
; machine/variable/has, /at   whether a key is present, and its value, before the event
; machine/variable/sum        the sum over the keys that start with the argument
; machine/variable/below      how many members of a set of ranges are less than the last argument
; event/field, event!from     the event; a variant is its position, and bytes are length * 2^32 + identity
; name!N                      a parameter at which a claim is to be false
;
; Invariants are assumed at the terms in use, so `unsat` is a proof. `margay model prove` goes on after `sat`:
; it replays the answer, and assumes the invariants at more terms if the state lacks one.
(set-logic ALL)
";

/// A self-contained script of the obligations that [`prove`](super::prove) discharges.
pub fn smt(model: &Model) -> String {
    let mut script = format!("; The proof obligations of margay's model of {}.\n{PREAMBLE}", model.protocol);
    for Obligation { subject, demand, goals } in obligations::all(model) {
        // One example will do, on whichever event, whereas a proof is needed for each.
        let (expected, queries) = match demand.wants_example() {
            true => ("sat", vec![&goals[..]]),
            false => ("unsat", goals.chunks(1).collect()),
        };
        for goals in queries {
            let event = if let [only] = goals { only.event } else { None };
            let on = event.map(|event| format!(" on {}", model[event].name)).unwrap_or_default();
            let title = format!("expect {expected}: {}: {}{on}", subject.name, demand.words().0);
            let (place, commands) =
                (subject.place(model).replace(['\n', '\r'], " "), Query::new(model, goals).commands());
            script +=
                &format!("\n; {place}\n; {title}\n(echo \"{title}\")\n(push 1)\n{commands}(check-sat)\n(pop 1)\n");
        }
    }
    script
}
