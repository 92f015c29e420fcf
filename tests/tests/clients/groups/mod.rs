//! Consumer groups of both protocols, and their offsets.

mod classic;
mod consumer;
pub mod member;
