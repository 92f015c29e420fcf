//! The pod template, and what it was made from.
//!
//! A template is kept until the spec asks for another, whatever a newer operator would make of the same spec.
//! So an upgrade restarts nothing. It is stored in the ConfigMap, which outlives a replaced StatefulSet.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Situation;
use super::settings::{self, Checked};
use crate::manifests::config_map::RECIPE_FILE;
use crate::manifests::ports::{Ports, nodes_use_tls};
use crate::manifests::stateful_set::{Broker, CONTAINER, RESTART_ANNOTATION, pod_template};
use crate::resource::KafkaClusterSpec;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    version: u32,
    /// Names its image.
    spec: KafkaClusterSpec,
    restart: Option<String>,
    /// The image that ran when the resource last named none. Taking an `image` back returns to it.
    unnamed_image: Option<String>,
    pub template: PodTemplateSpec,
}

impl Recipe {
    pub fn of(it: &Situation, checked: &Checked, default_image: &str) -> Recipe {
        let stored = it.observed.config_map.as_ref().and_then(|config| {
            let stored: Recipe = serde_json::from_str(config.data.as_ref()?.get(RECIPE_FILE)?).ok()?;
            (stored.version == VERSION).then_some(stored)
        });
        let live = it.observed.stateful_set.as_ref().and_then(|set| Some(&set.spec.as_ref()?.template));
        let last = stored.as_ref().map(|stored| &stored.template).or(live);

        let mut unnamed_image = stored.as_ref().and_then(|stored| stored.unnamed_image.clone());
        let image = it.spec.image.clone().unwrap_or_else(|| {
            unnamed_image.get_or_insert_with(|| last.and_then(image).unwrap_or(default_image).into()).clone()
        });
        // Removing the annotation, as a GitOps tool may, is no reason to restart.
        let restart = it.cluster.annotations().get(RESTART_ANNOTATION);
        let restart =
            restart.or_else(|| last?.metadata.as_ref()?.annotations.as_ref()?.get(RESTART_ANNOTATION));
        let restart = restart.cloned();

        let spec = KafkaClusterSpec { image: Some(image), topics: Vec::new(), ..it.spec.clone() };
        let template = render(it, &spec, checked, &restart);
        let asks_for_the_same = |stored: &Recipe| {
            let checked = settings::check(&stored.spec, &it.names);
            checked.is_ok_and(|checked| render(it, &stored.spec, &checked, &stored.restart) == template)
        };
        match stored.filter(asks_for_the_same) {
            Some(stored) => Recipe { unnamed_image, ..stored },
            None => Recipe { version: VERSION, spec, restart, unnamed_image, template },
        }
    }

    pub fn text(&self) -> String {
        json!(self).to_string()
    }
}

fn render(
    it: &Situation,
    spec: &KafkaClusterSpec,
    checked: &Checked,
    restart: &Option<String>,
) -> PodTemplateSpec {
    let broker = Broker {
        image: spec.image.as_deref().unwrap_or_default(),
        ports: Ports::of(spec, nodes_use_tls(it.observed.stateful_set.as_ref(), &it.observed.pods)),
        resources: &checked.resources,
        settings: &checked.fixed,
        topology_key: &spec.rack.topology_key,
        restart: restart.as_deref(),
        template: spec.pod_template.clone().unwrap_or_default(),
    };
    pod_template(&it.names, broker)
}

fn image(template: &PodTemplateSpec) -> Option<&str> {
    template.spec.as_ref()?.containers.iter().find(|container| container.name == CONTAINER)?.image.as_deref()
}
