//! The contract of a verified state machine, and the loaded machines that keep it.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Entry, Frame, Key, Overflow, State};
use crate::Side;
use crate::tree::{Change, Claim, Expr, Holds, MAX_KEY_PARTS, MachineId, Model, Transition, Type, VarId};

/// An invariant whose parameters have at most this many combinations of values is checked for all of them.
const FEW_COMBINATIONS: u64 = 1024;

/// A machine whose every state is known to have its invariant.
pub trait VerifiedStateMachine {
    type State: Serialize + DeserializeOwned;
    type Invariant;
    /// What a transition is told to do.
    type Input;
    type Error;

    fn initial(&self) -> Result<Verified<Self>, Self::Error>;

    /// Checks a state that came from elsewhere, such as a file.
    fn establish(&self, state: Self::State) -> Result<Verified<Self>, Self::Error>;

    fn transition(&self, before: Verified<Self>, input: &Self::Input) -> Result<Verified<Self>, Self::Error>;
}

type Verified<M> = (<M as VerifiedStateMachine>::State, Established<<M as VerifiedStateMachine>::Invariant>);

/// Evidence that one particular state has the invariant `I`. Only the engine makes one, and a transition uses it up.
///
/// ```
/// use margay_models::{Model, run::*, tree::MachineId};
/// let model = Model::load(vec![]).unwrap();
/// let machine = LoadedMachine::new(&model, MachineId(0));
/// let (state, token) = machine.initial().unwrap();
/// let plan = Plan::idle(&state);
/// machine.transition((state, token), &plan).unwrap();
/// ```
///
/// It cannot be made:
///
/// ```compile_fail,E0451
/// use margay_models::run::*;
/// let token: Established<Invariant> = Established { identity: 0, machine: 0, invariant: std::marker::PhantomData };
/// ```
///
/// nor copied:
///
/// ```compile_fail,E0599
/// use margay_models::run::*;
/// fn copy(token: Established<Invariant>) -> Established<Invariant> { token.clone() }
/// ```
///
/// nor used twice:
///
/// ```compile_fail,E0382
/// use margay_models::run::*;
/// fn reuse(machine: LoadedMachine, first: State, second: State, token: Established<Invariant>, plan: &Plan) {
///     let _ = machine.transition((first, token), plan);
///     let _ = machine.transition((second, token), plan);
/// }
/// ```
#[derive(Debug)]
pub struct Established<I> {
    identity: u64,
    /// The address of the machine whose invariant it is.
    machine: usize,
    invariant: PhantomData<I>,
}

/// Stands for all the invariants that a loaded machine declares.
#[derive(Debug)]
pub enum Invariant {}

/// A mistake in the model, or in the use of the engine, that shows only when it runs.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("a number left its range in machine `{0}`")]
    Overflow(String),
    #[error("the invariant `{0}` does not hold")]
    Invariant(String),
    #[error("the token, the plan and the state do not belong together")]
    Mismatch,
}

/// The changes that an event makes to one state, worked out before any machine moves.
#[derive(Debug)]
pub struct Plan {
    identity: u64,
    version: u64,
    pub(super) writes: Vec<(usize, Key, Change<u64>)>,
    /// The obligations, by variable and key, that the writes end without their being met.
    pub(super) cancelled: Vec<(usize, Key)>,
    pub(super) touches_obligation: bool,
}

impl Plan {
    /// A plan that changes nothing.
    pub fn idle(state: &State) -> Plan {
        let (identity, version) = (state.identity, state.version);
        Plan { identity, version, writes: Vec::new(), cancelled: Vec::new(), touches_obligation: false }
    }

    /// What the transition does on the frame's event, if its checks pass.
    pub fn new(transition: &Transition, frame: &Frame) -> Result<Plan, Overflow> {
        let mut plan = Plan::idle(&frame.states[transition.machine.0 - frame.first_machine]);
        plan.fill(transition, frame, false).map(|()| plan)
    }

    /// Becomes `Plan::new(transition, frame)`, in the memory that it has. A `lean` one has no write that changes nothing.
    pub(super) fn fill(&mut self, transition: &Transition, frame: &Frame, lean: bool) -> Result<(), Overflow> {
        let state = &frame.states[transition.machine.0 - frame.first_machine];
        (self.identity, self.version) = (state.identity, state.version);
        self.writes.clear();
        self.cancelled.clear();
        self.touches_obligation = false;
        let mut last: Option<(&Expr, bool)> = None;
        for update in &transition.updates {
            let applies = match last {
                Some((when, applies)) if when.is_same(&update.when) => applies,
                _ => frame.holds(&update.when)?,
            };
            last = Some((&update.when, applies));
            if !applies {
                continue;
            }
            let change = update.change.try_map(|value| frame.eval(value))?;
            let (variable, index) = (&frame.model[update.var], update.var.index);
            if let (Change::Set(value), Holds::Value { domain, .. }) = (change, &variable.holds)
                && !domain.admits(value)
            {
                return Err(Overflow);
            }
            let key = frame.key(&update.key)?;
            // A write may undo an earlier one, or start or stop a clock, with no change to show for it.
            if matches!(change, Change::Set(value) if lean && state.get(index, &key) == Some(value))
                && variable.obligation.is_none()
                && self.writes.iter().all(|(earlier, ..)| *earlier != index)
            {
                continue;
            }
            self.touches_obligation |= variable.obligation.is_some();
            self.writes.push((index, key, change));
            if update.cancels {
                self.cancelled.push((index, key));
            }
        }
        Ok(())
    }

    /// A copy of `state` with the changes made. Nothing is checked, so it comes with no token.
    pub fn preview(&self, state: &State) -> State {
        let mut next = state.clone();
        self.writes.iter().for_each(|(variable, key, change)| next.apply(*variable, *key, *change));
        next
    }
}

/// One machine of a loaded model.
#[derive(Clone, Copy)]
pub struct LoadedMachine<'m> {
    model: &'m Model,
    id: MachineId,
}

impl VerifiedStateMachine for LoadedMachine<'_> {
    type State = State;
    type Invariant = Invariant;
    type Input = Plan;
    type Error = Fault;

    fn initial(&self) -> Result<Verified<Self>, Fault> {
        self.establish(State::empty(self.model[self.id].variables.len()))
    }

    fn establish(&self, state: State) -> Result<Verified<Self>, Fault> {
        let machine = &self.model[self.id];
        if state.variables() != machine.variables.len() {
            return Err(Fault::Mismatch);
        }
        let mut touched = Vec::new();
        for (index, variable) in machine.variables.iter().enumerate() {
            for (key, entry) in state.entries(index) {
                if matches!(entry, Entry::Ranges(_)) != (variable.holds == Holds::Ranges) {
                    return Err(Fault::Mismatch);
                }
                match (entry, variable.holds) {
                    (Entry::Value(value), Holds::Value { domain, .. }) if !domain.admits(value) => {
                        return Err(Fault::Overflow(machine.name.clone()));
                    }
                    (Entry::Value(value), _) => touched.push((index, key, Change::Set(value))),
                    (Entry::Ranges(ranges), _) => {
                        touched.extend(ranges.iter().map(|r| (index, key, Change::InsertRange(r.start, r.end - 1))));
                    }
                }
            }
        }
        self.recheck(&state, &touched)?;
        let token = Established { identity: state.identity, machine: self.address(), invariant: PhantomData };
        Ok((state, token))
    }

    fn transition(&self, (mut state, token): Verified<Self>, plan: &Plan) -> Result<Verified<Self>, Fault> {
        let token = self.advance(&mut state, token, plan)?;
        Ok((state, token))
    }
}

impl<'m> LoadedMachine<'m> {
    pub fn new(model: &'m Model, id: MachineId) -> Self {
        LoadedMachine { model, id }
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(&self.model[self.id]).addr()
    }

    /// A transition on a state that stays where it is.
    pub(super) fn advance(
        &self,
        state: &mut State,
        token: Established<Invariant>,
        plan: &Plan,
    ) -> Result<Established<Invariant>, Fault> {
        let token_fits = (token.identity, token.machine) == (state.identity, self.address());
        if !token_fits || (plan.identity, plan.version) != (state.identity, state.version) {
            return Err(Fault::Mismatch);
        }
        plan.writes.iter().for_each(|(variable, key, change)| state.apply(*variable, *key, *change));
        state.version += 1;
        if !self.model[self.id].invariants.is_empty() {
            self.recheck(state, &plan.writes)?;
        }
        Ok(token)
    }

    /// Checks each invariant at the keys that were touched, or everywhere if its parameters have few values.
    fn recheck(&self, state: &State, touched: &[(usize, Key, Change<u64>)]) -> Result<(), Fault> {
        for claim in &self.model[self.id].invariants {
            let combinations = claim.parameters.iter().try_fold(1u64, |count, (_, domain)| {
                matches!(domain.ty, Type::Bool | Type::Enum(_)).then(|| count.saturating_mul(domain.max + 1))
            });
            if combinations.is_some_and(|count| count <= FEW_COMBINATIONS) {
                self.check_everywhere(claim, state, &mut [0; MAX_KEY_PARTS + 1], 0)?;
                continue;
            }
            for (index, key, change) in touched {
                let keys = &self.model[VarId { machine: self.id, index: *index }].keys;
                let ends: &[u64] = match change {
                    Change::InsertRange(low, high) | Change::RemoveRange(low, high) => &[*low, *high],
                    _ => &[0],
                };
                let mut types = keys.iter().map(|domain| domain.ty).chain((ends.len() == 2).then_some(Type::Int));
                if claim.parameters.iter().all(|(_, domain)| types.next() == Some(domain.ty)) {
                    for end in ends {
                        let mut values = [key[0], key[1], key[2], 0];
                        values[keys.len()] = *end;
                        self.check(claim, state, &values)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn check_everywhere(&self, claim: &Claim, state: &State, values: &mut [u64], next: usize) -> Result<(), Fault> {
        let Some((_, domain)) = claim.parameters.get(next) else { return self.check(claim, state, values) };
        (0..=domain.max).try_for_each(|value| {
            values[next] = value;
            self.check_everywhere(claim, state, values, next + 1)
        })
    }

    fn check(&self, claim: &Claim, state: &State, values: &[u64]) -> Result<(), Fault> {
        if !claim.parameters.iter().zip(values).all(|((_, domain), value)| domain.admits(*value)) {
            return Ok(());
        }
        let frame = Frame::new(self.model, std::slice::from_ref(state), Side::Client);
        let name = &self.model[self.id].name;
        match (Frame { first_machine: self.id.0, ..frame }).with(values).holds(&claim.body) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Fault::Invariant(format!("{name}.{}", claim.name))),
            Err(Overflow) => Err(Fault::Overflow(name.clone())),
        }
    }
}
