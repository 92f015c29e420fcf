use std::path::PathBuf;

use klamm_protocol::NodeId;
use klamm_rpc::Address;

use crate::MAX_ENTRY_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuorumError {
    /// A proposal that ends so may still be committed by the next leader.
    #[error("this node is not the active controller")]
    NotLeader,
    #[error("a metadata entry of {0} bytes is over the limit of {MAX_ENTRY_BYTES}")]
    TooLarge(usize),
    #[error("no other voter is able to take over as leader")]
    NoSuccessor,
    /// [`crate::Status::failure`] has the cause, unless the quorum was shut down.
    #[error("the metadata quorum has stopped on this node")]
    Stopped,
    #[error("cannot load the metadata quorum from {folder:?}: {cause}")]
    Load { folder: PathBuf, cause: String },
    #[error("cannot rebuild the metadata quorum in {folder:?}: {cause}")]
    Rebuild { folder: PathBuf, cause: String },
}

/// Why the voters were not changed. The messages are for a person.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VoterError {
    /// The change may still be made. The next leader can tell.
    #[error(transparent)]
    Quorum(#[from] QuorumError),
    #[error("Another change of the voters is under way.")]
    Busy,
    #[error("Node {0} is a voter already.")]
    AlreadyVoter(NodeId),
    #[error("Node {0} is not a voter, or has another directory id.")]
    NotAVoter(NodeId),
    #[error("Node {0} is the last voter.")]
    LastVoter(NodeId),
    #[error("That would leave no live majority of voters: nodes {silent:?} do not answer.")]
    NoMajority { silent: Vec<i32> },
    #[error("Node {node} does not answer at {address}: {cause}")]
    Unreachable { node: NodeId, address: Address, cause: String },
    #[error("Node {node} at {address} {reason}.")]
    Unfit { node: NodeId, address: Address, reason: String },
    #[error("Node {0} has not caught up yet. It keeps what it has copied, so ask again.")]
    Behind(NodeId),
}
