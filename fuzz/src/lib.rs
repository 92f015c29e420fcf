//! What each fuzz target asserts, and the inputs that it starts from.

pub mod batch;
pub mod request;
