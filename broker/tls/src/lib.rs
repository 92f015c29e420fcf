//! TLS from PEM files that reload without a restart.
//!
//! A [`Tls`] holds one listener's certificates and makes both ends of its handshakes. [`NodesOnly`] puts one
//! under a whole [`klamm_host::net::Network`], for the controller port. Keys and nonces come from the
//! cryptographic library, never from the host's seeded randomness.

mod authority;
mod caller;
mod certificate;
mod complaints;
mod endpoint;
mod error;
mod lobby;
mod material;
mod nodes_only;
mod pem;
mod principal;
mod stream;
#[cfg(test)]
mod tests;
mod verifier;

pub use authority::Issued;
pub use caller::Caller;
pub use certificate::Validity;
pub use complaints::Complaints;
pub use endpoint::{Identity, Tls};
pub use error::TlsError;
pub use lobby::{Dismissal, Lobby, Seat};
pub use nodes_only::NodesOnly;
