//! Metrics, dashboards, alerts and logs, of real nodes. The tests that need Prometheus or Java are ignored:
//!
//! ```sh
//! cargo build -p klamm && cargo test -p klamm-tests --test monitoring -- --include-ignored
//! ```
#![cfg(test)]

mod clients;
mod page;
#[path = "../shared/subscriber.rs"]
mod subscriber;

mod alerts;
mod dashboards;
mod figures;
mod lag;
mod logs;
mod ownership;

use klamm_protocol::NodeId;

const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);
const C: NodeId = NodeId(2);
