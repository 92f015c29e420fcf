//! A running node: listeners, request handlers and partitions.

mod api;
mod broker;
mod counters;
mod data_folder;
mod error;
mod fetcher;
mod http;
mod metrics;
mod network;
mod node;
mod partition;
mod replicas;

pub use data_folder::FolderFault;
pub use error::NodeError;
pub use node::{Node, Readiness};
