//! Who reports a series, and for how long.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::delete_groups::DeleteGroupsRequest;
use klamm_tests::Cluster;
use klamm_tests::raw::topic;

use crate::A;
use crate::clients::{commit, write};
use crate::page::{expect, series_in};

const CLUSTER_WIDE: [&str; 9] = [
    "kafka_brokers",
    "kafka_broker_info",
    "kafka_topic_",
    "kafka_cluster_partition_",
    "kafka_consumergroup_",
    "kafka_controller_kafkacontroller_offline",
    "klamm_broker_",
    "klamm_consumergroup_state",
    "klamm_quorum_",
];

/// Fails if two nodes have the same one.
fn cluster_wide(cluster: &Cluster) -> Result<BTreeSet<String>> {
    let mut all = series_in(cluster)?;
    all.retain(|name, _| CLUSTER_WIDE.iter().any(|start| name.starts_with(start)));
    let twice = all.iter().find(|(_, values)| values.len() > 1);
    ensure!(twice.is_none(), "{twice:?}");
    Ok(all.into_keys().filter(|name| !name.starts_with("kafka_broker_info")).collect())
}

#[track_caller]
fn expect_no_mention(cluster: &Cluster, text: &str) {
    cluster.eventually(&format!("no series mentions {text}"), || {
        let found = series_in(cluster)?.into_keys().find(|name| name.contains(text));
        ensure!(found.is_none(), "{found:?}");
        Ok(())
    });
}

#[test]
fn each_cluster_wide_series_has_one_emitter_after_every_kind_of_failover() {
    let mut cluster = Cluster::of(3).start();
    let orders = cluster.create(topic("orders", 3, 3));
    let offsets: Vec<_> = orders.iter().map(|partition| (partition, 0)).collect();
    ["a", "b", "c"].into_iter().for_each(|group| commit(&cluster, group, &offsets));
    let all = cluster.eventually("all series are there", || {
        let all = cluster_wide(&cluster)?;
        for (name, count) in [
            ("kafka_consumergroup_lag{", 9),
            ("kafka_topic_partition_current_offset{", 6),
            ("kafka_topic_partition_leader{", 6),
        ] {
            ensure!(
                all.iter().filter(|series| series.starts_with(name)).count() == count,
                "{name} in {all:#?}"
            );
        }
        Ok(all)
    });
    let settled = |cluster: &Cluster| {
        cluster.eventually("each series has one emitter", || {
            let now = cluster_wide(cluster)?;
            ensure!(now == all, "{:#?}", now.symmetric_difference(&all));
            Ok(())
        });
    };

    let controller = cluster.active_controller();
    cluster.kill(controller);
    settled(&cluster);
    cluster.start(controller);
    settled(&cluster);
    // A node that wakes up has lost its roles without being told.
    for role in [|cluster: &Cluster| cluster.coordinator("a"), Cluster::active_controller] {
        let node = role(&cluster);
        cluster.pause(node);
        settled(&cluster);
        cluster.resume(node);
        orders.iter().for_each(|partition| _ = cluster.wait_for_isr(partition, &[A, crate::B, crate::C]));
        settled(&cluster);
    }
}

#[test]
fn a_broker_that_is_cut_off_from_the_controller_reports_only_itself() {
    let mut cluster = Cluster::with_controllers(1, 1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    write(&cluster, &partition, 2);
    commit(&cluster, "g", &[(&partition, 0)]);
    let wanted = |value| {
        [
            (r#"kafka_topic_partition_current_offset{topic="orders",partition="0"}"#, value),
            (r#"kafka_consumergroup_lag_sum{consumergroup="g",topic="orders"}"#, value),
            (r#"kafka_server_brokertopicmetrics_messagesin_total{topic="orders"}"#, Some(2)),
        ]
    };
    expect(&cluster, A, &wanted(Some(2)));
    let controller = cluster.active_controller();
    cluster.pause(controller);
    expect(&cluster, A, &wanted(None));
    cluster.resume(controller);
    expect(&cluster, A, &wanted(Some(2)));
}

#[test]
fn series_go_away_with_their_topic_and_their_group() {
    let cluster = Cluster::of(3).start();
    let [doomed, kept] = ["doomed", "kept"].map(|name| cluster.create_one(topic(name, 1, 3)));
    write(&cluster, &doomed, 5);
    ["leaving", "staying"].into_iter().for_each(|group| commit(&cluster, group, &[(&doomed, 1), (&kept, 0)]));
    let lag = |topic| format!(r#"kafka_consumergroup_lag_sum{{consumergroup="staying",topic="{topic}"}}"#);
    let coordinator = cluster.coordinator("staying");
    expect(&cluster, coordinator, &[(&lag("doomed"), Some(4))]);
    expect(
        &cluster,
        cluster.coordinator("leaving"),
        &[(r#"kafka_consumergroup_members{consumergroup="leaving"}"#, Some(0))],
    );

    assert_eq!(cluster.connect().delete_topic("doomed").unwrap(), ErrorCode::NONE);
    expect_no_mention(&cluster, "doomed");
    let request = DeleteGroupsRequest { groups_names: vec!["leaving".to_owned()] };
    let deleted = cluster.node(cluster.coordinator("leaving")).connect().call(2, &request).unwrap();
    assert_eq!(deleted.results[0].error_code, ErrorCode::NONE);
    expect_no_mention(&cluster, "leaving");

    cluster.create_one(topic("doomed", 1, 3));
    let records = r#"kafka_server_brokertopicmetrics_messagesin_total{topic="doomed"}"#;
    expect(&cluster, coordinator, &[(records, Some(0)), (&lag("doomed"), None), (&lag("kept"), Some(0))]);
}

#[test]
fn without_series_for_partitions_those_for_topics_and_groups_stay() {
    let cluster = Cluster::of(1).set("metrics.per.partition.enable", false).start();
    let orders = cluster.create(topic("orders", 2, 1));
    orders.iter().for_each(|partition| write(&cluster, partition, 3));
    commit(&cluster, "g", &[(&orders[0], 1), (&orders[1], 2)]);
    let stored = orders.iter().map(|partition| cluster.node(A).stored(partition).unwrap().len()).sum();
    let wanted = [
        (r#"kafka_consumergroup_lag_sum{consumergroup="g",topic="orders"}"#, Some(3)),
        (r#"kafka_topic_partitions{topic="orders"}"#, Some(2)),
        (r#"klamm_topic_log_bytes{topic="orders"}"#, Some(stored)),
    ];
    expect(&cluster, A, &wanted);
    expect_no_mention(&cluster, "partition=");
}
