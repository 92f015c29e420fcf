//! Creates topics that clients asked about. No request waits for it: clients ask again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::decide::MAX_PARTITIONS_PER_REQUEST;
use klamm_protocol::messages::create_topics::{ConfigRequest, CreateTopicsRequest, TopicRequest};
use klamm_protocol::{ErrorCode, OFFSETS_TOPIC, Request, TRANSACTIONS_TOPIC, is_internal_topic};
use klamm_settings::{Factors, NodeSettings};
use parking_lot::Mutex;
use tracing::warn;

use crate::broker::Broker;

const MAX_UNDERWAY: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Clients ask many times a second, and a refusal would be the same each time.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Kafka's default, whatever the broker's is: a transaction that has begun must find room for its end.
const TRANSACTIONS_MAX_BATCH: &str = "1048588";

/// The names that the controller is being asked for.
#[derive(Default)]
pub struct Underway(Mutex<BTreeSet<String>>);

pub fn request<'a>(broker: &Arc<Broker>, names: impl IntoIterator<Item = &'a str>) {
    let mut names = names.into_iter().peekable();
    if names.peek().is_none() {
        return;
    }
    let factors = broker.layers(&broker.image()).factors();
    let topics = claim(&mut broker.auto_creations.0.lock(), &broker.settings, factors, names);
    if !topics.is_empty() {
        tokio::spawn(create(Arc::clone(broker), topics));
    }
}

/// As many of the topics that are not yet underway as one request may hold.
fn claim<'a>(
    underway: &mut BTreeSet<String>,
    settings: &NodeSettings,
    factors: Factors,
    names: impl IntoIterator<Item = &'a str>,
) -> Vec<TopicRequest> {
    let (mut topics, mut partitions) = (Vec::new(), 0);
    for topic in names.into_iter().map(|name| describe(settings, factors, name)) {
        // Internal topics always have a place, so that a flood of names cannot hold up the coordinators.
        if underway.len() >= MAX_UNDERWAY && !is_internal_topic(&topic.name) {
            break;
        }
        if underway.contains(&topic.name) {
            continue;
        }
        partitions += topic.num_partitions.unsigned_abs() as usize;
        if partitions > MAX_PARTITIONS_PER_REQUEST && !topics.is_empty() {
            break;
        }
        underway.insert(topic.name.clone());
        topics.push(topic);
    }
    topics
}

fn describe(settings: &NodeSettings, factors: Factors, name: &str) -> TopicRequest {
    let config =
        |name: &str, value: &str| ConfigRequest { name: name.to_owned(), value: Some(value.to_owned()) };
    let (num_partitions, replication_factor, configs) = match name {
        OFFSETS_TOPIC => {
            let offsets = &settings.offsets;
            let configs = vec![
                config("cleanup.policy", "compact"),
                config("compression.type", "producer"),
                config("segment.bytes", &offsets.topic_segment_bytes.to_string()),
            ];
            (offsets.topic_partitions, factors.offsets, configs)
        }
        TRANSACTIONS_TOPIC => {
            let transactions = &settings.transactions;
            let configs = vec![
                config("cleanup.policy", "compact"),
                config("compression.type", "uncompressed"),
                config("max.message.bytes", TRANSACTIONS_MAX_BATCH),
                config("min.insync.replicas", &factors.transactions_min_isr.to_string()),
                config("segment.bytes", &transactions.topic_segment_bytes.to_string()),
                config("unclean.leader.election.enable", "false"),
            ];
            (transactions.topic_partitions, factors.transactions, configs)
        }
        _ => (settings.topics.default_partitions, factors.topics, Vec::new()),
    };
    TopicRequest {
        name: name.to_owned(),
        num_partitions,
        replication_factor,
        configs,
        assignments: Vec::new(),
    }
}

async fn create(broker: Arc<Broker>, topics: Vec<TopicRequest>) {
    let request = CreateTopicsRequest { topics, ..Default::default() };
    let failure = match broker.link.forward(&request, *CreateTopicsRequest::VERSIONS.end(), TIMEOUT).await {
        Err(error) => request.topics.first().map(|topic| (topic.name.clone(), error.to_string())),
        Ok(response) => response
            .topics
            .into_iter()
            .find(|topic| !matches!(topic.error_code, ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS))
            .map(|topic| (topic.name, topic.error_message.unwrap_or_default())),
    };
    if let Some((topic, reason)) = failure {
        warn!(topic, reason, "cannot create a topic that a client needs");
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
    let mut underway = broker.auto_creations.0.lock();
    for topic in &request.topics {
        underway.remove(&topic.name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::fixture;

    fn claim<'a>(
        underway: &mut BTreeSet<String>,
        settings: &NodeSettings,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Vec<TopicRequest> {
        super::claim(underway, settings, klamm_settings::Layers::of(&settings.fixed).factors(), names)
    }

    fn shapes(topics: &[TopicRequest]) -> Vec<(&str, i32, i16)> {
        topics.iter().map(|it| (&*it.name, it.num_partitions, it.replication_factor)).collect()
    }

    #[test]
    fn each_topic_is_asked_for_once_in_its_own_shape() {
        let (mut underway, settings) = (BTreeSet::new(), fixture::settings(&[("num.partitions", "4")]));
        let topics = claim(&mut underway, &settings, ["a", "a", TRANSACTIONS_TOPIC, OFFSETS_TOPIC]);
        assert_eq!(shapes(&topics), [("a", 4, 1), (TRANSACTIONS_TOPIC, 50, 3), (OFFSETS_TOPIC, 50, 3)]);
        assert_eq!(topics[1].configs[0].value.as_deref(), Some("compact"));
        assert_eq!(shapes(&claim(&mut underway, &settings, ["a", "b"])), [("b", 4, 1)]);
    }

    #[test]
    fn a_flood_of_names_is_taken_in_parts_that_the_controller_accepts() {
        let (mut underway, settings) = (BTreeSet::new(), fixture::settings(&[("num.partitions", "25")]));
        let names: Vec<_> = (0..5000).map(|number| format!("t{number}")).collect();
        let sizes = [(); 4].map(|()| claim(&mut underway, &settings, names.iter().map(String::as_str)).len());
        assert_eq!(sizes, [400, 400, 200, 0]);
        assert_eq!(claim(&mut underway, &settings, [OFFSETS_TOPIC]).len(), 1);
    }
}
