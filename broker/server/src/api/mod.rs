//! The Kafka APIs, one file each, and the table that advertises and dispatches them.

mod add_offsets_to_txn;
pub mod add_partitions_to_txn;
mod add_raft_voter;
mod alter_client_quotas;
mod alter_configs;
mod alter_partition_reassignments;
mod alter_user_scram_credentials;
pub mod api_versions;
mod cluster_view;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod create_acls;
mod create_partitions;
mod create_topics;
mod delete_acls;
mod delete_groups;
mod delete_records;
mod delete_topics;
mod describe_acls;
mod describe_client_quotas;
mod describe_cluster;
mod describe_configs;
mod describe_groups;
mod describe_log_dirs;
mod describe_producers;
mod describe_quorum;
mod describe_topic_partitions;
mod describe_transactions;
mod describe_user_scram_credentials;
mod elect_leaders;
mod end_txn;
pub mod fetch;
mod find_coordinator;
#[cfg(test)]
pub mod fixture;
mod forward;
mod heartbeat;
mod incremental_alter_configs;
mod init_producer_id;
mod join_group;
mod klamm_admin;
mod leader_hints;
mod leave_group;
mod list_config_resources;
mod list_groups;
mod list_offsets;
mod list_partition_reassignments;
mod list_transactions;
mod metadata;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod offset_for_leader_epoch;
mod permits;
pub mod produce;
mod remove_raft_voter;
mod sasl_authenticate;
mod sasl_handshake;
mod sync_group;
mod txn_offset_commit;
mod unregister_broker;
pub mod write_txn_markers;

use std::io;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::BytesMut;
use klamm_protocol::messages::fetch::FetchRequest;
use klamm_protocol::messages::produce::ProduceRequest;
use klamm_protocol::{ApiKey, DecodeError, EncodeError, ErrorCode, Request, RequestFrame, RequestHeader};

use crate::access::{self, LoggedIn, LoginFault};
use crate::broker::Broker;

/// Who is at the other end of a connection.
pub struct Client {
    pub listener: Arc<str>,
    pub address: SocketAddr,
    pub principal: klamm_security::Principal,
    /// Whether it has shown the pass of another broker of this cluster.
    pub is_broker: bool,
    /// Present after a SASL login.
    pub login: Option<LoggedIn>,
}

/// All that a handler knows of a request besides its body.
pub struct Context<'a> {
    pub broker: &'a Arc<Broker>,
    pub client: &'a Client,
    pub header: &'a RequestHeader,
}

impl Context<'_> {
    pub fn version(&self) -> i16 {
        self.header.api_version
    }
}

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
pub enum Hangup {
    #[error("the client closed it")]
    Closed,
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("a request stopped arriving halfway")]
    Stalled,
    #[error("the TLS handshake failed: {0}")]
    Tls(io::Error),
    #[error("the client speaks TLS, and this listener does not")]
    UnexpectedTls,
    #[error(transparent)]
    Dismissed(#[from] klamm_tls::Dismissal),
    #[error("it showed a broker's pass that is not for this run of this broker")]
    WrongPass,
    #[error("it showed a broker's pass, and no broker calls others on this listener")]
    MisplacedPass,
    #[error(transparent)]
    Login(#[from] LoginFault),
    #[error("malformed request: {0}")]
    Malformed(#[from] DecodeError),
    #[error("API key {} is not served here", .0.0)]
    UnknownApi(ApiKey),
    #[error("a write with acks=0 failed, and this is the only way to say so: {0}")]
    SilentWriteFailed(ErrorCode),
    #[error("the reply cannot be encoded: {0}")]
    Unencodable(#[from] EncodeError),
    #[error("records cannot be read: {0}")]
    Records(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// An API that this broker advertises.
pub struct Served {
    pub key: ApiKey,
    pub name: &'static str,
    pub versions: RangeInclusive<i16>,
}

const fn served<R: Request>() -> Served {
    Served { key: R::KEY, name: R::NAME, versions: R::VERSIONS }
}

/// Each line names a module here with `async fn handle(&Context, Request) -> Response`. The request needs a
/// rule in `access::rules` too.
macro_rules! apis {
    ($($module:ident::$request:ident,)*) => {
        /// Produce and Fetch come first. The connection runs those itself, in stages.
        pub const SERVED: &[Served] = &[
            // Older librdkafka stops compressing unless it sees version 0, which it never sends.
            Served { versions: 0..=*ProduceRequest::VERSIONS.end(), ..served::<ProduceRequest>() },
            served::<FetchRequest>(),
            $(served::<klamm_protocol::messages::$module::$request>(),)*
        ];

        async fn dispatch(cx: &Context<'_>, frame: &RequestFrame, output: &mut BytesMut) -> Result<(), Hangup> {
            match cx.header.api_key {
                $(klamm_protocol::messages::$module::$request::KEY => {
                    let response = Box::pin(access::guarded(cx, frame.body()?, |request| $module::handle(cx, request))).await;
                    cx.broker.counters.encode_reply(output, cx.header.correlation_id, cx.version(), &response)?;
                })*
                _ => Box::pin(klamm_admin::dispatch(cx, frame, output)).await?,
            }
            Ok(())
        }
    };
}

apis! {
    api_versions::ApiVersionsRequest,
    metadata::MetadataRequest,
    describe_cluster::DescribeClusterRequest,
    describe_topic_partitions::DescribeTopicPartitionsRequest,
    describe_configs::DescribeConfigsRequest,
    list_config_resources::ListConfigResourcesRequest,
    describe_quorum::DescribeQuorumRequest,
    add_raft_voter::AddRaftVoterRequest,
    remove_raft_voter::RemoveRaftVoterRequest,
    create_topics::CreateTopicsRequest,
    create_partitions::CreatePartitionsRequest,
    delete_topics::DeleteTopicsRequest,
    alter_configs::AlterConfigsRequest,
    incremental_alter_configs::IncrementalAlterConfigsRequest,
    elect_leaders::ElectLeadersRequest,
    alter_partition_reassignments::AlterPartitionReassignmentsRequest,
    list_partition_reassignments::ListPartitionReassignmentsRequest,
    unregister_broker::UnregisterBrokerRequest,
    list_offsets::ListOffsetsRequest,
    delete_records::DeleteRecordsRequest,
    describe_log_dirs::DescribeLogDirsRequest,
    init_producer_id::InitProducerIdRequest,
    describe_producers::DescribeProducersRequest,
    write_txn_markers::WriteTxnMarkersRequest,
    offset_for_leader_epoch::OffsetForLeaderEpochRequest,
    find_coordinator::FindCoordinatorRequest,
    join_group::JoinGroupRequest,
    sync_group::SyncGroupRequest,
    heartbeat::HeartbeatRequest,
    leave_group::LeaveGroupRequest,
    offset_commit::OffsetCommitRequest,
    txn_offset_commit::TxnOffsetCommitRequest,
    offset_fetch::OffsetFetchRequest,
    offset_delete::OffsetDeleteRequest,
    describe_groups::DescribeGroupsRequest,
    list_groups::ListGroupsRequest,
    delete_groups::DeleteGroupsRequest,
    consumer_group_heartbeat::ConsumerGroupHeartbeatRequest,
    consumer_group_describe::ConsumerGroupDescribeRequest,
    add_partitions_to_txn::AddPartitionsToTxnRequest,
    add_offsets_to_txn::AddOffsetsToTxnRequest,
    end_txn::EndTxnRequest,
    describe_transactions::DescribeTransactionsRequest,
    list_transactions::ListTransactionsRequest,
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

/// Runs a request to completion and appends its reply to `output`.
pub async fn answer(cx: &Context<'_>, frame: &RequestFrame, output: &mut BytesMut) -> Result<(), Hangup> {
    match dispatch(cx, frame, output).await {
        // Version 0 is the one layout that every client can read.
        Err(Hangup::Malformed(DecodeError::UnsupportedVersion { .. }))
            if cx.header.api_key == ApiKey::API_VERSIONS =>
        {
            cx.broker.counters.encode_reply(
                output,
                cx.header.correlation_id,
                0,
                &api_versions::unsupported(),
            )?;
            Ok(())
        }
        outcome => outcome,
    }
}
