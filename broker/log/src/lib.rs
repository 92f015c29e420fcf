//! A partition's log on disk, in Apache Kafka's formats.
//!
//! A [`Log`] is synchronous and is held under a lock. Appends and reads at its tail never wait for
//! the device. Searches, flushes, deletions and compactions are jobs, which run without the lock.

mod aborts;
mod checkpoint;
mod compaction;
mod config;
mod epochs;
mod error;
mod flush;
mod folder;
mod identity;
mod index;
mod log;
mod producers;
mod recovery;
mod replica;
mod scan;
mod search;
mod segment;
mod shape;
mod slice;
mod snapshot;
mod state;
mod tail;
#[cfg(test)]
mod tests;
mod unsettled;

pub use aborts::Abort;
pub use compaction::{CompactionJob, CompactionRules, Progress};
pub use config::LogConfig;
pub use error::LogError;
pub use flush::{Flush, FlushJob, Flushed};
pub use identity::{folder_name, parse_folder_name, read_topic_id};
pub use log::{Appended, Applicant, Log, Question, Read, Retention};
pub use producers::Producer;
pub use recovery::Recovery;
pub use replica::ReplicaBatches;
pub use search::{Found, TimestampSearch, split_offset_entry, split_time_entry};
pub use shape::{StartJob, SweepJob};
pub use slice::{FileSlice, ReadRange, SliceSearch};
