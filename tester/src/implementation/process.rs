//! A server that margay runs.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rcgen::{CertifiedKey, KeyPair};

use super::authority::issue;
use super::launch::Running;
use super::site::{Site, self_signed};
use super::{Implementation, ImplementationError, Log, Trust, Usage};

/// Below the ports that the system hands to clients, so that none of ours takes it before the server does.
const PORTS: std::ops::Range<u16> = 10_000..32_000;

pub struct Process {
    implementation: Implementation,
    address: SocketAddr,
    spare_port: u16,
    running: Option<Running>,
    site: Site,
}

impl Process {
    /// Starts the server in its container, or else on the loopback interface. It may not answer yet.
    pub fn start(implementation: Implementation) -> Result<Process, ImplementationError> {
        let identity = self_signed().map_err(|error| ImplementationError::Start(implementation.name.clone(), error))?;
        Process::start_as(implementation, &identity)
    }

    /// With a certificate that a strict client accepts of it or of a relay in margay, given what to trust.
    pub fn start_trusted(implementation: Implementation) -> Result<(Process, Trust), ImplementationError> {
        let issued = issue(&implementation.margays_address().to_string());
        let issued = issued.map_err(|error| io::Error::other(error.to_string()));
        let (identity, trust) =
            issued.map_err(|error| ImplementationError::Start(implementation.name.clone(), error))?;
        Ok((Process::start_as(implementation, &identity)?, trust))
    }

    fn start_as(
        implementation: Implementation,
        identity: &CertifiedKey<KeyPair>,
    ) -> Result<Process, ImplementationError> {
        let cannot = |error| ImplementationError::Start(implementation.name.clone(), error);
        let site = Site::new(implementation.unpack().map_err(cannot)?, identity).map_err(cannot)?;
        let address = match (&implementation.container, implementation.port) {
            (Some(container), Some(port)) => (container.setting.address, port).into(),
            (_, port) => port.map_or_else(free_address, fixed_address).map_err(cannot)?,
        };
        let spare_port = free_address().map_err(cannot)?.port();
        let mut process = Process { implementation, address, spare_port, running: None, site };
        process.spawn()?;
        Ok(process)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits, with no limit and without sending anything, until its port is open; or says how it ended instead.
    pub async fn wait_for_port(&mut self) -> Result<(), String> {
        let neighbour = match &self.implementation.container {
            Some(container) => container.process(),
            None => procfs::process::Process::myself().ok(),
        };
        let sockets = || neighbour.iter().flat_map(|process| [process.udp(), process.udp6()]).flatten().flatten();
        while !sockets().any(|socket| socket.local_address.port() == self.address.port()) {
            if let Some(exit) = self.wait_for_exit(Duration::from_millis(5)).await {
                return Err(self.failed_to_start(&exit));
            }
        }
        Ok(())
    }

    /// Whether a signal has ended it.
    pub fn has_crashed(&mut self) -> bool {
        self.running.as_mut().and_then(Running::status).is_some_and(|status| status.signal().is_some())
    }

    /// Whether its description came with margay.
    pub fn is_built_in(&self) -> bool {
        self.implementation.folder.is_none()
    }

    /// That of the latest start.
    pub fn log(&self) -> Option<Log> {
        Some(self.running.as_ref()?.log.clone())
    }

    /// Of all its starts so far. What a server that dies has used in memory and in children is known as of the last call.
    pub async fn usage(&mut self) -> Usage {
        if let Some(running) = &mut self.running {
            running.measure().await;
        }
        self.implementation.usage.get()
    }

    fn spawn(&mut self) -> Result<(), ImplementationError> {
        let mut values = self.site.placeholders();
        values.extend([
            ("host", self.address.ip().to_string()),
            ("port", self.address.port().to_string()),
            ("spare_port", self.spare_port.to_string()),
        ]);
        self.running = Some(self.implementation.launch(values, self.site.path(), self.site.path())?);
        Ok(())
    }

    /// How the server ended, with the last line that it wrote, if it has ended.
    pub fn exit(&mut self) -> Option<String> {
        self.running.as_mut()?.exit()
    }

    pub async fn wait_for_exit(&mut self, limit: Duration) -> Option<String> {
        self.running.as_mut()?.wait_for_exit(limit).await
    }

    pub fn failed_to_start(&self, how: &str) -> String {
        format!("{} {how}{}", self.implementation.name, self.implementation.install_hint())
    }

    pub async fn restart(&mut self) -> Result<(), ImplementationError> {
        self.stop().await;
        self.spawn()
    }

    pub async fn stop(&mut self) {
        if let Some(mut running) = self.running.take() {
            running.sample();
            running.stop().await;
        }
    }
}

/// If the port is taken, whoever has it would be tested in the server's place.
fn fixed_address(port: u16) -> io::Result<SocketAddr> {
    let bound = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).and_then(|socket| socket.local_addr());
    bound.map_err(|error| io::Error::new(error.kind(), format!("port {port}: {error}")))
}

fn free_address() -> io::Result<SocketAddr> {
    let try_one = |_| {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, rand::random_range(PORTS)));
        // Web servers often listen on TCP too.
        UdpSocket::bind(address).and_then(|_| TcpListener::bind(address)).ok().map(|_| address)
    };
    (0..100).find_map(try_one).ok_or_else(|| io::Error::other("no free port was found"))
}
