use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

/// A host and a port, unresolved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// A name or an IP address, without brackets. Empty means every interface.
    pub host: String,
    pub port: u16,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected HOST:PORT, with a port up to 65535 and an IPv6 address in brackets")]
pub struct MalformedAddress;

impl Address {
    /// An entry of a client's list of brokers, which may carry spaces and a protocol.
    pub fn of_bootstrap(text: &str) -> Result<Address, MalformedAddress> {
        let address: Address = text.split_once("://").map_or(text, |(_, rest)| rest).trim().parse()?;
        if address.host.is_empty() { Err(MalformedAddress) } else { Ok(address) }
    }

    /// Whether this stands for every interface, and so for no place that one could connect to.
    pub(crate) fn is_wildcard(&self) -> bool {
        self.host.is_empty() || self.ip().is_some_and(|ip| ip.is_unspecified())
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }
}

impl FromStr for Address {
    type Err = MalformedAddress;

    fn from_str(text: &str) -> Result<Self, MalformedAddress> {
        let (host, port) = text.rsplit_once(':').ok_or(MalformedAddress)?;
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let (ip, zone) = host.split_once('%').unwrap_or((host, ""));
        let is_ipv6 = ip.parse::<Ipv6Addr>().is_ok() && is_name(zone);
        match port.parse() {
            Ok(port) if host.len() <= 255 && (is_name(host) || is_ipv6) => {
                Ok(Address { host: host.to_owned(), port })
            }
            _ => Err(MalformedAddress),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Address { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_print_as_they_were_written() {
        for (text, host) in [
            (":1", ""),
            ("a-0.b_c:9092", "a-0.b_c"),
            ("[::1]:0", "::1"),
            ("[fe80::1%eth0]:1", "fe80::1%eth0"),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!((address.host.as_str(), address.to_string().as_str()), (host, text));
        }
    }

    #[test]
    fn what_is_no_address_is_refused() {
        for text in
            ["", "9092", "a", "a:", "a:65536", "a:-1", "a b:1", "http://a:1", "[::1]", "$(POD):1", "a:1:2"]
        {
            assert_eq!(text.parse::<Address>(), Err(MalformedAddress), "{text}");
        }
    }
}
