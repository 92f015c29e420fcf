//! Admin requests that brokers pass on in Kafka's wire format.

use std::time::Duration;

use bytes::Bytes;
use klamm_metadata::Command;
use klamm_metadata::decide::{CreateTopics, Observer};
use klamm_metadata::requests::{MayStopRequest, PlanRequest, RaiseVersionRequest};
use klamm_protocol::messages::alter_client_quotas::AlterClientQuotasRequest;
use klamm_protocol::messages::alter_configs::AlterConfigsRequest;
use klamm_protocol::messages::alter_partition_reassignments::AlterPartitionReassignmentsRequest;
use klamm_protocol::messages::alter_user_scram_credentials::AlterUserScramCredentialsRequest;
use klamm_protocol::messages::create_acls::CreateAclsRequest;
use klamm_protocol::messages::create_partitions::CreatePartitionsRequest;
use klamm_protocol::messages::create_topics::CreateTopicsRequest;
use klamm_protocol::messages::delete_acls::DeleteAclsRequest;
use klamm_protocol::messages::delete_topics::DeleteTopicsRequest;
use klamm_protocol::messages::describe_quorum::{
    self, DescribeQuorumRequest, DescribeQuorumResponse, PartitionResponse, ReplicaState, TopicResponse,
};
use klamm_protocol::messages::elect_leaders::ElectLeadersRequest;
use klamm_protocol::messages::incremental_alter_configs::IncrementalAlterConfigsRequest;
use klamm_protocol::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_protocol::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_protocol::{
    ApiKey, ErrorCode, LeaderEpoch, MetadataOffset, PartitionIndex, Request, Timestamp, Wire, from_bytes,
    to_bytes,
};
use klamm_quorum::Member;
use klamm_rpc::controller::ForwardRequest;
use tonic::Status;

use super::{Active, Node};
use crate::convert;

/// Kafka's name for the Raft log.
const METADATA_TOPIC: &str = "__cluster_metadata";
/// Deciding a request shares its thread with Raft and heartbeats, so it must not take long.
const MAX_REQUEST_BYTES: usize = 2 << 20;

pub(super) async fn answer(node: &Node, forwarded: ForwardRequest) -> Result<Bytes, Status> {
    let active = node.active()?;
    if forwarded.body.len() > MAX_REQUEST_BYTES {
        return Err(Status::invalid_argument(format!(
            "an admin request has at most {MAX_REQUEST_BYTES} bytes"
        )));
    }
    match i16::try_from(forwarded.api_key).map(ApiKey) {
        Ok(ApiKey::CREATE_TOPICS) => {
            let (request, version) = decode::<CreateTopicsRequest>(&forwarded)?;
            let command = CreateTopics { request, token: convert::id_from_rpc(&forwarded.token)? };
            encode(&active.publish(command, patience(&forwarded)).await?, version)
        }
        Ok(ApiKey::CREATE_PARTITIONS) => decide::<CreatePartitionsRequest>(&active, forwarded).await,
        Ok(ApiKey::DELETE_TOPICS) => decide::<DeleteTopicsRequest>(&active, forwarded).await,
        Ok(ApiKey::ALTER_CONFIGS) => decide::<AlterConfigsRequest>(&active, forwarded).await,
        Ok(ApiKey::INCREMENTAL_ALTER_CONFIGS) => {
            decide::<IncrementalAlterConfigsRequest>(&active, forwarded).await
        }
        Ok(ApiKey::ELECT_LEADERS) => decide::<ElectLeadersRequest>(&active, forwarded).await,
        Ok(ApiKey::UNREGISTER_BROKER) => decide::<UnregisterBrokerRequest>(&active, forwarded).await,
        Ok(ApiKey::ALTER_PARTITION_REASSIGNMENTS) => {
            decide::<AlterPartitionReassignmentsRequest>(&active, forwarded).await
        }
        Ok(ApiKey::LIST_PARTITION_REASSIGNMENTS) => {
            decide::<ListPartitionReassignmentsRequest>(&active, forwarded).await
        }
        Ok(ApiKey::CREATE_ACLS) => decide::<CreateAclsRequest>(&active, forwarded).await,
        Ok(ApiKey::DELETE_ACLS) => decide::<DeleteAclsRequest>(&active, forwarded).await,
        Ok(ApiKey::ALTER_CLIENT_QUOTAS) => decide::<AlterClientQuotasRequest>(&active, forwarded).await,
        Ok(ApiKey::ALTER_USER_SCRAM_CREDENTIALS) => {
            decide::<AlterUserScramCredentialsRequest>(&active, forwarded).await
        }
        Ok(PlanRequest::KEY) => {
            let (request, version) = decode(&forwarded)?;
            encode(&node.plan(request).await?, version)
        }
        Ok(MayStopRequest::KEY) => {
            let (request, version) = decode(&forwarded)?;
            encode(&node.may_stop(request).await?, version)
        }
        Ok(RaiseVersionRequest::KEY) => {
            let (request, version) = decode(&forwarded)?;
            encode(&node.raise_version(request).await?, version)
        }
        Ok(ApiKey::ADD_RAFT_VOTER) => {
            let (request, version) = decode(&forwarded)?;
            let patience = Duration::from_millis(forwarded.timeout_ms.into()) / 2;
            encode(&node.add_raft_voter(request, patience).await?, version)
        }
        Ok(ApiKey::REMOVE_RAFT_VOTER) => {
            let (request, version) = decode(&forwarded)?;
            encode(&node.remove_raft_voter(request).await?, version)
        }
        Ok(ApiKey::DESCRIBE_QUORUM) => {
            let (request, version) = decode(&forwarded)?;
            encode(&describe_quorum(node, &active, &request), version)
        }
        _ => Err(Status::unimplemented(format!("the controller does not serve API {}", forwarded.api_key))),
    }
}

async fn decide<R>(active: &Active, forwarded: ForwardRequest) -> Result<Bytes, Status>
where
    R: Request + Command<Reply = <R as Request>::Response>,
{
    let (request, version) = decode::<R>(&forwarded)?;
    encode(&active.publish(request, patience(&forwarded)).await?, version)
}

/// The change is made either way, so the answer must leave in time to say so.
fn patience(forwarded: &ForwardRequest) -> Duration {
    Duration::from_millis(forwarded.timeout_ms.into()) * 3 / 4
}

fn decode<R: Request>(forwarded: &ForwardRequest) -> Result<(R, i16), Status> {
    let version = i16::try_from(forwarded.api_version).ok().filter(|version| R::VERSIONS.contains(version));
    let version = version.ok_or_else(|| {
        Status::unimplemented(format!(
            "the controller does not serve {} version {}",
            R::NAME,
            forwarded.api_version
        ))
    })?;
    let request =
        from_bytes(&forwarded.body, version).map_err(|error| Status::invalid_argument(error.to_string()))?;
    Ok((request, version))
}

fn encode(response: &impl Wire, version: i16) -> Result<Bytes, Status> {
    to_bytes(response, version).map_err(|error| Status::invalid_argument(error.to_string()))
}

fn describe_quorum(node: &Node, active: &Active, request: &DescribeQuorumRequest) -> DescribeQuorumResponse {
    let asks_for_the_log = matches!(&request.topics[..], [topic]
        if topic.topic_name == METADATA_TOPIC
            && topic.partitions.iter().map(|it| it.partition_index).eq([PartitionIndex(0)]));
    if !asks_for_the_log {
        let refused = |asked: &describe_quorum::PartitionRequest| PartitionResponse {
            partition_index: asked.partition_index,
            error_code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            error_message: Some(format!("Only partition 0 of {METADATA_TOPIC} has a quorum.")),
            ..Default::default()
        };
        let topics = request.topics.iter().map(|topic| TopicResponse {
            topic_name: topic.topic_name.clone(),
            partitions: topic.partitions.iter().map(refused).collect(),
        });
        return DescribeQuorumResponse { topics: topics.collect(), ..Default::default() };
    }
    let status = node.quorum.status().borrow().clone();
    let end = |last: Option<MetadataOffset>| last.map_or(MetadataOffset::NONE, MetadataOffset::next);
    let state = |member: &Member| {
        let heard =
            if member.node_id == node.id() { Some(node.host.clock.wall()) } else { member.last_heard };
        ReplicaState {
            replica_id: member.node_id,
            replica_directory_id: member.disk_id,
            log_end_offset: end(member.matched),
            last_fetch_timestamp: heard.unwrap_or(Timestamp::NONE),
            last_caught_up_timestamp: heard
                .filter(|_| member.matched >= status.committed)
                .unwrap_or(Timestamp::NONE),
        }
    };
    let is_member = |id| status.voters.iter().chain(&status.learners).any(|member| member.node_id == id);
    let brokers = active.observers().into_iter().filter(|broker| !is_member(broker.id));
    let brokers = brokers.map(|broker| observer_state(node, &broker, end(status.committed)));
    let partition = PartitionResponse {
        leader_id: node.id(),
        leader_epoch: LeaderEpoch(i32::try_from(status.term.0).unwrap_or(i32::MAX)),
        high_watermark: end(status.committed),
        current_voters: status.voters.iter().map(state).collect(),
        observers: status.learners.iter().map(state).chain(brokers).collect(),
        ..Default::default()
    };
    let nodes = status.voters.iter().map(|Member { node_id, address, .. }| {
        let name = node.config.listener_name.clone();
        let listener = describe_quorum::Listener { name, host: address.host.clone(), port: address.port };
        describe_quorum::Node { node_id: *node_id, listeners: vec![listener] }
    });
    DescribeQuorumResponse {
        topics: vec![TopicResponse { topic_name: METADATA_TOPIC.to_owned(), partitions: vec![partition] }],
        nodes: nodes.collect(),
        ..Default::default()
    }
}

/// A broker holds no Raft log, so it is shown at the entry that it needs next.
fn observer_state(node: &Node, broker: &Observer, log_end: MetadataOffset) -> ReplicaState {
    let committed = node.committed.borrow();
    let caught_up = broker.applied >= committed.image.offset();
    let next = if caught_up { Some(log_end) } else { committed.entry_after(broker.applied) };
    let heard = Timestamp(node.host.clock.wall().0 - i64::try_from(broker.silence.as_millis()).unwrap_or(0));
    ReplicaState {
        replica_id: broker.id,
        replica_directory_id: broker.disk,
        log_end_offset: next.unwrap_or(MetadataOffset::NONE),
        last_fetch_timestamp: heard,
        last_caught_up_timestamp: if caught_up { heard } else { Timestamp::NONE },
    }
}
