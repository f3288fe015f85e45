//! The round trips that show what a peer has made of what it was sent.

use std::time::Duration;

use margay_models::tree::Step;
use margay_shims::Uptake;

use super::script::{Script, Stop, trouble};

/// How often a stimulus is sent that the peer seems not to have seen.
const SENDINGS: usize = 3;

impl Script<'_> {
    /// Plays the steps before a stimulus, and makes sure that the peer has seen them all.
    pub async fn prepare(&mut self, steps: &[Step]) -> Result<(), Stop> {
        self.play(steps).await?;
        self.settle().await?;
        self.session.own_breach().map_or(Ok(()), |reason| Err(trouble(reason)))
    }

    /// Sends fences behind the stimulus, and the stimulus again for as long as it may have been lost.
    pub async fn fence(&mut self) -> Result<(), Stop> {
        for sending in 1..=SENDINGS {
            self.session.shim.fence();
            self.catch_up().await?;
            if self.session.shim.uptake() >= Uptake::Answered || sending == SENDINGS {
                break;
            }
            self.session.shim.repeat_stimulus();
        }
        Ok(())
    }

    /// Gives a layer that reads late the time to catch up. Fails with `Stop::Unmet` if it does not answer its fence.
    pub async fn layer_fence(&mut self, fence: &Step) -> Result<(), Stop> {
        if !self.make_move(fence).await? {
            self.survive(self.session.context.patience(self.session.care)).await?;
        }
        Ok(())
    }

    /// Establishes the connection if it is not yet, and has a fence acknowledged on it.
    pub async fn complete(&mut self) -> Result<(), Stop> {
        self.session.shim.proceed();
        self.catch_up().await?;
        self.settle().await
    }

    /// Shows that the connection is still open after this long.
    pub async fn survive(&mut self, time: Duration) -> Result<(), Stop> {
        self.session.rest();
        self.session.until(time, |_| false).await?;
        self.complete().await
    }

    pub async fn settle(&mut self) -> Result<(), Stop> {
        self.session.shim.settle();
        self.catch_up().await
    }
}
