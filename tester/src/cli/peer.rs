//! What the command line says about the peer: where it is or how to start it, and what to say to it.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use margay::implementation::{Authority, Implementation, Launcher, Process};
use margay::protocol::{self, Greeting};
use margay::report::Folder;
use margay::run::{Clients, Options, Peer};
use margay::target::Target;
use margay_models::{DEFAULT_PROTOCOL, Model, Side};
use margay_shims::listener::Listener;

use super::Failure;
use super::arguments::Run;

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
        let target = arguments.target.as_deref().map(|text| Target::parse(text, arguments.resolve)).transpose()?;
        let usual = target.iter().fold(Greeting::of(arguments.tester()), Greeting::to);
        let greeting = Greeting {
            alpn: arguments.alpn.clone(),
            server_name: arguments.sni.clone().unwrap_or(usual.server_name),
            path: arguments.path.clone().unwrap_or(usual.path),
            identity: identity.map(|(certificate, key)| protocol::read_identity(certificate, key)).transpose()?,
            ..usual
        };
        let options = Options {
            seed: arguments.seed,
            rate: arguments.rate.map(u32::from).or(target.as_ref().and_then(Target::usual_rate)),
            direct: arguments.direct,
            impairment: arguments.adjustments.impairment,
            leeway: arguments.adjustments.leeway,
            keeps_traces: arguments.keep_traces,
            ..Options::default()
        };
        let mut setup = Setup { peer: Peer::At(Vec::new()), greeting, implementation: None, address: None, options };
        match (target, arguments.listen) {
            (Some(target), _) => setup.peer = Peer::At(target.addresses),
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
