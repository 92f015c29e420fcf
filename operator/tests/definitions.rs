//! The committed definitions, and the cluster chart's schema, follow the Rust types.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

#[test]
fn the_committed_definitions_are_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for (file, generated) in klamm_operator::definitions().unwrap() {
        for folder in ["crds", "charts/klamm-operator/files"] {
            let committed = std::fs::read_to_string(root.join(folder).join(&file));
            let is_current = committed.is_ok_and(|committed| committed.lines().eq(generated.lines()));
            assert!(is_current, "{folder}/{file} is stale; run deploy/generate");
        }
    }
}

#[test]
fn a_definition_fits_the_annotation_of_a_client_side_apply() {
    for (file, yaml) in klamm_operator::definitions().unwrap() {
        assert!(yaml.len() < 200 << 10, "{file}");
    }
}

/// The API server drops an empty `properties`, which Argo CD then shows as drift for ever.
#[test]
fn a_definition_has_no_empty_block() {
    for (file, yaml) in klamm_operator::definitions().unwrap() {
        assert!(!yaml.contains("properties: {}"), "{file}");
    }
}

/// The API server drops a misspelt field, so the chart has to refuse it, and must refuse no real one.
#[test]
fn the_cluster_chart_knows_exactly_the_fields_of_the_spec() {
    let read = |file| std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file));
    let chart: Value =
        serde_json::from_str(&read("charts/klamm-cluster/values.schema.json").unwrap()).unwrap();
    let definition: Value = serde_saphyr::from_str(&read("crds/kafkaclusters.yaml").unwrap()).unwrap();
    let spec = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let fields =
        |schema: &Value| BTreeSet::from_iter(schema["properties"].as_object().unwrap().keys().cloned());

    let mut checked = 0;
    for field in fields(spec) {
        let [ours, theirs] = [spec, &chart].map(|schema| &schema["properties"][&field]);
        let [ours, theirs] = [ours, theirs].map(|schema| schema.get("items").unwrap_or(schema));
        if ours.get("properties").is_some() {
            let admitted = match theirs["additionalProperties"] == false {
                true => Some(fields(theirs)),
                false => serde_json::from_value(theirs["propertyNames"]["enum"].clone()).ok(),
            };
            assert_eq!(admitted, Some(fields(ours)), "{field}");
            checked += 1;
        }
    }
    assert!(checked >= 10, "only {checked} fields were compared");
}
