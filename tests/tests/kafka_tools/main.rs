//! Apache Kafka's own command-line tools against Klamm. They need Java and Maven, so plain
//! `cargo test` skips them:
//!
//! ```sh
//! cargo build -p klamm && cargo test -p klamm-tests --test kafka_tools -- --ignored
//! ```
//!
//! The tools may exit with success after a failure, so every test reads their output.
#![cfg(test)]

mod tool;

mod access;
mod admin;
mod cleaning;
mod dump_log;
mod group_records;
mod groups;
mod records;
mod same_file;
mod tls;
mod transaction_logs;
mod transactions;
mod upkeep;
