//! Real clients against real `klamm` processes: librdkafka, and the raw protocol where a client
//! would hide the answer. It is one binary because linking is slow.
#![cfg(test)]

mod group_member;
mod librdkafka;
mod load;

mod access;
mod admin;
mod bad_frames;
mod commands;
mod compaction;
mod connection_limits;
mod consumer_groups;
mod damage;
mod failover;
mod fetch;
mod fetch_sessions;
mod full_disk;
mod groups;
mod idempotence;
mod leadership;
mod lifecycle;
mod moves;
mod offsets;
mod placement;
mod produce;
mod racks;
mod released_data;
mod replication;
mod retention;
mod segments;
mod tls;
mod transaction_logs;
mod transactions;
mod versions;
mod voters;

use klamm_protocol::NodeId;

const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);
const C: NodeId = NodeId(2);
