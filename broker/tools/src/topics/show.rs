//! Listing and describing topics.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_configs::{DescribeConfigsRequest, ResourceRequest, ResourceResponse};
use klamm_protocol::messages::metadata::{PartitionResponse, TopicResponse};
use serde_json::{Map, Value, json};

use super::TOPIC_RESOURCE;
use crate::client::Client;
use crate::failure::check_told;
use crate::output::{Output, facts, nodes, table};

/// The source of a setting that the topic has of its own.
const TOPIC_SOURCE: i8 = 1;
const TOPICS_PER_REQUEST: usize = 500;
const HEAD_COLUMNS: [&str; 5] = ["topic", "id", "partitions", "replication_factor", "config"];
pub const PARTITION_COLUMNS: [&str; 5] = ["partition", "leader", "replicas", "in_sync", "offline"];

pub async fn find(client: &Client, name: Option<&str>, exclude_internal: bool) -> Result<Vec<TopicResponse>> {
    let mut topics = match name {
        Some(name) => vec![client.topic(name).await?],
        None => client.metadata(None, false).await?.topics,
    };
    topics.retain(|topic| !(exclude_internal && topic.is_internal));
    Ok(topics)
}

pub fn list(topics: &[TopicResponse], output: Output) -> Result<()> {
    output.show_table(&["topic", "partitions", "replication_factor"], topics.iter().map(summary).collect())
}

pub async fn describe(client: &Client, topics: &[TopicResponse], output: Output) -> Result<()> {
    // A topic whose settings the user may not see is shown without them.
    let mut settings = own_settings(settings(client, topics, None).await?);
    let (mut text, mut all) = (String::new(), Vec::new());
    for topic in topics {
        let partitions: Vec<_> = topic.partitions.iter().map(partition).collect();
        let mut described = head(topic, topic.name.as_ref().and_then(|name| settings.remove(name)));
        text +=
            &format!("{}\n{}\n", facts(&HEAD_COLUMNS, &described), table(&PARTITION_COLUMNS, &partitions));
        described["partitions"] = partitions.into();
        all.push(described);
    }
    output.show(&text, &all.into())
}

pub async fn overrides(client: &Client, topics: &[TopicResponse], output: Output) -> Result<()> {
    let mut settings = own_settings(all_seen(settings(client, topics, None).await?)?);
    let rows = topics.iter().filter_map(|topic| {
        let own = settings.remove(topic.name.as_ref()?)?;
        (!own.is_empty()).then(|| head(topic, Some(own)))
    });
    output.show_matches(&HEAD_COLUMNS, rows.collect())
}

fn summary(topic: &TopicResponse) -> Value {
    // A partition that is moving has more replicas for a while.
    let factor = topic.partitions.iter().map(|partition| partition.replica_nodes.len()).min();
    json!({"topic": topic.name, "partitions": topic.partitions.len(), "replication_factor": factor})
}

fn head(topic: &TopicResponse, own_settings: Option<Map<String, Value>>) -> Value {
    let mut head = summary(topic);
    (head["id"], head["config"]) = (topic.topic_id.to_string().into(), own_settings.into());
    head
}

pub fn partition(state: &PartitionResponse) -> Value {
    json!({
        "partition": state.partition_index.0,
        "leader": state.leader_id.known().map(|leader| leader.0),
        "replicas": nodes(&state.replica_nodes),
        "in_sync": nodes(&state.isr_nodes),
        "offline": nodes(&state.offline_replicas),
    })
}

/// One setting of each topic, or all of them. Each topic has an outcome of its own.
pub async fn settings(
    client: &Client,
    topics: &[TopicResponse],
    key: Option<&str>,
) -> Result<Vec<ResourceResponse>> {
    let mut described = Vec::new();
    for some in topics.chunks(TOPICS_PER_REQUEST) {
        let resources = some.iter().filter_map(|topic| topic.name.clone()).map(|resource_name| {
            let configuration_keys = key.map(|key| vec![key.to_owned()]);
            ResourceRequest { resource_type: TOPIC_RESOURCE, resource_name, configuration_keys }
        });
        let request = DescribeConfigsRequest { resources: resources.collect(), ..Default::default() };
        described.extend(client.call_any(&request).await?.results);
    }
    Ok(described)
}

/// A filter must not pass over a topic that it could not judge, unless that has since been deleted.
pub fn all_seen(mut described: Vec<ResourceResponse>) -> Result<Vec<ResourceResponse>> {
    described.retain(|topic| topic.error_code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    for topic in &described {
        check_told(topic.error_code, topic.error_message.clone())
            .with_context(|| format!("cannot see the settings of {:?}", topic.resource_name))?;
    }
    Ok(described)
}

fn own_settings(described: Vec<ResourceResponse>) -> BTreeMap<String, Map<String, Value>> {
    let own = |topic: ResourceResponse| {
        let own = topic.configs.into_iter().filter(|setting| setting.config_source == TOPIC_SOURCE);
        (topic.resource_name, own.map(|setting| (setting.name, setting.value.into())).collect())
    };
    described.into_iter().filter(|topic| !topic.error_code.is_error()).map(own).collect()
}
