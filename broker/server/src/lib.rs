//! A running node: listeners, request handlers and partitions.

mod access;
mod api;
mod auto_create;
mod broker;
mod counters;
mod error;
mod fetcher;
mod groups;
mod metrics;
mod network;
mod node;
mod partition;
mod replicas;
mod shards;
mod transactions;

pub use error::NodeError;
pub use klamm_controller::Rebuild;
pub use node::{FolderFault, Node, Readiness, with_survivor};
