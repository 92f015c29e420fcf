//! The gRPC services of the controller port, and their way onto a [`klamm_host::net::Network`].

mod address;
mod channel;
mod serve;

pub use address::Address;
pub use channel::channel;
pub use serve::serve;

/// The largest message on the controller port. Give it to `max_decoding_message_size` of a client or
/// server whose messages can pass tonic's default of 4 MiB.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub mod raft {
    tonic::include_proto!("klamm.raft");
}

pub mod controller {
    tonic::include_proto!("klamm.controller");
}

pub mod admin {
    tonic::include_proto!("klamm.admin");
}
