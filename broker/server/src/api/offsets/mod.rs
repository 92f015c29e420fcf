//! A group's committed offsets.

pub mod offset_commit;
pub mod offset_delete;
pub mod offset_fetch;
pub mod txn_offset_commit;
