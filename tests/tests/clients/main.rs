//! Real clients against real `klamm` processes: librdkafka, and the raw protocol where a client
//! would hide the answer. It is one binary because linking is slow.
#![cfg(test)]

mod librdkafka;
mod load;
#[path = "../shared/subscriber.rs"]
mod subscriber;

mod access;
mod cluster;
mod commands;
mod groups;
mod network;
mod records;
mod storage;
mod transactions;
mod versions;

use klamm_protocol::NodeId;

const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);
const C: NodeId = NodeId(2);
