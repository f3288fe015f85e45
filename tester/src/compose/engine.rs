//! What margay asks of Docker's own commands.

use std::collections::BTreeMap;
use std::net::{IpAddr, UdpSocket};
use std::path::Path;
use std::process::Stdio;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::process::Command;

use super::{BedError, Image, LABEL};

/// The plugin, and the program that came before it.
const COMPOSE: [&[&str]; 2] = [&["docker", "compose"], &["docker-compose"]];
/// What a container gets if its image has none.
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// A younger container or network that is not in use may be one that another run is about to start.
const ABANDONED: &str = "until=10m";

/// A Docker engine that answers, and a Compose for it.
#[derive(Clone, Copy)]
pub struct Engine {
    pub(super) compose: &'static [&'static str],
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ImageConfig {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    env: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Network {
    id: String,
    containers: BTreeMap<String, Member>,
}

#[derive(Deserialize)]
struct Member {
    #[serde(rename = "Name")]
    name: String,
    #[serde(rename = "IPv4Address")]
    subnet_address: String,
}

/// What it printed, or its complaint.
async fn ask(words: &[&str]) -> Result<String, String> {
    let mut command = Command::new(words[0]);
    let output = command.args(&words[1..]).stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|error| format!("cannot run `{}`: {error}", words[0]))?;
    let [said, complained] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(said + &complained) } else { Err(complained.trim().into()) }
}

async fn inspect<T: DeserializeOwned>(kind: &str, name: &str, part: &str) -> Result<T, String> {
    let text = ask(&["docker", kind, "inspect", "--format", &format!("{{{{json {part}}}}}"), "--", name]).await?;
    serde_json::from_str(text.lines().next().unwrap_or_default()).map_err(|error| error.to_string())
}

impl Engine {
    /// Also clears away what runs left that were killed along with their keepers.
    pub async fn find() -> Result<Engine, BedError> {
        ask(&["docker", "version"]).await.map_err(BedError::NoEngine)?;
        let ours = format!("label={LABEL}");
        for kind in ["container", "network"] {
            let _ = ask(&["docker", kind, "prune", "--force", "--filter", &ours, "--filter", ABANDONED]).await;
        }
        for compose in COMPOSE {
            if ask(&[compose, &["version", "--short"]].concat()).await.is_ok() {
                return Ok(Engine { compose });
            }
        }
        Err(BedError::NoEngine("neither `docker compose` nor `docker-compose` is installed".into()))
    }
}

impl ImageConfig {
    /// Pulls a user's image if the engine lacks it.
    pub async fn of(image: &Image) -> Result<ImageConfig, BedError> {
        let (name, part) = (image.name(), ".Config");
        match (inspect("image", &name, part).await, image) {
            (Ok(config), _) => Ok(config),
            (Err(_), Image::Ours(short)) => Err(BedError::NotBuilt(name, short.clone())),
            (Err(_), Image::Users(_)) => {
                let pulled = async {
                    ask(&["docker", "pull", "--quiet", "--", &name]).await?;
                    inspect("image", &name, part).await
                };
                pulled.await.map_err(|why| BedError::Other(format!("cannot get the image `{name}`: {why}")))
            }
        }
    }

    pub fn command(&self) -> Vec<String> {
        Vec::from_iter(self.entrypoint.iter().chain(&self.cmd).flatten().cloned())
    }

    pub fn path(&self) -> String {
        self.env.iter().flatten().find_map(|variable| variable.strip_prefix("PATH=")).unwrap_or(USUAL_PATH).into()
    }
}

impl Network {
    pub async fn named(name: &str) -> Result<Network, BedError> {
        let network: Network = inspect("network", name, ".").await.map_err(BedError::Other)?;
        // Without the bridge, a container's address would be that of some other host.
        let bridge = Path::new("/sys/class/net").join(format!("br-{:.12}", network.id));
        if bridge.exists() { Ok(network) } else { Err(BedError::Elsewhere) }
    }

    /// The container's address and this machine's, unless the container has stopped.
    pub fn addresses(&self, container: &str) -> Option<(IpAddr, IpAddr)> {
        let member = self.containers.values().find(|member| member.name == container)?;
        let address: IpAddr = member.subnet_address.split('/').next()?.parse().ok()?;
        // Connecting picks the route, and sends nothing.
        let scout = UdpSocket::bind("0.0.0.0:0").ok()?;
        scout.connect((address, 1)).ok()?;
        Some((address, scout.local_addr().ok()?.ip()))
    }
}

pub(super) async fn last_words(container: &str) -> String {
    ask(&["docker", "logs", "--tail", "3", container]).await.unwrap_or_else(|why| why).trim().into()
}
