//! The committed definitions are those of the Rust types.

use std::path::Path;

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
