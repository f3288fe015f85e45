//! A connection's way, with the run's impairment and faults on it if it has any.

use std::io;
use std::time::{Duration, SystemTime};

use margay_shims::faults::Saboteur;
use margay_shims::impaired::Lane;
use margay_shims::link::Arrival;
use margay_shims::recording::Passage;
use margay_shims::{Datagram, Shim};

use super::context::Context;
use super::way::Way;

/// How many datagrams are moved from the socket onto the link at a time.
const BATCH: usize = 256;

pub(super) struct Detour<'c> {
    pub way: Way<'c>,
    /// Out, and in.
    lanes: Option<Box<(Lane<Datagram>, Lane<Arrival>)>>,
    saboteurs: Option<Box<[Saboteur; 2]>>,
}

impl<'c> Detour<'c> {
    pub fn new(context: &Context, way: Way<'c>) -> Self {
        // Each try must meet other losses, or three of them would confirm what one loss caused.
        let seed = context.seed.rotate_left(32) ^ context.lanes.replace(context.lanes.get() + 1);
        let saboteurs = context.faults.as_ref().map(|faults| Saboteur::pair(faults, seed).into());
        let impairment = context.impairment.or(saboteurs.is_some().then(Default::default));
        Detour { way, lanes: impairment.map(|impairment| Lane::pair(impairment, seed).into()), saboteurs }
    }

    /// On a link with faults: how many datagrams went out, came in, and were struck.
    pub fn sabotage(&self) -> [u64; 3] {
        self.saboteurs.as_deref().map_or([0; 3], |[out, into]| [out.seen, into.seen, out.struck + into.struck])
    }

    pub async fn send(&mut self, datagram: &Datagram, shim: &dyn Shim) -> io::Result<Passage> {
        let Some(lanes) = &mut self.lanes else { return self.way.send(datagram, shim).await };
        let passage = self.way.aim(datagram, shim)?;
        match self.saboteurs.as_deref_mut() {
            Some([out, _]) => out.pass(datagram.clone(), |datagram| &mut datagram.bytes, passage.time, &mut lanes.0),
            None => lanes.0.push(datagram.clone(), datagram.bytes.len(), passage.time),
        }
        Ok(passage)
    }

    /// Sends what has come to the end of the link.
    pub async fn pass_on(&mut self, shim: &dyn Shim) -> io::Result<()> {
        while let Some((_, datagram)) = self.lanes.as_mut().and_then(|lanes| lanes.0.pop(SystemTime::now())) {
            self.way.send(&datagram, shim).await?;
        }
        Ok(())
    }

    /// Waits until all that was sent has arrived or been lost, and forgets what was coming.
    pub async fn drain(&mut self, shim: &dyn Shim) -> io::Result<()> {
        while let Some(wait) = self.lanes.as_ref().and_then(|lanes| lanes.0.wait(SystemTime::now())) {
            tokio::time::sleep(wait).await;
            self.pass_on(shim).await?;
        }
        self.lanes.iter_mut().for_each(|lanes| lanes.1.clear());
        Ok(())
    }

    pub fn try_receive(&mut self, shim: &dyn Shim) -> io::Result<Option<Arrival>> {
        let Some(lanes) = &mut self.lanes else { return self.way.try_receive(shim) };
        for arrival in std::iter::from_fn(|| self.way.try_receive(shim).transpose()).take(BATCH) {
            let arrival = arrival?;
            let (size, time) = (arrival.datagram.bytes.len(), arrival.passage.time);
            match self.saboteurs.as_deref_mut() {
                Some([_, into]) => into.pass(arrival, |arrival| &mut arrival.datagram.bytes, time, &mut lanes.1),
                None => lanes.1.push(arrival, size, time),
            }
        }
        let due = lanes.1.pop(SystemTime::now());
        Ok(due.map(|(time, arrival)| Arrival { passage: Passage { time, ..arrival.passage }, ..arrival }))
    }

    pub fn is_bringing_more(&self) -> bool {
        self.lanes.as_ref().is_some_and(|lanes| lanes.1.wait(SystemTime::now()).is_some())
    }

    /// How long until a datagram comes to either end of the link.
    pub fn wait(&self) -> Duration {
        let waits =
            self.lanes.iter().flat_map(|lanes| [lanes.0.wait(SystemTime::now()), lanes.1.wait(SystemTime::now())]);
        waits.flatten().min().unwrap_or(Duration::MAX)
    }
}
