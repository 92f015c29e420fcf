use klamm_rpc::admin::may_stop_response::Verdict::Yes;
use klamm_settings::{Layers, NodeSettings, Sources};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{NOW, World, expect, one_partition, parse, ready_pod};
use crate::cluster::listeners;
use crate::cluster::observe::Observed;
use crate::cluster::plan::{Plan, plan, settings};
use crate::manifests::Names;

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

/// What pod 1 would start with: the file, the arguments, and the environment as the kubelet expands it.
fn broker_settings(world: &World) -> NodeSettings {
    let writes = world.plan().writes;
    let container = &writes.stateful_set.unwrap().spec.unwrap().template.spec.unwrap().containers[0];
    let environment = container.env.iter().flatten().map(|variable| {
        let value = variable.value.as_deref().unwrap_or("1").replace("$(POD_NAME)", "main-kafka-1");
        (variable.name.clone(), value)
    });
    let file = writes.config_map.unwrap().data.unwrap()["server.properties"].clone().into_bytes();
    let overrides = container.args.iter().flatten().map(|argument| {
        let (key, value) = argument.strip_prefix("--override=").unwrap().split_once('=').unwrap();
        (key.to_owned(), value.to_owned())
    });
    NodeSettings::load(&Sources {
        file,
        environment: environment.collect(),
        overrides: overrides.collect(),
        ..Default::default()
    })
    .unwrap()
    .settings
}

#[test]
fn an_edit_restarts_pods_only_if_it_must() {
    for (fields, restarts) in [
        (json!({"replicas": 5, "controllers": 5}), false),
        (json!({"replicas": 1}), false),
        (json!({"storage": {"size": "2Gi"}}), false),
        (json!({"topics": [{"name": "new", "partitions": 1}]}), false),
        (json!({"rollout": {"minReadySeconds": 0}, "rebalance": {"onScaleUp": false}}), false),
        (json!({"config": {"log.retention.ms": 5, "min.insync.replicas": 1}}), false),
        (json!({"config": {"auto.create.topics.enable": false}}), false),
        (json!({"image": "klamm:1"}), false),
        (json!({"image": "klamm:2", "config": {"num.partitions": "x"}}), false),
        (json!({"image": "klamm:2"}), true),
        (json!({"config": {"num.partitions": 3}}), true),
        (json!({"resources": {"limits": {"cpu": 1}}}), true),
        (json!({"listeners": [{"name": "apps", "port": 9095}]}), true),
    ] {
        let before = World::running(json!({}));
        let after = before.clone().edit(fields.clone()).applied();
        assert_eq!(after.revision() != before.revision(), restarts, "{fields}");
        assert_eq!(written(&after.plan()), [""; 0], "{fields}");
    }
}

#[test]
fn a_converged_cluster_needs_nothing() {
    for replicas in [1, 2, 3, 5] {
        let world = World::running(json!({"replicas": replicas, "config": {"log.retention.ms": 5}}));
        assert_eq!((written(&world.plan()), world.outcome()), (vec![], String::new()));
    }
}

#[test]
fn taking_an_image_back_returns_to_the_unnamed_one_and_dropping_a_name_keeps_it() {
    let first = World::running(json!({}));
    let reverted =
        first.clone().edit(json!({"image": "bad"})).applied().edit(json!({"image": null})).applied();
    assert_eq!(reverted.revision(), first.revision());
    let named = World::running(json!({"image": "klamm:7"}));
    assert_eq!(named.clone().edit(json!({"image": null})).applied().revision(), named.revision());
}

#[test]
fn a_restart_annotation_counts_once_and_may_be_removed() {
    let first = World::running(json!({}));
    let annotated = first.clone().annotated("klamm.io/restart", "monday").applied();
    assert_ne!(annotated.revision(), first.revision());
    assert_eq!(annotated.clone().annotated("other", "").applied().revision(), annotated.revision());
}

#[test]
fn a_newer_operator_keeps_the_image_and_the_template_until_the_spec_changes() {
    let world = World::running(json!({}));
    assert!(written(&plan(&world.cluster, &world.observed, "klamm:2", NOW)).is_empty());

    // As an operator with another idea of the grace period would have left it.
    let aged = world.with(|observed| {
        let recipe = observed
            .config_map
            .as_mut()
            .unwrap()
            .data
            .as_mut()
            .unwrap()
            .get_mut("pod-template.json")
            .unwrap();
        *recipe = recipe.replace(r#"PeriodSeconds":120"#, r#"PeriodSeconds":77"#);
    });
    let grace = |world: World| {
        json!(world.applied().observed.stateful_set)["spec"]["template"]["spec"]["terminationGracePeriodSeconds"].take()
    };
    assert_eq!(grace(aged.clone().edit(json!({"replicas": 4, "config": {"log.retention.ms": 5}}))), 77);
    assert_eq!(grace(aged.edit(json!({"image": "klamm:2"}))), 120);
}

#[test]
fn live_settings_go_to_the_controller_and_not_into_the_file() {
    let retention = json!({"config": {"log.retention.ms": 5}});
    let set = || World::running(retention.clone());
    assert!(
        !json!(set().observed.config_map)["data"]["server.properties"]
            .as_str()
            .unwrap()
            .contains("retention")
    );
    let by_hand = |key: &str| set().with_shape(|shape| drop(shape.settings.insert(key.into(), "9".into())));
    expect([
        ("added", World::running(json!({})).edit(retention.clone()), "configure 3"),
        ("removed", set().edit(json!({"config": {}})), "configure 3"),
        ("changed by hand", by_hand("log.retention.ms"), "configure 3"),
        ("another is set by hand", by_hand("message.max.bytes"), ""),
        ("old brokers", set().with_report(|report| report.cluster.shape = None), "ImageTooOld.."),
    ]);
}

#[test]
fn a_recreated_resource_starts_the_voters_that_the_volumes_name() {
    let noted = |world: World| {
        world.with(|observed| {
            observed.claims[2]
                .metadata
                .annotations
                .as_mut()
                .unwrap()
                .insert("klamm.io/voters".into(), "0,3,4".into());
        })
    };
    let five = || World::running(json!({"replicas": 5}));
    for (case, world, replicas, voters) in [
        ("the same", five().recreated(json!({})), 5, vec![0, 1, 2]),
        ("fewer brokers", five().recreated(json!({"replicas": 1})), 3, vec![0, 1, 2]),
        (
            "more brokers",
            World::running(json!({"replicas": 1})).recreated(json!({"replicas": 3})),
            3,
            vec![0],
        ),
        ("votes have moved", noted(five()).recreated(json!({"replicas": 3})), 5, vec![0, 3, 4]),
    ] {
        assert_eq!(
            world.plan().writes.stateful_set.unwrap().spec.unwrap().replicas,
            Some(replicas),
            "{case}"
        );
        assert!(broker_settings(&world).voters.iter().map(|voter| voter.id.unwrap().0).eq(voters), "{case}");
    }
}

#[test]
fn somebody_elses_object_stops_every_write_and_every_step() {
    fn theirs<K: DeserializeOwned>() -> Option<K> {
        Some(parse(json!({"metadata": {"name": "theirs"}})))
    }
    let changing = || {
        let edited = World::running(json!({})).edit(json!({"image": "klamm:2"})).applied();
        edited.verdict(Yes).with(|observed| observed.bootstrap = None)
    };
    type Change = fn(&mut Observed);
    let cases: [(&str, Change); 4] = [
        ("StatefulSet", |observed| observed.stateful_set = theirs()),
        ("Secret", |observed| observed.listeners.authority = theirs()),
        ("Secret", |observed| observed.listeners.certificate = theirs()),
        ("NetworkPolicy", |observed| observed.listeners.policy = theirs()),
    ];
    for (kind, change) in cases {
        let World { cluster, observed } = changing().with(change);
        let mut plan = plan(&cluster, &observed, "klamm:1", NOW);
        let changes = listeners::plan(&cluster, &observed, &mut plan, NOW);
        assert_eq!(
            (written(&plan), reasons(&plan), &plan.steps),
            (vec![], vec!["Conflict"], &vec![]),
            "{kind}"
        );
        assert!(changes.secrets.is_empty() && changes.policy.is_none(), "{kind}");
        assert!(
            plan.blockers[0].message.starts_with(&format!("{kind} theirs exists")),
            "{:?}",
            plan.blockers
        );
    }
    let unwanted = changing().edit(json!({"security": {"networkPolicy": false}}));
    assert_eq!(
        unwanted.with(|observed| observed.listeners.policy = theirs()).outcome(),
        "evict main-kafka-2"
    );
}

#[test]
fn a_pod_starts_with_safe_defaults_for_its_clusters_size() {
    for (replicas, factor, minimum, voters) in [(1, 1, 1, 1), (2, 2, 1, 1), (3, 3, 2, 3), (7, 3, 2, 3)] {
        let world = World::new(json!({"replicas": replicas}));
        let settings = broker_settings(&world);
        let layers = Layers::of(&settings.fixed);
        let (topic, factors) = (layers.topic(&Default::default()), layers.factors());
        assert_eq!([factors.topics, factors.offsets, factors.transactions], [factor; 3]);
        assert_eq!(factors.transactions_min_isr as usize, minimum);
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
        (json!({"config": {"ssl.key.password": "x"}}), "holds a password"),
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
    let three = || World::running(json!({}));
    for (case, world, want) in [
        ("all in sync", three(), 1),
        ("one lags", lagging(three()), 0),
        (
            "it has caught up",
            lagging(three()).applied().with_report(|report| report.cluster.under_replicated = None),
            1,
        ),
        (
            "one lags while a surplus pod stops",
            lagging(three()).with(|observed| {
                observed.pods.push(ready_pod(3, ""));
                observed.pods[3].status = None;
            }),
            0,
        ),
        ("no news after a lag", lagging(three()).applied().silent(), 0),
        ("no news otherwise", three().silent(), 1),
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
fn settings_that_do_nothing_are_pointed_out() {
    let warnings = World::new(json!({"config": {"num.io.threads": 8}})).plan().warnings;
    assert_eq!(warnings, ["config: num.io.threads has no effect in Klamm"]);
}

#[test]
fn acls_bind_those_who_log_in_unless_the_spec_says_otherwise() {
    let (open, scram) = (
        json!({"name": "a", "port": 9092}),
        json!({"name": "b", "port": 9093, "authentication": "ScramSha512"}),
    );
    for (listeners, config, enforced, super_users) in [
        (json!([open]), json!({}), false, None),
        (json!([scram]), json!({}), true, None),
        (json!([open, scram]), json!({}), true, Some("User:ANONYMOUS")),
        (json!([open, scram]), json!({"super.users": "User:a"}), true, Some("User:ANONYMOUS;User:a")),
        (json!([open, scram]), json!({"authorizer.class.name": ""}), false, None),
    ] {
        let cluster = World::new(json!({"listeners": listeners, "config": config})).cluster;
        let checked = settings::check(&cluster.spec, &Names::of(&cluster)).unwrap();
        let value = |key: &str| checked.fixed.get(key).map(String::as_str).filter(|value| !value.is_empty());
        assert_eq!((value("authorizer.class.name").is_some(), value("super.users")), (enforced, super_users));
        assert_eq!(checked.warnings.len(), usize::from(super_users.is_some()), "{:?}", checked.warnings);
    }
}
