//! All of a model's machines, run together over the events of one connection.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ruts::Ruts;
use super::{Established, Fault, Frame, Invariant, Key, LoadedMachine, Overflow, Plan, State, VerifiedStateMachine};
use crate::tree::{Advice, Answers, Change, EventId, MachineId, Model, RuleId, Transition, VarId};
use crate::{Blobs, Event, Side};

/// Judges the events of one connection, in both directions.
pub struct Monitor {
    model: Arc<Model>,
    pub blobs: Blobs,
    states: Vec<State>,
    /// `None` once the machine has faulted.
    tokens: Vec<Option<Established<Invariant>>>,
    /// Machines that missed an update, or read one that did. They accuse nobody.
    unsure: Vec<bool>,
    /// The side that processes even what it ought to drop.
    lenient: Option<Side>,
    /// The event, just seen, that its receiver must drop together with what it carries.
    dropped: Option<(Side, EventId)>,
    pending: FxHashMap<(VarId, Key), Pending>,
    /// For each rule and side, whether the side has been seen to keep it.
    held: Vec<[bool; 2]>,
    plans: Vec<(MachineId, Plan)>,
    ruts: Ruts,
}

/// What an event turned out to break.
#[derive(Debug, Default)]
pub struct Judgement {
    pub violations: Vec<Violation>,
    /// Answers that the receiver may give beside the duties of the broken rules.
    pub excuses: Answers,
    /// Answers that the receiver may give whether or not a rule was broken.
    pub risks: Answers,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Violation {
    pub rule: RuleId,
    /// False if an earlier violation may be all that is behind it.
    pub sure: bool,
}

/// What an event would do, were it sent.
#[derive(Debug, Default)]
pub struct Assessment {
    pub broken: SmallVec<[RuleId; 4]>,
    /// How many `steer` statements it goes against.
    pub avoided: usize,
    /// How many `risk` statements it reaches.
    pub risks: usize,
}

/// An obligation to act that is not yet met.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pending {
    pub due: Duration,
    pub since: Duration,
    pub rule: RuleId,
    pub debtor: Side,
}

impl Monitor {
    /// `lenient` is the side that the tester plays, if any.
    pub fn new(model: Arc<Model>, lenient: Option<Side>) -> Result<Monitor, Fault> {
        let initial = (0..model.machines.len()).map(|id| LoadedMachine::new(&model, MachineId(id)).initial());
        let (states, tokens) =
            initial.map(|made| made.map(|(state, token)| (state, Some(token)))).collect::<Result<_, _>>()?;
        Ok(Monitor {
            blobs: model.literals.clone(),
            states,
            tokens,
            unsure: vec![false; model.machines.len()],
            lenient,
            dropped: None,
            pending: FxHashMap::default(),
            held: vec![[false; 2]; model.rules.len()],
            plans: Vec::new(),
            ruts: Ruts::default(),
            model,
        })
    }

    /// Begins another connection with the same peer. Only the lasting machines keep their state.
    pub fn reconnect(&mut self) -> Result<(), Fault> {
        let model = self.model.clone();
        let mut still_unsure = Vec::new();
        for (id, machine) in (0..).map(MachineId).zip(&model.machines) {
            if std::mem::take(&mut self.unsure[id.0]) && machine.lasting {
                still_unsure.push(id);
            }
            if !machine.lasting {
                let (state, token) = LoadedMachine::new(&model, id).initial()?;
                (self.states[id.0], self.tokens[id.0]) = (state, Some(token));
            }
        }
        self.lose_track_of(still_unsure);
        self.pending.retain(|(var, _), _| model[var.machine].lasting);
        (self.dropped, self.ruts) = Default::default();
        Ok(())
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn states(&self) -> &[State] {
        &self.states
    }

    pub fn frame(&self, from: Side) -> Frame<'_> {
        Frame::new(&self.model, &self.states, from)
    }

    /// Whether `side` has met the rule's condition and kept the rule.
    pub fn has_held(&self, rule: RuleId, side: Side) -> bool {
        self.held[rule.0][side as usize]
    }

    /// The obligations that can still be held against their debtors.
    pub fn pending(&self) -> impl Iterator<Item = Pending> + '_ {
        self.pending.iter().filter(|((var, _), _)| !self.unsure[var.machine.0]).map(|(_, pending)| *pending)
    }

    /// Judges an event without letting it happen.
    pub fn assess(&self, event: &Event) -> Result<Assessment, Overflow> {
        let frame = self.frame(event.from).on(event);
        let mut assessment = Assessment::default();
        for transition in self.model[event.kind].transitions_from(event.from) {
            for check in &transition.checks {
                if frame.holds(&check.when)? && !frame.holds(&check.guard)? {
                    assessment.broken.push(check.rule);
                }
            }
            for note in &transition.notes {
                match note.advice {
                    Advice::Avoid => assessment.avoided += usize::from(frame.holds(&note.when)?),
                    Advice::Risk(_) => assessment.risks += usize::from(frame.holds(&note.when)?),
                    Advice::Excuse(_) => {}
                }
            }
        }
        Ok(assessment)
    }

    /// Judges an event and lets it happen. A machine whose rule it breaks stays as it was; the others move.
    pub fn observe(&mut self, event: &Event, now: Duration) -> Result<Judgement, Fault> {
        self.observe_with(event, now, |_, _| {})
    }

    /// Like `observe`, and shows each violation with the monitor as it stands before the event.
    pub fn observe_with(
        &mut self,
        event: &Event,
        now: Duration,
        mut inspect: impl FnMut(&Monitor, Violation),
    ) -> Result<Judgement, Fault> {
        let model = self.model.clone();
        let carried = self.dropped.is_some_and(|(side, outer)| side == event.from && model.carries(outer, event.kind));
        self.dropped = self.dropped.filter(|_| carried);

        let mut judgement = Judgement::default();
        // The first `planned` are this event's; the others are kept for their memory.
        let (mut plans, mut planned) = (std::mem::take(&mut self.plans), 0);
        let mut stalled = Vec::new();
        let whole = model[event.kind].transitions_from(event.from);
        let frame = Frame::new(&model, &self.states, event.from).on(event);
        let residue = if carried { None } else { self.ruts.residue(&frame, event) };
        for index in 0..residue.as_ref().map_or(whole.len(), |residue| residue.len()) {
            let (index, transition) =
                residue.as_ref().map_or_else(|| (index, &whole[index]), |r| (r[index].0, &r[index].1));
            let overflow = |Overflow| Fault::Overflow(model[transition.machine].name.clone());
            let is_sure = !self.unsure[transition.machine.0];
            let moves =
                !carried && check(transition, &frame, is_sure, &mut self.held, &mut judgement).map_err(overflow)?;
            // A write that would change nothing still counts as missed.
            let transition = if moves { transition } else { &whole[index] };
            if transition.updates.is_empty() {
                continue;
            }
            if planned == plans.len() {
                plans.push((transition.machine, Plan::idle(&self.states[transition.machine.0])));
            }
            let (machine, plan) = &mut plans[planned];
            match plan.fill(transition, &frame, moves) {
                Ok(()) if plan.writes.is_empty() => {}
                Ok(()) if moves => (*machine, planned) = (transition.machine, planned + 1),
                Err(error) if moves => return Err(overflow(error)),
                _ => stalled.push(transition.machine),
            }
        }
        judgement.violations.iter().for_each(|violation| inspect(self, *violation));
        let legal = judgement.violations.is_empty();
        for (machine, plan) in &plans[..planned] {
            if plan.touches_obligation {
                self.track_obligations(*machine, plan, legal.then_some(now));
            }
            self.ruts.note(*machine, plan);
            let token = self.tokens[machine.0].take().ok_or(Fault::Mismatch)?;
            let loaded = LoadedMachine::new(&model, *machine);
            self.tokens[machine.0] = Some(loaded.advance(&mut self.states[machine.0], token, plan)?);
        }
        self.plans = plans;
        if !stalled.is_empty() {
            self.lose_track_of(stalled);
        }

        let drops = |violation: &Violation| model[violation.rule].duty.as_ref().is_some_and(|duty| duty.drops);
        if self.lenient != Some(event.from.other()) && judgement.violations.iter().any(drops) {
            self.dropped = Some((event.from, event.kind));
        }
        Ok(judgement)
    }

    /// An illegal event, for which `now` is `None`, starts no clock.
    fn track_obligations(&mut self, machine: MachineId, plan: &Plan, now: Option<Duration>) {
        for (index, key, change) in &plan.writes {
            let var = VarId { machine, index: *index };
            let Some(rule) = self.model[var].obligation else { continue };
            let debtor = Side::BOTH[key[0] as usize];
            let Some(within) = self.model[rule].within else {
                // What is forbidden is kept by doing nothing.
                self.held[rule.0][debtor as usize] |= matches!(change, Change::Set(_));
                continue;
            };
            match (change, now) {
                (Change::Set(_), Some(since)) => {
                    let due = since.saturating_add(within);
                    self.pending.entry((var, *key)).or_insert(Pending { due, since, rule, debtor });
                }
                (Change::Delete, _) => {
                    let ended = self.pending.remove(&(var, *key)).is_some();
                    self.held[rule.0][debtor as usize] |= ended && !plan.cancelled.contains(&(*index, *key));
                }
                (Change::Clear, _) => self.pending.retain(|(other, _), _| *other != var),
                _ => {}
            }
        }
    }

    fn lose_track_of(&mut self, mut machines: Vec<MachineId>) {
        while let Some(machine) = machines.pop() {
            if !std::mem::replace(&mut self.unsure[machine.0], true) {
                machines.extend(&self.model[machine].readers);
            }
        }
    }
}

/// Runs one machine's checks, and says whether all passed.
#[inline]
fn check(
    transition: &Transition,
    frame: &Frame,
    sure: bool,
    held: &mut [[bool; 2]],
    judgement: &mut Judgement,
) -> Result<bool, Overflow> {
    let before = judgement.violations.len();
    for check in &transition.checks {
        if !frame.holds(&check.when)? {
            continue;
        }
        match frame.holds(&check.guard)? {
            true => held[check.rule.0][frame.from as usize] = true,
            false => judgement.violations.push(Violation { rule: check.rule, sure }),
        }
    }
    for note in &transition.notes {
        match &note.advice {
            Advice::Excuse(answers) if frame.holds(&note.when)? => judgement.excuses.extend(answers),
            Advice::Risk(answers) if frame.holds(&note.when)? => judgement.risks.extend(answers),
            _ => {}
        }
    }
    Ok(judgement.violations.len() == before)
}
