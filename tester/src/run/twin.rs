//! The legal twin of a negative case, which shows that the peer's answer was to the fault and to nothing else.

use std::time::Duration;

use margay_models::tree::{RuleId, Step};
use margay_shims::{Reply, Uptake};
use tokio::sync::oneshot;

use super::attempt::{Conclusion, Trial};
use super::demand::spell_abort;
use super::script::Stop;

/// A twin outlives the close of its negative case by as long again as that took, but by no more than this.
const MAX_MARGIN: Duration = Duration::from_millis(200);

/// What the twin has to show.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    /// How long the other connection lived, if the peer closed it.
    pub lasted: Option<Lasted>,
    /// Silence is an answer only from a peer that does react to the twin.
    pub must_react: bool,
    /// The rule's layer reads late, and has not closed the connection. It must then be seen to work on the twin.
    pub must_serve: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Lasted {
    pub in_all: Duration,
    pub after_stimulus: Duration,
}

impl Trial<'_> {
    /// Sends the legal twin, and says what the peer showed of it.
    pub async fn twin(
        &mut self,
        rule: RuleId,
        steps: &[Step],
        last: &Step,
        told: oneshot::Receiver<Option<Bar>>,
    ) -> Result<Uptake, Conclusion> {
        let (mut script, name) = (self.open().await?, format!("{}.twin", self.case.name));
        let played = async {
            script.prepare(steps).await?;
            let sent_at = script.session.now();
            script.stimulate(last, true).await?;
            script.fence().await?;
            script.complete().await?;

            script.session.rest();
            let bar = tokio::select! {
                biased;
                bar = told => bar.ok().flatten(),
                halted = script.session.until(Duration::MAX, |_| false) => halted.map(|_| None)?,
            };
            let Some(bar) = bar else { return Ok(()) };
            if let Some(Lasted { in_all, after_stimulus }) = bar.lasted {
                let until = in_all.max(sent_at + after_stimulus) + after_stimulus.min(MAX_MARGIN);
                script.survive(until.saturating_sub(script.session.now())).await?;
            }
            if let Some(fence) = self.context.model.fence_for(rule).filter(|_| bar.must_serve) {
                script.layer_fence(fence).await?;
                let Reply { aborts, response } = script.session.shim.reply();
                if !aborts.is_empty() && response.is_none() {
                    return Err(Stop::Unmet(format!(
                        "the {} {}",
                        self.context.peer(),
                        spell_abort(&self.context.model, &aborts)
                    )));
                }
            }
            if bar.must_react {
                let linger = self.context.linger(self.care);
                script.session.until(linger, |session| session.shim.uptake() >= Uptake::Answered).await?;
            }
            Ok(())
        };
        let played = played.await;
        let verdict = self.legal_end(&script, played, &name).map(|()| script.session.shim.uptake());
        self.close(script, &name, true).await;
        verdict
    }
}
