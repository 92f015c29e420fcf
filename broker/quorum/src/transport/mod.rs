//! Raft over gRPC: calls to the other members, answers to theirs, and the messages of both.

pub mod peer;
pub mod peers;
pub mod service;
pub mod wire;
