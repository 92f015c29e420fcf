//! Scripts that play clients, the clock and the log against one shard.

mod admin;
mod consumers;
mod expiry;
mod failover;
mod formats;
mod migration;
mod offsets;
mod patterns;
mod random;
mod rebalance;
mod rig;
mod sessions;
mod static_members;
mod transactions;
