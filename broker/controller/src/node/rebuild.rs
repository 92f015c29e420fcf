//! Rebuilding the quorum from one stopped voter.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_host::Host;
use klamm_metadata::Image;
use klamm_protocol::{MetadataOffset, NodeId, Timestamp};
use klamm_quorum::{Survivor, Term};
use klamm_rpc::Address;
use tokio::sync::watch;

use super::ControllerConfig;
use super::store::{Committed, Store};
use crate::ControllerError;

/// What a stopped node holds. Every call blocks.
pub struct Rebuild {
    /// The metadata that the cluster would go on from.
    pub image: Arc<Image>,
    pub voters: BTreeSet<NodeId>,
    pub log_end: (Term, MetadataOffset),
    survivor: Survivor,
}

impl Rebuild {
    pub fn prepare(config: &ControllerConfig, host: &Host) -> Result<Rebuild, ControllerError> {
        let (store, committed) = watch::channel(Committed::default());
        let mut store = Store { committed: store, reads: config.metadata_versions.clone() };
        let survivor = Survivor::open(&config.quorum, host, &mut store)?;
        let image = Arc::clone(&committed.borrow().image);
        Ok(Rebuild { image, voters: survivor.voters(), log_end: survivor.log_end(), survivor })
    }

    /// Makes this node, at `address`, the sole voter.
    pub fn execute(self, address: &klamm_settings::Address, now: Timestamp) -> Result<(), ControllerError> {
        let snapshot = self.image.rebuilt()?.snapshot()?;
        Ok(self.survivor.rebuild(Address::new(&address.host, address.port), snapshot, now)?)
    }
}
