//! The replication of the internal topics follows the settings, and so the cluster's size.

use klamm_rpc::admin::plan_request::Change;
use klamm_rpc::admin::{SetMinInSyncRequest, TopicFactor};

use super::settings::{Checked, OFFSETS_FACTOR, TRANSACTIONS_FACTOR, TRANSACTIONS_MIN_IN_SYNC};
use super::{Plan, Situation, scale, setup};
use crate::admin::Order;
use crate::resource::{MIN_IN_SYNC, OperationKind};

/// Each with the settings for its replicas and its minimum.
const TOPICS: [(&str, &str, &str); 2] = [
    ("__consumer_offsets", OFFSETS_FACTOR, MIN_IN_SYNC),
    ("__transaction_state", TRANSACTIONS_FACTOR, TRANSACTIONS_MIN_IN_SYNC),
];

pub fn names() -> Vec<String> {
    TOPICS.iter().map(|(name, ..)| name.to_string()).collect()
}

pub fn factor_setting(topic: &str) -> Option<&'static str> {
    TOPICS.iter().find(|(name, ..)| *name == topic).map(|(_, setting, _)| *setting)
}

pub fn plan(it: &Situation, checked: &Checked, plan: &mut Plan) {
    let Some((report, shape)) = it.shape() else { return };
    let number = |text: Option<&String>| text.and_then(|text| text.trim().parse::<i32>().ok());
    for (name, factor_key, minimum_key) in TOPICS {
        let Some(topic) = report.topics.iter().find(|topic| topic.name == name) else { continue };
        let [Some(configured), Some(minimum), Some(inherited)] =
            [factor_key, minimum_key, MIN_IN_SYNC].map(|key| number(shape.settings.get(key)))
        else {
            continue;
        };
        let present = i32::try_from(topic.replication_factor).unwrap_or(i32::MAX);
        // Only a person takes replicas away.
        let factor = if checked.live.contains_key(factor_key) { configured } else { configured.max(present) };
        let (minimum, present_minimum) =
            (minimum.min(factor), number(topic.settings.get(MIN_IN_SYNC)).unwrap_or(inherited));
        let is_moving = report.moves.factors.iter().any(|moving| moving.topic == name);

        // A lower minimum goes before the replicas change, and a higher one after.
        if minimum < present_minimum || (minimum > present_minimum && factor == present && !is_moving) {
            let count = Some(minimum).filter(|_| minimum_key != MIN_IN_SYNC || minimum != inherited);
            let order = Order::SetMinInSync(SetMinInSyncRequest { topic: name.into(), count });
            plan.tell(order, "Configured", format!("{name} needs {minimum} replica(s) in sync"));
        } else if factor != present && factor <= shape.brokers {
            let change = Change::SetReplicationFactor(TopicFactor { topic: name.into(), factor });
            let message = format!("{name} goes from {present} to {factor} replica(s)");
            plan.tell(setup::moves(it, Some(change)), "Replicating", message);
        } else if is_moving {
            scale::describe_moves(
                report,
                OperationKind::Moving,
                format!("giving {name} {present} replica(s)"),
                plan,
            );
        }
    }
}
