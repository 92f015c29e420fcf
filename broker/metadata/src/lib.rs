//! Cluster metadata: its records, the [`Image`] that they build, and the [`Decider`] that writes them.
//! Nothing here does I/O or reads a clock.

pub mod decide;
mod error;
mod image;
mod record;
pub mod requests;

pub use decide::{Command, Decider, Decision, Policy};
pub use error::{MetadataError, Refusal};
pub use image::{
    Broker, Changes, Health, Image, Move, Ownership, Partition, PartitionCount, Plan, Revision, SettingMap,
    Topic,
};
pub use record::{Batch, Endpoint, METADATA_VERSIONS, Record, Registration, Setup, TopicRecord};

/// Names the Raft log's folder, and the topic that Kafka's tools take it for. So no real topic may have this name.
pub const RAFT_LOG_NAME: &str = "__cluster_metadata";
