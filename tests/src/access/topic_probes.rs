//! Requests about topics and their records.

use klamm_protocol::messages::*;
use klamm_protocol::{LeaderEpoch, NodeId, Offset, PartitionIndex};

use super::Exposure::{BrokersOnly, Censored};
use super::{Probe, Scene};
use crate::raw::{Acks, Batch, LATEST, Partition, topic};

pub fn all(scene: &Scene) -> Vec<Probe> {
    records(scene).into_iter().chain(views(scene)).chain(changes(scene)).collect()
}

/// One request for all four partitions, from one for each.
fn merged<R, T>(scene: &Scene, one: impl Fn(&Partition) -> R, list: impl Fn(&mut R) -> &mut Vec<T>) -> R {
    let mut whole = one(&scene.partitions[0]);
    scene.partitions[1..].iter().for_each(|it| list(&mut whole).append(list(&mut one(it))));
    whole
}

fn records(scene: &Scene) -> Vec<Probe> {
    let batch = Batch::of(&["x"]).bytes();
    let mut follow = scene.partitions[2].fetch(Offset(0));
    (follow.replica_id, follow.replica_state.replica_id) = (NodeId(77), NodeId(77));
    let trimmed = scene.partitions.iter().map(|it| delete_records::TopicRequest {
        name: it.topic.clone(),
        partitions: vec![delete_records::PartitionRequest { partition_index: it.index, offset: Offset(0) }],
    });
    vec![
        Probe::of("each", merged(scene, |it| it.produce(Acks::All, batch.clone()), |it| &mut it.topic_data)),
        Probe::of("each", merged(scene, |it| it.fetch(Offset(0)), |it| &mut it.topics)),
        Probe::of("as a broker", follow).at(7..=18).is(BrokersOnly),
        Probe::of("each", merged(scene, |it| it.list_offset(LATEST), |it| &mut it.topics)),
        Probe::of("each", merged(scene, |it| it.end_of_epoch(LeaderEpoch(0)), |it| &mut it.topics)),
        Probe::of("each", merged(scene, Partition::describe_producers, |it| &mut it.topics)),
        Probe::of(
            "each",
            delete_records::DeleteRecordsRequest { topics: trimmed.collect(), timeout_ms: 30_000 },
        ),
    ]
}

fn metadata_of(topics: Option<Vec<metadata::TopicRequest>>) -> metadata::MetadataRequest {
    metadata::MetadataRequest {
        topics,
        allow_auto_topic_creation: false,
        include_cluster_authorized_operations: true,
        include_topic_authorized_operations: true,
    }
}

fn by_name(name: &str) -> metadata::TopicRequest {
    metadata::TopicRequest { name: Some(name.to_owned()), ..Default::default() }
}

fn views(scene: &Scene) -> Vec<Probe> {
    use describe_topic_partitions::{Cursor, DescribeTopicPartitionsRequest, TopicRequest};
    let names = scene.partitions.iter().map(|it| it.topic.as_str());
    let ids = scene.partitions.iter().map(|it| metadata::TopicRequest { topic_id: it.topic_id, name: None });
    let topics = names.clone().map(|name| TopicRequest { name: name.to_owned() }).collect();
    let cursor = Some(Cursor { topic_name: "__z".to_owned(), partition_index: PartitionIndex(0) });
    vec![
        Probe::of("all", metadata_of(None)).is(Censored),
        // Before version 4, naming a topic may create it.
        Probe::of("existing", metadata_of(Some(names.clone().take(2).map(by_name).collect()))).at(0..=3),
        Probe::of("each", metadata_of(Some(names.map(by_name).collect()))).at(4..=13),
        Probe::of("each id", metadata_of(Some(ids.collect()))).at(12..=13),
        Probe::of("each", DescribeTopicPartitionsRequest { topics, ..Default::default() }),
        Probe::of(
            "a page",
            DescribeTopicPartitionsRequest { response_partition_limit: 2, cursor, topics: vec![] },
        )
        .is(Censored),
    ]
}

fn changes(scene: &Scene) -> Vec<Probe> {
    let (timeout_ms, validate_only) = (30_000, true);
    let topics = scene.partitions.iter().map(|it| topic(&it.topic, 1, 1)).collect();
    let grown = scene.partitions.iter().map(|it| create_partitions::TopicRequest {
        name: it.topic.clone(),
        count: 2,
        assignments: None,
    });
    let missing = |user: &str| {
        let topics = ["mine", "theirs"].map(|prefix| by_name(&format!("{prefix}-new-{user}")));
        metadata::MetadataRequest { allow_auto_topic_creation: true, ..metadata_of(Some(topics.into())) }
    };
    let delete = |place: usize| {
        let (doomed, absent) = (scene.doomed.clone(), scene.partitions[2..].to_vec());
        move |user: &str| {
            let all = || absent.iter().chain([&doomed[user][place]]);
            let topics =
                all().map(|it| delete_topics::TopicRequest { name: None, topic_id: it.topic_id }).collect();
            let topic_names = all().map(|it| it.topic.clone()).collect();
            delete_topics::DeleteTopicsRequest { topics, topic_names, timeout_ms }
        }
    };
    vec![
        Probe::of("each", create_topics::CreateTopicsRequest { topics, timeout_ms, validate_only }),
        Probe::of(
            "each",
            create_partitions::CreatePartitionsRequest { topics: grown.collect(), timeout_ms, validate_only },
        ),
        Probe::per_user("creating", missing).at(13..=13),
        Probe::per_user("by name", delete(0)).at(1..=5),
        Probe::per_user("by id", delete(1)).at(6..=6),
    ]
}
