//! The grammar of scenarios and examples.

use super::ast::{ExampleStep, Pattern, Scenario, Step, StepKind};
use super::cursor::{BRACES, Cursor};
use crate::diagnostic::Checked;
use crate::tree::Against;

const STEPS: &[&str] =
    &["send", "provoke", "reconnect", "use", "break", "walk", "let", "while", "if", "need", "await", "pause"];

impl Cursor<'_> {
    pub fn scenario(&mut self, doc: String) -> Checked<Scenario> {
        Ok(Scenario {
            doc,
            name: self.dotted()?,
            perilous: self.eat("perilous"),
            against: self.against()?,
            cites: self.cites()?,
            steps: self.steps()?,
        })
    }

    pub fn against(&mut self) -> Checked<Against> {
        let word = self.after("against", |cursor| cursor.keyword("whom it tests", &["server", "client", "both"]))?;
        Ok(match word {
            Some("client") => Against::Client,
            Some("both") => Against::Both,
            _ => Against::Server,
        })
    }

    pub fn steps(&mut self) -> Checked<Vec<Step>> {
        self.block(Self::step)
    }

    pub fn step(&mut self) -> Checked<Step> {
        let start = self.peek().span;
        Ok(Step { kind: self.step_kind()?, span: self.since(start) })
    }

    /// An event's name, and perhaps values for some of its fields.
    pub fn pattern(&mut self) -> Checked<Pattern> {
        let event = self.name()?;
        let pins = if self.at("{") { self.list(BRACES, |cursor| cursor.labelled(Self::expr))? } else { Vec::new() };
        Ok(Pattern { event, pins })
    }

    fn step_kind(&mut self) -> Checked<StepKind> {
        if !STEPS.contains(&self.peek().text) && [";", "(", "}"].contains(&self.ahead(1).text) {
            let name = self.name()?;
            let arguments = if self.at("(") { self.arguments()? } else { Vec::new() };
            self.expect(";")?;
            return Ok(StepKind::Act(name, arguments));
        }
        let step = match self.keyword("a step", STEPS)? {
            "while" => return Ok(StepKind::While(self.expr()?, self.steps()?)),
            "if" => return Ok(StepKind::If(self.expr()?, self.steps()?)),
            "break" => {
                let rule = self.dotted()?;
                if let Some(steps) = self.after("by", Self::steps)? {
                    return Ok(StepKind::BreakBy(rule, steps, self.after("twin", Self::steps)?.unwrap_or_default()));
                }
                StepKind::Break(rule, self.after("with", Self::pattern)?)
            }
            "send" => StepKind::Send(self.pattern()?),
            "provoke" => StepKind::Provoke(self.pattern()?),
            "reconnect" => StepKind::Reconnect,
            "use" => StepKind::Use(self.name()?),
            "walk" => {
                let length = self.expr()?;
                self.expect("of")?;
                StepKind::Walk(length, self.separated("|", Self::name)?)
            }
            "let" => self.binding().map(|(name, value)| StepKind::Let(name, value))?,
            "pause" => StepKind::Pause(self.expr()?, self.after("until", Self::expr)?),
            word => {
                let condition = self.expr()?;
                self.expect("else")?;
                let reason = self.text()?.text;
                if word == "need" { StepKind::Need(condition, reason) } else { StepKind::Await(condition, reason) }
            }
        };
        self.expect(";")?;
        Ok(step)
    }

    pub fn example_step(&mut self) -> Checked<ExampleStep> {
        self.terminated(|cursor| {
            if cursor.at("client") || cursor.at("server") {
                return Ok(ExampleStep::Happen(cursor.name()?, cursor.pattern()?));
            }
            let span = cursor.peek().span;
            match cursor.keyword("a line of an example", &["use", "holds", "trips", "reconnect", "client", "server"])? {
                "reconnect" => Ok(ExampleStep::Reconnect(span)),
                "use" => Ok(ExampleStep::Use(cursor.dotted()?)),
                word => {
                    let rule = cursor.dotted()?;
                    let event = cursor.after(":", |cursor| Ok((cursor.name()?, cursor.pattern()?)))?;
                    Ok(ExampleStep::Expect(word == "trips", rule, event))
                }
            }
        })
    }
}
