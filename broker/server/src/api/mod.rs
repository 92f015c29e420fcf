//! The Kafka APIs, one file each, and the table that advertises and dispatches them.
//!
//! The folders are by subject, and what each subject's APIs need is in the file of its name in `access::rules`.

pub mod cluster;
pub mod fetch;
pub mod groups;
pub mod offsets;
pub mod produce;
pub mod records;
pub mod security;
pub mod settings;
pub mod topics;
pub mod transactions;

mod cluster_view;
mod context;
#[cfg(test)]
pub mod fixture;
mod forward;
mod hangup;
mod klamm_admin;
mod leader_hints;
mod permits;

use std::ops::RangeInclusive;

use bytes::BytesMut;
use klamm_protocol::messages::fetch::FetchRequest;
use klamm_protocol::messages::produce::ProduceRequest;
use klamm_protocol::{ApiKey, DecodeError, Request, RequestFrame, messages};

pub use cluster::api_versions;
pub use context::{Client, Context};
pub use hangup::Hangup;

use crate::access::guarded;

/// An API that this broker advertises.
pub struct Served {
    pub key: ApiKey,
    pub name: &'static str,
    pub versions: RangeInclusive<i16>,
}

const fn served<R: Request>() -> Served {
    Served { key: R::KEY, name: R::NAME, versions: R::VERSIONS }
}

/// Each line names a module of its subject's folder with `async fn handle(&Context, Request) -> Response`.
macro_rules! apis {
    ($($subject:ident { $($module:ident::$request:ident,)* })*) => {
        /// Produce and Fetch come first. The connection runs those itself, in stages.
        pub const SERVED: &[Served] = &[
            // Older librdkafka stops compressing unless it sees version 0, which it never sends.
            Served { versions: 0..=*ProduceRequest::VERSIONS.end(), ..served::<ProduceRequest>() },
            served::<FetchRequest>(),
            $($(served::<messages::$module::$request>(),)*)*
        ];

        async fn dispatch(cx: &Context<'_>, frame: RequestFrame, output: &mut BytesMut) -> Result<(), Hangup> {
            match cx.header.api_key {
                $($(messages::$module::$request::KEY => {
                    let handle = |request| $subject::$module::handle(cx, request);
                    let (_, request) = frame.into_parts()?;
                    let response = Box::pin(guarded(cx, request, handle)).await;
                    cx.reply(output, &response)
                })*)*
                _ => Box::pin(klamm_admin::dispatch(cx, &frame, output)).await,
            }
        }
    };
}

apis! {
    cluster {
        api_versions::ApiVersionsRequest,
        describe_cluster::DescribeClusterRequest,
        describe_log_dirs::DescribeLogDirsRequest,
        describe_quorum::DescribeQuorumRequest,
        add_raft_voter::AddRaftVoterRequest,
        remove_raft_voter::RemoveRaftVoterRequest,
        unregister_broker::UnregisterBrokerRequest,
        elect_leaders::ElectLeadersRequest,
        alter_partition_reassignments::AlterPartitionReassignmentsRequest,
        list_partition_reassignments::ListPartitionReassignmentsRequest,
    }
    topics {
        metadata::MetadataRequest,
        describe_topic_partitions::DescribeTopicPartitionsRequest,
        create_topics::CreateTopicsRequest,
        create_partitions::CreatePartitionsRequest,
        delete_topics::DeleteTopicsRequest,
    }
    settings {
        describe_configs::DescribeConfigsRequest,
        list_config_resources::ListConfigResourcesRequest,
        alter_configs::AlterConfigsRequest,
        incremental_alter_configs::IncrementalAlterConfigsRequest,
    }
    records {
        list_offsets::ListOffsetsRequest,
        offset_for_leader_epoch::OffsetForLeaderEpochRequest,
        delete_records::DeleteRecordsRequest,
        describe_producers::DescribeProducersRequest,
    }
    groups {
        find_coordinator::FindCoordinatorRequest,
        join_group::JoinGroupRequest,
        sync_group::SyncGroupRequest,
        heartbeat::HeartbeatRequest,
        leave_group::LeaveGroupRequest,
        describe_groups::DescribeGroupsRequest,
        list_groups::ListGroupsRequest,
        delete_groups::DeleteGroupsRequest,
        consumer_group_heartbeat::ConsumerGroupHeartbeatRequest,
        consumer_group_describe::ConsumerGroupDescribeRequest,
    }
    offsets {
        offset_commit::OffsetCommitRequest,
        txn_offset_commit::TxnOffsetCommitRequest,
        offset_fetch::OffsetFetchRequest,
        offset_delete::OffsetDeleteRequest,
    }
    transactions {
        init_producer_id::InitProducerIdRequest,
        add_partitions_to_txn::AddPartitionsToTxnRequest,
        add_offsets_to_txn::AddOffsetsToTxnRequest,
        end_txn::EndTxnRequest,
        write_txn_markers::WriteTxnMarkersRequest,
        describe_transactions::DescribeTransactionsRequest,
        list_transactions::ListTransactionsRequest,
    }
    security {
        sasl_handshake::SaslHandshakeRequest,
        sasl_authenticate::SaslAuthenticateRequest,
        describe_user_scram_credentials::DescribeUserScramCredentialsRequest,
        alter_user_scram_credentials::AlterUserScramCredentialsRequest,
        describe_acls::DescribeAclsRequest,
        create_acls::CreateAclsRequest,
        delete_acls::DeleteAclsRequest,
        describe_client_quotas::DescribeClientQuotasRequest,
        alter_client_quotas::AlterClientQuotasRequest,
    }
}

/// Runs a request to completion and appends its reply to `output`.
pub async fn answer(cx: &Context<'_>, frame: RequestFrame, output: &mut BytesMut) -> Result<(), Hangup> {
    match dispatch(cx, frame, output).await {
        // Version 0 is the one layout that every client can read.
        Err(Hangup::Malformed(DecodeError::UnsupportedVersion { .. }))
            if cx.header.api_key == ApiKey::API_VERSIONS =>
        {
            let response = api_versions::unsupported();
            cx.broker.counters.encode_reply(output, cx.header.correlation_id, 0, &response)?;
            Ok(())
        }
        outcome => outcome,
    }
}
