//! The APIs that need nothing, and those that need one right on the cluster.

use std::collections::BTreeSet;

use klamm_metadata::decide::MAX_PARTITIONS;
use klamm_metadata::requests::{MayStopRequest, PlanRequest, PlanResponse, RaiseVersionRequest};
use klamm_protocol::messages::alter_client_quotas::{AlterClientQuotasRequest, EntryResponse};
use klamm_protocol::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, UserResponse,
};
use klamm_protocol::messages::*;
use klamm_security::Operation::{Alter, AlterConfigs, Describe, DescribeConfigs};
use klamm_security::{CLUSTER_NAME, ResourceKind};

use super::{Guarded, Permissions, Ruling, denial_message};

macro_rules! open_to_all {
    ($($request:ty,)*) => {$(
        impl Guarded for $request {
            fn rule(&mut self, _: &Permissions<'_>) -> Ruling<Self::Response> {
                Ruling::Allow
            }
        }
    )*};
}

open_to_all! {
    api_versions::ApiVersionsRequest,
    sasl_handshake::SaslHandshakeRequest,
    sasl_authenticate::SaslAuthenticateRequest,
}

/// For responses with one error code, and perhaps a field for its message.
macro_rules! on_the_cluster {
    ($($request:ty: $operation:ident $(, $message:ident)?;)*) => {$(
        impl Guarded for $request {
            fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
                Ruling::whole(may.check_cluster($operation), |error_code| Self::Response {
                    error_code,
                    $($message: denial_message(),)?
                    ..Default::default()
                })
            }
        }
    )*};
}

on_the_cluster! {
    describe_log_dirs::DescribeLogDirsRequest: Describe;
    list_config_resources::ListConfigResourcesRequest: DescribeConfigs;
    describe_quorum::DescribeQuorumRequest: Describe, error_message;
    add_raft_voter::AddRaftVoterRequest: Alter, error_message;
    remove_raft_voter::RemoveRaftVoterRequest: Alter, error_message;
    unregister_broker::UnregisterBrokerRequest: Alter, error_message;
    list_partition_reassignments::ListPartitionReassignmentsRequest: Describe, error_message;
    describe_acls::DescribeAclsRequest: Describe, error_message;
    describe_client_quotas::DescribeClientQuotasRequest: DescribeConfigs, error_message;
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

impl Guarded for elect_leaders::ElectLeadersRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::whole(may.check_cluster(Alter), |error_code| {
            let refuse = |&partition_id| elect_leaders::PartitionResponse {
                partition_id,
                error_code,
                error_message: None,
            };
            // Version 0 has no error code for the whole, and a huge request must not get a far larger answer.
            let mut room = MAX_PARTITIONS;
            let results = self.topic_partitions.iter().flatten().map(|topic| {
                let partition_result: Vec<_> = topic.partitions.iter().take(room).map(refuse).collect();
                room -= partition_result.len();
                elect_leaders::TopicResponse { topic: topic.topic.clone(), partition_result }
            });
            Self::Response { error_code, replica_election_results: results.collect(), ..Default::default() }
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

impl Guarded for describe_user_scram_credentials::DescribeUserScramCredentialsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::whole(may.check_cluster(Describe), |error_code| {
            // As in Kafka, the answers do not repeat the names.
            let answer = describe_user_scram_credentials::UserResponse { error_code, ..Default::default() };
            let results = vec![answer; self.users.as_ref().map_or(0, Vec::len)];
            Self::Response { error_code, error_message: denial_message(), results, ..Default::default() }
        })
    }
}

impl Guarded for create_acls::CreateAclsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::whole(may.check_cluster(Alter), |error_code| {
            let answer = create_acls::CreationResponse { error_code, error_message: denial_message() };
            Self::Response { results: vec![answer; self.creations.len()], ..Default::default() }
        })
    }
}

impl Guarded for delete_acls::DeleteAclsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::whole(may.check_cluster(Alter), |error_code| {
            let answer = delete_acls::FilterResponse {
                error_code,
                error_message: denial_message(),
                ..Default::default()
            };
            Self::Response { filter_results: vec![answer; self.filters.len()], ..Default::default() }
        })
    }
}

impl Guarded for AlterClientQuotasRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::whole(may.check_cluster(AlterConfigs), |error_code| {
            let entries = self.entries.drain(..).map(|entry| EntryResponse {
                error_code,
                error_message: denial_message(),
                entity: entry.entity,
            });
            Self::Response { entries: entries.collect(), ..Default::default() }
        })
    }
}

impl Guarded for AlterUserScramCredentialsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::whole(may.check_cluster(Alter), |error_code| {
            let deleted = self.deletions.drain(..).map(|it| it.name);
            let users: BTreeSet<_> = deleted.chain(self.upsertions.drain(..).map(|it| it.name)).collect();
            let results = users.into_iter().map(|user| UserResponse {
                user,
                error_code,
                error_message: denial_message(),
            });
            Self::Response { results: results.collect(), ..Default::default() }
        })
    }
}
