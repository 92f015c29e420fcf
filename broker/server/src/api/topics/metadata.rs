use std::collections::BTreeSet;

use klamm_metadata::{Partition, Topic};
use klamm_protocol::messages::metadata::{
    self, MetadataRequest, MetadataResponse, PartitionResponse, TopicRequest, TopicResponse,
};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, TopicId, is_internal_topic};

use crate::api::Context;
use crate::api::cluster_view::{ALL_CLUSTER_OPERATIONS, ALL_TOPIC_OPERATIONS, ClusterView, missing_topic};
use crate::auto_create;

pub async fn handle(cx: &Context<'_>, request: MetadataRequest) -> MetadataResponse {
    let view = ClusterView { image: &cx.broker.image(), listener: &cx.client.listener };
    let mut response = describe(view, &request, cx.version(), cx.broker.host.random.number());
    for listed in response.brokers.iter_mut().filter(|_| cx.client.is_broker) {
        listed.broker_pass =
            view.image.broker(listed.node_id).map(|it| it.registration.incarnation).unwrap_or_default();
    }
    if request.allow_auto_topic_creation && cx.broker.settings.topics.auto_create {
        let unknown =
            response.topics.iter().filter(|it| it.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        auto_create::request(cx.broker, unknown.filter_map(|topic| topic.name.as_deref()));
    }
    response
}

fn describe(view: ClusterView, request: &MetadataRequest, version: i16, random: u64) -> MetadataResponse {
    let mut topics = match request.topics.as_deref() {
        // Version 0 has no null, so it asks for all topics by naming none.
        Some(wanted) if version > 0 || !wanted.is_empty() => match look_up(view, wanted, version) {
            Some(topics) => topics,
            None => return invalid(wanted),
        },
        _ => view.image.topics().map(|topic| describe_topic(view, topic, version)).collect(),
    };
    if request.include_topic_authorized_operations {
        for topic in topics.iter_mut().filter(|topic| topic.name.is_some()) {
            topic.topic_authorized_operations = ALL_TOPIC_OPERATIONS;
        }
    }
    let brokers =
        view.brokers().filter(|(broker, _)| !broker.fenced).map(|(broker, endpoint)| metadata::Broker {
            node_id: broker.id(),
            host: endpoint.host.clone(),
            port: endpoint.port.into(),
            rack: broker.rack().map(str::to_owned),
            ..Default::default()
        });
    let mut response = MetadataResponse {
        brokers: brokers.collect(),
        cluster_id: Some(view.image.cluster_id().to_string()),
        controller_id: view.controller(random),
        topics,
        ..Default::default()
    };
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = ALL_CLUSTER_OPERATIONS;
    }
    response
}

/// Answers for each topic once, or gives `None` if the request is invalid. As in Kafka, a request with any
/// id is answered by id alone.
fn look_up(view: ClusterView, wanted: &[TopicRequest], version: i16) -> Option<Vec<TopicResponse>> {
    let ids: BTreeSet<_> = wanted.iter().filter_map(|topic| topic.topic_id.known()).collect();
    if ids.is_empty() {
        let names: BTreeSet<_> = wanted.iter().map(|topic| topic.name.as_deref()).collect::<Option<_>>()?;
        let by_name = |name| match view.image.topic_named(name) {
            Some(topic) => describe_topic(view, topic, version),
            None => refuse(missing_topic(name), Some(name), TopicId::ZERO),
        };
        return Some(names.into_iter().map(by_name).collect());
    }
    let by_id = |id| match view.image.topic(id) {
        Some(topic) => describe_topic(view, topic, version),
        None => refuse(ErrorCode::UNKNOWN_TOPIC_ID, None, id),
    };
    (version >= 12).then(|| ids.into_iter().map(by_id).collect())
}

fn invalid(wanted: &[TopicRequest]) -> MetadataResponse {
    let error_code = ErrorCode::INVALID_REQUEST;
    let topics = wanted.iter().map(|it| refuse(error_code, it.name.as_deref().or(Some("")), it.topic_id));
    MetadataResponse { error_code, topics: topics.collect(), ..Default::default() }
}

fn refuse(error_code: ErrorCode, name: Option<&str>, topic_id: TopicId) -> TopicResponse {
    let is_internal = name.is_some_and(is_internal_topic);
    TopicResponse { error_code, name: name.map(str::to_owned), topic_id, is_internal, ..Default::default() }
}

fn describe_topic(view: ClusterView, topic: &Topic, version: i16) -> TopicResponse {
    let partitions = topic.partitions().map(|(index, it)| describe_partition(view, index, it, version));
    TopicResponse {
        name: Some(topic.name.to_string()),
        topic_id: topic.id,
        is_internal: is_internal_topic(&topic.name),
        partitions: partitions.collect(),
        ..Default::default()
    }
}

fn describe_partition(
    view: ClusterView,
    partition_index: PartitionIndex,
    partition: &Partition,
    version: i16,
) -> PartitionResponse {
    let (mut replica_nodes, mut isr_nodes) = (partition.replicas.clone(), partition.isr.clone());
    if version == 0 {
        // The oldest clients fail on a replica that is not in the list of brokers.
        replica_nodes.retain(|id| view.is_reachable(*id));
        isr_nodes.retain(|id| view.is_reachable(*id));
    }
    let leader = partition.leader.filter(|id| view.is_reachable(*id));
    let error_code = match (leader, partition.leader) {
        (Some(_), _) if replica_nodes.len() < partition.replicas.len() => ErrorCode::REPLICA_NOT_AVAILABLE,
        (Some(_), _) => ErrorCode::NONE,
        (None, Some(id)) if version >= 6 && view.image.broker(id).is_some_and(|broker| !broker.fenced) => {
            ErrorCode::LISTENER_NOT_FOUND
        }
        (None, _) => ErrorCode::LEADER_NOT_AVAILABLE,
    };
    PartitionResponse {
        error_code,
        partition_index,
        leader_id: leader.unwrap_or(NodeId::NONE),
        leader_epoch: partition.leader_epoch,
        replica_nodes,
        isr_nodes,
        offline_replicas: view.offline_replicas(partition),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::fixture::{self, ORDERS};

    fn named(name: &str) -> TopicRequest {
        TopicRequest { name: Some(name.into()), topic_id: TopicId::ZERO }
    }

    fn ask(version: i16, topics: Option<Vec<TopicRequest>>) -> MetadataResponse {
        describe(
            fixture::view(&fixture::image()),
            &MetadataRequest { topics, ..Default::default() },
            version,
            1,
        )
    }

    fn outcomes(response: &MetadataResponse) -> Vec<(Option<&str>, i16)> {
        response.topics.iter().map(|topic| (topic.name.as_deref(), topic.error_code.0)).collect()
    }

    #[test]
    fn all_topics_is_an_empty_list_in_version_0_and_null_later() {
        let counts = [ask(0, Some(vec![])), ask(1, Some(vec![])), ask(1, None)].map(|it| it.topics.len());
        assert_eq!(counts, [3, 0, 3]);
    }

    #[test]
    fn only_reachable_brokers_are_listed_and_the_controller_is_one_that_stays() {
        let response = ask(13, None);
        assert_eq!(response.brokers.iter().map(|it| &*it.host).collect::<Vec<_>>(), ["host-1", "host-4"]);
        assert_eq!(response.controller_id, NodeId(1));
    }

    #[test]
    fn each_name_is_answered_once() {
        let response = ask(13, Some(["orders", "new", "a b"].repeat(1000).into_iter().map(named).collect()));
        assert_eq!(outcomes(&response), [(Some("a b"), 17), (Some("new"), 3), (Some("orders"), 0)]);
    }

    #[test]
    fn ids_are_looked_up_from_version_12() {
        let by_id = |topic_id| TopicRequest { name: None, topic_id };
        let wanted = vec![by_id(ORDERS), named("users"), by_id(TopicId([9; 16]))];
        assert_eq!(outcomes(&ask(12, Some(wanted.clone()))), [(Some("orders"), 0), (None, 100)]);
        assert_eq!(outcomes(&ask(11, Some(wanted))), [(Some(""), 42), (Some("users"), 42), (Some(""), 42)]);
        assert_eq!(outcomes(&ask(12, Some(vec![by_id(TopicId::ZERO)]))), [(Some(""), 42)]);
    }

    #[test]
    fn a_partition_says_why_its_leader_cannot_be_reached() {
        for (version, want) in [
            (0, [(9, 1, 1), (5, -1, 1), (5, -1, 1)]),
            (5, [(0, 1, 3), (5, -1, 3), (5, -1, 3)]),
            (6, [(0, 1, 3), (5, -1, 3), (72, -1, 3)]),
        ] {
            let partitions = ask(version, Some(vec![named("orders")])).topics.remove(0).partitions;
            let got = partitions.iter().map(|it| (it.error_code.0, it.leader_id.0, it.replica_nodes.len()));
            assert_eq!(got.collect::<Vec<_>>(), want, "version {version}");
            assert_eq!(partitions[0].offline_replicas, [NodeId(2), NodeId(3)]);
        }
    }
}
