//! Listing and describing topics.

use std::collections::BTreeMap;

use anyhow::Result;
use klamm_protocol::messages::describe_configs::{DescribeConfigsRequest, ResourceRequest};
use klamm_protocol::messages::metadata::TopicResponse;
use serde_json::{Value, json};

use super::TOPIC_RESOURCE;
use crate::client::Client;
use crate::output::{Output, facts, nodes, table};

/// The source of a setting that the topic has of its own.
const TOPIC_SOURCE: i8 = 1;
const TOPICS_PER_REQUEST: usize = 500;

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
    let mut settings = own_settings(client, topics).await?;
    let (mut text, mut all) = (String::new(), Vec::new());
    for topic in topics {
        let partitions = topic.partitions.iter().map(|partition| {
            json!({
                "partition": partition.partition_index.0,
                "leader": partition.leader_id.known().map(|leader| leader.0),
                "replicas": nodes(&partition.replica_nodes),
                "in_sync": nodes(&partition.isr_nodes),
                "offline": nodes(&partition.offline_replicas),
            })
        });
        let (partitions, mut described) = (partitions.collect::<Vec<_>>(), summary(topic));
        described["id"] = topic.topic_id.to_string().into();
        described["config"] = topic.name.as_ref().and_then(|name| settings.remove(name)).unwrap_or_default();
        text += &facts(&["topic", "id", "partitions", "replication_factor", "config"], &described);
        text += &format!(
            "\n{}\n",
            table(&["partition", "leader", "replicas", "in_sync", "offline"], &partitions)
        );
        described["partitions"] = partitions.into();
        all.push(described);
    }
    output.show(&text, &all.into())
}

fn summary(topic: &TopicResponse) -> Value {
    // A partition that is moving has more replicas for a while.
    let factor = topic.partitions.iter().map(|partition| partition.replica_nodes.len()).min();
    json!({"topic": topic.name, "partitions": topic.partitions.len(), "replication_factor": factor})
}

/// Leaves out the topics whose settings the user may not see.
async fn own_settings(client: &Client, topics: &[TopicResponse]) -> Result<BTreeMap<String, Value>> {
    let mut settings = BTreeMap::new();
    for some in topics.chunks(TOPICS_PER_REQUEST) {
        let resources = some.iter().filter_map(|topic| topic.name.clone()).map(|resource_name| {
            ResourceRequest { resource_type: TOPIC_RESOURCE, resource_name, configuration_keys: None }
        });
        let request = DescribeConfigsRequest { resources: resources.collect(), ..Default::default() };
        for described in
            client.call_any(&request).await?.results.into_iter().filter(|it| !it.error_code.is_error())
        {
            let own = described.configs.into_iter().filter(|setting| setting.config_source == TOPIC_SOURCE);
            settings
                .insert(described.resource_name, own.map(|setting| (setting.name, setting.value)).collect());
        }
    }
    Ok(settings)
}
