//! Creating, altering and deleting a topic.

use anyhow::{Result, ensure};
use klamm_metadata::requests::{PlanChange, TopicFactor};
use klamm_protocol::messages::create_partitions::{self, CreatePartitionsRequest};
use klamm_protocol::messages::create_topics::{self, ConfigRequest, CreateTopicsRequest};
use klamm_protocol::messages::delete_topics::DeleteTopicsRequest;
use klamm_protocol::messages::incremental_alter_configs::{
    ConfigChange, IncrementalAlterConfigsRequest, ResourceRequest,
};
use klamm_settings::{InvalidSetting, Overrides, validate_topic};
use serde_json::json;

use super::{MIN_ISR, Shape, TOPIC_RESOURCE};
use crate::client::{BROKER_TIMEOUT_MS, Client, only};
use crate::cluster::Pace;
use crate::failure::check_told;
use crate::output::Output;

const SET: i8 = 0;
const DELETE: i8 = 1;

pub async fn create(client: &Client, name: &str, shape: &Shape, output: Output) -> Result<()> {
    let configs = shape
        .config
        .iter()
        .map(|(name, value)| ConfigRequest { name: name.clone(), value: Some(value.clone()) });
    let topic = create_topics::TopicRequest {
        name: name.to_owned(),
        num_partitions: shape.partitions.unwrap_or(-1),
        replication_factor: shape.replication_factor.unwrap_or(-1),
        assignments: Vec::new(),
        configs: configs.collect(),
    };
    let request =
        CreateTopicsRequest { topics: vec![topic], timeout_ms: BROKER_TIMEOUT_MS, validate_only: false };
    let created = only(client.call_any(&request).await?.topics)?;
    check_told(created.error_code, created.error_message)?;
    output
        .show(&format!("Created topic {name}."), &json!({"topic": name, "id": created.topic_id.to_string()}))
}

pub async fn delete(client: &Client, name: &str, output: Output) -> Result<()> {
    let request = DeleteTopicsRequest {
        topic_names: vec![name.to_owned()],
        timeout_ms: BROKER_TIMEOUT_MS,
        ..Default::default()
    };
    let deleted = only(client.call_any(&request).await?.responses)?;
    check_told(deleted.error_code, deleted.error_message)?;
    output.show(&format!("Deleted topic {name}."), &json!({"topic": name}))
}

pub async fn alter(client: &Client, name: &str, shape: &Shape, pace: &Pace, output: Output) -> Result<()> {
    let topic = client.topic(name).await?;
    let (count, factor) =
        (topic.partitions.len() as i32, topic.partitions.first().map_or(0, |it| it.replica_nodes.len()));
    let wanted = shape.partitions.unwrap_or(count);
    ensure!(wanted >= count, "it has {count} partitions, and they cannot be taken away");
    let is_raising = shape.replication_factor.is_some_and(|wanted| wanted as usize > factor);
    let needs_new_replicas = |(key, value): &(String, String)| {
        key == MIN_ISR && value.parse().is_ok_and(|min: usize| min > factor)
    };
    ensure!(
        pace.waits() || !is_raising || !shape.config.iter().any(needs_new_replicas),
        "writes would be refused until the new replicas have caught up; leave out --no-wait, or set {MIN_ISR} later"
    );
    // A bad setting stops everything, before any step that cannot be undone.
    shape.delete_config.iter().try_for_each(|key| refuse_misspelt(key))?;
    configure(client, name, shape, true).await?;
    if wanted > count {
        add_partitions(client, name, wanted).await?;
    }
    // In either direction, min.insync.replicas must never be above the factor.
    if !is_raising {
        configure(client, name, shape, false).await?;
    }
    if let Some(factor) = shape.replication_factor {
        let change = PlanChange::SetReplicationFactor(TopicFactor { topic: name.to_owned(), factor });
        pace.carry_out(client, change).await?;
    }
    if is_raising {
        configure(client, name, shape, false).await?;
    }
    output.show(&format!("Altered topic {name}."), &json!({"topic": name}))
}

/// A broker deletes any name without complaint.
fn refuse_misspelt(key: &str) -> Result<(), InvalidSetting> {
    match validate_topic(&Overrides::from([(key.to_owned(), String::new())])) {
        Err(error @ InvalidSetting::Unknown { suggestion: Some(_), .. }) => Err(error),
        _ => Ok(()),
    }
}

async fn add_partitions(client: &Client, name: &str, count: i32) -> Result<()> {
    let topics = vec![create_partitions::TopicRequest { name: name.to_owned(), count, assignments: None }];
    let request = CreatePartitionsRequest { topics, timeout_ms: BROKER_TIMEOUT_MS, validate_only: false };
    let grown = only(client.call_any(&request).await?.results)?;
    check_told(grown.error_code, grown.error_message)
}

async fn configure(client: &Client, name: &str, shape: &Shape, validate_only: bool) -> Result<()> {
    let set = shape.config.iter().map(|(key, value)| (key, SET, Some(value.clone())));
    let changes = set.chain(shape.delete_config.iter().map(|key| (key, DELETE, None)));
    let configs: Vec<_> = changes
        .map(|(key, config_operation, value)| ConfigChange { name: key.clone(), config_operation, value })
        .collect();
    if configs.is_empty() {
        return Ok(());
    }
    let resources =
        vec![ResourceRequest { resource_type: TOPIC_RESOURCE, resource_name: name.to_owned(), configs }];
    let altered =
        only(client.call_any(&IncrementalAlterConfigsRequest { resources, validate_only }).await?.responses)?;
    check_told(altered.error_code, altered.error_message)
}
