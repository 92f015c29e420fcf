//! The types that openraft is built on here.

use std::fmt;

use bytes::Bytes;
use klamm_protocol::{DiskId, MetadataOffset, NodeId};
use klamm_rpc::Address;
use openraft::impls::leader_id_std::LeaderId;
use openraft::raft::responder::Responder;
use openraft::type_config::alias;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Types;

impl openraft::RaftTypeConfig for Types {
    type D = Data;
    type R = ();
    type NodeId = MemberId;
    type Node = Address;
    type Term = u64;
    // One leader a term, as in the Raft paper, so that a term alone names a leadership.
    type LeaderId = LeaderId<u64, MemberId>;
    type Vote = openraft::Vote<Self::LeaderId>;
    type Payload = openraft::EntryPayload<Data, MemberId, Address>;
    type Entry = alias::DefaultEntryOf<Self>;
    type AsyncRuntime = crate::runtime::Runtime;
    type Responder<T: Send + 'static> = Callback<T>;
    type Batch<T: Send + 'static> = openraft::impls::InlineBatch<T>;
    type ErrorSource = openraft::impls::BoxedErrorSource;
}

pub type Raft = openraft::Raft<Types, crate::store::Applier>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type Entry = alias::EntryOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
pub type Membership = openraft::Membership<MemberId, Address>;
pub type StoredMembership = alias::StoredMembershipOf<Types>;
pub type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub type Snapshot = alias::SnapshotOf<Types, Bytes>;

pub fn log_id(term: u64, index: u64) -> LogId {
    LogId::new(term.into(), index)
}

pub fn offset(id: &LogId) -> MetadataOffset {
    MetadataOffset(id.index.cast_signed())
}

/// One life of a node. A node that has lost its log or its vote must not count as who it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberId {
    pub node: NodeId,
    pub disk: DiskId,
    pub file: u64,
}

impl MemberId {
    /// A vote for nobody ends a term without choosing the next leader.
    pub const NOBODY: MemberId = MemberId { node: NodeId::NONE, disk: DiskId::ZERO, file: 0 };
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {} on disk {}", self.node, self.disk)
    }
}

#[cfg(test)]
impl From<u64> for MemberId {
    fn from(node: u64) -> MemberId {
        MemberId { node: NodeId(node.try_into().unwrap()), disk: DiskId([1; 16]), file: 1 }
    }
}

/// An entry's content. It may hold secrets, so it prints as its size.
#[derive(Clone)]
pub struct Data(pub Bytes);

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Hears a write's outcome. After a refusal, it runs before openraft looks at the next request.
pub struct Callback<T>(pub Box<dyn FnOnce(T) + Send + Sync>);

impl<T: Send + 'static> Responder<Types, T> for Callback<T> {
    fn on_complete(self, outcome: T) {
        (self.0)(outcome);
    }
}
