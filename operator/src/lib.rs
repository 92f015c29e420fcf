//! The Kubernetes operator for Klamm.
//!
//! Each pass over a resource observes, plans with no I/O, applies, and reports. Nothing is carried from
//! one pass to the next, so the operator can be killed at any moment.

mod admin;
mod attached;
mod cluster;
mod conditions;
mod context;
mod error;
mod events;
mod manifests;
mod quantity;
mod resource;
mod run;
mod topic;
mod user;

pub use resource::definitions;
pub use run::{Election, Options, run};
