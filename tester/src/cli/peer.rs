//! What the command line says about the peer: where it is or how to start it, and what to say to it.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use margay::implementation::{Authority, Implementation, Launcher, Process};
use margay::protocol::{self, Greeting};
use margay::report::Folder;
use margay::run::{Clients, Options, Peer};
use margay::target::{Target, is_nearby};
use margay_models::{DEFAULT_PROTOCOL, Model, Side};
use margay_shims::listener::Listener;

use super::Failure;
use super::arguments::Run;

/// Connections a second, to an address that may be someone else's.
const GENTLE_RATE: u32 = 10;
const JOBS_ON_A_SERVER: usize = 256;

pub struct Setup {
    pub peer: Peer,
    pub greeting: Greeting,
    pub implementation: Option<String>,
    /// Where margay waits for clients that come by themselves.
    pub address: Option<SocketAddr>,
    pub options: Options,
}

impl Setup {
    pub fn new(arguments: &Run, model: &Model) -> Result<Setup, Failure> {
        let identity = arguments.cert.as_deref().zip(arguments.key.as_deref());
        let greeting = Greeting {
            side: arguments.tester(),
            alpn: arguments.alpn.clone(),
            server_name: arguments.sni.clone().unwrap_or_else(|| "localhost".into()),
            port: 0,
            path: arguments.path.clone().unwrap_or_else(|| "/".into()),
            identity: identity.map(|(certificate, key)| protocol::read_identity(certificate, key)).transpose()?,
            discredited: Vec::new(),
        };
        let (seed, rate, direct) = (arguments.seed, arguments.rate.map(u32::from), arguments.direct);
        let (jobs, keeps_traces) = (JOBS_ON_A_SERVER, arguments.keep_traces);
        let options = Options {
            seed,
            jobs,
            rate,
            direct,
            impairment: arguments.adjustments.impairment,
            leeway: arguments.adjustments.leeway,
            shrink: true,
            keeps_traces,
            downloads: false,
            explore_for: None,
        };
        let mut setup = Setup { peer: Peer::At(Vec::new()), greeting, implementation: None, address: None, options };
        match (&arguments.target, arguments.listen) {
            (Some(target), _) => setup.aim_at(arguments, Target::parse(target, arguments.resolve)?),
            (_, Some(_)) if model.protocol != DEFAULT_PROTOCOL => {
                return Err(Failure::Usage("--listen is for QUIC only; give --iut, or a command after --".into()));
            }
            (_, Some(address)) => setup.listen(arguments, address)?,
            _ => setup.start(implementation(arguments, model)?)?,
        }
        let jobs = arguments.jobs.filter(|_| arguments.listen.is_none());
        setup.options.jobs = jobs.map_or(setup.options.jobs, |jobs| jobs.get().into());
        Ok(setup)
    }

    fn aim_at(&mut self, arguments: &Run, Target { addresses, host, path }: Target) {
        let greeting = &mut self.greeting;
        greeting.server_name = arguments.sni.clone().unwrap_or(host);
        greeting.port = addresses.first().map_or(0, SocketAddr::port);
        greeting.path = arguments.path.clone().or(path).unwrap_or_else(|| "/".into());
        let nearby = addresses.iter().all(|address| is_nearby(address.ip()));
        self.options.rate = self.options.rate.or((!nearby).then_some(GENTLE_RATE));
        self.peer = Peer::At(addresses);
    }

    fn start(&mut self, implementation: Implementation) -> Result<(), Failure> {
        self.implementation = Some(implementation.name.clone());
        if self.greeting.side == Side::Client {
            let process = Process::start(implementation)?;
            self.greeting.port = process.address().port();
            self.options.direct |= process.is_built_in();
            self.peer = Peer::Started(process.into());
            return Ok(());
        }
        let authority = authority(&[&self.greeting.server_name, &implementation.margays_address().to_string()])?;
        let launcher = Launcher::new(implementation, &authority.trust, &self.greeting.path)?;
        self.greeting.identity.get_or_insert(authority.identity);
        self.greeting.discredited = if launcher.verifies() { authority.discredited } else { Vec::new() };
        self.options.jobs = launcher.jobs();
        self.peer = Peer::Clients(Clients::Started(launcher.into()).into());
        Ok(())
    }

    fn listen(&mut self, arguments: &Run, address: SocketAddr) -> Result<(), Failure> {
        let cannot = |error| Failure::Usage(format!("cannot listen on {address}: {error}"));
        let listener = Listener::bind(address).map_err(cannot)?;
        let [address, _] = listener.addresses().map_err(cannot)?;
        let say = |line: String| drop(writeln!(anstream::stderr(), "{line}"));
        if self.greeting.identity.is_none() {
            let (authority, file) = (
                authority(&[&arguments.sni.clone().unwrap_or(address.ip().to_string())])?,
                arguments.output.out.join("ca.pem"),
            );
            Folder::open(&arguments.output.out, "authority")?.replace(&[("ca.pem", authority.trust.pem.as_bytes())])?;
            say(format!(
                "The client has to trust {}, or the key whose SHA-256 is {}",
                file.display(),
                authority.trust.pin
            ));
            self.greeting.identity = Some(authority.identity);
        }
        let announce = move |case: &str| say(format!("connect to {address} for {case}"));
        self.peer = Peer::Clients(Clients::Awaited(Arc::new(listener.into()), Box::new(announce)).into());
        // Each shorter try would need another connection from the user.
        (self.address, self.options.jobs, self.options.shrink) = (Some(address), 1, false);
        Ok(())
    }
}

/// Only the first of the hosts is the user's to choose.
fn authority(hosts: &[&str]) -> Result<Authority, Failure> {
    let cannot = |error| Failure::Usage(format!("cannot make a certificate for `{}`: {error}", hosts[0]));
    Authority::new(hosts).map_err(cannot)
}

fn implementation(arguments: &Run, model: &Model) -> Result<Implementation, Failure> {
    if let Some(adjusted) = &arguments.adjustments.implementation {
        return Ok(adjusted.clone());
    }
    if !arguments.command.is_empty() {
        return Ok(Implementation::of_command(&arguments.command, &model.protocol));
    }
    let (side, protocol) = (arguments.tester().other(), &model.protocol);
    let how = if side == Side::Server { "HOST:PORT" } else { "a command after --" };
    let nothing = || Failure::Usage(format!("margay has no {side} for `{protocol}`; give {how} or --iut"));
    Ok(Implementation::find(
        arguments.iut.as_deref().or(Implementation::embedded(protocol)).ok_or_else(nothing)?,
        side,
    )?)
}
