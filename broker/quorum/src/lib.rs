//! The Raft quorum that replicates cluster metadata, as opaque entries for a [`StateMachine`].
//!
//! openraft keeps the log consistent. This crate gives it a store and a transport, and decides by
//! itself when to form a cluster, hold an election, step down and replace a wiped voter.

mod config;
mod discovery;
mod driver;
mod error;
mod forming;
mod gossip;
mod machine;
mod node;
mod pacer;
mod peers;
mod quorum;
mod rejoin;
mod report;
mod retry;
mod roster;
mod runtime;
mod service;
mod status;
mod store;
mod types;
mod voters;
mod wire;

pub use config::QuorumConfig;
pub use error::{QuorumError, VoterError};
pub use machine::{MachineError, StateMachine};
pub use quorum::{MAX_ENTRY_BYTES, Quorum};
pub use service::QuorumService;
pub use status::{Generation, Leader, Member, Role, Status, Term};
pub use store::Survivor;
pub use voters::Newcomer;
