//! What a partition's leader does with its log, besides Produce and Fetch.

pub mod delete_records;
pub mod describe_producers;
pub mod list_offsets;
pub mod offset_for_leader_epoch;
