//! Whether an object needs applying. An apply that changes nothing would still be a write, in audit
//! logs and to admission webhooks, so it is left out.

use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};

use crate::manifests::fingerprint;
use crate::quantity;

/// Shows a field that is no longer wanted, which a comparison of the wanted fields cannot.
const APPLIED_ANNOTATION: &str = "klamm.io/applied-hash";

/// The object to apply, unless `live` already is that.
pub fn change<K: Resource + Serialize>(mut wanted: K, live: Option<&K>) -> Option<K> {
    let hash = fingerprint(&json!(wanted).to_string());
    wanted.annotations_mut().insert(APPLIED_ANNOTATION.into(), hash);
    let settled = live.is_some_and(|live| covers(&json!(live), &json!(wanted), false));
    (!settled).then_some(wanted)
}

/// Whether `live` has all of `wanted`, allowing for what the API server adds, drops and respells.
fn covers(live: &Value, wanted: &Value, quantities: bool) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| match live.get(key) {
                Some(live) if key == "selector" => live == wanted,
                Some(live) => covers(live, wanted, quantities || key == "resources"),
                None => is_empty(wanted),
            })
        }
        (Value::Array(live), Value::Array(wanted)) => {
            wanted.iter().all(|wanted| live.iter().any(|live| covers(live, wanted, quantities)))
        }
        (Value::String(live), Value::String(wanted)) if quantities => {
            quantity::millis(live) == quantity::millis(wanted)
        }
        _ => live == wanted,
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_difference_is_drift() {
        let cpu = |amount: &str| json!({"resources": {"limits": {"cpu": amount}}});
        for (case, live, wanted, settled) in [
            ("a default was added", json!({"a": 1, "b": 2}), json!({"a": 1}), true),
            ("a sidecar was added", json!([{"n": "mesh"}, {"n": "kafka"}]), json!([{"n": "kafka"}]), true),
            ("empty fields were dropped", json!({}), json!({"a": "", "b": [], "c": {}}), true),
            ("a quantity was respelled", cpu("500m"), cpu("0.5"), true),
            ("a quantity was changed", cpu("600m"), cpu("0.5"), false),
            ("a label only looks like a quantity", json!({"v": "1.0"}), json!({"v": "1"}), false),
            ("a field was removed", json!({}), json!({"token": false}), false),
            ("an item was removed", json!([1]), json!([1, 2]), false),
            (
                "a selector was narrowed",
                json!({"selector": {"a": 1, "b": 2}}),
                json!({"selector": {"a": 1}}),
                false,
            ),
        ] {
            assert_eq!(covers(&live, &wanted, false), settled, "{case}");
        }
    }
}
