//! A server that margay runs, and that cannot outlive it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::process::Stdio;
use std::time::Duration;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use tokio::process::{Child, Command};

use super::site::Site;
use super::{Implementation, ImplementationError, KNOWN};

/// Leads the server's process group, and kills the group when its input ends: when margay closes it, or dies in any
/// way at all.
const WATCHDOG: &str = "read -r _; kill -KILL 0";
/// Below the ports that the system hands to clients, so that none of ours takes it before the server does.
const PORTS: std::ops::Range<u16> = 10_000..32_000;
/// How much of the end of the log is searched for its last line.
const LOG_TAIL: u64 = 2_000;

pub struct Process {
    implementation: Implementation,
    address: SocketAddr,
    spare_port: u16,
    /// The watchdog, and the server.
    children: Option<(Child, Child)>,
    site: Site,
}

impl Process {
    /// Starts the server on a free port of the loopback interface. It may not answer yet.
    pub fn start(implementation: Implementation) -> Result<Process, ImplementationError> {
        let cannot = |error| ImplementationError::Start(implementation.name.clone(), error);
        let site = Site::new().map_err(cannot)?;
        if implementation.folder.is_none() {
            KNOWN.extract(site.path()).map_err(cannot)?;
        }
        let (address, spare_port) = (free_address().map_err(cannot)?, free_address().map_err(cannot)?.port());
        let mut process = Process { implementation, address, spare_port, children: None, site };
        process.spawn()?;
        Ok(process)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Whether its description came with margay.
    pub fn is_built_in(&self) -> bool {
        self.implementation.folder.is_none()
    }

    fn spawn(&mut self) -> Result<(), ImplementationError> {
        let (mut command, name) = (self.command()?, &self.implementation.name);
        let cannot = |error| ImplementationError::Start(name.clone(), error);
        let log = File::create(self.site.path().join("log")).map_err(cannot)?;

        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = watchdog.process_group(0).spawn().map_err(cannot)?;
        command.process_group(watchdog.id().unwrap_or(0) as i32).stdin(Stdio::null());
        let server =
            command.stdout(log.try_clone().map_err(cannot)?).stderr(log).spawn().map_err(|error| {
                match error.kind() {
                    io::ErrorKind::NotFound => ImplementationError::Missing {
                        name: name.clone(),
                        program: command.as_std().get_program().to_string_lossy().into_owned(),
                        install: self.implementation.install_hint(),
                    },
                    _ => cannot(error),
                }
            })?;
        self.children = Some((watchdog, server));
        Ok(())
    }

    /// Each argument is filled in by itself, and no shell sees it.
    fn command(&self) -> Result<Command, ImplementationError> {
        let Implementation { name, folder, server, variant, .. } = &self.implementation;
        let mut values: BTreeMap<&str, String> = self.site.placeholders();
        values.extend([
            ("host", self.address.ip().to_string()),
            ("port", self.address.port().to_string()),
            ("spare_port", self.spare_port.to_string()),
            ("variant", variant.clone()),
            ("here", folder.as_deref().unwrap_or(self.site.path()).display().to_string()),
            ("margay", std::env::current_exe().unwrap_or_else(|_| "margay".into()).display().to_string()),
            ("path", std::env::var("PATH").unwrap_or_default()),
        ]);
        let mut templates = Environment::empty();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
        let fill = |text: &String| {
            templates.render_str(text, minijinja::Value::from_pairs(values.clone())).map_err(|error| {
                let known = values.keys().copied().collect::<Vec<_>>().join(", ");
                ImplementationError::Description(
                    name.clone(),
                    format!("`{text}`: {}; the placeholders are {known}", error.kind()),
                )
            })
        };
        let words = server.command.iter().map(fill).collect::<Result<Vec<_>, _>>()?;
        let mut command = Command::new(&words[0]);
        let wanted =
            words.iter().zip(&server.command).filter(|(word, template)| !word.is_empty() || template.is_empty());
        command.args(wanted.skip(1).map(|(word, _)| word));
        for (variable, value) in &server.environment {
            command.env(variable, fill(value)?);
        }
        Ok(command)
    }

    /// How the server ended, with the last line that it wrote, if it has ended.
    pub fn exit(&mut self) -> Option<String> {
        let status = self.children.as_mut()?.1.try_wait().ok()??;
        let last_line = self.last_line().map_or_else(String::new, |line| format!(", after writing \"{line:.300}\""));
        Some(format!("ended with {status}{last_line}"))
    }

    pub async fn wait_for_exit(&mut self, limit: Duration) -> Option<String> {
        tokio::time::timeout(limit, self.children.as_mut()?.1.wait()).await.ok()?.ok()?;
        self.exit()
    }

    fn last_line(&self) -> Option<String> {
        let (mut log, mut tail) = (File::open(self.site.path().join("log")).ok()?, Vec::new());
        log.seek(SeekFrom::Start(log.metadata().ok()?.len().saturating_sub(LOG_TAIL))).ok()?;
        log.take(LOG_TAIL).read_to_end(&mut tail).ok()?;
        String::from_utf8_lossy(&tail).lines().map(str::trim).rfind(|line| !line.is_empty()).map(String::from)
    }

    pub fn failed_to_start(&self, how: &str) -> String {
        format!("{} {how}{}", self.implementation.name, self.implementation.install_hint())
    }

    pub async fn restart(&mut self) -> Result<(), ImplementationError> {
        self.stop().await;
        self.spawn()
    }

    pub async fn stop(&mut self) {
        if let Some((mut watchdog, mut server)) = self.children.take() {
            // Waiting closes the watchdog's input. The kill is for a server that left the group.
            let _ = watchdog.wait().await;
            let _ = server.kill().await;
        }
    }
}

fn free_address() -> io::Result<SocketAddr> {
    let try_one = |_| {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, rand::random_range(PORTS)));
        // Web servers often listen on TCP too.
        UdpSocket::bind(address).and_then(|_| TcpListener::bind(address)).ok().map(|_| address)
    };
    (0..100).find_map(try_one).ok_or_else(|| io::Error::other("no free port was found"))
}
