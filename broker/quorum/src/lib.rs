//! The Raft quorum that replicates cluster metadata, as opaque entries for a [`StateMachine`].
//!
//! openraft keeps the log consistent. This crate gives it a store and a transport, and decides by
//! itself when to form a cluster, hold an election, step down and replace a wiped voter.

mod config;
mod driver;
mod error;
mod machine;
mod membership;
mod node;
mod pacer;
mod quorum;
mod report;
mod runtime;
mod status;
mod store;
mod transport;
mod types;

pub use config::QuorumConfig;
pub use error::{QuorumError, VoterError};
pub use machine::{DeferredSnapshot, MachineError, StateMachine};
pub use membership::voters::Newcomer;
pub use quorum::{MAX_ENTRY_BYTES, Quorum};
pub use status::{Generation, Leader, Member, Role, Status, Term};
pub use store::Survivor;
pub use transport::service::QuorumService;
