//! How many connections one client address may have.

use std::net::IpAddr;

use crate::Layers;
use crate::setting::Value;
use crate::table::node;

impl Layers<'_> {
    pub fn max_connections_from(self, address: IpAddr) -> usize {
        let winner =
            |setting| self.broker_candidates(&[setting]).into_iter().next().map(|winner| winner.value);
        if let Some(Value::List(overrides)) = winner(node::MAX_CONNECTIONS_PER_IP_OVERRIDES)
            && let Some((_, limit)) = overrides
                .iter()
                .filter_map(|entry| parse_override(entry))
                .find(|(other, _)| *other == address)
        {
            return limit;
        }
        match winner(node::MAX_CONNECTIONS_PER_IP) {
            Some(Value::Integer(limit)) => usize::try_from(limit).unwrap_or(usize::MAX),
            _ => usize::MAX,
        }
    }
}

pub(crate) fn parse_override(entry: &str) -> Option<(IpAddr, usize)> {
    let (address, limit) = entry.rsplit_once(':')?;
    let address: IpAddr = address.trim().trim_matches(['[', ']']).parse().ok()?;
    Some((address.to_canonical(), limit.trim().parse().ok()?))
}
