use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use klamm_rpc::admin::may_stop_response::Verdict::{Never, Yes};
use serde_json::{Value, json};

use super::{NOW, World, expect, parse};

fn raised(replicas: i32) -> World {
    World::running(json!({"replicas": replicas})).edit(json!({"storage": {"size": "2Gi"}})).verdict(Yes)
}

impl World {
    fn claim(self, ordinal: usize, request: &str, mut status: Value) -> World {
        status.as_object_mut().unwrap().entry("phase").or_insert("Bound".into());
        self.with(|observed| {
            let claim = &mut observed.claims[ordinal];
            claim.spec.as_mut().unwrap().resources = Some(parse(json!({"requests": {"storage": request}})));
            claim.status = Some(parse(status));
        })
    }
}

#[test]
fn claims_only_grow_and_the_template_follows_them() {
    let has = |size: &str| json!({"capacity": {"storage": size}});
    let infeasible = json!({"allocatedResourceStatuses": {"storage": "ControllerResizeInfeasible"}});
    let class = json!({"storage": {"size": "1Gi", "storageClassName": "fast"}});
    expect([
        ("the same size", raised(1).edit(json!({"storage": {"size": "1024Mi"}})), ""),
        ("with every broker down", raised(1).silent(), "grow data-main-kafka-0 2Gi"),
        ("one is larger by hand", raised(2).claim(0, "5Gi", has("5Gi")), "grow data-main-kafka-1 2Gi"),
        ("requested", raised(1).claim(0, "2Gi", has("1Gi")), "orphan | wait Volumes.."),
        ("impossible", raised(1).claim(0, "2Gi", infeasible), "orphan | ResizeFailed.."),
        (
            "lost",
            World::running(json!({})).claim(1, "1Gi", json!({"phase": "Lost"})),
            "VolumeLost..data-main-kafka-1..",
        ),
        ("another class", World::running(json!({})).recreated(class), "StorageClassDiffers.."),
    ]);
}

#[test]
fn a_replaced_stateful_set_has_the_same_pods() {
    let before = raised(3).annotated("klamm.io/restart", "once").applied();
    let after = before.clone().annotated("other", "").with(|observed| observed.stateful_set = None).applied();
    assert_eq!(after.revision(), before.revision());
    let claim = &json!(after.observed.stateful_set)["spec"]["volumeClaimTemplates"][0];
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "2Gi");
}

#[test]
fn a_volume_can_make_its_pod_restart() {
    let pending = |since: &str| {
        let condition =
            json!({"type": "FileSystemResizePending", "status": "True", "lastTransitionTime": since});
        World::running(json!({})).verdict(Yes).claim(1, "1Gi", json!({"conditions": [condition]}))
    };
    let deleted = || {
        World::running(json!({}))
            .with(|observed| observed.claims[1].metadata.deletion_timestamp = Some(Time(NOW)))
    };
    expect([
        ("the kubelet may yet grow it", pending("1970-01-01T00:09:00Z"), "wait Volumes.."),
        ("it has not", pending("1970-01-01T00:01:00Z"), "evict main-kafka-1 | wait Volumes.."),
        ("the pod has restarted since", pending("1969-12-31T23:00:00Z"), "wait Volumes.."),
        ("its claim is deleted", deleted().verdict(Yes), "evict main-kafka-1"),
        ("it holds an only copy", deleted().verdict(Never), "UnavoidableOutage..data would be lost.."),
    ]);
}
