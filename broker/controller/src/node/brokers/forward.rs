//! Admin requests that brokers pass on in Kafka's wire format.

use std::time::Duration;

use bytes::Bytes;
use klamm_metadata::Command;
use klamm_metadata::decide::CreateTopics;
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
use klamm_protocol::messages::elect_leaders::ElectLeadersRequest;
use klamm_protocol::messages::incremental_alter_configs::IncrementalAlterConfigsRequest;
use klamm_protocol::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_protocol::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_protocol::{ApiKey, Request, Wire, from_bytes, to_bytes};
use klamm_rpc::controller::ForwardRequest;
use tonic::Status;

use super::describe_quorum;
use crate::convert;
use crate::node::{Active, Node};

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
            encode(&describe_quorum::answer(node, &active, &request), version)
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
