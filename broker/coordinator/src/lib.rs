//! Coordinators as state machines over the partitions of an internal topic. Nothing here does I/O
//! or reads a clock.

pub mod group;
mod machine;
pub mod transaction;

pub use machine::{
    Context, Coordinator, Effects, Now, Origin, RecordError, Stored, Ticket, Topic, Topics, partition_for,
};
