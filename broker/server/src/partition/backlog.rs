//! The work that waits on a replica, for metrics.

use klamm_protocol::{LeaderEpoch, NodeId};

use super::Partition;

pub struct Backlog {
    /// About how many bytes the replicas that a move is adding lack. Only the leader knows.
    pub to_move: u64,
    /// Absent unless the topic is compacted.
    pub to_compact: Option<u64>,
}

impl Partition {
    pub fn backlog(&self, joining: impl Iterator<Item = NodeId>) -> Backlog {
        let state = self.state.lock();
        let to_move = state.leader(LeaderEpoch::NONE).map_or(0, |leader| {
            joining.map(|node| state.log.bytes_from(leader.log_end_of(node).unwrap_or_default())).sum()
        });
        Backlog { to_move, to_compact: state.terms.settings.compacted.then(|| state.log.uncompacted_bytes()) }
    }
}
