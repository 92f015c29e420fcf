use bytes::Bytes;
use klamm_protocol::MetadataOffset;

pub type MachineError = Box<dyn std::error::Error + Send + Sync>;

/// Encodes a state that was taken earlier. It runs on the disk pool.
pub type DeferredSnapshot = Box<dyn FnOnce() -> Result<Bytes, MachineError> + Send>;

/// What the quorum replicates. It starts empty and is kept in memory; any error stops the node.
///
/// Calls are made on the runtime that started the quorum, so they must not wait for anything.
pub trait StateMachine: Send + 'static {
    /// Called for every committed offset in order. Raft's own entries come as `None`.
    fn apply(&mut self, offset: MetadataOffset, entry: Option<Bytes>) -> Result<(), MachineError>;

    /// Takes the state after the last call of `apply` or `restore`, to be encoded later.
    fn snapshot(&self) -> DeferredSnapshot;

    /// Replaces the state with the one that a snapshot held at `offset`.
    fn restore(&mut self, offset: MetadataOffset, snapshot: Bytes) -> Result<(), MachineError>;
}
