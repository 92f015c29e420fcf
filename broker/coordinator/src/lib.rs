//! Coordinators as state machines over the partitions of an internal topic. Nothing here does I/O
//! or reads a clock.

pub mod group;
mod machine;
mod re2;
mod stored;
pub mod transaction;

pub use machine::{Context, Coordinator, Effects, Now, Origin, Ticket, Topic, Topics, partition_for};
pub use stored::{RecordError, Stored};
