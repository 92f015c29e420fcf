//! What the API server accepts and refuses by the definitions alone. No operator takes part.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::namespace::Namespace;
use crate::scenario::{TURN, cluster, define};
use crate::shell::{expect_refusal, run};
use crate::topics::topic;
use crate::users::user;

const ACCEPTED: &str = "";

fn in_a_namespace(name: &str, body: impl FnOnce(&Namespace) -> Result<()>) -> Result<()> {
    let _shared = TURN.read();
    define()?;
    let namespace = Namespace::create(&format!("klamm-{name}-{}", std::process::id()), "restricted")?;
    let outcome = body(&namespace);
    run(&format!("kubectl delete namespace {} --wait=false", namespace.name))?;
    outcome
}

fn expect(outcome: Result<String>, refusal: &str) -> Result<()> {
    if refusal == ACCEPTED { outcome.map(drop) } else { expect_refusal(outcome, refusal) }
}

fn check_edits(s: &Namespace, object: &str, cases: &[(Value, &str)]) -> Result<()> {
    cases.iter().try_for_each(|(spec, refusal)| {
        expect(s.patch_object(object, spec.clone(), "--dry-run=server"), refusal)
            .with_context(|| spec.to_string())
    })
}

fn create(s: &Namespace, manifest: &Value) -> Result<String> {
    s.pipe(&manifest.to_string(), "create --dry-run=server --filename -")
}

/// As the operator would, once the spec has taken effect.
fn set_status(s: &Namespace, object: &str, status: Value) -> Result<()> {
    let arguments = format!("patch {object} --subresource status --type merge --patch-file /dev/stdin");
    s.pipe(&json!({"status": status}).to_string(), &arguments).map(drop)
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_bad_cluster_is_refused_at_apply() -> Result<()> {
    in_a_namespace("clusters", |s| {
        s.apply(&cluster(json!({
            "storage": {"size": "100Gi"},
            "topics": [{"name": "a", "partitions": 3, "replicationFactor": 3}],
        })))?;
        ensure!(s.status()? == json!({"observedGeneration": -1}));
        set_status(s, "kafkacluster/main", json!({"storageSize": "10Gi"}))?;
        let entry = |mut fields: Value| {
            fields["name"] = fields.get("name").cloned().unwrap_or("a".into());
            fields["partitions"] = fields.get("partitions").cloned().unwrap_or(3.into());
            json!({"topics": [fields]})
        };
        let cases = [
            (json!({"storage": {"size": "10GB"}}), "size must be a positive quantity"),
            (json!({"storage": {"size": "1Gi"}}), "size is below what is provisioned"),
            (json!({"storage": {"size": "10Gi"}}), ACCEPTED),
            (json!({"storage": {"storageClassName": "other"}}), "storageClassName is immutable"),
            (json!({"controllers": 2}), "controllers must be 1, 3 or 5"),
            (json!({"controllers": 5}), "replicas must be at least controllers"),
            (
                json!({"listeners": [{"name": "a", "port": 9092}, {"name": "b", "port": 9092}]}),
                "must be unique",
            ),
            (json!({"listeners": [{"name": "a", "port": 9091}]}), "are reserved"),
            (json!({"listeners": [{"name": "controller", "port": 9092}]}), "are reserved"),
            (json!({"podTemplate": {"labels": {"klamm.io/cluster": "other"}}}), "are reserved"),
            (json!({"resources": {"requests": {"cpu": 0.5}}}), ACCEPTED),
            (json!({"config": {"a": 1, "b": 0.5, "c": true, "d": "text"}}), ACCEPTED),
            (json!({"tenants": [{"namespace": "shop", "prefix": "shop."}, {"namespace": "shop"}]}), ACCEPTED),
            (json!({"tenants": [{"namespace": "shop", "prefix": "shop.*"}]}), "tenants[0].prefix"),
            (
                json!({"topics": [{"name": "b", "partitions": 1}, {"name": "b", "partitions": 2}]}),
                "Duplicate value",
            ),
            (json!({"topics": null}), ACCEPTED),
            (entry(json!({"name": "__consumer_offsets"})), "reserved topic name"),
            (entry(json!({"partitions": 2})), "partitions cannot decrease"),
            (entry(json!({"partitions": 4, "replicationFactor": 1, "deletionPolicy": "Delete"})), ACCEPTED),
            (entry(json!({"replicationFactor": 2, "minInSyncReplicas": 3})), "exceeds replicationFactor"),
            (entry(json!({"minInSyncReplicas": 4})), "minInSyncReplicas exceeds replicas"),
            (entry(json!({"replicationFactor": 4})), "replicationFactor exceeds replicas"),
            (entry(json!({"config": {"min.insync.replicas": 2}})), "use minInSyncReplicas"),
        ];
        check_edits(s, "kafkacluster/main", &cases)?;
        expect_refusal(
            s.kubectl("scale kafkacluster/main --replicas 2 --dry-run=server"),
            "exceeds replicas",
        )?;

        for (name, topics, refusal) in [
            ("a".repeat(40), 500, ACCEPTED),
            ("a".repeat(40), 501, "at most 500 items"),
            ("a".repeat(41), 1, "at most 40 characters"),
            ("has.dot".into(), 1, "DNS label"),
        ] {
            let topics: Vec<_> =
                (0..topics).map(|n| json!({"name": format!("t{n}"), "partitions": 1})).collect();
            let mut manifest = cluster(json!({"topics": topics}));
            manifest["metadata"]["name"] = name.into();
            expect(create(s, &manifest), refusal)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_bad_topic_is_refused_at_apply() -> Result<()> {
    in_a_namespace("topics", |s| {
        s.apply(&topic(s, "a", json!({"partitions": 60})))?;
        ensure!(s.get("kafkatopic/a")?["status"] == json!({"observedGeneration": -1}));
        check_edits(s, "kafkatopic/a", &[(json!({"partitions": 1}), ACCEPTED)])?;
        set_status(s, "kafkatopic/a", json!({"partitions": 6}))?;
        let cases = [
            (json!({"partitions": 6}), ACCEPTED),
            (json!({"partitions": 5}), "partitions cannot decrease"),
            (json!({"partitions": null}), "partitions: Required"),
            (json!({"clusterRef": {"name": "other"}}), "clusterRef is immutable"),
            (json!({"clusterRef": {"namespace": null}}), "clusterRef is immutable"),
            (json!({"topicName": "b"}), "topicName is immutable"),
            (json!({"replicationFactor": 0}), "greater than or equal to 1"),
            (json!({"replicationFactor": 2, "minInSyncReplicas": 2}), ACCEPTED),
            (json!({"replicationFactor": 2, "minInSyncReplicas": 3}), "exceeds replicationFactor"),
            (json!({"config": {"a": 9223372036854775807_i64, "b": 0.5, "c": true, "d": "text"}}), ACCEPTED),
            (json!({"config": {"min.insync.replicas": "2"}}), "use minInSyncReplicas"),
            (json!({"deletionPolicy": "delete"}), "\"Retain\", \"Delete\""),
        ];
        check_edits(s, "kafkatopic/a", &cases)?;
        for (name, refusal) in [
            ("Shop_orders.v-1", ACCEPTED),
            ("_schemas", ACCEPTED),
            (&"n".repeat(249), ACCEPTED),
            (&"n".repeat(250), "Too long"),
            ("..", "reserved topic name"),
            ("__transaction_state", "reserved topic name"),
            ("a/b", "should match"),
        ] {
            expect(create(s, &topic(s, "b", json!({"topicName": name}))), refusal)
                .context(name.to_owned())?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_bad_user_is_refused_at_apply() -> Result<()> {
    in_a_namespace("users-cel", |s| {
        s.apply(&user(s, "a", json!({})))?;
        ensure!(s.get("kafkauser/a")?["status"] == json!({"observedGeneration": -1}));
        let rules = |count, mut rule: Value| {
            rule["operations"] = json!(["Describe"]);
            json!({"acls": vec![rule; count]})
        };
        let password = json!({"name": "own", "key": "text"});
        let cases = [
            (json!({"clusterRef": {"name": "other"}}), "clusterRef is immutable"),
            (json!({"userName": "b"}), "userName is immutable"),
            (json!({"authentication": {"passwordSecretRef": password}}), ACCEPTED),
            (
                json!({"authentication": {"type": "MutualTls", "passwordSecretRef": password}}),
                "a password needs SCRAM",
            ),
            (json!({"quotas": {"producerByteRate": 0}}), "greater than or equal to 1"),
            (rules(1, json!({"resource": "Cluster"})), ACCEPTED),
            (rules(1, json!({"resource": "Cluster", "name": "a"})), "name is required, except for Cluster"),
            (rules(1, json!({"resource": "Topic"})), "name is required, except for Cluster"),
            (
                rules(1, json!({"resource": "Topic", "name": "*", "patternType": "Prefix"})),
                "a Prefix needs a name",
            ),
            (rules(200, json!({"resource": "Group", "name": "a b", "patternType": "Prefix"})), ACCEPTED),
            (rules(201, json!({"resource": "Group", "name": "*"})), "at most 200 items"),
        ];
        check_edits(s, "kafkauser/a", &cases)?;
        expect_refusal(create(s, &user(s, "b", json!({"userName": "ANONYMOUS"}))), "reserved user name")
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn every_example_is_accepted() -> Result<()> {
    in_a_namespace("examples", |s| {
        s.kubectl("create --dry-run=server --filename deploy/examples")?;
        for folder in ["platform", "shop"] {
            let manifests = run(&format!("kubectl kustomize deploy/examples/gitops/{folder}"))?;
            // A dry run makes no namespace for the objects that follow it.
            let here = format!("namespace: {}", s.name);
            let manifests = manifests.replace("namespace: kafka", &here).replace("namespace: shop", &here);
            ensure!(s.pipe(&manifests, "apply --dry-run=server --filename -")?.contains(".klamm.io/"));
        }
        Ok(())
    })
}
