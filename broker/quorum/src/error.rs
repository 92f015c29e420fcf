use std::path::PathBuf;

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
}
