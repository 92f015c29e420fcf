//! A blocking client that sends exactly what it is told, and retries nothing.

mod access;
mod batch;
mod connection;
mod consumer;
mod keyed;
mod offsets;
mod partition;
mod settings;
mod topic;
mod transaction;

use std::fmt::Debug;

use anyhow::{Result, anyhow, ensure};
use klamm_protocol::ErrorCode;

pub use access::{acl, delete_acls_of, describe_acls_of, plain_message, set_password, set_quota};
pub use batch::{Batch, StoredBatch};
pub use connection::{Connection, Pending};
pub use consumer::{consumer_join, follow};
pub use keyed::keyed;
pub use partition::{Acks, EARLIEST, LATEST, MAX_TIMESTAMP, Partition};
pub use settings::Resource;
pub use topic::{NewTopic, topic, topic_on};
pub use transaction::{Transactor, committed_batches};

/// The one item of a list.
pub fn only<T: Debug>(items: Vec<T>) -> Result<T> {
    let [item] = items.try_into().map_err(|items| anyhow!("expected one item, got {items:?}"))?;
    Ok(item)
}

pub fn succeeded(code: ErrorCode) -> Result<()> {
    ensure!(!code.is_error(), "the broker answered {code}");
    Ok(())
}
