//! What must hold at every step, and at the end.

mod chronicle;
mod convergence;
mod ledger;
mod logs;
mod transactions;

use klamm_metadata::{Image, Partition};
use klamm_protocol::PartitionIndex;

pub use chronicle::Chronicle;
pub use convergence::converge;
pub use ledger::{Account, Ledger, RecordId, Source};
pub use logs::{Entry, audit, audit_after_power_cut, records_in};
pub use transactions::SERIALS_PER_TRANSACTION;

/// How the cluster has broken a promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation(pub String);

pub fn partition_of<'a>(image: &'a Image, topic: &str) -> Option<&'a Partition> {
    image.topic_named(topic)?.partition(PartitionIndex(0))
}
