//! Tells a client that came to the wrong broker where the leader is, which saves it a metadata request.

use std::collections::BTreeSet;

use klamm_metadata::Image;
use klamm_protocol::messages::produce::{CurrentLeader, NodeEndpoint};
use klamm_protocol::{ErrorCode, NodeId, PartitionId};

#[derive(Default)]
pub struct LeaderHints {
    named: BTreeSet<NodeId>,
}

impl LeaderHints {
    /// The hint that goes with `error`, which is empty for most.
    pub fn for_error(&mut self, image: &Image, id: PartitionId, error: ErrorCode) -> CurrentLeader {
        let misdirected = matches!(error, ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH);
        let partition = image.partition(id).filter(|_| misdirected);
        let Some((leader_id, leader_epoch)) = partition.and_then(|it| Some((it.leader?, it.leader_epoch)))
        else {
            return CurrentLeader::default();
        };
        self.named.insert(leader_id);
        CurrentLeader { leader_id, leader_epoch }
    }

    /// The addresses of the leaders that were named, as seen from `listener`.
    pub fn endpoints(self, image: &Image, listener: &str) -> Vec<NodeEndpoint> {
        let endpoint = |node_id| {
            let broker = image.broker(node_id)?;
            let endpoint = broker.endpoint(listener)?;
            let rack = broker.rack().map(str::to_owned);
            Some(NodeEndpoint { node_id, host: endpoint.host.clone(), port: endpoint.port.into(), rack })
        };
        self.named.into_iter().filter_map(endpoint).collect()
    }
}
