//! Replicas move between brokers, by hand and by the controller's plan, and nothing is lost on the way.

use anyhow::ensure;
use klamm_metadata::requests::{
    MayStopRequest, PlanChange, PlanRequest, PlanResponse, RaiseVersionRequest, TopicFactor, Verdict,
};
use klamm_protocol::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_protocol::{ErrorCode, NodeId};
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, NewTopic, Partition, Resource, topic, topic_on};

use crate::load::Load;
use crate::{A, B, C};

const D: NodeId = NodeId(3);
const THROTTLED: &str = "follower.replication.throttled.replicas";

/// No replicas is a cancel.
pub fn reassign(
    cluster: &Cluster,
    partition: &Partition,
    replicas: Option<&[NodeId]>,
    version: i16,
) -> ErrorCode {
    let request = partition.reassign(replicas);
    cluster.connect().call(version, &request).unwrap().responses[0].partitions[0].error_code
}

/// What each running move is adding.
fn adding(cluster: &Cluster) -> Vec<Vec<NodeId>> {
    let listed = cluster.connect().call(0, &ListPartitionReassignmentsRequest::default()).unwrap();
    assert_eq!(listed.error_code, ErrorCode::NONE);
    listed.topics.into_iter().flat_map(|topic| topic.partitions).map(|it| it.adding_replicas).collect()
}

fn limit_fetches(cluster: &Cluster, broker: NodeId, bytes_per_second: u64) {
    let settings = [("follower.replication.throttled.rate", &*bytes_per_second.to_string())];
    cluster.connect().configure(Resource::Broker, &broker.to_string(), &settings).unwrap();
}

/// Brokers whose every fetch is one batch, so that a throttle bites on little data.
fn fetching_slowly(builder: klamm_tests::ClusterBuilder) -> Cluster {
    builder.set("replica.fetch.max.bytes", 1).start()
}

fn fill(cluster: &Cluster, partition: &Partition) -> Vec<String> {
    let values: Vec<_> = (0..8).map(|number| format!("{partition} {number} {}", "x".repeat(100))).collect();
    values.iter().for_each(|value| _ = cluster.append(partition, Batch::of(&[value]).bytes()).unwrap());
    values
}

fn plan(cluster: &Cluster, request: PlanRequest) -> PlanResponse {
    let response = cluster.connect().call(0, &request).unwrap();
    assert_eq!(response.error_message, None);
    response
}

fn finish(cluster: &Cluster, request: PlanRequest) -> PlanResponse {
    plan(cluster, request);
    cluster.eventually("the plan is finished", || {
        let status = plan(cluster, PlanRequest::default());
        ensure!(status.finished, "{status:?}");
        Ok(status)
    })
}

fn only(change: PlanChange) -> PlanRequest {
    PlanRequest { change, ..Default::default() }
}

fn factor(partition: &Partition, factor: i16) -> PlanRequest {
    only(PlanChange::SetReplicationFactor(TopicFactor { topic: partition.topic.clone(), factor }))
}

/// Waits until just the partition's replicas have its folder, and returns them.
fn settled(cluster: &Cluster, partition: &Partition, count: usize) -> Vec<NodeId> {
    cluster.eventually("the replicas have settled", || {
        let state = cluster.state(partition)?;
        ensure!(state.replica_nodes.len() == count && state.isr_nodes.len() == count, "{state:?}");
        for node in cluster.live_brokers() {
            let is_replica = state.replica_nodes.contains(&node.id);
            ensure!(node.folder_of(partition).exists() == is_replica, "the folder on node {}", node.id);
        }
        Ok(state.replica_nodes)
    })
}

#[test]
fn a_throttled_move_under_load_loses_nothing_and_frees_the_old_folder() {
    let mut cluster = Cluster::with_controllers(1, 3).set("replica.fetch.max.bytes", 2000).start();
    let partition =
        cluster.create_one(topic_on("load", &[A, B]).with("min.insync.replicas", 2).with(THROTTLED, "*"));
    limit_fetches(&cluster, C, 1);
    let load = Load::start(&cluster, std::slice::from_ref(&partition));
    cluster.eventually("the log is many fetches long", || {
        ensure!(cluster.node(A).stored(&partition)?.len() > 20_000);
        Ok(())
    });

    assert_eq!(reassign(&cluster, &partition, Some(&[C, B]), 1), ErrorCode::NONE);
    load.wait_for_progress(&cluster);
    // It becomes ready although it is far behind.
    cluster.stop(C);
    cluster.start(C);
    load.wait_for_progress(&cluster);
    assert_eq!(adding(&cluster), [[C]]);
    let under_replicated = cluster.node(A).metric("kafka_server_replicamanager_underreplicatedpartitions");
    assert_eq!(under_replicated.unwrap(), 0.0);

    limit_fetches(&cluster, C, 100_000_000);
    assert_eq!(settled(&cluster, &partition, 2), [C, B]);
    assert_eq!(cluster.leader(&partition), C);
    load.wait_for_progress(&cluster);
    load.finish(&cluster);
    cluster.wait_for_equal_replicas(&partition);
}

#[test]
fn a_cancel_deletes_the_partial_copy() {
    let cluster = fetching_slowly(Cluster::with_controllers(1, 2));
    let partition =
        cluster.create_one(topic_on("t", &[A]).with(THROTTLED, "*").with("min.insync.replicas", 2));
    limit_fetches(&cluster, B, 1);
    let values = fill(&cluster, &partition);
    reassign(&cluster, &partition, Some(&[B]), 0);
    cluster.eventually("the copy has begun", || {
        ensure!(!cluster.node(B).stored(&partition)?.is_empty());
        Ok(())
    });
    let values = [values, fill(&cluster, &partition)].concat();

    assert_eq!(reassign(&cluster, &partition, None, 0), ErrorCode::NONE);
    assert_eq!(settled(&cluster, &partition, 1), [A]);
    assert!(adding(&cluster).is_empty());
    assert_eq!(cluster.values(&partition), values);
}

#[test]
fn a_replica_that_is_removed_and_added_again_while_frozen_catches_up() {
    let mut cluster = Cluster::with_controllers(1, 2).start();
    let partition = cluster.create_one(topic_on("t", &[A, B]));
    let before = fill(&cluster, &partition);
    cluster.pause(B);
    reassign(&cluster, &partition, Some(&[A]), 1);
    let meanwhile = fill(&cluster, &partition);
    reassign(&cluster, &partition, Some(&[B]), 1);
    cluster.resume(B);
    assert_eq!(settled(&cluster, &partition, 1), [B]);
    assert_eq!(cluster.values(&partition), [before, meanwhile].concat());
}

#[test]
fn the_replication_factor_goes_from_1_to_3_to_2_under_load() {
    let cluster = Cluster::of(3).start();
    let partitions = cluster.create(topic("load", 3, 1));
    let load = Load::start(&cluster, &partitions);
    for count in [3, 2] {
        assert_eq!(finish(&cluster, factor(&partitions[0], count)).done, 3);
        partitions.iter().for_each(|partition| _ = settled(&cluster, partition, count as usize));
        load.wait_for_progress(&cluster);
    }
    load.finish(&cluster);
    partitions.iter().for_each(|partition| cluster.wait_for_equal_replicas(partition));
}

#[test]
fn a_drain_empties_a_broker_and_a_rebalance_fills_it_again() {
    let cluster = Cluster::with_controllers(1, 4).start();
    let partitions = cluster.create(topic("load", 4, 2));
    cluster.commit("readers", &partitions[0], 7);
    let load = Load::start(&cluster, &partitions);
    let everything = || {
        let described = cluster.connect().metadata(&["load", "__consumer_offsets"]).unwrap().topics;
        described
            .into_iter()
            .flat_map(|topic| topic.partitions)
            .flat_map(|it| it.replica_nodes)
            .collect::<Vec<_>>()
    };
    let held_by = |id| everything().into_iter().filter(|replica| *replica == id).count();

    let status = finish(&cluster, only(PlanChange::Drain(vec![D])));
    assert_eq!((status.draining[0].id, status.draining[0].replicas), (D, 0));
    cluster.eventually("the broker is empty", || {
        ensure!(held_by(D) == 0 && partitions.iter().all(|it| !cluster.node(D).folder_of(it).exists()));
        Ok(())
    });
    let refused = cluster.connect().call(0, &only(PlanChange::Drain(vec![C]))).unwrap();
    assert!(refused.error_message.unwrap().contains("__consumer_offsets"));
    load.wait_for_progress(&cluster);

    plan(&cluster, only(PlanChange::Undrain(vec![D])));
    finish(&cluster, only(PlanChange::Rebalance));
    cluster.eventually("17 replicas are spread over 4 brokers", || {
        let held = [A, B, C, D].map(held_by);
        ensure!(held.iter().all(|count| (4..=5).contains(count)), "{held:?}");
        Ok(())
    });
    load.wait_for_progress(&cluster);
    load.finish(&cluster);
    assert_eq!(cluster.committed("readers", &partitions[0]).0, 7);
}

#[test]
fn a_plan_keeps_its_cap_and_rate_across_a_controller_failover() {
    let mut cluster = fetching_slowly(Cluster::with_controllers(3, 2));
    let partitions = cluster.create(topic("t", 4, 1));
    let values: Vec<_> = partitions.iter().map(|partition| fill(&cluster, partition)).collect();
    plan(
        &cluster,
        PlanRequest { max_moves: Some(1), bytes_per_second: Some(1), ..factor(&partitions[0], 2) },
    );
    cluster.eventually("a move has begun", || {
        ensure!(adding(&cluster).len() == 1);
        Ok(())
    });

    cluster.kill(cluster.active_controller());
    let status = plan(&cluster, PlanRequest::default());
    assert_eq!((status.done, status.running, status.waiting, status.bytes_per_second), (0, 1, 3, 1));

    assert_eq!(finish(&cluster, PlanRequest { bytes_per_second: Some(0), ..Default::default() }).done, 4);
    for (partition, values) in partitions.iter().zip(values) {
        settled(&cluster, partition, 2);
        cluster.wait_for_equal_replicas(partition);
        assert_eq!(cluster.values(partition), values);
    }
}

#[test]
fn the_controller_says_whether_a_node_may_stop_and_why_not() {
    let mut cluster = Cluster::with_controllers(3, 3).start();
    cluster.create(topic("safe", 1, 3).with("min.insync.replicas", 2));
    cluster.create(topic_on("lone", &[C]));
    let expect = |cluster: &Cluster, node, verdict, blocker: &str| {
        cluster.eventually(&format!("node {node} is told {verdict:?}"), || {
            let answer = cluster.connect().call(0, &MayStopRequest { node })?;
            ensure!(
                answer.verdict == verdict && answer.blocker.as_deref().unwrap_or("").contains(blocker),
                "{answer:?}"
            );
            Ok(())
        });
    };
    expect(&cluster, A, Verdict::Yes, "");
    expect(&cluster, C, Verdict::Never, "lone-0");
    cluster.stop(B);
    expect(&cluster, A, Verdict::NotYet, "broker 1 is not up");
    cluster.start(B);
    expect(&cluster, A, Verdict::Yes, "");

    let voter = cluster.active_controller();
    cluster.kill(voter);
    expect(&cluster, A, Verdict::NotYet, &format!("voter {voter} does not answer"));
}

#[test]
fn a_metadata_version_that_no_node_reads_is_refused() {
    let cluster = Cluster::of(1).start();
    let answer = cluster.connect().call(0, &RaiseVersionRequest { version: 999 }).unwrap();
    assert_eq!((answer.error_code, answer.version), (ErrorCode::FEATURE_UPDATE_FAILED, 1));
}
