//! A harness for tests that cross crates: clusters of real broker processes on loopback, and a
//! client that speaks the wire protocol and hides nothing.
//!
//! What a test may have to retry returns a `Result`, for [`eventually`]. All else panics.

pub mod access;
mod authority;
mod cluster;
mod http;
mod kcat;
mod port;
mod process;
mod program;
mod prometheus;
pub mod raw;
mod wait;

pub use authority::Authority;
pub use cluster::{Cluster, ClusterBuilder, Node};
pub use http::Page;
pub use kcat::kcat;
pub use port::Port;
pub use process::{Process, input_of};
pub use program::Program;
pub use prometheus::{Prometheus, Sample};
pub use wait::{PATIENCE, eventually};
