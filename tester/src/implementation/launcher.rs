//! Starts a client for each connection that a case needs.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use tempfile::TempDir;

use super::launch::Running;
use super::{Implementation, ImplementationError, Trust, Usage};

/// How many cases run at once on a client whose description does not say.
const USUAL_JOBS: usize = 64;

pub struct Launcher {
    implementation: Implementation,
    folder: TempDir,
    pin: String,
    path: String,
}

impl Launcher {
    /// `path` is what the client is to request.
    pub fn new(implementation: Implementation, trust: &Trust, path: &str) -> Result<Launcher, ImplementationError> {
        let cannot = |error| ImplementationError::Start(implementation.name.clone(), error);
        let folder = implementation.unpack().map_err(cannot)?;
        std::fs::write(folder.path().join("ca.pem"), &trust.pem).map_err(cannot)?;
        Ok(Launcher { implementation, folder, pin: trust.pin.clone(), path: path.into() })
    }

    /// Where margay is to listen.
    pub fn address(&self) -> IpAddr {
        self.implementation.margays_address()
    }

    pub fn jobs(&self) -> usize {
        self.implementation.program.jobs.map_or(USUAL_JOBS, usize::from)
    }

    pub fn usage(&self) -> Usage {
        self.implementation.usage.get()
    }

    /// Whether the client is told whom to trust.
    pub fn verifies(&self) -> bool {
        self.implementation.uses(&["ca", "spki"])
    }

    /// A folder for the runs of the client in one try of a case.
    pub fn scratch(&self) -> Result<TempDir, ImplementationError> {
        TempDir::new_in(&self.folder)
            .map_err(|error| ImplementationError::Start(self.implementation.name.clone(), error))
    }

    pub fn start(&self, server: SocketAddr, scratch: &Path) -> Result<Running, ImplementationError> {
        let values = [
            ("host", server.ip().to_string()),
            ("port", server.port().to_string()),
            ("url", format!("https://{server}{}", self.path)),
            ("ca", self.folder.path().join("ca.pem").display().to_string()),
            ("spki", self.pin.clone()),
        ];
        self.implementation.launch(values.into(), scratch, self.folder.path())
    }

    pub fn failed_to_connect(&self, how: &str) -> String {
        format!("{} made no connection: it {how}{}", self.implementation.name, self.implementation.install_hint())
    }
}
