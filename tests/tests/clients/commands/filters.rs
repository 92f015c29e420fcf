//! The flags that narrow `klamm topics --describe`.

use std::fs;

use klamm_tests::Cluster;
use klamm_tests::access::{LOGIN, PASSWORD};
use klamm_tests::raw::{NewTopic, succeeded, topic, topic_on};
use serde_json::json;

use super::{column, json, klamm, lines};
use crate::cluster::moves::reassign;
use crate::{A, B, C};

const MIN_ISR: &str = "min.insync.replicas";

#[test]
fn partitions_are_picked_by_their_trouble() {
    let mut cluster = Cluster::with_controllers(1, 3).set(MIN_ISR, 2).start();
    let short = cluster.create_one(topic_on("short", &[A, C]));
    let thin = cluster.create_one(topic_on("thin", &[A, C]).with(MIN_ISR, 1));
    let moving = cluster.create_one(topic_on("moving", &[A, B]).with(MIN_ISR, 1));
    cluster.create_one(topic_on("tight", &[A, B]));
    let spread = cluster.create(topic("spread", 3, 1).with(MIN_ISR, 1));
    let lost = spread.iter().find(|partition| cluster.leader(partition) == C).unwrap();
    cluster.wait_until_whole();
    let healthy =
        "topics --describe --under-replicated-partitions --unavailable-partitions --under-min-isr-partitions";
    assert_eq!((klamm(&cluster, healthy).ok(), json(&cluster, healthy)), (String::new(), json!([])));

    cluster.stop(C);
    succeeded(reassign(&cluster, &moving, Some(&[A, B, C]), 0)).unwrap();
    cluster.wait_for_isr(&short, &[A]);
    cluster.wait_for_isr(&thin, &[A]);
    cluster.eventually("every broker has heard", || {
        anyhow::ensure!(cluster.state(&moving)?.replica_nodes.contains(&C));
        anyhow::ensure!(cluster.state(lost)?.leader_id.known().is_none());
        Ok(())
    });

    for (flags, topics) in [
        ("--under-replicated-partitions", json!(["short", "spread", "thin"])),
        ("--unavailable-partitions", json!(["spread"])),
        ("--under-min-isr-partitions", json!(["short", "spread"])),
        ("--at-min-isr-partitions", json!(["spread", "spread", "thin", "tight"])),
        ("--at-min-isr-partitions --unavailable-partitions -t spread", json!(["spread", "spread", "spread"])),
    ] {
        assert_eq!(
            column(&json(&cluster, &format!("topics --describe {flags}")), "topic"),
            topics,
            "{flags}"
        );
    }
    let unavailable = &json(&cluster, "topics --describe --unavailable-partitions")[0];
    assert_eq!((&unavailable["partition"], &unavailable["leader"]), (&json!(lost.index.0), &json!(null)));
    assert_eq!(
        lines(&klamm(&cluster, "topics --describe --topic short --under-min-isr-partitions").ok()),
        ["TOPIC PARTITION LEADER REPLICAS IN-SYNC OFFLINE", "short 0 0 0,2 0 2"]
    );
}

#[test]
fn topics_are_picked_by_their_own_settings_and_internal_ones_are_left_out() {
    let cluster = Cluster::of(1).set("log.retention.ms", 8_000_000).start();
    let plain = cluster.create_one(topic("plain", 1, 1));
    cluster.create(topic("tuned", 2, 1).with("retention.ms", 9_000_000));
    cluster.commit("audit", &plain, 0);
    for (flags, topics) in [
        ("--list", json!(["__consumer_offsets", "plain", "tuned"])),
        ("--list --exclude-internal", json!(["plain", "tuned"])),
        ("--describe --exclude-internal", json!(["plain", "tuned"])),
        ("--describe --topics-with-overrides --exclude-internal", json!(["tuned"])),
        ("--describe --topics-with-overrides --topic plain", json!([])),
    ] {
        assert_eq!(column(&json(&cluster, &format!("topics {flags}")), "topic"), topics, "{flags}");
    }
    let tuned = "topics --describe --topics-with-overrides --topic tuned";
    let described = &json(&cluster, tuned)[0];
    assert_eq!(described["config"], json!({"retention.ms": "9000000"}));
    let row = format!("tuned {} 2 1 retention.ms=9000000", described["id"].as_str().unwrap());
    assert_eq!(lines(&klamm(&cluster, tuned).ok()), ["TOPIC ID PARTITIONS REPLICATION-FACTOR CONFIG", &row]);
}

#[test]
fn a_filter_says_what_the_user_may_not_see() {
    let cluster = Cluster::of(1).logins(["alice"]).authorizer().start();
    cluster.create(topic("orders", 1, 1));
    cluster.connect().add_acls("alice", &["allow Describe Topic orders"]).unwrap();
    let login = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=alice\nsasl.password={PASSWORD}"
    );
    fs::write(cluster.scratch().join("alice"), login).unwrap();
    let address = cluster.node(A).address_of(LOGIN);
    let describe =
        |flag| klamm(&cluster, &format!("topics --describe -b {address} --command-config alice {flag}"));
    cluster.eventually("she sees the topic", || {
        anyhow::ensure!(describe("--topic orders").code == 0);
        Ok(())
    });
    for flag in ["--under-min-isr-partitions", "--at-min-isr-partitions", "--topics-with-overrides"] {
        describe(flag).fails(1, &["settings of \"orders\"", "no ACL allows"]);
    }
    assert_eq!(describe("--under-replicated-partitions").fails(0, &["Moves cannot be listed"]), "");
}
