//! Writing and reading records.

pub mod fetch;
mod fetch_sessions;
mod idempotence;
mod offsets;
mod produce;
mod racks;
