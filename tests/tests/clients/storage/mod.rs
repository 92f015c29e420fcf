//! What the files hold, and what becomes of them.

pub mod compaction;
mod damage;
mod full_disk;
mod released_data;
mod retention;
mod segments;
mod transaction_logs;
