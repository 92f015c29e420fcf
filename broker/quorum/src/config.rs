use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use klamm_protocol::{ClusterId, DiskId, NodeId};
use klamm_rpc::Address;

#[derive(Clone, Debug)]
pub struct QuorumConfig {
    pub node_id: NodeId,
    pub disk_id: DiskId,
    /// The quorum's own folder, which is created if it is missing. Its parent must be durable already.
    pub folder: PathBuf,
    /// The voters that form the cluster. Afterwards, these addresses win over the stored ones.
    pub voters: BTreeMap<NodeId, Address>,
    /// More such voters, whose node ids are learnt by asking them. This node may be among them.
    pub unnamed_voters: BTreeSet<Address>,
    /// The cluster that this node's disk has been part of. It joins no other, and founds none.
    pub cluster_id: Option<ClusterId>,
    /// How long a blank node that lists only itself waits for a living cluster to call, before it founds one.
    pub founding_wait: Duration,
    /// A snapshot is taken when the log has grown by this many entries. A tenth of them outlive it, so
    /// that a follower that is a little behind needs no snapshot.
    pub snapshot_after_entries: u64,
    /// A snapshot is also taken when the log has grown by this many bytes.
    pub snapshot_after_bytes: u64,
}

impl QuorumConfig {
    pub fn new(node_id: NodeId, disk_id: DiskId, folder: PathBuf, voters: BTreeMap<NodeId, Address>) -> Self {
        QuorumConfig {
            node_id,
            disk_id,
            folder,
            voters,
            unnamed_voters: BTreeSet::new(),
            cluster_id: None,
            founding_wait: Duration::ZERO,
            snapshot_after_entries: 10_000,
            snapshot_after_bytes: 20 << 20,
        }
    }
}
