//! The compose file of a test bed.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use nix::libc::AT_BASE;
use procfs::process::{MMapPath, Process};
use serde::Serialize;

use super::LABEL;

const TEMPLATE: &str = include_str!("../../../docker/bed.yaml.j2");
/// Where margay and its libraries are in a container.
const HOME: &str = "/.margay";

#[derive(Serialize)]
pub(super) struct Service {
    pub name: String,
    pub image: String,
    pub container: String,
    pub entrypoint: Vec<String>,
    pub user: String,
    pub ports: Vec<String>,
    pub mounts: Vec<Mount>,
}

/// A volume, in Compose's long syntax.
#[derive(Clone, Serialize)]
pub struct Mount {
    #[serde(rename = "type")]
    pub kind: MountKind,
    pub source: PathBuf,
    pub target: PathBuf,
    pub read_only: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MountKind {
    Bind,
    Volume,
}

impl Mount {
    pub fn in_place(path: &Path, read_only: bool) -> Mount {
        Mount { kind: MountKind::Bind, source: path.into(), target: path.into(), read_only }
    }
}

/// JSON is YAML too, and Compose reads `$$` as `$`.
fn quoted(value: Value) -> String {
    serde_json::to_string(&value).unwrap_or_default().replace('$', "$$")
}

pub(super) fn render(network: &str, services: &[Service]) -> Result<String, minijinja::Error> {
    let mut templates = Environment::empty();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
    templates.add_filter("quoted", quoted);
    let named = services.iter().flat_map(|service| &service.mounts).filter(|mount| mount.kind == MountKind::Volume);
    let volumes = Value::from(Serde(BTreeSet::from_iter(named.map(|mount| &mount.source))));
    let internal = services.iter().all(|service| service.ports.is_empty());
    let services = Value::from(Serde(services));
    templates.render_str(TEMPLATE, context! { network, services, volumes, internal, label => LABEL })
}

/// The command that runs this very program in any image, and the mounts that it needs. The program brings its own
/// loader and libraries, since the image's may be others, or missing.
pub(super) fn margay_itself() -> io::Result<(Vec<String>, Vec<Mount>)> {
    let myself = Process::myself().map_err(io::Error::other)?;
    let loader_at = myself.auxv().map_err(io::Error::other)?.get(&AT_BASE).copied();
    let (mut loader, mut folders) = (None, BTreeSet::new());
    for map in myself.maps().map_err(io::Error::other)? {
        match map.pathname {
            MMapPath::Path(file) if Some(map.address.0) == loader_at => loader = Some(file),
            MMapPath::Path(file) if file.file_name().is_some_and(|name| name.to_string_lossy().contains(".so")) => {
                folders.extend(file.parent().map(Path::to_owned));
            }
            _ => {}
        }
    }
    let mut mounts = Vec::new();
    let mut lend = |source: &Path, name: &str| {
        let target = format!("{HOME}/{name}");
        mounts.push(Mount { target: target.clone().into(), ..Mount::in_place(source, true) });
        target
    };
    let mut words = Vec::new();
    if let Some(loader) = loader {
        let folders = Vec::from_iter(folders.iter().zip(1..).map(|(folder, n)| lend(folder, &format!("lib{n}"))));
        words.extend([lend(&loader, "loader"), "--library-path".into(), folders.join(":")]);
    }
    words.push(lend(&std::env::current_exe()?, "margay"));
    Ok((words, mounts))
}
