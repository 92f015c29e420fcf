//! Groups of the consumer protocol, in which the broker assigns.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::ensure;
use klamm_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_protocol::messages::create_partitions::{self, CreatePartitionsRequest};
use klamm_protocol::{ErrorCode, Offset};
use klamm_tests::raw::{Batch, Partition, Resource, consumer_join, follow, succeeded, topic};
use klamm_tests::{Cluster, ClusterBuilder};
use rdkafka::consumer::{CommitMode, Consumer};

use crate::librdkafka::{consumer, take, texts};
use crate::subscriber::Subscriber;

const NEW: &[(&str, &str)] = &[("group.protocol", "consumer")];

fn brisk(cluster: ClusterBuilder) -> Cluster {
    cluster
        .set("group.consumer.min.heartbeat.interval.ms", 50)
        .set("group.consumer.heartbeat.interval.ms", 50)
        .set("group.consumer.min.session.timeout.ms", 100)
        .set("group.consumer.assignment.interval.ms", 50)
        .start()
}

fn subscriber(cluster: &Cluster, group: &str, topics: &[&str], settings: &[(&str, &str)]) -> Subscriber {
    cluster.coordinator(group);
    Subscriber::new(consumer(&cluster.bootstrap(), group, settings), topics)
}

/// Polls until the members hold equal shares of all the partitions, which have nothing to read.
#[track_caller]
fn share(cluster: &Cluster, members: &[&Subscriber], partitions: usize) {
    cluster.eventually("the members have equal shares", || {
        let (mut owned, mut counts) = (BTreeSet::new(), Vec::new());
        for member in members {
            // Errors tell of a lost broker, and the client goes on.
            if let Some(Ok(record)) = member.poll(Duration::from_millis(10)) {
                panic!("a record was read twice: {record:?}");
            }
        }
        for member in members {
            let share = member.assignment()?;
            counts.push(share.count());
            for element in share.elements() {
                ensure!(
                    owned.insert((element.topic().to_owned(), element.partition())),
                    "{element:?} is shared"
                );
            }
        }
        ensure!(counts == vec![partitions / members.len(); members.len()], "they hold {counts:?}");
        Ok(())
    });
}

/// Once the members have their shares, each partition gets a record, which one of them reads and commits.
#[track_caller]
fn deal(cluster: &Cluster, round: &str, members: &[&Subscriber], partitions: &[Partition]) {
    share(cluster, members, partitions.len());
    let dealt: Vec<_> = (0..partitions.len()).map(|number| format!("{round}-{number:02}")).collect();
    for (partition, value) in partitions.iter().zip(&dealt) {
        cluster.append(partition, Batch::of(&[value]).bytes()).unwrap();
    }
    let mut seen = Vec::new();
    for member in members {
        seen.extend(texts(&take(cluster, member, partitions.len() / members.len())));
        cluster.eventually("the member commits", || Ok(member.commit_consumer_state(CommitMode::Sync)?));
    }
    seen.sort();
    assert_eq!(seen, dealt);
}

#[test]
fn partitions_move_as_members_come_and_go_and_each_record_is_read_once() {
    let cluster = brisk(Cluster::of(1));
    for assignor in ["uniform", "range"] {
        let partitions = cluster.create(topic(assignor, 6, 1));
        let start =
            || subscriber(&cluster, assignor, &[assignor], &[NEW[0], ("group.remote.assignor", assignor)]);
        let first = start();
        deal(&cluster, "alone", &[&first], &partitions);
        let (second, third) = (start(), start());
        deal(&cluster, "shared", &[&first, &second, &third], &partitions);
        assert_eq!(cluster.describe_consumers(assignor).unwrap().assignor_name, assignor);
        drop(first);
        deal(&cluster, "left", &[&second, &third], &partitions);
    }
}

#[test]
fn members_that_close_before_they_take_their_partitions_make_way_for_the_next() {
    let cluster = brisk(Cluster::of(1).set("group.consumer.session.timeout.ms", 3000));
    cluster.create(topic("untouched", 2, 1));
    for _ in 0..30 {
        let member = subscriber(&cluster, "brief", &["untouched"], NEW);
        cluster.eventually("the member has been given partitions", || {
            let members = cluster.describe_consumers("brief")?.members;
            ensure!(members.iter().any(|member| !member.assignment.topic_partitions.is_empty()));
            Ok(())
        });
        drop(member);
        // librdkafka sends no leave if it has not yet handled the answer to its join. Then the session runs out.
        cluster.eventually("the member is gone", || {
            ensure!(cluster.describe_consumers("brief")?.members.is_empty());
            Ok(())
        });
    }
}

#[test]
fn a_pattern_finds_new_topics_and_partitions_and_drops_deleted_ones() {
    let cluster = brisk(Cluster::of(1));
    cluster.create(topic("eu.orders", 1, 1));
    cluster.create(topic("eu.refunds", 1, 1));
    let member = subscriber(&cluster, "all", &["^.*\\.orders"], NEW);
    share(&cluster, &[&member], 1);
    cluster.create(topic("us.orders", 2, 1));
    share(&cluster, &[&member], 3);
    let topics =
        vec![create_partitions::TopicRequest { name: "us.orders".into(), count: 4, assignments: None }];
    let request = CreatePartitionsRequest { topics, timeout_ms: 30_000, validate_only: false };
    assert_eq!(cluster.connect().call(3, &request).unwrap().results[0].error_code, ErrorCode::NONE);
    share(&cluster, &[&member], 5);
    assert_eq!(cluster.connect().delete_topic("eu.orders").unwrap(), ErrorCode::NONE);
    let partitions = Partition::listed_in(&cluster.connect().describe("us.orders").unwrap());
    deal(&cluster, "grown", &[&member], &partitions);
}

#[test]
fn a_running_group_moves_to_the_consumer_protocol_and_back_and_each_record_is_read_once() {
    let cluster = brisk(Cluster::of(1));
    for strategy in ["range", "cooperative-sticky"] {
        let partitions = cluster.create(topic(strategy, 6, 1));
        let classic = [("partition.assignment.strategy", strategy), ("heartbeat.interval.ms", "50")];
        let start = |settings| subscriber(&cluster, strategy, &[strategy], settings);
        let old = start(&classic[..]);
        deal(&cluster, "classic", &[&old], &partitions);
        let new = start(NEW);
        deal(&cluster, "mixed", &[&old, &new], &partitions);
        let late = start(&classic[..]);
        deal(&cluster, "more", &[&old, &new, &late], &partitions);
        assert_eq!(cluster.describe_consumers(strategy).unwrap().members.len(), 3);
        drop(new);
        deal(&cluster, "back", &[&old, &late], &partitions);
        assert_eq!(cluster.describe_group(strategy).unwrap().protocol_data, strategy);
    }
}

#[test]
fn a_static_member_restarts_without_a_rebalance() {
    let cluster = brisk(Cluster::of(1));
    let partitions = cluster.create(topic("fixed", 4, 1));
    let start =
        |instance| subscriber(&cluster, "fixed", &["fixed"], &[NEW[0], ("group.instance.id", instance)]);
    let (first, second) = (start("first"), start("second"));
    deal(&cluster, "before", &[&first, &second], &partitions);
    let epoch = cluster.describe_consumers("fixed").unwrap().group_epoch;
    drop(first);
    cluster.eventually("the member is away", || {
        let members = cluster.describe_consumers("fixed")?.members;
        ensure!(members.iter().any(|member| member.member_epoch.0 == -2), "{members:?}");
        Ok(())
    });
    deal(&cluster, "after", &[&start("first"), &second], &partitions);
    assert_eq!(cluster.describe_consumers("fixed").unwrap().group_epoch, epoch);
}

#[test]
fn members_and_their_partitions_outlive_the_coordinator() {
    let mut cluster = brisk(Cluster::of(3));
    let partitions = cluster.create(topic("steady", 4, 3));
    let members = [&["steady"], &["^stea.*"]].map(|topics| subscriber(&cluster, "steady", topics, NEW));
    deal(&cluster, "before", &members.each_ref(), &partitions);
    let before = cluster.describe_consumers("steady").unwrap();

    cluster.kill(cluster.coordinator("steady"));
    assert_eq!(cluster.committed("steady", &partitions[0]), Offset(1));
    partitions.iter().for_each(|partition| _ = cluster.end(partition));
    deal(&cluster, "after", &members.each_ref(), &partitions);
    assert_eq!(cluster.describe_consumers("steady").unwrap(), before, "no rebalance is needed");
}

#[test]
fn a_handover_that_a_failover_interrupts_still_waits_for_the_old_owner() {
    let mut cluster = brisk(Cluster::of(3).set("group.consumer.session.timeout.ms", 60_000));
    cluster.create(topic("relay", 2, 3));
    let [mut old, mut new] = ["old", "new"].map(|id| consumer_join("relay", id, &["relay"]));
    let call = |cluster: &Cluster, member: &ConsumerGroupHeartbeatRequest| {
        cluster.eventually("the heartbeat is answered", || {
            let answer = cluster.node(cluster.coordinator("relay")).try_connect()?.call(1, member)?;
            succeeded(answer.error_code)?;
            let topics = answer.assignment.iter().flat_map(|it| &it.topic_partitions);
            Ok((topics.map(|topic| topic.partitions.len()).sum::<usize>(), answer))
        })
    };
    for member in [&mut old, &mut new] {
        let (_, answer) = call(&cluster, member);
        follow(member, &answer);
    }
    cluster.eventually("the owner is told to let go", || {
        ensure!(call(&cluster, &old).0 == 1);
        Ok(())
    });

    cluster.kill(cluster.coordinator("relay"));
    let (count, answer) = call(&cluster, &new);
    follow(&mut new, &answer);
    assert_eq!(count, 0);
    let (_, answer) = call(&cluster, &old);
    follow(&mut old, &answer);
    assert_eq!([call(&cluster, &old).0, call(&cluster, &new).0], [1, 1]);
}

#[test]
fn a_group_has_timeouts_of_its_own() {
    let cluster = brisk(Cluster::of(1));
    let settings = [("consumer.session.timeout.ms", "300"), ("consumer.heartbeat.interval.ms", "70")];
    cluster.connect().configure(Resource::Group, "hasty", &settings).unwrap();
    for (group, interval) in [("calm", 50), ("hasty", 70)] {
        cluster.coordinator(group);
        let joined = cluster.connect().call(1, &consumer_join(group, "silent", &["none"])).unwrap();
        assert_eq!(joined.heartbeat_interval_ms, interval);
    }
    cluster.eventually("the silent member is removed", || {
        ensure!(cluster.describe_consumers("hasty")?.members.is_empty());
        Ok(())
    });
    assert_eq!(cluster.describe_consumers("calm").unwrap().members.len(), 1);
}
