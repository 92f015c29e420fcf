//! Real nodes on loopback, each on a thread and a disk of its own.

#![allow(clippy::unwrap_used)]

mod crashes;
mod full_disk;
mod harness;
mod identity;
mod leading;
mod machine_room;
mod port;
mod rebuild;
mod snapshots;
mod voters;
