//! Scripts that play clients, the clock and the log against one shard.

mod admin;
mod expiry;
mod failover;
mod formats;
mod offsets;
mod rebalance;
mod rig;
mod sessions;
mod static_members;
