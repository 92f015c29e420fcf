//! Cluster metadata: its records, the [`Image`] that they build, and the [`Decider`] that writes them.
//! Nothing here does I/O or reads a clock.

pub mod decide;
mod error;
mod image;
mod record;
pub mod requests;

pub use decide::{Command, Decider, Decision, Policy};
pub use error::{MetadataError, Refusal};
pub use image::{Broker, Changes, Health, Image, Move, Partition, PartitionCount, Plan, SettingMap, Topic};
pub use image::{Ownership, Revision};
pub use record::{Batch, Endpoint, METADATA_VERSIONS, Record, Registration, Setup, TopicRecord};
