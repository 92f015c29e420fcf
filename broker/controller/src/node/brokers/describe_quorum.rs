//! DescribeQuorum, which shows the Raft log as Kafka's tools expect it: as the one partition of a topic.

use klamm_metadata::RAFT_LOG_NAME;
use klamm_metadata::decide::Observer;
use klamm_protocol::messages::describe_quorum::{
    self, DescribeQuorumRequest, DescribeQuorumResponse, PartitionResponse, ReplicaState, TopicResponse,
};
use klamm_protocol::{ErrorCode, LeaderEpoch, MetadataOffset, PartitionIndex, Timestamp};
use klamm_quorum::Member;

use crate::node::{Active, Node};

pub(super) fn answer(
    node: &Node,
    active: &Active,
    request: &DescribeQuorumRequest,
) -> DescribeQuorumResponse {
    let asks_for_the_log = matches!(&request.topics[..], [topic]
        if topic.topic_name == RAFT_LOG_NAME
            && topic.partitions.iter().map(|it| it.partition_index).eq([PartitionIndex(0)]));
    if !asks_for_the_log {
        let refused = |asked: &describe_quorum::PartitionRequest| PartitionResponse {
            partition_index: asked.partition_index,
            error_code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            error_message: Some(format!("Only partition 0 of {RAFT_LOG_NAME} has a quorum.")),
            ..Default::default()
        };
        let topics = request.topics.iter().map(|topic| TopicResponse {
            topic_name: topic.topic_name.clone(),
            partitions: topic.partitions.iter().map(refused).collect(),
        });
        return DescribeQuorumResponse { topics: topics.collect(), ..Default::default() };
    }
    let status = node.quorum.status().borrow().clone();
    let end = |last: Option<MetadataOffset>| last.map_or(MetadataOffset::NONE, MetadataOffset::next);
    let state = |member: &Member| {
        let heard =
            if member.node_id == node.id() { Some(node.host.clock.wall()) } else { member.last_heard };
        ReplicaState {
            replica_id: member.node_id,
            replica_directory_id: member.disk_id,
            log_end_offset: end(member.matched),
            last_fetch_timestamp: heard.unwrap_or(Timestamp::NONE),
            last_caught_up_timestamp: heard
                .filter(|_| member.matched >= status.committed)
                .unwrap_or(Timestamp::NONE),
        }
    };
    let is_member = |id| status.voters.iter().chain(&status.learners).any(|member| member.node_id == id);
    let brokers = active.observers().into_iter().filter(|broker| !is_member(broker.id));
    let brokers = brokers.map(|broker| observer_state(node, &broker, end(status.committed)));
    let partition = PartitionResponse {
        leader_id: node.id(),
        leader_epoch: LeaderEpoch(i32::try_from(status.term.0).unwrap_or(i32::MAX)),
        high_watermark: end(status.committed),
        current_voters: status.voters.iter().map(state).collect(),
        observers: status.learners.iter().map(state).chain(brokers).collect(),
        ..Default::default()
    };
    let nodes = status.voters.iter().map(|Member { node_id, address, .. }| {
        let name = node.config.listener_name.clone();
        let listener = describe_quorum::Listener { name, host: address.host.clone(), port: address.port };
        describe_quorum::Node { node_id: *node_id, listeners: vec![listener] }
    });
    DescribeQuorumResponse {
        topics: vec![TopicResponse { topic_name: RAFT_LOG_NAME.to_owned(), partitions: vec![partition] }],
        nodes: nodes.collect(),
        ..Default::default()
    }
}

/// A broker holds no Raft log, so it is shown at the entry that it needs next.
fn observer_state(node: &Node, broker: &Observer, log_end: MetadataOffset) -> ReplicaState {
    let committed = node.committed.borrow();
    let caught_up = broker.applied >= committed.image.offset();
    let next = if caught_up { Some(log_end) } else { committed.entry_after(broker.applied) };
    let heard = Timestamp(node.host.clock.wall().0 - i64::try_from(broker.silence.as_millis()).unwrap_or(0));
    ReplicaState {
        replica_id: broker.id,
        replica_directory_id: broker.disk,
        log_end_offset: next.unwrap_or(MetadataOffset::NONE),
        last_fetch_timestamp: heard,
        last_caught_up_timestamp: if caught_up { heard } else { Timestamp::NONE },
    }
}
