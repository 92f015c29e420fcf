//! The parts of a cluster's spec that say how changes are carried out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollout {
    /// How long every broker must have been ready before the next one restarts.
    #[schemars(range(min = 0, max = 86400))]
    pub min_ready_seconds: i32,

    /// How long a broker may be down before the cluster is reported as Stalled. It never permits an action.
    #[schemars(range(min = 1))]
    pub progress_deadline_seconds: i32,

    /// What to do when a broker can never stop without an outage, as with a single voter or a topic with one replica. Proceed restarts it with a warning, and Block stalls.
    pub unavoidable_outage: UnavoidableOutage,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum UnavoidableOutage {
    Proceed,
    Block,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Rebalance {
    /// Whether existing replicas are spread over added brokers. If not, those take new partitions only.
    pub on_scale_up: bool,

    /// How fast each broker copies the replicas that it is given. 0 is no limit.
    #[schemars(range(min = 0))]
    pub throttle_bytes_per_second: i64,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Rack {
    /// The label of a Kubernetes node whose value becomes the rack of the brokers on it. Empty: no racks, and the operator reads no nodes.
    #[schemars(length(max = 317))]
    pub topology_key: String,
}

impl Default for Rollout {
    fn default() -> Rollout {
        Rollout {
            min_ready_seconds: 10,
            progress_deadline_seconds: 900,
            unavoidable_outage: UnavoidableOutage::Proceed,
        }
    }
}

impl Default for Rebalance {
    fn default() -> Rebalance {
        Rebalance { on_scale_up: true, throttle_bytes_per_second: 50 << 20 }
    }
}

impl Default for Rack {
    fn default() -> Rack {
        Rack { topology_key: ZONE_LABEL.into() }
    }
}
