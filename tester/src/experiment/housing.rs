//! From a service in the file to the container that it runs in.

use std::net::IpAddr;
use std::path::Path;

use super::pairing::Member;
use super::{Mistake, Place};
use crate::compose::{Housing, Image, Mount, MountKind};

/// Where PANTHER's servers listen.
const USUAL_PORT: u16 = 4443;

/// An entry of `ports`, such as `6443:4443/udp`.
struct Ports<'f> {
    address: &'f str,
    outer: &'f str,
    inner: &'f str,
    transports: Vec<&'f str>,
}

impl<'f> Ports<'f> {
    fn read(entry: &'f str, place: Place) -> Result<Ports<'f>, Mistake> {
        let (ports, transports) = match entry.trim().split_once('/') {
            Some((ports, transport)) => (ports, vec![transport]),
            // Compose would take TCP alone, which QUIC does not use.
            None => (entry.trim(), vec!["udp", "tcp"]),
        };
        let mut parts = ports.rsplitn(3, ':');
        let [inner, outer, address] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let is_range = |range: &str| range.splitn(2, '-').all(|port| port.parse::<u16>().is_ok_and(|port| port != 0));
        let is_sound = is_range(inner)
            && (outer.is_empty() || is_range(outer))
            && (address.is_empty() || address.trim_matches(['[', ']']).parse::<IpAddr>().is_ok())
            && transports.iter().all(|name| ["udp", "tcp"].contains(&&*name.to_lowercase()));
        let ports = is_sound.then_some(Ports { address, outer, inner, transports });
        ports.ok_or_else(|| place.mistake("give ports as in \"4443\", \"6443:4443/udp\" or \"0.0.0.0:6443:4443\""))
    }

    fn of(Member { place, service, .. }: &Member<'f>) -> impl Iterator<Item = Result<Ports<'f>, Mistake>> {
        service.ports.iter().flatten().enumerate().map(|(at, entry)| Ports::read(&entry.0, place.at("ports").at(at)))
    }

    fn published(self) -> impl Iterator<Item = String> {
        let Ports { address, outer, inner, transports } = self;
        let address = if address.is_empty() { "127.0.0.1" } else { address };
        transports.into_iter().map(move |name| format!("{address}:{outer}:{inner}/{}", name.to_lowercase()))
    }
}

/// Where the service listens: inside the first of its `ports`.
pub(super) fn port(member: &Member) -> Result<u16, Mistake> {
    let first = Ports::of(member).next().transpose()?;
    Ok(first.and_then(|ports| ports.inner.split('-').next()?.parse().ok()).unwrap_or(USUAL_PORT))
}

pub(super) fn housing(member: &Member, image: Image) -> Result<Housing, Mistake> {
    let Member { place, service, .. } = member;
    let mounts = service.volumes.iter().flatten().enumerate();
    Ok(Housing {
        image,
        as_root: service.user.is_some(),
        ports: Ports::of(member).collect::<Result<Vec<_>, _>>()?.into_iter().flat_map(Ports::published).collect(),
        mounts: mounts.map(|(at, entry)| mount(&entry.0, &place.at("volumes").at(at))).collect::<Result<_, _>>()?,
    })
}

fn mount(entry: &str, place: &Place) -> Result<Mount, Mistake> {
    let (paths, mode) = entry.rsplit_once(':').filter(|(_, mode)| ["ro", "rw"].contains(mode)).unwrap_or((entry, ""));
    let paths = paths.rsplit_once(':').filter(|(source, target)| !source.is_empty() && Path::new(target).is_absolute());
    let (source, target) = paths.ok_or_else(|| place.mistake("give a volume as in \"./www:/srv/www:ro\""))?;
    let (path, read_only) = (std::path::absolute(place.resolve(source)).map_err(|e| place.mistake(e))?, mode == "ro");
    let (kind, source) = match source.contains('/') || source.starts_with('.') {
        _ if source.starts_with(['~', '$']) => return Err(place.mistake("no shell reads this; spell the path out")),
        true if read_only && !path.exists() => return Err(place.mistake(format!("there is no {}", path.display()))),
        true => (MountKind::Bind, path),
        false => (MountKind::Volume, source.into()),
    };
    Ok(Mount { kind, source, target: target.into(), read_only })
}
