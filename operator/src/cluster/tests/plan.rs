use klamm_settings::{NodeSettings, Sources};
use serde_json::{Value, json};

use super::{World, one_partition};
use crate::admin::Silence;
use crate::cluster::plan::{Plan, plan};
use crate::cluster::topics::TopicPlan;

fn written(plan: &Plan) -> Vec<&'static str> {
    let writes = &plan.writes;
    let kinds = [
        ("Service", !writes.services.is_empty()),
        ("Budget", writes.budget.is_some()),
        ("ConfigMap", writes.config_map.is_some()),
        ("StatefulSet", writes.stateful_set.is_some()),
    ];
    kinds.into_iter().filter_map(|(kind, is_written)| is_written.then_some(kind)).collect()
}

fn reasons(plan: &Plan) -> Vec<&'static str> {
    plan.blockers.iter().map(|blocker| blocker.reason).collect()
}

/// What pod 1 would start with: the file, and the environment as the kubelet expands it.
fn broker_settings(world: &World) -> NodeSettings {
    let writes = world.plan().writes;
    let container = &writes.stateful_set.unwrap().spec.unwrap().template.spec.unwrap().containers[0];
    let environment = container.env.iter().flatten().map(|variable| {
        let value = variable.value.as_deref().unwrap_or("1").replace("$(POD_NAME)", "main-kafka-1");
        (variable.name.clone(), value)
    });
    let file = writes.config_map.unwrap().data.unwrap()["server.properties"].clone().into_bytes();
    NodeSettings::load(&Sources { file, environment: environment.collect(), ..Default::default() })
        .unwrap()
        .settings
}

#[test]
fn an_edit_writes_what_it_must_and_names_what_it_cannot_do() {
    const ALL: &[&str] = &["Service", "ConfigMap", "StatefulSet"];
    let listeners = json!({"listeners": [{"name": "apps", "port": 9095}]});
    let cases: [(&str, Value, &[&str], &[&str]); _] = [
        ("nothing", json!({}), &[], &[]),
        ("a new topic", json!({"topics": [{"name": "new", "partitions": 1}]}), &[], &[]),
        ("more brokers", json!({"replicas": 5}), &ALL[2..], &[]),
        (
            "fewer brokers",
            json!({"replicas": 2, "controllers": 1}),
            &[],
            &["ScaleDownUnsupported", "VoterChangeUnsupported"],
        ),
        ("more voters", json!({"replicas": 5, "controllers": 5}), &ALL[2..], &["VoterChangeUnsupported"]),
        ("a larger disk", json!({"storage": {"size": "2Gi"}}), &[], &["ResizeUnsupported"]),
        ("the same disk", json!({"storage": {"size": "1024Mi"}}), &[], &[]),
        ("an image", json!({"image": "klamm:2"}), &ALL[2..], &["RestartRequired"]),
        ("a setting", json!({"config": {"num.partitions": 3}}), &ALL[1..], &["RestartRequired"]),
        ("a default spelled out", json!({"config": {"min.insync.replicas": 2}}), &[], &[]),
        ("a listener", listeners, &["Service", "StatefulSet"], &["RestartRequired"]),
        (
            "a bad setting",
            json!({"image": "klamm:2", "config": {"num.partitions": "x"}}),
            &[],
            &["InvalidSpec"],
        ),
    ];
    for (case, fields, writes, blockers) in cases {
        let world = World::running(json!({})).edit(fields);
        assert_eq!(written(&world.plan()), writes, "{case}");
        let settled = world.applied().plan();
        assert_eq!((written(&settled), reasons(&settled)), (vec![], blockers.to_vec()), "{case}");
    }
}

#[test]
fn taking_an_edit_back_clears_its_blocker() {
    let edited = World::running(json!({"image": "klamm:1"})).edit(json!({"image": "klamm:2"})).applied();
    assert_eq!(reasons(&edited.plan()), ["RestartRequired"]);
    assert!(edited.edit(json!({"image": "klamm:1"})).applied().plan().blockers.is_empty());
}

#[test]
fn a_newer_operator_leaves_the_image_alone() {
    let world = World::running(json!({}));
    assert!(written(&plan(&world.cluster, &world.observed, "klamm:2")).is_empty());
}

#[test]
fn a_recreated_resource_takes_its_shape_from_the_volumes() {
    let cases: [(_, _, _, _, &[&str]); _] = [
        ("the same", json!({}), json!({}), (3, 3), &[]),
        ("fewer brokers", json!({"replicas": 5}), json!({"replicas": 3}), (5, 3), &["ScaleDownUnsupported"]),
        ("fewer voters", json!({}), json!({"controllers": 1}), (3, 3), &["VoterChangeUnsupported"]),
        (
            "more voters by default",
            json!({"replicas": 1}),
            json!({"replicas": 3}),
            (3, 1),
            &["VoterChangeUnsupported"],
        ),
        (
            "another class",
            json!({}),
            json!({"storage": {"size": "1Gi", "storageClassName": "fast"}}),
            (3, 3),
            &["StorageClassDiffers"],
        ),
    ];
    for (case, first, second, (replicas, voters), blockers) in cases {
        let world = World::running(first).recreated(second);
        let plan = world.plan();
        assert_eq!(reasons(&plan), blockers, "{case}");
        assert_eq!(plan.writes.stateful_set.unwrap().spec.unwrap().replicas, Some(replicas), "{case}");
        assert_eq!(broker_settings(&world).voters.len(), voters as usize, "{case}");
    }
}

#[test]
fn somebody_elses_object_is_never_taken_over() {
    let theirs = super::parse(json!({"metadata": {"name": "main-kafka"}}));
    let plan = World::new(json!({})).with(|observed| observed.stateful_set = Some(theirs)).plan();
    assert_eq!((written(&plan), reasons(&plan)), (vec![], vec!["Conflict"]));
}

#[test]
fn a_pod_starts_with_safe_defaults_for_its_clusters_size() {
    for (replicas, factor, minimum, voters) in [(1, 1, 1, 1), (2, 2, 1, 1), (3, 3, 2, 3), (7, 3, 2, 3)] {
        let world = World::new(json!({"replicas": replicas}));
        let settings = broker_settings(&world);
        let topic = klamm_settings::Layers::of(&settings.fixed).topic(&Default::default());
        assert_eq!(settings.topics.default_replication_factor, factor);
        assert_eq!(settings.offsets.topic_replication_factor, factor);
        assert_eq!((topic.min_insync_replicas, settings.voters.len()), (minimum, voters));
        assert!(!settings.topics.auto_create);
        assert_eq!(
            settings.listeners.broker[0].advertised.to_string(),
            "main-kafka-1.main-brokers.shop.svc:9092"
        );
        assert_eq!(world.plan().warnings, [""; 0]);
    }
}

#[test]
fn no_key_or_value_can_smuggle_in_a_setting() {
    let config = json!({
        "a": "1\nlog.dirs=/tmp",
        "b": "1\rlog.dirs=/tmp\u{85}\u{2028}é🦀",
        "c\nlog.dirs": "/tmp",
        "log.dirs=/tmp #": "x",
        "log.dirs /tmp": "x",
        "num.partition": "ends in a backslash\\",
        "num.partitions": 7,
    });
    let world = World::new(json!({"config": config}));
    let settings = broker_settings(&world);
    assert_eq!(
        (settings.log_dir.to_str(), settings.topics.default_partitions),
        (Some("/var/lib/klamm/data"), 7)
    );
    assert_eq!(world.plan().warnings.len(), 6);
}

#[test]
fn a_bad_spec_starts_no_pod_and_names_its_cause() {
    for (fields, want) in [
        (json!({"config": {"node.id": 4}}), "node.id is the operator's to set"),
        (json!({"config": {" log.dirs": "/x"}}), "log.dirs is the operator's to set"),
        (json!({"config": {"listeners": "A://:1"}}), "listeners is the operator's to set"),
        (json!({"config": {"ssl.keystore.location": "/k"}}), "does not support TLS"),
        (json!({"config": {"num.partitions": 0.5}}), "num.partitions"),
        (json!({"config": {"log": {"retention.ms": 1}}}), "\"log\" is a map"),
        (json!({"config": {"default.replication.factor": 4}}), "default.replication.factor is 4"),
        (json!({"resources": {"limits": {"memory": "1GB"}}}), "resources.limits: memory is \"1GB\""),
    ] {
        let plan = World::new(fields).plan();
        assert_eq!(written(&plan), ["Service", "Budget"], "{want}");
        assert!(plan.blockers[0].message.contains(want), "{want}: {:?}", plan.blockers);
    }
}

#[test]
fn drains_wait_for_a_ready_broker_that_lags() {
    let lagging =
        |world: World| world.with_report(|report| report.cluster.under_replicated = one_partition());
    let silent = |world: World| world.with(|observed| observed.report = Err(Silence::NoLeader));
    let three = || World::running(json!({}));
    for (case, world, want) in [
        ("all in sync", three(), 1),
        ("one lags", lagging(three()), 0),
        (
            "it has caught up",
            lagging(three()).applied().with_report(|report| report.cluster.under_replicated = None),
            1,
        ),
        ("no news after a lag", silent(lagging(three()).applied()), 0),
        ("no news otherwise", silent(three()), 1),
        (
            "Kubernetes sees the gap itself",
            lagging(three()).with(|observed| observed.pods[1].status = None),
            1,
        ),
    ] {
        assert_eq!(json!(world.applied().observed.budget)["spec"]["maxUnavailable"], want, "{case}");
    }
}

#[test]
fn a_topic_is_created_or_compared_but_never_altered() {
    let verdict = |world: World| match world.plan().topics.remove(0) {
        TopicPlan::Ready { id } => format!("ready {id}"),
        TopicPlan::Create(request) => {
            format!("create {:?} {:?}", request.replication_factor, request.settings)
        }
        TopicPlan::Wait(cause) => format!("wait: {cause}"),
        TopicPlan::Stalled { finding, .. } => format!("{}: {}", finding.reason, finding.message),
        TopicPlan::Unknown => "unknown".into(),
    };
    let declare = |fields: Value| {
        let mut topic = json!({"name": "orders", "partitions": 6, "minInSyncReplicas": 2});
        topic.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        World::running(json!({})).edit(json!({"topics": [topic]}))
    };
    for (world, want) in [
        (declare(json!({"replicationFactor": 3})), "ready orders-id"),
        (declare(json!({"name": "new"})), r#"create None {"min.insync.replicas": "2"}"#),
        (declare(json!({"name": "new"})).edit(json!({"replicas": 4})), "wait: broker 3 has not joined"),
        (
            declare(json!({"name": "new"})).with(|observed| observed.report = Err(Silence::NoLeader)),
            "unknown",
        ),
        (declare(json!({"partitions": 7})), "TopicChangeUnsupported: partitions is 6, not 7"),
        (declare(json!({"replicationFactor": 2})), "TopicChangeUnsupported: replicationFactor is 3, not 2"),
        (
            declare(json!({"config": {"segment.ms": 5}})),
            "TopicChangeUnsupported: segment.ms is unset, not \"5\"",
        ),
        (
            declare(json!({"minInSyncReplicas": null})),
            "TopicChangeUnsupported: min.insync.replicas is \"2\", not unset",
        ),
        (
            declare(json!({"config": {"min.insync.replicas": 2}})),
            "InvalidTopic: config: use the field minInSyncReplicas",
        ),
        (
            declare(json!({"config": {"retention": 1}})),
            "InvalidTopic: config: Unknown topic config name: retention",
        ),
    ] {
        let verdict = verdict(world);
        assert!(verdict.starts_with(want), "{verdict}");
    }
}

#[test]
fn settings_that_do_nothing_are_pointed_out() {
    let topics =
        json!([{"name": "orders", "partitions": 1, "config": {"preallocate": true, "segment.ms": 5}}]);
    let warnings = World::new(json!({"config": {"num.io.threads": 8}, "topics": topics})).plan().warnings;
    assert_eq!(
        warnings,
        ["config: num.io.threads has no effect in Klamm", "topic orders: preallocate has no effect in Klamm"]
    );
}
