//! The in-sync set, with the one change to it that may await the controller.

use klamm_protocol::{BrokerEpoch, ErrorCode, LeaderEpoch, NodeId, PartitionEpoch};

/// A change that only the controller may commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IsrProposal {
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    /// The epochs let the controller refuse a broker that has restarted since it was in sync.
    pub members: Vec<(NodeId, BrokerEpoch)>,
}

/// What the controller's answer means for a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IsrAnswer {
    /// It was not committed and never will be.
    Refused,
    /// The partition has changed, by this proposal or otherwise. Metadata will tell how.
    AwaitMetadata,
    /// Nothing is known, so the same proposal must be sent again.
    Retry,
}

impl From<ErrorCode> for IsrAnswer {
    fn from(code: ErrorCode) -> IsrAnswer {
        match code {
            ErrorCode::INELIGIBLE_REPLICA | ErrorCode::OPERATION_NOT_ATTEMPTED => IsrAnswer::Refused,
            ErrorCode::NONE
            | ErrorCode::FENCED_LEADER_EPOCH
            | ErrorCode::INVALID_UPDATE_VERSION
            | ErrorCode::INVALID_REQUEST
            | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            | ErrorCode::UNKNOWN_TOPIC_ID
            | ErrorCode::NEW_LEADER_ELECTED => IsrAnswer::AwaitMetadata,
            _ => IsrAnswer::Retry,
        }
    }
}

#[derive(Debug)]
pub(super) struct Isr {
    pub committed: Vec<NodeId>,
    pub pending: Option<IsrProposal>,
}

impl Isr {
    /// Whether the controller may, by now, think `node` in sync: joiners and leavers both count.
    pub fn may_hold(&self, node: NodeId) -> bool {
        self.committed.contains(&node)
            || self.pending.as_ref().is_some_and(|pending| pending.members.iter().any(|(id, _)| *id == node))
    }
}
