//! Real controllers and links, with real Raft and real files, around brokers that hold no logs.

mod nodes;
mod upgrade;

use std::time::Duration;

use klamm_controller::{CallError, IsrChange, LinkError};
use klamm_metadata::Image;
use klamm_protocol::messages::create_topics::{ConfigRequest, CreateTopicsRequest, TopicRequest};
use klamm_protocol::messages::delete_topics::DeleteTopicsRequest;
use klamm_protocol::messages::describe_quorum::{self, DescribeQuorumRequest};
use klamm_protocol::messages::list_groups::ListGroupsRequest;
use klamm_protocol::{ClusterId, DiskId, ErrorCode, NodeId, TopicId};
use klamm_rpc::admin;
use nodes::{Cluster, Disk, Node, eventually};
use tonic::Code;

const PATIENCE: Duration = Duration::from_secs(60);

fn creation(name: &str, num_partitions: i32, replication_factor: i16) -> CreateTopicsRequest {
    let configs = vec![ConfigRequest { name: "min.insync.replicas".into(), value: Some("2".into()) }];
    let topic =
        TopicRequest { name: name.into(), num_partitions, replication_factor, configs, ..Default::default() };
    CreateTopicsRequest { topics: vec![topic], ..Default::default() }
}

async fn create(node: &Node, name: &str, partitions: i32, factor: i16) -> TopicId {
    let response =
        node.link.forward(&creation(name, partitions, factor), 7, PATIENCE).await.expect("an answer");
    assert_eq!(response.topics[0].error_message, None);
    response.topics[0].topic_id
}

fn has_left(image: &Image, id: i32) -> bool {
    image
        .partitions()
        .all(|(_, partition)| partition.leader.is_some() && !partition.isr.contains(&NodeId(id)))
}

#[tokio::test]
async fn a_topic_is_on_every_broker_when_its_creation_is_answered() {
    let mut cluster = Cluster::of(3).await;
    // The voter list does not name this one.
    cluster.start(4);
    cluster.settle().await;
    for (id, node) in &cluster.nodes {
        let topic = create(node, &format!("t{id}"), 500, 3).await;
        assert!(cluster.nodes.values().all(|node| node.image().topic(topic).is_some()));
    }

    let link = &cluster.nodes[&4].link;
    let log = describe_quorum::TopicRequest {
        topic_name: "__cluster_metadata".into(),
        partitions: vec![Default::default()],
    };
    let quorum = link.forward(&DescribeQuorumRequest { topics: vec![log] }, 2, PATIENCE).await.unwrap();
    let quorum = &quorum.topics[0].partitions[0];
    assert_eq!((Some(quorum.leader_id), quorum.current_voters.len()), (link.controller(), 3));
    let unserved = link.forward(&ListGroupsRequest::default(), 0, PATIENCE).await;
    assert_eq!(unserved.map_err(|error| error.code()), Err(ErrorCode::UNSUPPORTED_VERSION));
    let huge = CreateTopicsRequest {
        topics: vec![creation(&"x".repeat(30_000), 1, 1).topics.remove(0); 100],
        ..Default::default()
    };
    assert_eq!(
        link.forward(&huge, 7, PATIENCE).await.map_err(|error| error.code()),
        Err(ErrorCode::INVALID_REQUEST)
    );
}

#[tokio::test]
async fn the_cluster_outlives_its_active_controller_and_takes_it_back() {
    let mut cluster = Cluster::of(3).await;
    create(cluster.any(), "t", 6, 3).await;
    let doomed = create(cluster.any(), "doomed", 1, 3).await;
    let first_ids = cluster.any().link.allocate_producer_ids().await.unwrap();

    let lost = cluster.active().await;
    cluster.kill(lost);
    cluster.until("the killed controller leads nothing", |image| has_left(image, lost)).await;
    let link = cluster.any().link.clone();
    let deletion =
        DeleteTopicsRequest { topic_names: vec!["doomed".into()], timeout_ms: 1000, ..Default::default() };
    assert_eq!(link.forward(&deletion, 5, PATIENCE).await.unwrap().responses[0].error_code, ErrorCode::NONE);
    // Enough entries that the log which the lost node needs gives way to a snapshot.
    for _ in 0..50 {
        assert!(link.allocate_producer_ids().await.unwrap().start >= first_ids.end);
    }

    cluster.start(lost);
    cluster.settle().await;
    let back = &cluster.nodes[&lost];
    assert_eq!(back.seen.lock().deleted, [doomed]);
    eventually("its controller has caught up", || (back.controller.image() == back.image()).then_some(()))
        .await;

    let image = back.image();
    for (id, node) in &cluster.nodes {
        let led = image.partitions().filter(|(_, partition)| partition.leader == Some(NodeId(*id)));
        let changes = Vec::from_iter(led.map(|(partition, state)| IsrChange {
            partition,
            leader_epoch: state.leader_epoch,
            partition_epoch: state.partition_epoch,
            isr: image.brokers().map(|broker| (broker.id(), broker.epoch)).collect(),
        }));
        let committed = Vec::from_iter(changes.iter().map(|change| Ok(change.partition_epoch.next())));
        assert_eq!(node.link.change_isrs(changes.clone()).await, Ok(committed));
        let outdated = vec![Err(ErrorCode::INVALID_UPDATE_VERSION); changes.len()];
        assert_eq!(node.link.change_isrs(changes).await, Ok(outdated));
    }
    cluster.until("every replica is in sync", |image| image.health() == Default::default()).await;
}

#[tokio::test]
async fn a_frozen_node_loses_its_partitions_and_comes_back_as_the_same_broker() {
    for is_controller in [true, false] {
        let mut cluster = Cluster::of(3).await;
        create(cluster.any(), "t", 6, 3).await;
        let active = cluster.active().await;
        let id = if is_controller { active } else { active % 3 + 1 };
        let node = cluster.nodes.remove(&id).unwrap();
        let (epoch, frozen) = (node.seen.lock().epoch, node.freeze());
        cluster.until("the frozen node leads nothing", |image| has_left(image, id)).await;

        drop(frozen);
        let offset = cluster.any().image().offset();
        cluster.nodes.insert(id, node);
        cluster.until("the thawed node has caught up", |image| image.offset() >= offset).await;
        cluster.settle().await;
        assert_eq!(cluster.nodes[&id].seen.lock().epoch, epoch);
    }
}

#[tokio::test]
async fn after_every_node_was_killed_the_longest_logs_lead() {
    let mut cluster = Cluster::of(3).await;
    let topic = create(cluster.any(), "t", 6, 3).await;
    for _ in 0..30 {
        cluster.any().link.allocate_producer_ids().await.unwrap();
    }
    let cluster_id = cluster.any().image().cluster_id();
    cluster.nodes.clear();

    (1..=3).for_each(|id| cluster.start(id));
    cluster.settle().await;
    cluster.until("every partition has a leader", |image| image.health().offline.count == 0).await;
    let image = cluster.any().image();
    assert_eq!(
        (image.cluster_id(), image.topic(topic).map(|topic| topic.partition_count())),
        (cluster_id, Some(6))
    );
    // Whichever two were last known, node 1 has the shortest log.
    assert!(image.partitions().all(|(_, partition)| partition.leader != Some(NodeId(1))));
    assert!(cluster.nodes.values().map(|node| node.controller.status().unclean_elections).sum::<u64>() >= 6);
    assert_eq!(cluster.any().link.allocate_producer_ids().await.map(|ids| ids.start >= 30_000), Ok(true));
}

#[tokio::test]
async fn one_node_counts_a_possible_loss_only_after_a_kill() {
    let mut cluster = Cluster::of(1).await;
    create(cluster.any(), "t", 2, 1).await;
    for (clean, unclean_elections) in [(true, 0), (false, 2)] {
        if clean {
            cluster.stop(1).await
        } else {
            cluster.kill(1)
        }
        cluster.start(1);
        cluster.settle().await;
        assert_eq!(cluster.any().image().health().offline.count, 0);
        assert_eq!(cluster.any().controller.status().unclean_elections, unclean_elections);
    }
}

#[tokio::test]
async fn a_node_that_stops_hands_everything_over_first() {
    let mut cluster = Cluster::of(3).await;
    create(cluster.any(), "t", 6, 3).await;
    let leaving = cluster.active().await;
    cluster.stop(leaving).await;
    assert!(cluster.nodes.values().all(|node| has_left(&node.image(), leaving)));
    create(cluster.any(), "after", 1, 2).await;

    // With no quorum, calls and the stop still end.
    cluster.kill(*cluster.nodes.keys().next().unwrap());
    let last = cluster.any();
    let request = creation("never", 1, 1);
    assert_eq!(last.link.forward(&request, 7, Duration::from_millis(100)).await, Err(CallError::TimedOut));
    last.controller.stop().await;
}

#[tokio::test]
async fn a_stranger_is_refused_and_a_wiped_node_is_not() {
    let mut cluster = Cluster::of(1).await;
    cluster.start(2);
    cluster.settle().await;
    let foreign = Disk { id: DiskId([1; 16]), cluster_id: Some(ClusterId([9; 16])), clean_epoch: None };
    let second = Disk { id: DiskId([2; 16]), ..Disk::default() };
    let epoch = cluster.nodes[&2].seen.lock().epoch;
    for (id, disk, want) in [
        (3, foreign, ErrorCode::INCONSISTENT_CLUSTER_ID),
        (2, second, ErrorCode::DUPLICATE_BROKER_REGISTRATION),
    ] {
        let stranger = cluster.launch(id, "stranger", disk, 1000);
        let failure = eventually("the stranger is refused", || stranger.seen.lock().failure.clone()).await;
        assert!(matches!(&failure, LinkError::Refused(refusal) if refusal.code == want), "{failure}");
    }
    assert_eq!(cluster.any().image().broker(NodeId(2)).map(|broker| broker.epoch), Some(epoch));

    cluster.kill(2);
    cluster.disks.remove(&2);
    cluster.start(2);
    cluster.settle().await;
}

#[tokio::test]
async fn the_operator_reads_and_writes_through_the_active_controller() {
    let mut cluster = Cluster::of(3).await;
    let active = cluster.active().await;
    let (mut operator, follower) = (cluster.admin(active), active % 3 + 1);
    let refusal =
        cluster.admin(follower).describe_cluster(admin::DescribeClusterRequest {}).await.unwrap_err();
    assert_eq!(refusal.code(), Code::Unavailable);

    let topic = |name: &str, factor, minimum: &str| admin::CreateTopicRequest {
        name: name.into(),
        partitions: 2,
        replication_factor: Some(factor),
        settings: [("min.insync.replicas".into(), minimum.into())].into(),
    };
    let created = operator.create_topic(topic("t", 3, "3")).await.unwrap().into_inner();
    for (request, want) in [
        (topic("t", 3, "3"), Code::AlreadyExists),
        (topic("u", 4, "3"), Code::FailedPrecondition),
        (topic("u", 0, "3"), Code::InvalidArgument),
        (topic("u", 3, "many"), Code::InvalidArgument),
    ] {
        assert_eq!(operator.create_topic(request).await.unwrap_err().code(), want);
    }
    let names = vec!["t".into(), "u".into()];
    let described =
        operator.describe_topics(admin::DescribeTopicsRequest { names }).await.unwrap().into_inner();
    assert_eq!((created.partitions, created.replication_factor, created.settings.len()), (2, 3, 1));
    assert_eq!(described.topics, [created]);

    cluster.kill(follower);
    cluster.until("the killed follower leads nothing", |image| has_left(image, follower)).await;
    let state =
        cluster.admin(cluster.active().await).describe_cluster(admin::DescribeClusterRequest {}).await;
    let state = state.unwrap().into_inner();
    assert_eq!(state.voters, [1, 2, 3]);
    assert_eq!(Vec::from_iter(state.brokers.iter().filter(|it| it.fenced).map(|it| it.id)), [follower]);
    let two = Some(admin::PartitionCount { count: 2, example: "t-0".into() });
    assert_eq!(
        [state.offline, state.under_replicated, state.under_minimum],
        [Some(Default::default()), two.clone(), two]
    );
}
