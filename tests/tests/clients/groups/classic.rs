//! Classic consumer groups and their offsets.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::ensure;
use klamm_protocol::messages::offset_commit::OffsetCommitRequest;
use klamm_protocol::{ErrorCode, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{Acks, Batch, Partition, topic};
use rdkafka::consumer::{CommitMode, Consumer};

use crate::groups::member::Member;
use crate::librdkafka::{consumer, numbered, take, texts, write};
use crate::subscriber::Subscriber;
use crate::{A, B, C};

fn subscriber(cluster: &Cluster, group: &str, topic: &str, strategy: &str) -> Subscriber {
    let settings = [
        ("partition.assignment.strategy", strategy),
        ("heartbeat.interval.ms", "50"),
        ("session.timeout.ms", "30000"),
    ];
    Subscriber::new(consumer(&cluster.bootstrap(), group, &settings), &[topic])
}

/// Polls until the members hold equal shares of all the partitions, which have nothing to read.
fn wait_for_equal_shares(cluster: &Cluster, members: &[&Subscriber], partitions: usize) {
    cluster.eventually("the members have equal shares", || {
        let mut owned = BTreeSet::new();
        for member in members {
            if let Some(record) = member.poll(Duration::from_millis(10)) {
                panic!("a record was read twice: {:?}", record?);
            }
        }
        for member in members {
            let share = member.assignment()?;
            ensure!(share.count() == partitions / members.len(), "one holds {share:?}");
            owned.extend(share.elements().iter().map(|element| element.partition()));
        }
        ensure!(owned.len() == partitions, "together they hold {owned:?}");
        Ok(())
    });
}

#[test]
fn partitions_move_as_members_come_and_go_and_each_record_is_read_once() {
    let cluster = Cluster::of(1).start();
    for strategy in ["range", "cooperative-sticky"] {
        let partitions = cluster.create(topic(strategy, 4, 1));
        let deal = |round: &str, members: &[&Subscriber]| {
            wait_for_equal_shares(&cluster, members, partitions.len());
            let dealt = numbered(round, partitions.len());
            for (partition, value) in partitions.iter().zip(&dealt) {
                cluster.append(partition, Batch::of(&[value]).bytes()).unwrap();
            }
            let mut seen = Vec::new();
            for member in members {
                seen.extend(texts(&take(&cluster, member, partitions.len() / members.len())));
                member.commit_consumer_state(CommitMode::Sync).unwrap();
            }
            seen.sort();
            assert_eq!(seen, dealt, "with {strategy}");
        };
        cluster.coordinator(strategy);

        let first = subscriber(&cluster, strategy, strategy, strategy);
        deal("alone", &[&first]);
        let second = subscriber(&cluster, strategy, strategy, strategy);
        deal("shared", &[&first, &second]);
        let described = cluster.describe_group(strategy).unwrap();
        assert_eq!(
            (&*described.group_state, &*described.protocol_data, described.members.len()),
            ("Stable", strategy, 2)
        );
        drop(first);
        deal("left", &[&second]);
    }
}

#[test]
fn a_new_member_resumes_at_the_committed_offset_in_a_replicated_internal_topic() {
    let cluster = Cluster::of(3).set("offsets.topic.num.partitions", 50).start();
    let partition = cluster.create_one(topic("resumed", 1, 3));
    let values = numbered("record", 20);
    write(&cluster, &partition, &values, &[]);

    let first = subscriber(&cluster, "readers", "resumed", "range");
    assert_eq!(texts(&take(&cluster, &first, 7)), values[..7]);
    first.commit_consumer_state(CommitMode::Sync).unwrap();
    drop(first);
    let second = subscriber(&cluster, "readers", "resumed", "range");
    assert_eq!(texts(&take(&cluster, &second, 13)), values[7..]);
    assert_eq!(cluster.committed("strangers", &partition), Offset::NONE);

    let offsets = cluster.connect().describe("__consumer_offsets").unwrap();
    assert!(offsets.is_internal);
    assert_eq!(
        offsets.partitions.iter().map(|partition| partition.replica_nodes.len()).collect::<Vec<_>>(),
        [3; 50]
    );
    // Java's "readers".hashCode() is 1080410128.
    let home = &Partition::listed_in(&offsets)[28];
    assert_eq!(cluster.leader(home), cluster.coordinator("readers"));
    assert!(cluster.end(home) > Offset(0));
    let forged =
        cluster.connect_to_leader(home).produce(home, Acks::All, Batch::of(&["forged"]).bytes()).unwrap();
    assert_eq!(forged.error_code, ErrorCode::INVALID_TOPIC_EXCEPTION);
}

#[test]
fn a_group_and_its_offsets_outlive_their_coordinator() {
    let mut cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic("steady", 1, 3));
    let values = numbered("record", 20);
    write(&cluster, &partition, &values[..10], &[]);
    let member = subscriber(&cluster, "survivors", "steady", "range");
    take(&cluster, &member, 10);
    member.commit_consumer_state(CommitMode::Sync).unwrap();
    let members = cluster.describe_group("survivors").unwrap().members;

    cluster.kill(cluster.coordinator("survivors"));
    assert_eq!(cluster.committed("survivors", &partition), Offset(10));
    let described = cluster.describe_group("survivors").unwrap();
    assert_eq!((&*described.group_state, described.members), ("Stable", members), "no rebalance is needed");

    write(&cluster, &partition, &values[10..], &[]);
    assert_eq!(texts(&take(&cluster, &member, 10)), values[10..]);
    cluster.eventually("the member commits", || Ok(member.commit_consumer_state(CommitMode::Sync)?));
    assert_eq!(cluster.committed("survivors", &partition), Offset(20));
}

#[test]
fn only_the_coordinator_takes_a_commit() {
    let cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic("routed", 1, 3));
    let coordinator = cluster.coordinator("group");
    for id in [A, B, C] {
        let request = partition.commit("group", id.0.into());
        let code = cluster.node(id).connect().call(9, &request).unwrap().topics[0].partitions[0].error_code;
        assert_eq!(code, if id == coordinator { ErrorCode::NONE } else { ErrorCode::NOT_COORDINATOR });
    }
    assert_eq!(cluster.committed("group", &partition), Offset(coordinator.0.into()));
}

#[test]
fn a_silent_member_is_removed_and_can_no_longer_commit() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("fenced", 1, 1));
    // Later versions join in two steps, and the session would have to outlast both.
    let mut member = Member::join(&cluster, "silent", 3, Duration::from_millis(300));
    cluster.eventually("the group is empty", || {
        let described = cluster.describe_group("silent")?;
        ensure!(described.group_state == "Empty", "{described:?}");
        Ok(())
    });

    assert_eq!(member.heartbeat(4), ErrorCode::UNKNOWN_MEMBER_ID);
    let late = OffsetCommitRequest {
        member_id: member.id.clone(),
        generation_id_or_member_epoch: member.generation,
        ..partition.commit("silent", 5)
    };
    assert_eq!(
        cluster.connect().call(9, &late).unwrap().topics[0].partitions[0].error_code,
        ErrorCode::UNKNOWN_MEMBER_ID
    );
    assert_eq!(cluster.committed("silent", &partition), Offset::NONE);
}

#[test]
fn deleting_a_topic_deletes_its_offsets() {
    let cluster = Cluster::of(1).start();
    let [gone, kept] = ["gone", "kept"].map(|name| cluster.create_one(topic(name, 1, 1)));
    cluster.commit("group", &gone, 5);
    cluster.commit("group", &kept, 6);

    assert_eq!(cluster.connect().delete_topic("gone").unwrap(), ErrorCode::NONE);
    let again = cluster.create_one(topic("gone", 1, 1));
    cluster.eventually("the old offset is forgotten", || {
        ensure!(cluster.committed("group", &again) == Offset::NONE);
        Ok(())
    });
    assert_eq!(cluster.committed("group", &kept), Offset(6));
}
