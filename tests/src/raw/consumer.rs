//! A member of the consumer group protocol, heartbeat by heartbeat.

use klamm_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

/// A join. With [`follow`] it becomes the member's next heartbeat, which also says everything.
pub fn consumer_join(group: &str, member: &str, topics: &[&str]) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest {
        group_id: group.to_owned(),
        member_id: member.to_owned(),
        rebalance_timeout_ms: 600_000,
        subscribed_topic_names: Some(topics.iter().map(|topic| topic.to_string()).collect()),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    }
}

/// Takes the answer's epoch, and owns exactly what it assigns.
pub fn follow(member: &mut ConsumerGroupHeartbeatRequest, answer: &ConsumerGroupHeartbeatResponse) {
    if answer.error_code.is_error() {
        return;
    }
    member.member_id = answer.member_id.clone().unwrap_or_default();
    member.member_epoch = answer.member_epoch;
    if let Some(assignment) = &answer.assignment {
        member.topic_partitions = Some(assignment.topic_partitions.clone());
    }
}
