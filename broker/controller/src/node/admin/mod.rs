//! The gRPC service that the operator calls.

mod setup;
mod topics;
mod users;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::decide::{Configure, Retire, SetAddresses, SetMinInSync, SetZone};
use klamm_metadata::requests::{
    MayStopRequest, PlanChange, PlanRequest, RaiseVersionRequest, TopicFactor, Verdict,
};
use klamm_metadata::{Image, PartitionCount, SettingMap, Topic};
use klamm_protocol::messages::create_topics::{ConfigRequest, CreateTopicsRequest, TopicRequest};
use klamm_protocol::{ErrorCode, NodeId};
use klamm_rpc::admin::may_stop_response;
use klamm_rpc::admin::plan_request::Change;
use klamm_rpc::admin::{self as rpc, admin_server};
use tonic::{Code, Request, Response, Status};

use super::{Controller, Node};

/// So that the next request finds a change on any broker.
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
            zone: broker.zone.clone(),
            addresses: (broker.addresses.iter().cloned())
                .map(|it| rpc::ListenerAddress { listener: it.listener, host: it.host, port: it.port.into() })
                .collect(),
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
            metadata_version: image.version().into(),
            shape: Some(setup::describe_shape(&image)),
        }))
    }

    async fn describe_topics(
        &self,
        request: Request<rpc::DescribeTopicsRequest>,
    ) -> Result<Response<rpc::DescribeTopicsResponse>, Status> {
        let image = self.0.current_image().await?;
        let names = BTreeSet::from_iter(request.into_inner().names);
        let describe = |topic| describe(&image, topic);
        let topics = if names.is_empty() {
            image.topics().map(describe).collect()
        } else {
            names.iter().filter_map(|name| image.topic_named(name)).map(describe).collect()
        };
        Ok(Response::new(rpc::DescribeTopicsResponse { topics }))
    }

    async fn add_voter(
        &self,
        request: Request<rpc::AddVoterRequest>,
    ) -> Result<Response<rpc::VotersChanged>, Status> {
        self.0.add_voter(request.into_inner()).await.map(|()| Response::new(rpc::VotersChanged {}))
    }

    async fn remove_voter(
        &self,
        request: Request<rpc::RemoveVoterRequest>,
    ) -> Result<Response<rpc::VotersChanged>, Status> {
        self.0.remove_voter(request.into_inner()).await.map(|()| Response::new(rpc::VotersChanged {}))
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
        check(created.error_code, created.error_message)?;
        let image = self.0.image();
        let topic = image.topic(created.topic_id).map(|topic| describe(&image, topic));
        topic.map(Response::new).ok_or_else(|| Status::aborted("The topic was deleted at once."))
    }

    async fn declare_topics(
        &self,
        request: Request<rpc::DeclareTopicsRequest>,
    ) -> Result<Response<rpc::DeclareTopicsResponse>, Status> {
        self.0.declare_topics(request.into_inner()).await.map(Response::new)
    }

    async fn declare_users(
        &self,
        request: Request<rpc::DeclareUsersRequest>,
    ) -> Result<Response<rpc::DeclareUsersResponse>, Status> {
        self.0.declare_users(request.into_inner()).await.map(Response::new)
    }

    async fn plan(&self, request: Request<rpc::PlanRequest>) -> Result<Response<rpc::PlanState>, Status> {
        let rpc::PlanRequest { change, max_moves, bytes_per_second } = request.into_inner();
        let ids = |brokers: rpc::Brokers| brokers.ids.into_iter().map(NodeId).collect();
        let change = match change {
            None => PlanChange::Nothing,
            Some(Change::SetReplicationFactor(rpc::TopicFactor { topic, factor })) => {
                PlanChange::SetReplicationFactor(TopicFactor { topic, factor: short(factor)? })
            }
            Some(Change::Drain(brokers)) => PlanChange::Drain(ids(brokers)),
            Some(Change::Undrain(brokers)) => PlanChange::Undrain(ids(brokers)),
            Some(Change::Rebalance(_)) => PlanChange::Rebalance,
            Some(Change::Cancel(_)) => PlanChange::Cancel,
        };
        let plan = self.0.plan(PlanRequest { change, max_moves, bytes_per_second }).await?;
        check(plan.error_code, plan.error_message)?;
        let factors =
            plan.factors.into_iter().map(|it| rpc::TopicFactor { topic: it.topic, factor: it.factor.into() });
        Ok(Response::new(rpc::PlanState {
            finished: plan.finished,
            done: plan.done,
            running: plan.running,
            waiting: plan.waiting,
            blocker: plan.blocker,
            factors: factors.collect(),
            draining: plan.draining.iter().map(|broker| (broker.id.0, broker.replicas)).collect(),
            rebalancing: plan.rebalancing,
            max_moves: plan.max_moves,
            bytes_per_second: plan.bytes_per_second,
        }))
    }

    async fn may_stop(
        &self,
        request: Request<rpc::MayStopRequest>,
    ) -> Result<Response<rpc::MayStopResponse>, Status> {
        let answer = self.0.may_stop(MayStopRequest { node: NodeId(request.into_inner().node) }).await?;
        check(answer.error_code, answer.error_message)?;
        let verdict = match answer.verdict {
            Verdict::NotYet => may_stop_response::Verdict::NotYet,
            Verdict::Yes => may_stop_response::Verdict::Yes,
            Verdict::Never => may_stop_response::Verdict::Never,
        };
        Ok(Response::new(rpc::MayStopResponse { verdict: verdict.into(), blocker: answer.blocker }))
    }

    async fn configure(
        &self,
        request: Request<rpc::ConfigureRequest>,
    ) -> Result<Response<rpc::Nothing>, Status> {
        let rpc::ConfigureRequest { settings, brokers } = request.into_inner();
        self.0.obey(Configure { settings, brokers }).await
    }

    async fn set_addresses(
        &self,
        request: Request<rpc::SetAddressesRequest>,
    ) -> Result<Response<rpc::Nothing>, Status> {
        let rpc::SetAddressesRequest { node, addresses } = request.into_inner();
        let endpoints = addresses.into_iter().map(|rpc::ListenerAddress { listener, host, port }| {
            klamm_metadata::Endpoint { listener, host, port: port.try_into().unwrap_or(0) }
        });
        self.0.obey(SetAddresses(NodeId(node), endpoints.collect())).await
    }

    async fn set_zone(
        &self,
        request: Request<rpc::SetZoneRequest>,
    ) -> Result<Response<rpc::Nothing>, Status> {
        let rpc::SetZoneRequest { node, zone } = request.into_inner();
        self.0.obey(SetZone(NodeId(node), zone)).await
    }

    async fn set_min_in_sync(
        &self,
        request: Request<rpc::SetMinInSyncRequest>,
    ) -> Result<Response<rpc::Nothing>, Status> {
        let rpc::SetMinInSyncRequest { topic, count } = request.into_inner();
        self.0.obey(SetMinInSync { topic, count }).await
    }

    async fn restore_leaders(&self, _: Request<rpc::Nothing>) -> Result<Response<rpc::Nothing>, Status> {
        self.0.restore_leaders().await.map(|()| Response::new(rpc::Nothing {}))
    }

    async fn retire(&self, request: Request<rpc::RetireRequest>) -> Result<Response<rpc::Nothing>, Status> {
        self.0.obey(Retire(NodeId(request.into_inner().node))).await
    }

    async fn describe_disk(&self, _: Request<rpc::Nothing>) -> Result<Response<rpc::DiskState>, Status> {
        self.0.describe_disk().await.map(Response::new)
    }

    async fn raise_metadata_version(
        &self,
        request: Request<rpc::MetadataVersion>,
    ) -> Result<Response<rpc::MetadataVersion>, Status> {
        let version = short(request.into_inner().version)?;
        let answer = self.0.raise_version(RaiseVersionRequest { version }).await?;
        check(answer.error_code, answer.error_message)?;
        Ok(Response::new(rpc::MetadataVersion { version: answer.version.into() }))
    }
}

impl Node {
    /// The operator acts on what it reads, so it must not read a deposed controller's image.
    async fn current_image(&self) -> Result<Arc<Image>, Status> {
        self.confirm(&*self.active()?).await?;
        Ok(self.image())
    }
}

fn check(code: ErrorCode, message: Option<String>) -> Result<(), Status> {
    let code = match code {
        ErrorCode::NONE => return Ok(()),
        ErrorCode::TOPIC_ALREADY_EXISTS => Code::AlreadyExists,
        ErrorCode::INVALID_REPLICATION_FACTOR | ErrorCode::FEATURE_UPDATE_FAILED => Code::FailedPrecondition,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::BROKER_ID_NOT_REGISTERED => Code::NotFound,
        ErrorCode::REASSIGNMENT_IN_PROGRESS => Code::FailedPrecondition,
        ErrorCode::THROTTLING_QUOTA_EXCEEDED => Code::ResourceExhausted,
        _ => Code::InvalidArgument,
    };
    Err(Status::new(code, message.unwrap_or_default()))
}

fn short(number: i32) -> Result<i16, Status> {
    number.try_into().map_err(|_| Status::invalid_argument(format!("{number} is out of range.")))
}

fn describe(image: &Image, topic: &Arc<Topic>) -> rpc::Topic {
    rpc::Topic {
        name: topic.name.to_string(),
        id: topic.id.to_string(),
        partitions: count(topic.partition_count()),
        replication_factor: count(image.replication_factor(topic)),
        settings: SettingMap::clone(&topic.settings),
    }
}

fn partition_count(partitions: PartitionCount) -> rpc::PartitionCount {
    rpc::PartitionCount { count: count(partitions.count), example: partitions.example.unwrap_or_default() }
}

fn count(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
