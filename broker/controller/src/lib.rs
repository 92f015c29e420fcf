//! The shell around the cluster's metadata: a [`Controller`] node, and a broker's [`Link`] to whichever
//! controller is active. Start both on a runtime that client traffic cannot hold up.

mod convert;
mod error;
mod link;
mod node;

pub use error::{CallError, ControllerError, LinkError};
pub use klamm_metadata::decide::{IsrChange, LogEnd};
pub use klamm_quorum::{Role as QuorumRole, Status as QuorumStatus};
pub use link::{Link, LinkConfig, Update};
pub use node::{Controller, ControllerConfig, ControllerStatus, Rebuild};
