//! Runs a model's examples: conversations written by hand, with the verdicts that their author expects.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::Diagnostic;
use crate::generate::Generator;
use crate::run::Monitor;
use crate::tree::{ExampleLine, Model, RuleId};

/// The rules that examples have shown to trip, and to hold.
#[derive(Debug, Default)]
pub struct Shown {
    pub tripped: BTreeSet<RuleId>,
    pub held: BTreeSet<RuleId>,
}

/// Stops at the first line that the model does not bear out.
pub fn run(model: &Arc<Model>) -> Result<Shown, Diagnostic> {
    let mut shown = Shown::default();
    for example in &model.examples {
        let Some(first) = example.lines.first() else { continue };
        let refuted = |line: &ExampleLine, message: String| {
            let hint = format!("mend the rule, or the example `{}`", example.name);
            line.span.mistake(message, hint).locate(&model.files)
        };
        let mut monitor = Monitor::new(model.clone(), None).map_err(|fault| refuted(first, fault.to_string()))?;
        for line in &example.lines {
            play(&mut monitor, line).map_err(|message| refuted(line, message))?;
            if let Some((rule, trips)) = line.expect {
                (if trips { &mut shown.tripped } else { &mut shown.held }).insert(rule);
            }
        }
    }
    Ok(shown)
}

fn play(monitor: &mut Monitor, line: &ExampleLine) -> Result<(), String> {
    let model = monitor.model().clone();
    let event =
        line.event.as_ref().map(|(from, pattern)| Generator { monitor, from: *from, locals: &[] }.literal(pattern));
    let event = event.transpose().map_err(|error| error.to_string())?;
    let (rule, trips, found) = match (event, line.expect) {
        (Some(event), None) => {
            let judgement = monitor.observe(&event, Duration::ZERO).map_err(|fault| fault.to_string())?;
            let broken = judgement.violations.first();
            return broken
                .map_or(Ok(()), |violation| Err(format!("this event breaks `{}`", model[violation.rule].name)));
        }
        (Some(event), Some((rule, trips))) => {
            let frame = monitor.frame(event.from).on(&event);
            let mut reached = model[event.kind].checks().filter(|c| c.rule == rule && frame.holds(&c.when) == Ok(true));
            let broken = monitor.assess(&event).map_err(|error| error.to_string())?.broken.contains(&rule);
            (rule, trips, reached.next().map(|_| broken))
        }
        (None, Some((rule, trips))) => {
            let overdue = monitor.pending().any(|pending| pending.rule == rule);
            let met = crate::Side::BOTH.into_iter().any(|side| monitor.has_held(rule, side));
            (rule, trips, (overdue || met).then_some(overdue))
        }
        (None, None) => return monitor.reconnect().map_err(|fault| fault.to_string()),
    };
    match found {
        Some(tripped) if tripped == trips => Ok(()),
        Some(true) => Err(format!("`{}` trips here", model[rule].name)),
        Some(false) => Err(format!("`{}` holds here", model[rule].name)),
        None => Err(format!("`{}` does not apply here", model[rule].name)),
    }
}
