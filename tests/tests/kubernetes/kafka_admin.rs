//! What somebody does to a cluster with Kafka's own API, behind the operator's back.

use anyhow::{Result, anyhow, ensure};
use rdkafka::ClientConfig;
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, ConfigSource, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::namespace::Namespace;
use crate::shell::eventually;

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(20);

pub struct KafkaAdmin {
    client: AdminClient<DefaultClientContext>,
    runtime: Runtime,
}

impl KafkaAdmin {
    pub fn of(cluster: &Namespace) -> Result<KafkaAdmin> {
        let client = ClientConfig::new().set("bootstrap.servers", cluster.bootstrap()).create()?;
        let admin = KafkaAdmin { client, runtime: Builder::new_current_thread().build()? };
        eventually("the bootstrap Service", || admin.topics())?;
        Ok(admin)
    }

    pub fn topics(&self) -> Result<Vec<String>> {
        let metadata = self.client.inner().fetch_metadata(None, PATIENCE)?;
        Ok(metadata.topics().iter().map(|topic| topic.name().to_owned()).collect())
    }

    pub fn has(&self, topic: &str) -> Result<bool> {
        Ok(self.topics()?.iter().any(|name| name == topic))
    }

    pub fn await_deletion(&self, topic: &str) -> Result<()> {
        eventually(&format!("topic {topic} to go"), || {
            ensure!(!self.has(topic)?);
            Ok(())
        })
    }

    pub fn create(&self, name: &str, partitions: i32, (key, value): (&str, &str)) -> Result<()> {
        let topic = NewTopic::new(name, partitions, TopicReplication::Fixed(3)).set(key, value);
        let created = self.runtime.block_on(self.client.create_topics([&topic], &AdminOptions::new()))?;
        created.into_iter().try_for_each(|it| it.map(drop).map_err(|(_, code)| anyhow!(code)))
    }

    /// Replaces all that is set on the topic.
    pub fn configure(&self, topic: &str, settings: &[(&str, &str)]) -> Result<()> {
        let change = AlterConfig {
            specifier: ResourceSpecifier::Topic(topic),
            entries: settings.iter().copied().collect(),
        };
        let altered = self.runtime.block_on(self.client.alter_configs([&change], &AdminOptions::new()))?;
        altered.into_iter().try_for_each(|it| it.map(drop).map_err(|(_, code)| anyhow!(code)))
    }

    /// Wherever it comes from.
    pub fn setting(&self, topic: &str, key: &str) -> Result<Option<String>> {
        let (topic, options) = (ResourceSpecifier::Topic(topic), AdminOptions::new());
        let described = self.runtime.block_on(self.client.describe_configs([&topic], &options))?.remove(0)?;
        Ok(described.get(key).and_then(|entry| entry.value.clone()))
    }

    /// Until exactly `want` is set on the topic itself.
    pub fn await_settings(&self, topic: &str, want: Value) -> Result<()> {
        eventually(&format!("{topic} to have {want}"), || {
            let (topic, options) = (ResourceSpecifier::Topic(topic), AdminOptions::new());
            let asking = self.client.describe_configs([&topic], &options);
            let entries = self.runtime.block_on(asking)?.remove(0)?.entries.into_iter();
            let own = entries.filter(|entry| entry.source == ConfigSource::DynamicTopic);
            let own = Value::from_iter(own.map(|entry| (entry.name, entry.value)));
            ensure!(own == want, "it has {own}");
            Ok(())
        })
    }
}
