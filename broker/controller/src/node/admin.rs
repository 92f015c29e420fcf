//! The gRPC service that the operator calls.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{Image, PartitionCount, SettingMap, Topic};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::create_topics::{ConfigRequest, CreateTopicsRequest, TopicRequest};
use klamm_rpc::admin::{self as rpc, admin_server};
use tonic::{Code, Request, Response, Status};

use super::{Controller, Node};

const WAIT_FOR_BROKERS: Duration = Duration::from_secs(2);

#[tonic::async_trait]
impl admin_server::Admin for Controller {
    async fn describe_cluster(
        &self,
        _: Request<rpc::DescribeClusterRequest>,
    ) -> Result<Response<rpc::ClusterState>, Status> {
        let image = self.0.current_image().await?;
        let health = image.health();
        let brokers = image.brokers().map(|broker| rpc::Broker {
            id: broker.id().0,
            fenced: broker.fenced,
            shutting_down: broker.shutting_down,
            rack: broker.rack().map(str::to_owned),
        });
        let quorum = self.0.quorum.status().borrow().clone();
        Ok(Response::new(rpc::ClusterState {
            cluster_id: quorum.cluster_id.unwrap_or_default().to_string(),
            leader: self.0.id().0,
            voters: quorum.voters.iter().map(|voter| voter.node_id.0).collect(),
            brokers: brokers.collect(),
            topics: count(image.topic_count()),
            partitions: count(image.partition_count()),
            offline: Some(partition_count(health.offline)),
            under_replicated: Some(partition_count(health.under_replicated)),
            under_minimum: Some(partition_count(health.under_minimum)),
        }))
    }

    async fn describe_topics(
        &self,
        request: Request<rpc::DescribeTopicsRequest>,
    ) -> Result<Response<rpc::DescribeTopicsResponse>, Status> {
        let image = self.0.current_image().await?;
        let names = BTreeSet::from_iter(request.into_inner().names);
        let topics = if names.is_empty() {
            image.topics().map(describe).collect()
        } else {
            names.iter().filter_map(|name| image.topic_named(name)).map(describe).collect()
        };
        Ok(Response::new(rpc::DescribeTopicsResponse { topics }))
    }

    async fn create_topic(
        &self,
        request: Request<rpc::CreateTopicRequest>,
    ) -> Result<Response<rpc::Topic>, Status> {
        let rpc::CreateTopicRequest { name, partitions, replication_factor, settings } = request.into_inner();
        let factor = replication_factor.map(|factor| i16::try_from(factor).ok().filter(|factor| *factor > 0));
        let out_of_range =
            || Status::invalid_argument(format!("The replication factor must be 1 to {}.", i16::MAX));
        let topic = TopicRequest {
            name,
            num_partitions: i32::try_from(partitions).unwrap_or(i32::MAX),
            replication_factor: factor.unwrap_or(Some(-1)).ok_or_else(out_of_range)?,
            assignments: Vec::new(),
            configs: settings
                .into_iter()
                .map(|(name, value)| ConfigRequest { name, value: Some(value) })
                .collect(),
        };
        let request = CreateTopicsRequest { topics: vec![topic], ..Default::default() };
        let created =
            self.0.active()?.publish(request, WAIT_FOR_BROKERS).await?.topics.pop().unwrap_or_default();
        let code = match created.error_code {
            ErrorCode::NONE => {
                let topic = self.0.image().topic(created.topic_id).map(describe);
                return topic
                    .map(Response::new)
                    .ok_or_else(|| Status::aborted("The topic was deleted at once."));
            }
            ErrorCode::TOPIC_ALREADY_EXISTS => Code::AlreadyExists,
            ErrorCode::INVALID_REPLICATION_FACTOR => Code::FailedPrecondition,
            _ => Code::InvalidArgument,
        };
        Err(Status::new(code, created.error_message.unwrap_or_default()))
    }
}

impl Node {
    /// The operator acts on what it reads, so it must not read a deposed controller's image.
    async fn current_image(&self) -> Result<Arc<Image>, Status> {
        self.confirm(&*self.active()?).await?;
        Ok(self.image())
    }
}

fn describe(topic: &Arc<Topic>) -> rpc::Topic {
    rpc::Topic {
        name: topic.name.to_string(),
        id: topic.id.to_string(),
        partitions: count(topic.partition_count()),
        replication_factor: count(topic.replication_factor()),
        settings: SettingMap::clone(&topic.settings),
    }
}

fn partition_count(partitions: PartitionCount) -> rpc::PartitionCount {
    rpc::PartitionCount { count: count(partitions.count), example: partitions.example.unwrap_or_default() }
}

fn count(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
