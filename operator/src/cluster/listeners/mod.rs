//! What stands between a cluster and the network: certificates, external addresses and the NetworkPolicy.
//!
//! It is planned apart from the pods, so that a stalled roll never lets a certificate expire.

mod addresses;
mod apply;
mod certificates;
mod observe;
mod plan;
#[cfg(test)]
mod tests;

pub use addresses::Addresses;
pub use apply::apply;
pub use observe::{Seen, network, observe};
pub use plan::plan;
