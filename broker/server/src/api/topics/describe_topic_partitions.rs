use std::collections::BTreeSet;

use klamm_metadata::Partition;
use klamm_protocol::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse, PartitionResponse, TopicResponse,
};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, is_internal_topic};

use crate::api::Context;
use crate::api::cluster_view::{ALL_TOPIC_OPERATIONS, ClusterView, missing_topic};

pub async fn handle(
    cx: &Context<'_>,
    request: DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let view = ClusterView { image: &cx.broker.image(), listener: &cx.client.listener };
    describe(view, &request, cx.broker.settings.topics.max_described_partitions)
}

fn describe(
    view: ClusterView,
    request: &DescribeTopicPartitionsRequest,
    limit: usize,
) -> DescribeTopicPartitionsResponse {
    let named: BTreeSet<_> = request.topics.iter().map(|topic| &*topic.name).collect();
    let start = request.cursor.as_ref().map(|cursor| (&*cursor.topic_name, cursor.partition_index));
    if start.is_some_and(|(topic, index)| index.0 < 0 || !(named.is_empty() || named.contains(topic))) {
        let topics = named.into_iter().map(|name| refuse(name, ErrorCode::INVALID_REQUEST)).collect();
        return DescribeTopicPartitionsResponse { topics, ..Default::default() };
    }
    let start = start.unwrap_or_default();
    let limit = usize::try_from(request.response_partition_limit).unwrap_or(0).min(limit).max(1);
    if named.is_empty() {
        page(view, view.image.topics().map(|topic| &*topic.name), start, limit)
    } else {
        page(view, named.into_iter(), start, limit)
    }
}

/// Up to `room` partitions of the sorted `names`, from the given topic and partition on.
fn page<'a>(
    view: ClusterView,
    names: impl Iterator<Item = &'a str>,
    (first_topic, first_index): (&str, PartitionIndex),
    mut room: usize,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    let cursor = |name: &str, partition_index| Cursor { topic_name: name.to_owned(), partition_index };
    for name in names.skip_while(|name| *name < first_topic) {
        if room == 0 {
            response.next_cursor = Some(cursor(name, PartitionIndex(0)));
            break;
        }
        let Some(topic) = view.image.topic_named(name) else {
            let refusal = refuse(name, missing_topic(name));
            response
                .topics
                .push(TopicResponse { topic_authorized_operations: ALL_TOPIC_OPERATIONS, ..refusal });
            continue;
        };
        let mut rest =
            topic.partitions().skip_while(|(index, _)| name == first_topic && *index < first_index);
        let partitions: Vec<_> =
            rest.by_ref().take(room).map(|(index, it)| describe_partition(view, index, it)).collect();
        room -= partitions.len();
        response.topics.push(TopicResponse {
            error_code: ErrorCode::NONE,
            name: Some(name.to_owned()),
            topic_id: topic.id,
            is_internal: is_internal_topic(name),
            partitions,
            topic_authorized_operations: ALL_TOPIC_OPERATIONS,
        });
        if let Some((index, _)) = rest.next() {
            response.next_cursor = Some(cursor(name, index));
            break;
        }
    }
    response
}

fn refuse(name: &str, error_code: ErrorCode) -> TopicResponse {
    let is_internal = is_internal_topic(name);
    TopicResponse { error_code, name: Some(name.to_owned()), is_internal, ..Default::default() }
}

fn describe_partition(
    view: ClusterView,
    partition_index: PartitionIndex,
    partition: &Partition,
) -> PartitionResponse {
    PartitionResponse {
        error_code: ErrorCode::NONE,
        partition_index,
        leader_id: partition.leader.filter(|id| view.is_reachable(*id)).unwrap_or(NodeId::NONE),
        leader_epoch: partition.leader_epoch,
        replica_nodes: partition.replicas.clone(),
        isr_nodes: partition.isr.clone(),
        eligible_leader_replicas: Some(partition.elr.clone()),
        last_known_elr: Some(partition.last_known_elr.clone()),
        offline_replicas: view.offline_replicas(partition),
    }
}

#[cfg(test)]
mod tests {
    use klamm_protocol::messages::describe_topic_partitions::TopicRequest;

    use super::*;
    use crate::api::fixture;

    /// Each page as text, following the cursor to the end. The broker's own limit is 4.
    fn pages(names: &[&str], response_partition_limit: i32, start: Option<(&str, i32)>) -> Vec<String> {
        let topics = names.iter().map(|name| TopicRequest { name: name.to_string() }).collect();
        let cursor = start
            .map(|(name, index)| Cursor { topic_name: name.into(), partition_index: PartitionIndex(index) });
        let mut request = DescribeTopicPartitionsRequest { topics, response_partition_limit, cursor };
        let mut pages = Vec::new();
        loop {
            let response = describe(fixture::view(&fixture::image()), &request, 4);
            let topics = response.topics.into_iter().map(|topic| {
                let indexes: Vec<_> = topic.partitions.iter().map(|it| it.partition_index.0).collect();
                match topic.error_code.0 {
                    0 => format!("{}{indexes:?}", topic.name.unwrap()),
                    code => format!("{}!{code}", topic.name.unwrap()),
                }
            });
            pages.push(topics.collect::<Vec<_>>().join(" "));
            request.cursor = response.next_cursor;
            if request.cursor.is_none() {
                return pages;
            }
        }
    }

    #[test]
    fn pages_cover_every_partition_once() {
        assert_eq!(pages(&[], 3, None), ["audit[0] orders[0, 1]", "orders[2] users[0]"]);
        assert_eq!(pages(&[], 2000, None), ["audit[0] orders[0, 1, 2]", "users[0]"]);
        assert_eq!(pages(&["orders"], -1, None), ["orders[0]", "orders[1]", "orders[2]"]);
    }

    #[test]
    fn names_are_sorted_and_answered_once() {
        assert_eq!(pages(&["users", "new", "users", "a b"], 9, None), ["a b!17 new!3 users[0]"]);
    }

    #[test]
    fn a_cursor_must_lie_within_the_request() {
        assert_eq!(pages(&["orders"], 9, Some(("users", 0))), ["orders!42"]);
        assert_eq!(pages(&["orders"], 9, Some(("orders", -1))), ["orders!42"]);
        assert_eq!(pages(&["orders"], 9, Some(("orders", i32::MAX))), ["orders[]"]);
        assert_eq!(pages(&[], 9, Some(("since-deleted", 5))), ["users[0]"]);
    }
}
