//! Topics, replicas and nodes, through changes and failures.

mod admin;
mod failover;
mod leadership;
mod lifecycle;
pub mod moves;
mod placement;
pub mod replication;
pub mod voters;
