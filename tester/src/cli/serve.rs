//! `margay serve`.

use std::io::Write;

use margay::embedded;

use super::arguments::Serve;
use super::{Failure, block_on};

pub fn run(server: &Serve) -> Result<u8, Failure> {
    let Serve::Quinn { address, retry } = server;
    let cannot = |error| Failure::Usage(format!("cannot listen on {address}: {error}"));
    block_on(async {
        let server = embedded::quinn::Server::bind(*address).map_err(cannot)?;
        writeln!(anstream::stdout(), "listening on {}", server.address().map_err(cannot)?)?;
        server.serve(*retry).await;
        Ok(0)
    })
}
