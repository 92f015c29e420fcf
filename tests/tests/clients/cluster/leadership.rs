//! Who leads after a stop, and whom a follower believes.

use std::time::{Duration, Instant};

use anyhow::ensure;
use klamm_protocol::messages::describe_topic_partitions::{DescribeTopicPartitionsRequest, TopicRequest};
use klamm_protocol::{ErrorCode, NodeId, Offset};
use klamm_tests::raw::{Acks, Batch, NewTopic, Partition, topic_on};
use klamm_tests::{Cluster, Node};

use crate::{A, B, C};

#[test]
fn sigterm_ends_a_leader_whose_quorum_is_dead_or_frozen() {
    /// Kubernetes waits this long by default, and then kills.
    const GRACE: Duration = Duration::from_secs(30);
    for fail in [Cluster::kill, Cluster::pause] {
        let mut cluster = Cluster::of(3).start();
        let last = cluster.active_controller();
        let replicas = [0, 1, 2].map(|step| NodeId((last.0 + step) % 3));
        cluster.create(topic_on("held", &replicas));
        replicas[1..].iter().for_each(|&id| fail(&mut cluster, id));
        let began = Instant::now();
        cluster.stop(last);
        assert!(began.elapsed() < GRACE, "it took {:?}", began.elapsed());
    }
}

#[test]
fn the_preferred_leader_returns_by_itself() {
    let mut cluster = Cluster::with_controllers(1, 2)
        .set("auto.leader.rebalance.enable", true)
        .set("leader.imbalance.check.interval.seconds", 1)
        .start();
    let partition = cluster.create_one(topic_on("homing", &[A, B]));
    cluster.kill(A);
    assert_eq!(cluster.leader(&partition), B);
    cluster.append(&partition, Batch::of(&["while A was away"]).bytes()).unwrap();
    cluster.start(A);
    cluster.eventually("A leads again", || {
        ensure!(cluster.leader(&partition) == A);
        Ok(())
    });
    assert_eq!(cluster.values(&partition), ["while A was away"]);
}

fn eligible(witness: &Node, partition: &Partition) -> Vec<NodeId> {
    let topics = vec![TopicRequest { name: partition.topic.clone() }];
    let request = DescribeTopicPartitionsRequest { topics, ..Default::default() };
    let response = witness.connect().call(0, &request).unwrap();
    response.topics[0].partitions[0].eligible_leader_replicas.clone().unwrap_or_default()
}

#[test]
fn an_eligible_replica_takes_over_from_the_last_in_sync_one_with_all_that_was_committed() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let partition = cluster.create_one(topic_on("eligible", &[A, C, B]).with("min.insync.replicas", 2));
    cluster.stop(C);
    cluster.append(&partition, Batch::of(&["committed"]).bytes()).unwrap();
    cluster.stop(B);
    cluster.wait_for_isr(&partition, &[A]);
    assert_eq!(eligible(cluster.node(A), &partition), [B]);
    let lone = cluster.node(A).connect().produce(&partition, Acks::Leader, Batch::of(&["lone"]).bytes());
    assert_eq!((lone.unwrap().error_code, cluster.end(&partition)), (ErrorCode::NONE, Offset(1)));

    cluster.kill(A);
    cluster.start(C);
    cluster.wait_for_isr(&partition, &[]);
    assert_eq!(cluster.state(&partition).unwrap().leader_id, NodeId::NONE, "C lacks a committed record");
    cluster.start(B);
    assert_eq!(cluster.wait_for_isr(&partition, &[B, C]).leader_id, B);
    assert_eq!(cluster.append(&partition, Batch::of(&["next"]).bytes()), Ok(Offset(1)));
    cluster.start(A);
    cluster.wait_for_equal_replicas(&partition);
    assert_eq!(cluster.values(&partition), ["committed", "next"]);
    let controller = cluster.node(cluster.active_controller());
    assert_eq!(
        controller.metric("kafka_controller_controllerstats_uncleanleaderelections_total").unwrap(),
        0.0
    );
}

#[test]
fn a_follower_does_not_fetch_from_another_node_or_cluster_at_its_leaders_address() {
    let stranger = Cluster::of(1).start();
    for of_this_cluster in [true, false] {
        let mut cluster = Cluster::with_controllers(1, 3).prepare();
        let impostor = if of_this_cluster { cluster.node(C) } else { stranger.node(A) };
        let listeners =
            format!("CLIENT://{},REPLICATION://{}", cluster.node(A).address(), impostor.address());
        cluster.node(A).set("advertised.listeners", listeners);
        cluster.start_all();

        cluster.create(topic_on("misdirected", &[A, B]));
        cluster.wait_for_log(B, "it is not node 0 of this cluster");
        let impostor = if of_this_cluster { cluster.node(C) } else { stranger.node(A) };
        assert_eq!(impostor.metric("klamm_requests_total{api=\"Fetch\"}").unwrap(), 0.0);
    }
}
