use std::fmt;

use klamm_protocol::{ClusterId, DiskId, MetadataOffset, NodeId, Timestamp};
use klamm_rpc::Address;

/// Rises with each election. A term has at most one leader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub u64);

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Rises each time that the quorum is rebuilt from a survivor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Generation(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Not a member: the cluster has yet to form, has not taken this node in, or has removed it.
    #[default]
    Outside,
    /// Copies the log, but does not vote.
    Learner,
    Follower,
    Candidate,
    Leader,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leader {
    pub node_id: NodeId,
    pub address: Address,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub node_id: NodeId,
    pub disk_id: DiskId,
    pub address: Address,
    /// The last offset that it is known to have stored. Only the leader knows.
    pub matched: Option<MetadataOffset>,
    /// When it last answered, to within a second or two. Only the leader knows.
    pub last_heard: Option<Timestamp>,
}

/// The quorum as this node sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub role: Role,
    pub term: Term,
    pub leader: Option<Leader>,
    /// This node leads, hears from a majority, and has applied all that earlier leaders wrote. Once it
    /// turns false, it stays false for the rest of the term.
    pub active: bool,
    /// Known once this node has applied an entry, and so can never belong to another cluster.
    pub cluster_id: Option<ClusterId>,
    /// This node's present disk has a vote, and no change of the voters is half made.
    pub has_vote: bool,
    pub generation: Generation,
    pub voters: Vec<Member>,
    pub learners: Vec<Member>,
    pub committed: Option<MetadataOffset>,
    pub applied: Option<MetadataOffset>,
    /// Why the quorum has stopped on this node, which must then exit.
    pub failure: Option<String>,
}

impl Status {
    /// The term in which this node may decide, if it may.
    pub fn active_term(&self) -> Option<Term> {
        self.active.then_some(self.term)
    }
}
