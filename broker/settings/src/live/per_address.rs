//! How many connections one client address may have.

use std::net::IpAddr;

use crate::Layers;
use crate::table::node;

impl Layers<'_> {
    pub fn max_connections_from(self, address: IpAddr) -> usize {
        let overrides = self.read_broker(&node::MAX_CONNECTIONS_PER_IP_OVERRIDES).list();
        let own =
            overrides.iter().filter_map(|entry| parse_override(entry)).find(|(other, _)| *other == address);
        own.map_or_else(|| self.read_broker(&node::MAX_CONNECTIONS_PER_IP).number(), |(_, limit)| limit)
    }
}

pub(crate) fn parse_override(entry: &str) -> Option<(IpAddr, usize)> {
    let (address, limit) = entry.rsplit_once(':')?;
    let address: IpAddr = address.trim().trim_matches(['[', ']']).parse().ok()?;
    Some((address.to_canonical(), limit.trim().parse().ok()?))
}
