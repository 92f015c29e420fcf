//! The cluster as a whole. Most of its APIs need one right on it.

use std::mem::take;

use klamm_metadata::requests::{MayStopRequest, PlanRequest, PlanResponse, RaiseVersionRequest};
use klamm_protocol::messages::*;
use klamm_security::Operation::{Alter, Describe};
use klamm_security::{CLUSTER_NAME, ResourceKind};

use super::{Guarded, Permissions, Ruling, denial_message, on_the_cluster, open_to_all};
use crate::api;

open_to_all! {
    api_versions::ApiVersionsRequest,
}

on_the_cluster! {
    describe_log_dirs::DescribeLogDirsRequest: Describe;
    describe_quorum::DescribeQuorumRequest: Describe, error_message;
    add_raft_voter::AddRaftVoterRequest: Alter, error_message;
    remove_raft_voter::RemoveRaftVoterRequest: Alter, error_message;
    unregister_broker::UnregisterBrokerRequest: Alter, error_message;
    list_partition_reassignments::ListPartitionReassignmentsRequest: Describe, error_message;
    MayStopRequest: Describe, error_message;
    RaiseVersionRequest: Alter, error_message;
}

impl Guarded for PlanRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<PlanResponse> {
        let operation = if *self == PlanRequest::default() { Describe } else { Alter };
        Ruling::whole(may.check_cluster(operation), |error_code| PlanResponse {
            error_code,
            error_message: denial_message(),
            ..Default::default()
        })
    }
}

pub fn narrow_cluster_operations(operations: &mut i32, may: &Permissions<'_>) {
    if *operations != i32::MIN && !may.allows_on_cluster(Describe) {
        *operations = 0;
    }
    may.narrow(operations, ResourceKind::Cluster, CLUSTER_NAME);
}

impl Guarded for describe_cluster::DescribeClusterRequest {
    fn rule(&mut self, _: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::amend(|response: &mut Self::Response, may| {
            narrow_cluster_operations(&mut response.cluster_authorized_operations, may);
        })
    }
}

impl Guarded for alter_partition_reassignments::AlterPartitionReassignmentsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        use alter_partition_reassignments::{PartitionRequest, PartitionResponse, TopicResponse};
        Ruling::whole(may.check_cluster(Alter), |error_code| {
            let refuse = |it: PartitionRequest| PartitionResponse {
                partition_index: it.partition_index,
                error_code,
                error_message: None,
            };
            let responses = self.topics.drain(..).map(|topic| TopicResponse {
                name: topic.name,
                partitions: topic.partitions.into_iter().map(refuse).collect(),
            });
            Self::Response {
                error_code,
                error_message: denial_message(),
                responses: responses.collect(),
                ..Default::default()
            }
        })
    }
}

impl Guarded for elect_leaders::ElectLeadersRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::whole(may.check_cluster(Alter), |code| api::cluster::elect_leaders::refuse(take(self), code))
    }
}
