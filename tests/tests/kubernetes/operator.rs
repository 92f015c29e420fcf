//! The operator as a program: its election, its limits, and the ways to install it.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::kafka_admin::KafkaAdmin;
use crate::scenario::{OPERATOR, Scenario, image, next_image, scenario};
use crate::shell::{eventually, pipe, run};
use crate::topics::topic;

fn lease(s: &Scenario) -> Result<Value> {
    s.operator.list("leases")?.pop().context("there is no Lease")
}

fn await_leader(s: &Scenario, other_than: &str) -> Result<String> {
    eventually("a leader", || {
        let holder = lease(s)?["spec"]["holderIdentity"].as_str().map(str::to_owned);
        holder.filter(|holder| holder != other_than).context("there is no new one")
    })
}

fn await_log(s: &Scenario, pod: &str, text: &str) -> Result<()> {
    eventually(&format!("{pod} to log {text:?}"), || {
        ensure!(s.operator.kubectl(&format!("logs {pod}"))?.contains(text));
        Ok(())
    })
}

fn is_served(s: &Scenario, name: &str) -> Result<()> {
    s.apply(&topic(s, name, json!({})))?;
    s.await_reason(&format!("kafkatopic/{name}"), "Ready", "ClusterNotFound").map(drop)
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn only_the_holder_of_the_lease_acts() -> Result<()> {
    scenario("election", |s| {
        let first = await_leader(s, "")?;
        s.helm(&image()?, "--set replicas=2")?;
        let pods = s.operator.kubectl(&format!("get pods {OPERATOR} --output name"))?;
        let standby = pods.lines().find(|pod| !pod.ends_with(&first)).context("there is no standby")?;
        is_served(s, "a")?;
        ensure!(!s.operator.kubectl(&format!("logs {standby}"))?.contains("\"leading\""));

        // With so long a Lease, only one that is released can change hands within this test.
        let name = format!("lease/{}", lease(s)?["metadata"]["name"].as_str().unwrap_or_default());
        s.operator.patch_object(&name, json!({"leaseDurationSeconds": 3600}), "")?;
        s.operator.kubectl(&format!("delete pod {first}"))?;
        let second = await_leader(s, &first)?;
        is_served(s, "b")?;

        s.operator.patch_object(
            &name,
            json!({"holderIdentity": "dead", "leaseDurationSeconds": 3600}),
            "",
        )?;
        await_log(s, &second, "lost the Lease")?;
        s.apply(&topic(s, "c", json!({})))?;
        s.operator.patch_object(&name, json!({"leaseDurationSeconds": 4}), "")?;
        await_leader(s, "dead")?;
        is_served(s, "c")?;
        // Both have the form of RFC 3339, and this much of it is whole seconds.
        let time = |value: &Value| value.as_str().and_then(|text| text.get(..19)).map(str::to_owned);
        let served = time(&s.get("kafkatopic/c")?["status"]["conditions"][0]["lastTransitionTime"]);
        let acquired = time(&lease(s)?["spec"]["acquireTime"]);
        ensure!(acquired.is_some() && served >= acquired, "served at {served:?}, led from {acquired:?}");
        Ok(())
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn the_operator_keeps_to_its_namespaces() -> Result<()> {
    scenario("scope", |s| {
        s.operator.apply(&topic(s, "outside", json!({})))?;
        s.apply(&topic(&s.operator, "astray", json!({})))?;
        s.await_reason("kafkatopic/astray", "Stalled", "ClusterNotWatched")?;
        ensure!(s.operator.get("kafkatopic/outside")?["status"]["observedGeneration"] == -1);

        let account =
            s.operator.kubectl(&format!("get pods {OPERATOR} --output jsonpath={{..serviceAccountName}}"))?;
        let account = format!("system:serviceaccount:{}:{account}", s.operator.name);
        for (namespace, action, allowed) in [
            (&s.tenant, "delete pods", true),
            (&s.operator, "delete pods", false),
            (&s.operator, "get secrets", false),
            (&s.operator, "patch persistentvolumeclaims", false),
            (s, "patch kafkaclusters", false),
            (s, "delete kafkatopics", false),
            (s, "create pods", false),
            (s, "list secrets", false),
        ] {
            let answer = namespace.kubectl(&format!("auth can-i {action} --as {account}"));
            ensure!(answer.is_ok() == allowed, "{action} in {}: {answer:?}", namespace.name);
        }

        s.tenant.kubectl("create rolebinding team --clusterrole edit --user developer")?;
        let manifest = topic(s, "own", json!({})).to_string();
        eventually("the role edit to cover topics", || {
            s.tenant.pipe(&manifest, "apply --as developer --filename -")
        })?;
        Ok(())
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn the_cluster_chart_installs_and_upgrades_a_cluster() -> Result<()> {
    scenario("chart", |s| {
        for partitions in [1, 2] {
            let entry =
                json!({"name": "a", "partitions": partitions, "config": {"retention.ms": 31536000000_i64}});
            let line =
                format!("helm upgrade --install main charts/klamm-cluster --namespace {} --values -", s.name);
            pipe(&json!({"replicas": 1, "topics": [entry]}).to_string(), &line)?;
            s.kubectl("wait --for=condition=Ready --timeout=3m kafkacluster/main")?;
            ensure!(s.partitions("a")?.len() == partitions);
        }
        KafkaAdmin::of(s)?.await_settings("a", json!({"retention.ms": "31536000000"}))?;
        run(&format!("helm uninstall main --namespace {}", s.name))?;
        ensure!(s.list("kafkaclusters")?.is_empty() && s.list("pvc")?.len() == 1);
        Ok(())
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn the_plain_manifests_run_the_laptop_example() -> Result<()> {
    scenario("plain", |s| {
        run(&format!("helm uninstall {} --namespace {} --wait", s.name, s.operator.name))?;
        let (overlay, image) = (tempfile::tempdir()?, next_image()?);
        let (repository, tag) = image.rsplit_once(':').context("the image needs a tag")?;
        std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/.."), overlay.path().join("klamm"))?;
        // Other scenarios may be running, so this one takes other names and keeps to its own namespace.
        let scope = json!({"name": "KLAMM_NAMESPACES", "value": s.name});
        let scope = json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": scope}]);
        let kustomization = json!({
            "resources": ["klamm/deploy"],
            "images": [{"name": "klamm", "newName": repository, "newTag": tag}],
            "namespace": s.tenant.name,
            "nameSuffix": format!("-{}", s.name),
            "labels": [{"pairs": {"scenario": s.name}}],
            "patches": [{"target": {"kind": "Deployment"}, "patch": scope.to_string()}],
        });
        std::fs::write(overlay.path().join("kustomization.yaml"), kustomization.to_string())?;
        let outcome = run(&format!("kubectl apply -k {}", overlay.path().display())).and_then(|_| {
            s.kubectl("apply --filename deploy/examples/laptop.yaml")?;
            s.kubectl("wait --for=condition=Ready --timeout=3m kafkacluster/dev")?;
            ensure!(s.get("pod/dev-kafka-0")?["spec"]["containers"][0]["image"] == image);
            let line = format!("kcat -P -b dev-bootstrap.{}.svc:9092 -t events", s.name);
            eventually("a record to be taken", || pipe("hello\n", &line)).map(drop)
        });
        run(&format!("kubectl delete clusterroles,clusterrolebindings --selector scenario={}", s.name))?;
        outcome
    })
}
