//! A harness for tests that cross crates: clusters of real broker processes on loopback, and a
//! client that speaks the wire protocol and hides nothing.
//!
//! What a test may have to retry returns a `Result`, for [`eventually`]. All else panics.

mod cluster;
mod http;
mod port;
mod process;
mod program;
pub mod raw;
mod wait;

pub use cluster::{Cluster, ClusterBuilder, Node};
pub use http::Page;
pub use port::Port;
pub use process::Process;
pub use program::Program;
pub use wait::{PATIENCE, eventually};
