//! Volumes that grow, get lost, and outlive their cluster.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::load::{Load, TOPIC};
use crate::namespace::{BROKERS, Namespace};
use crate::scenario::scenario;
use crate::shell::eventually;

fn capacities(s: &Namespace) -> Result<Value> {
    Ok(s.list("pvc")?.iter().map(|claim| claim["status"]["capacity"]["storage"].clone()).collect())
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn volumes_grow_in_place_also_after_one_was_enlarged_by_hand() -> Result<()> {
    scenario("storage", |s| {
        s.start(json!({}))?;
        let (load, before) = (Load::start(&s.bootstrap(), TOPIC)?, s.lives()?);
        s.patch_object("pvc/data-main-kafka-1", json!({"resources": {"requests": {"storage": "5Gi"}}}), "")?;
        eventually("the status to show the larger claim", || {
            ensure!(s.status()?["storageSize"] == "5Gi");
            Ok(())
        })?;
        s.await_condition("Ready", "Serving")?;

        s.patch(json!({"storage": {"size": "2Gi"}}))?;
        s.await_healthy()?;
        ensure!(capacities(s)? == json!(["2Gi", "5Gi", "2Gi"]), "{}", capacities(s)?);
        let template = s.get("statefulset/main-kafka")?["spec"]["volumeClaimTemplates"][0].take();
        ensure!(template["spec"]["resources"]["requests"]["storage"] == "2Gi", "{template}");
        ensure!(s.lives()? == before, "a broker was restarted");
        let revert = s.patch(json!({"storage": {"size": "1Gi"}}));
        ensure!(revert.is_err_and(|refusal| refusal.to_string().contains("volumes cannot shrink")));
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_wiped_voter_and_a_cold_start_without_dns_both_recover() -> Result<()> {
    scenario("recover", |s| {
        s.start(json!({}))?;
        let (load, status) = (Load::start(&s.bootstrap(), TOPIC)?, s.status()?);
        let leader = &status["activeController"];
        s.kubectl(&format!("delete pvc/data-main-kafka-{leader} pod/main-kafka-{leader}"))?;
        load.await_progress()?;
        s.await_healthy()?;
        ensure!(s.partitions(TOPIC)?.iter().all(|partition| partition.in_sync.len() == 3));

        // Without this Service no broker has a name, and the paused operator does not bring it back.
        s.patch(json!({"paused": true}))?;
        s.await_condition("Paused", "Paused")?;
        s.kubectl("delete service/main-brokers")?;
        s.kubectl(&format!("delete pods {BROKERS}"))?;
        eventually("every broker to have looked for the others in vain", || {
            (0..3).try_for_each(|ordinal| {
                ensure!(
                    s.kubectl(&format!("logs main-kafka-{ordinal}"))?
                        .contains("waiting for an active controller")
                );
                Ok(())
            })
        })?;
        ensure!(s.status()?["readyReplicas"] == 0, "a pod is ready without a quorum");
        s.patch(json!({"paused": null}))?;
        s.await_healthy()?;
        ensure!(s.status()?["clusterId"] == status["clusterId"]);
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_recreated_resource_finds_its_brokers_even_if_it_names_fewer() -> Result<()> {
    scenario("recreate", |s| {
        s.start(json!({"replicas": 4, "topics": [{"name": TOPIC, "partitions": 4}]}))?;
        let (load, before) = (Load::start(&s.bootstrap(), TOPIC)?, s.status()?);
        s.kubectl("delete kafkacluster/main --cascade=foreground")?;
        ensure!(s.lives()?.is_empty() && s.list("pvc")?.len() == 4);

        s.start(json!({"topics": [{"name": TOPIC, "partitions": 4}]}))?;
        let after = s.status()?;
        ensure!(
            after["clusterId"] == before["clusterId"] && after["topics"] == before["topics"],
            "{before} became {after}"
        );
        ensure!(
            s.partitions(TOPIC)?
                .iter()
                .all(|partition| partition.in_sync.len() == 3 && !partition.replicas.contains(&3))
        );
        load.finish().map(drop)
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_size_that_the_class_refuses_can_be_taken_back() -> Result<()> {
    scenario("rigid", |s| {
        let namespace = s.get(&format!("namespace/{}", s.name))?["metadata"]["uid"].take();
        let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": s.name, "uid": namespace});
        s.apply(&json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": s.name, "ownerReferences": [owner]},
            "provisioner": "kube-lab/local",
            "volumeBindingMode": "WaitForFirstConsumer",
        }))?;
        s.start(json!({"replicas": 1, "storage": {"storageClassName": s.name}}))?;
        let (load, before) = (Load::start(&s.bootstrap(), TOPIC)?, s.lives()?);
        s.patch(json!({"storage": {"size": "2Gi"}}))?;
        let refusal = s.await_condition("Stalled", "Refused")?;
        ensure!(refusal.contains("cannot grow claim data-main-kafka-0 to 2Gi"), "{refusal}");
        s.patch(json!({"storage": {"size": "1Gi"}}))?;
        s.await_healthy()?;
        ensure!(s.lives()? == before, "the broker was restarted");
        load.finish().map(drop)
    })
}
