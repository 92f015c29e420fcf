//! What must hold at every step, and at the end.

mod chronicle;
mod convergence;
mod ledger;
mod logs;

use klamm_metadata::{Image, Partition};
use klamm_protocol::PartitionIndex;

pub use chronicle::Chronicle;
pub use convergence::converge;
pub use ledger::{Account, Ledger, RecordId};
pub use logs::{audit, audit_after_power_cut, records_in};

/// How the cluster has broken a promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation(pub String);

pub fn partition_of<'a>(image: &'a Image, topic: &str) -> Option<&'a Partition> {
    image.topic_named(topic)?.partition(PartitionIndex(0))
}
