//! A running node: listeners, request handlers and partitions.

mod access;
mod api;
mod auto_create;
mod broker;
mod counters;
mod data_folder;
mod error;
mod fetcher;
mod groups;
mod http;
mod metrics;
mod network;
mod node;
mod partition;
mod rebuild;
mod replicas;
mod shards;
mod transactions;

pub use data_folder::FolderFault;
pub use error::NodeError;
pub use klamm_controller::Rebuild;
pub use node::{Node, Readiness};
pub use rebuild::with_survivor;
