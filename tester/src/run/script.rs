//! Plays a scenario's steps on a session.

use std::hash::BuildHasher;
use std::time::Duration;

use margay_models::Event;
use margay_models::generate::{Generator, Walk};
use margay_models::run::Overflow;
use margay_models::tree::{ActionId, Choices, Expr, Freedom, Pattern, RuleId, Scenario, Step, StepKind, Value};
use margay_shims::Refusal;
use rustc_hash::FxBuildHasher;

use super::context::Care;
use super::session::{Halt, Session};

/// The most steps that one connection plays, counting each turn of a loop.
const MAX_STEPS: usize = 10_000;
/// A walk waits for the peer after this many events, so that its next choices build on the answers.
const WALK_STRIDE: u64 = 8;

/// Why a script did not reach its end.
pub(super) enum Stop {
    Halted(Halt),
    Skipped(String),
    /// As `Skipped`, after a wait that ran out. What was awaited may come in another try.
    Missed(String),
    /// An `await` ran out.
    Unmet(String),
    /// The peer did not send this, though it was asked again and again.
    Unanswered(&'static str),
}

impl<T: Into<Halt>> From<T> for Stop {
    fn from(halt: T) -> Stop {
        Stop::Halted(halt.into())
    }
}

impl From<Overflow> for Halt {
    fn from(error: Overflow) -> Halt {
        Halt::Trouble(format!("the scenario is at fault: {error}"))
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Halt {
        Halt::Trouble(format!("the scenario cannot be played: {refusal}"))
    }
}

pub(super) fn trouble(reason: impl Into<String>) -> Stop {
    Halt::Trouble(reason.into()).into()
}

pub(super) struct Script<'c> {
    pub session: Session<'c>,
    /// The steps so far, with each walk written out: a scenario that does the same again.
    pub played: Vec<Step>,
    /// The event that the generator chose for a `break`, as a scenario would spell it.
    pub chosen: Option<String>,
    locals: Vec<u64>,
    walk: Walk,
    steps_taken: usize,
    /// Whether the latest `pause` took all its time.
    paused_in_vain: bool,
}

impl<'c> Script<'c> {
    pub fn new(session: Session<'c>, case: &Scenario) -> Script<'c> {
        let texts = Vec::from_iter(case.steps.iter().map(|step| &step.text));
        let walk = Walk::new(FxBuildHasher.hash_one((session.context.seed, &case.name, texts)));
        Script {
            session,
            played: Vec::new(),
            chosen: None,
            locals: Vec::new(),
            walk,
            steps_taken: 0,
            paused_in_vain: false,
        }
    }

    /// Plays steps that break no rule.
    pub async fn play(&mut self, steps: &[Step]) -> Result<(), Stop> {
        for step in steps {
            match &step.kind {
                StepKind::Walk(length, choices) => self.wander(length, choices, true).await?,
                StepKind::Retrace(pattern) => {
                    if let Some(event) = self.generator().legal(pattern)? {
                        self.played.push(step.clone());
                        self.send(&event).await?;
                    }
                }
                _ => {
                    self.played.push(step.clone());
                    self.step(step).await?;
                }
            }
        }
        Ok(())
    }

    async fn step(&mut self, step: &Step) -> Result<(), Stop> {
        self.steps_taken += 1;
        if self.steps_taken > MAX_STEPS {
            return Err(trouble(format!("the scenario takes more than {MAX_STEPS} steps")));
        }
        match &step.kind {
            StepKind::Act(action, arguments) => match self.act(*action, arguments)? {
                true => self.catch_up().await?,
                false => self.session.flush().await?,
            },
            StepKind::Send(pattern) | StepKind::Retrace(pattern) => {
                let event = self.legal_event(pattern, &step.text).await?;
                self.send(&event).await?;
            }
            StepKind::Provoke(pattern) => {
                let event = self.generator().literal(pattern)?;
                self.provoke(&event).await?;
            }
            StepKind::Move(..) => drop(self.make_move(step).await?),
            StepKind::Reconnect => {
                self.session.reconnect().await?;
                self.catch_up().await?;
            }
            StepKind::Walk(length, choices) => self.wander(length, choices, false).await?,
            StepKind::Let(slot, value) => {
                let value = self.value(value)?;
                self.locals.resize(self.locals.len().max(slot + 1), 0);
                self.locals[*slot] = value;
            }
            StepKind::If(condition, body) => drop(self.steps_if(condition, body).await?),
            StepKind::While(condition, body) => while self.steps_if(condition, body).await? && !body.is_empty() {},
            StepKind::Need(condition, reason) if self.value(condition)? == 0 => {
                let stop = if self.paused_in_vain { Stop::Missed } else { Stop::Skipped };
                return Err(stop(self.naming_the_peer(reason)));
            }
            StepKind::Await(condition, reason) => {
                let patience = self.session.context.patience(self.session.care);
                if !self.wait(patience, condition).await? {
                    return Err(Stop::Unmet(self.naming_the_peer(reason)));
                }
            }
            StepKind::Pause(time, condition) => {
                let time = Duration::from_millis(self.value(time)?).saturating_add(self.session.context.allowance());
                self.paused_in_vain = !self.wait(time, condition).await?;
            }
            StepKind::Need(..) | StepKind::Break { .. } | StepKind::BreakBy { .. } => {}
        }
        Ok(())
    }

    /// A scenario that serves both roles speaks of "the peer".
    fn naming_the_peer(&self, reason: &str) -> String {
        reason.replace("the peer", &format!("the {}", self.session.context.peer()))
    }

    /// Says whether the move could be made.
    pub async fn make_move(&mut self, step: &Step) -> Result<bool, Stop> {
        let StepKind::Move(condition, body) = &step.kind else { return Ok(false) };
        let outer = std::mem::take(&mut self.locals);
        let made = self.steps_if(condition, body).await;
        self.locals = outer;
        made.or_else(|stop| if matches!(stop, Stop::Skipped(_) | Stop::Missed(_)) { Ok(false) } else { Err(stop) })
    }

    /// Sends an event whose breaches do not count, and lets the peer close if that is a right answer.
    async fn provoke(&mut self, event: &Event) -> Result<(), Stop> {
        let session = &mut self.session;
        let model = &session.context.model;
        let broken = session.monitor.assess(event)?.broken;
        let mut duties = broken.iter().filter_map(|rule| model[*rule].duty.as_ref());
        let may_close = duties.any(|duty| !duty.answers.codes.is_empty());
        // The event may wait for others that are to share its packet or datagram.
        session.forgiven.extend(broken);
        let breaches = session.own.len();
        self.send(event).await?;
        let ignored = self.session.own.split_off(breaches);
        if may_close || !ignored.is_empty() || !self.session.risks.codes.is_empty() {
            self.session.shim.ignore_closes();
        }
        Ok(())
    }

    /// Plays the steps if the condition holds, and says whether it did.
    async fn steps_if(&mut self, condition: &Expr, steps: &[Step]) -> Result<bool, Stop> {
        let holds = self.value(condition)? == 1;
        for step in steps.iter().filter(|_| holds) {
            Box::pin(self.step(step)).await?;
        }
        Ok(holds)
    }

    /// Sends what a `break` step says, or its legal twin.
    pub async fn stimulate(&mut self, step: &Step, twin: bool) -> Result<(), Stop> {
        self.session.forgiven.clear();
        self.session.shim.begin_stimulus();
        self.session.trace.landmark();
        match &step.kind {
            StepKind::Break { rule, pattern } => self.generated_stimulus(*rule, pattern, twin)?,
            StepKind::BreakBy { steps, twin: twin_steps, .. } => {
                for step in if twin { twin_steps } else { steps } {
                    self.played.extend(twin.then(|| step.clone()));
                    match &step.kind {
                        StepKind::Act(action, arguments) => drop(self.act(*action, arguments)?),
                        StepKind::Send(pattern) => {
                            // What follows a close must not overtake it.
                            if self.session.shim.has_closed() {
                                tokio::time::sleep(self.session.context.linger(Care::Hasty)).await;
                            }
                            let event = self.generator().literal(pattern)?;
                            self.send(&event).await?;
                        }
                        _ => self.step(step).await?,
                    }
                }
            }
            _ => {}
        }
        self.played.extend((!twin).then(|| step.clone()));
        self.session.shim.end_stimulus();
        Ok(self.session.flush().await?)
    }

    fn generated_stimulus(&mut self, rule: RuleId, pattern: &Pattern, twin: bool) -> Result<(), Stop> {
        let peer = self.session.context.peer();
        let unbreakable = || Stop::Skipped(format!("nothing that margay can send breaks the rule on this {peer}"));
        let boundary = self.generator().breaking(rule, pattern)?.ok_or_else(unbreakable)?;
        let event = match (twin, &boundary.inside) {
            (false, _) => &boundary.outside,
            (true, Some(inside)) => inside,
            (true, None) => {
                self.session.shim.send_filler(&boundary.outside);
                return Ok(());
            }
        };
        let step = self.written_out(event, pattern, StepKind::Send)?;
        match twin {
            true => self.played.push(step),
            false => self.chosen = Some(step.text),
        }
        Ok(self.session.shim.send(event, &self.session.monitor.blobs)?)
    }

    async fn wander(&mut self, length: &Expr, choices: &Choices, record: bool) -> Result<(), Stop> {
        let model = self.session.context.model.clone();
        let settle = model.actions.iter().position(|action| action.name == "settle" && action.parameters.is_empty());
        let settle = settle.map(|id| Step { kind: StepKind::Act(ActionId(id), Vec::new()), text: "settle;".into() });
        let (length, mut sent) = (self.value(length)?.min(MAX_STEPS as u64), 0);
        for turn in 0..length {
            if sent > 0 && self.session.context.is_late() {
                break;
            }
            if let Some(settle) = settle.as_ref().filter(|_| turn % WALK_STRIDE == 0) {
                // Twice, since what the peer's application makes of the events may come after their acknowledgment.
                for _ in 0..2 {
                    self.played.extend(record.then(|| settle.clone()));
                    Box::pin(self.step(settle)).await?;
                }
            }
            if let Some(step) = self.walk.next_move(choices) {
                if matches!(&step.kind, StepKind::Move(condition, _) if self.value(condition) == Ok(1)) {
                    self.played.extend(record.then(|| step.clone()));
                    Box::pin(self.step(step)).await?;
                    sent += 1;
                }
                continue;
            }
            let from = self.session.context.side;
            let mut generator = Generator { monitor: &mut self.session.monitor, from, locals: &self.locals };
            if let Some(event) = generator.wander(&mut self.walk, &choices.events) {
                let step =
                    self.written_out(&event, &Pattern { event: event.kind, pins: Vec::new() }, StepKind::Retrace)?;
                self.played.extend(record.then_some(step));
                self.send(&event).await?;
                sent += 1;
            }
        }
        if sent == 0 { Err(trouble("the walk found no legal event to send")) } else { Ok(()) }
    }

    /// A step that sends this very event. It names the event's own fields, and others where they are not the default.
    fn written_out(
        &mut self,
        event: &Event,
        pattern: &Pattern,
        kind: fn(Pattern) -> StepKind,
    ) -> Result<Step, Overflow> {
        let plain = self.generator().literal(&Pattern { event: event.kind, pins: Vec::new() })?;
        let (model, blobs) = (&self.session.context.model, &self.session.monitor.blobs);
        let declared = &model[event.kind];
        let named = |index: usize| {
            let own = index >= declared.inherited && declared.fields[index].freedom == Freedom::Free;
            let pinned = pattern.pins.iter().any(|(pinned, _)| *pinned == index);
            own || (pinned || declared.fields[index].freedom == Freedom::Free)
                && event.fields[index] != plain.fields[index]
        };
        let pins = (0..event.fields.len()).filter(|index| named(*index)).map(|index| {
            let (value, ty) = (event.fields[index], declared.fields[index].domain.ty);
            (index, Value::of(value, ty, blobs))
        });
        let kind = kind(Pattern { event: event.kind, pins: pins.collect() });
        Ok(Step { kind, text: format!("send {};", model.spell_event(event, blobs, named)) })
    }

    /// Waits, if need be, for the peer to make the event legal.
    async fn legal_event(&mut self, pattern: &Pattern, text: &str) -> Result<Event, Stop> {
        let deadline = self.session.now() + self.session.context.linger(self.session.care);
        loop {
            if let Some(event) = self.generator().legal(pattern)? {
                return Ok(event);
            }
            let (heard, left) = (self.session.heard, deadline.saturating_sub(self.session.now()));
            if left.is_zero() || !self.session.until(left, |session| session.heard != heard).await? {
                return Err(Stop::Missed(format!(
                    "the {} leaves no legal way to `{}`",
                    self.session.context.peer(),
                    text.trim_end_matches(';')
                )));
            }
        }
    }

    async fn send(&mut self, event: &Event) -> Result<(), Stop> {
        self.session.shim.send(event, &self.session.monitor.blobs)?;
        self.session.trace.landmark();
        Ok(self.session.flush().await?)
    }

    fn act(&mut self, action: ActionId, arguments: &[Expr]) -> Result<bool, Stop> {
        let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>, _>>()?;
        Ok(self.session.shim.act(&self.session.context.model[action].name, &arguments)?)
    }

    pub async fn catch_up(&mut self) -> Result<(), Stop> {
        self.session.catch_up().await?.map_or(Ok(()), |awaited| Err(Stop::Unanswered(awaited)))
    }

    async fn wait(&mut self, limit: Duration, condition: &Expr) -> Result<bool, Halt> {
        let holds = |session: &Session| {
            session.monitor.frame(session.context.side).with(&self.locals).holds(condition) == Ok(true)
        };
        let held = self.session.until(limit, holds).await;
        // What was sent before may be meant to get no answer.
        self.session.first_sent = None;
        held
    }

    fn value(&self, expr: &Expr) -> Result<u64, Overflow> {
        self.session.monitor.frame(self.session.context.side).with(&self.locals).eval(expr)
    }

    fn generator(&mut self) -> Generator<'_> {
        Generator { monitor: &mut self.session.monitor, from: self.session.context.side, locals: &self.locals }
    }
}
