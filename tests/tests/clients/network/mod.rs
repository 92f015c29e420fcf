//! Connections: encrypted, too many, or sending nonsense.

mod bad_frames;
mod connection_limits;
mod tls;
