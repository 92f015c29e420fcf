//! The committed definitions are those of the Rust types.

use std::path::Path;

#[test]
fn the_committed_definitions_are_current() {
    let generated = klamm_operator::definitions().unwrap();
    for file in ["crds/kafkaclusters.yaml", "charts/klamm-operator/files/kafkaclusters.yaml"] {
        let committed = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file));
        let is_current = committed.is_ok_and(|committed| committed.lines().eq(generated.lines()));
        assert!(is_current, "{file} is stale; run: cargo run -p klamm-operator crds > {file}");
    }
}

#[test]
fn a_definition_fits_the_annotation_of_a_client_side_apply() {
    assert!(klamm_operator::definitions().unwrap().len() < 200 << 10);
}
