//! The Kubernetes operator for Klamm.
//!
//! Each pass over a resource observes, plans with no I/O, applies, and reports. Nothing is carried from
//! one pass to the next, so the operator can be killed at any moment.

mod admin;
mod backoff;
mod cluster;
mod error;
mod manifests;
mod quantity;
mod resource;
mod run;

pub use resource::definitions;
pub use run::run;
