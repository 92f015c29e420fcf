//! The ConfigMap and the StatefulSet, from which Kubernetes makes the pods.

use super::recipe::Recipe;
use super::settings::{Checked, sized_defaults};
use super::{Plan, Situation, drift, volumes, voters};
use crate::manifests::CONFIG_FILE;
use crate::manifests::config_map::config_map;
use crate::manifests::properties::Properties;
use crate::manifests::stateful_set::{claim_template, stateful_set};
use crate::resource::OperationKind;

pub fn plan(it: &Situation, checked: &Checked, default_image: &str, plan: &mut Plan) {
    let (names, live) = (&it.names, it.observed.stateful_set.as_ref());
    let recipe = Recipe::of(it, checked, default_image);
    let config = config_map(names, &plan.voters, &file_settings(it, checked, plan.replicas), recipe.text());
    plan.writes.config_map = drift::change(config, it.observed.config_map.as_ref());

    if live.is_some_and(|set| set.metadata.deletion_timestamp.is_some()) {
        let message = format!("StatefulSet {} is being replaced", names.workload());
        return plan.proceed(OperationKind::Resizing, message);
    }
    // A claim template is immutable, so the live one is handed back as it is.
    let claim = it.volumes.template().cloned();
    let claim = claim.unwrap_or_else(|| claim_template(names, &it.spec.storage, voters::founders(it)));
    plan.writes.stateful_set =
        drift::change(stateful_set(names, plan.replicas, recipe.template, claim), live);
    if plan.writes.stateful_set.is_none() && plan.writes.config_map.is_none() {
        volumes::renew_template(it, plan);
    }
}

/// The spec's live settings stay out of the file, or a running broker would fall back on one that was removed.
fn file_settings(it: &Situation, checked: &Checked, replicas: i32) -> Properties {
    let mut settings = sized_defaults(replicas);
    let file = it.observed.config_map.as_ref().and_then(|config| config.data.as_ref()?.get(CONFIG_FILE));
    let is_in_file = |key: &str| file.is_some_and(|file| file.contains(&format!("\n{key}=")));
    let is_in_force = |key: &String| it.shape().is_some_and(|(_, shape)| shape.managed.contains(key));
    for (key, value) in &checked.live {
        // One that an earlier operator put there stays until the controller has it.
        if settings.contains_key(key) || (is_in_file(key) && !is_in_force(key)) {
            settings.insert(key.clone(), value.clone());
        }
    }
    settings.extend(checked.fixed.clone());
    settings
}
