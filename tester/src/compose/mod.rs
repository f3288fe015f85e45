//! Test beds on Docker Compose: a container for each service, on a network of their own.
//!
//! margay itself stays on the machine, and reaches them over the network's bridge. Each container runs an
//! [agent](crate::implementation::agent), which starts the service's program as often as a test needs.

mod engine;
mod file;
mod keeper;

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{pending, select_all};
use nix::unistd::{getgid, getuid};

use crate::implementation::{Container, Implementation, Setting};
pub use engine::Engine;
use engine::{ImageConfig, Network};
pub use file::{Mount, MountKind};
use keeper::Keeper;

/// On every container and network that margay makes.
pub const LABEL: &str = "margay.bed=1";
const FILE: &str = "compose.yaml";
const LOG: &str = "compose.log";
/// How long a container that has started may take to be ready.
const READY_LIMIT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum BedError {
    #[error("no Docker engine can be used ({0}); give --localhost to run the test on this machine")]
    NoEngine(String),
    #[error(
        "the Docker engine is rootless, remote or in a virtual machine, so margay cannot reach its containers; \
         give --localhost to run the test on this machine"
    )]
    Elsewhere,
    #[error("there is no image `{0}`; run `docker/build {1}` in margay's source, or give --localhost")]
    NotBuilt(String, String),
    #[error("cannot make the test bed: {0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

#[derive(Clone)]
pub enum Image {
    /// By the name that `docker/build` takes. It is never pulled.
    Ours(String),
    Users(String),
}

impl Image {
    pub fn name(&self) -> String {
        match self {
            Image::Ours(name) if name == "margay" => name.clone(),
            Image::Ours(name) => format!("margay-{name}"),
            Image::Users(name) => name.clone(),
        }
    }
}

/// The container that a service wants.
#[derive(Clone)]
pub struct Housing {
    pub image: Image,
    /// Or else as the one who runs margay.
    pub as_root: bool,
    /// As Compose spells them.
    pub ports: Vec<String>,
    pub mounts: Vec<Mount>,
}

/// It is taken down in the background if it is dropped.
pub struct Bed {
    keeper: Keeper,
    network: String,
    log: PathBuf,
    rooms: Vec<Room>,
    containers: Vec<Rc<Container>>,
}

/// One service's part of a bed.
struct Room {
    container: String,
    folder: PathBuf,
    image: ImageConfig,
}

impl Bed {
    /// Begins to bring up a container for each housing. The compose file, and what Compose prints, go in `records`.
    pub async fn order(engine: Engine, housings: &[(&str, Housing)], records: &Path) -> Result<Bed, BedError> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("margay-bed-").permissions(private).tempdir()?;
        let (network, (margay, lent)) = (format!("margay-{:08x}", rand::random::<u32>()), file::margay_itself()?);
        let (mut rooms, mut services) = (Vec::new(), Vec::new());
        for (name, Housing { image, as_root, ports, mounts }) in housings {
            let (container, shared) = (format!("{network}-{name}"), folder.path().join(name));
            std::fs::create_dir(&shared)?;
            let absent = mounts.iter().filter(|mount| mount.kind == MountKind::Bind && !mount.source.exists());
            absent.map(|mount| &mount.source).try_for_each(std::fs::create_dir_all)?;
            services.push(file::Service {
                name: (*name).into(),
                image: image.name(),
                container: container.clone(),
                entrypoint: [&margay[..], &["agent".into(), shared.display().to_string()]].concat(),
                user: if *as_root { "0:0".into() } else { format!("{}:{}", getuid(), getgid()) },
                ports: ports.clone(),
                mounts: [&lent[..], &[Mount::in_place(&shared, false)], mounts].concat(),
            });
            rooms.push(Room { container, folder: shared, image: ImageConfig::of(image).await? });
        }
        let text = file::render(&network, &services).map_err(io::Error::other)?;
        [folder.path(), records].iter().try_for_each(|place| std::fs::write(place.join(FILE), &text))?;
        let log = records.join(LOG);
        let keeper = Keeper::start(engine, &network, &folder.path().join(FILE), File::create(&log)?)?;
        let _ = folder.keep();
        Ok(Bed { keeper, network, log, rooms, containers: Vec::new() })
    }

    /// Waits until each container can start programs.
    pub async fn ready(&mut self) -> Result<(), BedError> {
        if !self.keeper.has_come_up().await {
            let log = String::from_utf8_lossy(&std::fs::read(&self.log)?).into_owned();
            let mut lines = log.lines().rev().map(str::trim).filter(|line| !line.is_empty());
            let cause = lines.clone().find(|line| line.to_lowercase().contains("error:")).or(lines.next());
            return Err(BedError::Other(format!("Compose could not start the bed: {}", cause.unwrap_or_default())));
        }
        let network = Network::named(&self.network).await?;
        for Room { container, folder, image } in &self.rooms {
            let joined = async {
                let (address, outside) = network.addresses(container)?;
                let setting = Setting { address, outside, path: image.path() };
                tokio::time::timeout(READY_LIMIT, Container::join(folder, setting)).await.ok()
            };
            let Some(joined) = joined.await else {
                let words = engine::last_words(container).await;
                return Err(BedError::Other(format!("the container {container} did not get ready: \"{words}\"")));
            };
            self.containers.push(joined.into());
        }
        Ok(())
    }

    /// Has a program run in the container of the housing at this position. With no command, it gets the image's.
    pub fn house(&self, at: usize, program: &mut Implementation) -> Result<(), BedError> {
        program.container = Some(self.containers[at].clone());
        if !program.has_command() {
            program.set_command(&self.rooms[at].image.command());
        }
        let none = || format!("the image of {} has no command; give a `command_override`", program.name);
        if program.has_command() { Ok(()) } else { Err(BedError::Other(none())) }
    }

    /// Ends if a container that was ready does. A program that dies does not take its container along.
    pub async fn broken(&self) {
        let ends = self.containers.iter().map(|container| container.ended().boxed_local());
        select_all(ends.chain([pending().boxed_local()])).await;
    }

    /// The error says what is left.
    pub async fn take_down(self) -> Result<(), String> {
        drop(self.containers);
        let left = || format!("Compose could not remove the project {}; see {}", self.network, self.log.display());
        self.keeper.take_down().await.then_some(()).ok_or_else(left)
    }
}
