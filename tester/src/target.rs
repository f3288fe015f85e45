//! The address that a run is pinned to, and the name and path that it asks for.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use url::{Host, Position, Url};

/// For an address that may be someone else's.
const GENTLE_RATE: u32 = 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// All that the name resolves to. The run takes the first that answers.
    pub addresses: Vec<SocketAddr>,
    /// A DNS name, or an IP address without brackets.
    pub host: String,
    /// The path and query, if the target was a URL.
    pub path: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("`{0}` is not an address ({1}); write HOST:PORT, [IPV6]:PORT or https://HOST/PATH")]
    Malformed(String, String),
    #[error("cannot resolve `{0}`: {1}")]
    Unresolved(String, std::io::Error),
}

impl Target {
    /// With `resolve`, the name is not looked up.
    pub fn parse(text: &str, resolve: Option<IpAddr>) -> Result<Target, TargetError> {
        let malformed = |cause: &str| TargetError::Malformed(text.into(), cause.into());
        let is_url = text.contains("://");
        // Only a scheme with no default port shows whether a port was written.
        let url = Url::parse(&if is_url { text.into() } else { format!("udp://{text}") });
        let url = url.map_err(|error| malformed(&error.to_string()))?;
        if is_url && url.scheme() != "https" {
            return Err(malformed("only https runs over QUIC"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(TargetError::Malformed(url.host_str().unwrap_or_default().into(), "it has a user name".into()));
        }
        let port = url.port_or_known_default().filter(|port| *port != 0).ok_or_else(|| malformed("it has no port"))?;
        let host = match url.host().ok_or_else(|| malformed("it has no host"))? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        let addresses = match resolve {
            Some(address) => vec![(address, port).into()],
            None => (&*host, port)
                .to_socket_addrs()
                .map_err(|error| TargetError::Unresolved(host.clone(), error))?
                .collect(),
        };
        let path = Some(&url[Position::BeforePath..Position::AfterQuery]).filter(|path| !path.is_empty());
        Ok(Target { addresses, host, path: path.map(String::from) })
    }

    /// The most connections to open in a second, unless the user says.
    pub fn usual_rate(&self) -> Option<u32> {
        self.addresses.iter().any(|address| !is_nearby(address.ip())).then_some(GENTLE_RATE)
    }
}

/// Whether an address is on this machine or in a private network.
fn is_nearby(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(ip) => ip.is_loopback() || ip.is_private() || ip.is_link_local() || ip.is_unspecified(),
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local() || ip.is_unspecified(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_the_name_the_default_port_and_the_path() {
        let target = Target::parse("https://example.test/a b?c#d", Some([127, 0, 0, 1].into())).unwrap();
        let addresses = vec![([127, 0, 0, 1], 443).into()];
        assert_eq!(target, Target { addresses, host: "example.test".into(), path: Some("/a%20b?c".into()) });
    }

    #[test]
    fn an_ipv6_address_loses_its_brackets() {
        let target = Target::parse("[::1]:443", None).unwrap();
        assert_eq!((target.host.as_str(), target.addresses[0].port(), target.path), ("::1", 443, None));
    }

    #[test]
    fn what_is_no_address_is_refused() {
        for text in
            ["", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", "::1:443", "http://127.0.0.1", "https://u:p@127.0.0.1"]
        {
            assert!(matches!(Target::parse(text, None), Err(TargetError::Malformed(..))), "{text}");
        }
    }

    #[test]
    fn only_local_and_private_addresses_are_nearby() {
        let nearby = |text: &str| is_nearby(text.parse().unwrap());
        assert!(["127.0.0.2", "10.1.2.3", "::1", "fd00::1", "::ffff:192.168.0.1"].into_iter().all(nearby));
        assert!(!["203.0.113.1", "2001:db8::1"].into_iter().any(nearby));
    }
}
