//! The suite as one call, for a Rust project's own tests.

use std::future::pending;
use std::sync::Arc;

use margay_models::{Model, Side};

use crate::protocol::{Greeting, dialer};
use crate::results::Results;
use crate::run::{Options, Peer, Suite, choose, probe_of, runtime};
use crate::target::Target;

/// What `margay test HOST:PORT` does, without its files and its text.
///
/// ```no_run
/// use margay::ServerTest;
/// use margay::results::Outcome;
///
/// let results = ServerTest::new("127.0.0.1:4433").filter("frame.flow").run().unwrap();
/// assert_eq!(results.outcome(), Outcome::Passed, "{:#?}", results.findings);
/// ```
#[derive(Debug, Clone)]
pub struct ServerTest {
    target: String,
    filters: Vec<String>,
    greeting: Greeting,
}

/// Why nothing could be tested.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Untested(String);

fn untested(cause: impl ToString) -> Untested {
    Untested(cause.to_string())
}

impl ServerTest {
    /// The target is `HOST:PORT` or `https://HOST:PORT/PATH`.
    pub fn new(target: impl ToString) -> ServerTest {
        ServerTest { target: target.to_string(), filters: Vec::new(), greeting: Greeting::of(Side::Client) }
    }

    /// Adds the cases whose names hold this text, or match it if it has `*` or `?`. With no filter, all run.
    pub fn filter(mut self, text: &str) -> ServerTest {
        self.filters.push(text.into());
        self
    }

    /// The one application protocol to offer, in place of `h3` and `hq-interop`.
    pub fn alpn(mut self, protocol: &str) -> ServerTest {
        self.greeting.alpn = vec![protocol.into()];
        self
    }

    /// Blocks until the end. In an async test, call it through `spawn_blocking`.
    pub fn run(&self) -> Result<Results, Untested> {
        let model = Arc::new(Model::load(Vec::new()).map_err(untested)?);
        let mut cases = model.cases(Side::Client);
        let chosen = choose(&mut cases, &self.filters, |case| &case.name);
        chosen.map_err(|idle| Untested(format!("no case matches `{idle}`")))?;

        let target = Target::parse(&self.target, None).map_err(untested)?;
        let dial = dialer(&model, &self.greeting.clone().to(&target)).map_err(untested)?;
        let probe = probe_of(&model, Side::Client).ok_or_else(|| untested("the model has no probe"))?;
        let options = Options { rate: target.usual_rate(), ..Options::default() };
        let suite = Suite { model: model.clone(), dial, probe, cases: &cases, options, progress: &|_| {} };
        let results = runtime().map_err(untested)?.block_on(suite.run(&mut Peer::At(target.addresses), pending()));
        results.error.clone().map_or(Ok(results), |error| Err(Untested(error)))
    }
}
