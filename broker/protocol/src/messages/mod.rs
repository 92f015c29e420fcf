//! The request and the response of each API, in the versions that Kafka 4.4 speaks.
//!
//! Fields have Kafka's names and defaults, except that whatever is nullable defaults to null.

pub mod add_offsets_to_txn;
pub mod add_partitions_to_txn;
pub mod add_raft_voter;
pub mod alter_client_quotas;
pub mod alter_configs;
pub mod alter_partition_reassignments;
pub mod alter_user_scram_credentials;
pub mod api_versions;
pub mod consumer_group_describe;
pub mod consumer_group_heartbeat;
pub mod create_acls;
pub mod create_partitions;
pub mod create_topics;
pub mod delete_acls;
pub mod delete_groups;
pub mod delete_records;
pub mod delete_topics;
pub mod describe_acls;
pub mod describe_client_quotas;
pub mod describe_cluster;
pub mod describe_configs;
pub mod describe_groups;
pub mod describe_log_dirs;
pub mod describe_producers;
pub mod describe_quorum;
pub mod describe_topic_partitions;
pub mod describe_transactions;
pub mod describe_user_scram_credentials;
pub mod elect_leaders;
pub mod end_txn;
pub mod fetch;
pub mod find_coordinator;
pub mod heartbeat;
pub mod incremental_alter_configs;
pub mod init_producer_id;
pub mod join_group;
pub mod leave_group;
pub mod list_config_resources;
pub mod list_groups;
pub mod list_offsets;
pub mod list_partition_reassignments;
pub mod list_transactions;
pub mod metadata;
pub mod offset_commit;
pub mod offset_delete;
pub mod offset_fetch;
pub mod offset_for_leader_epoch;
pub mod produce;
pub mod remove_raft_voter;
pub mod sasl_authenticate;
pub mod sasl_handshake;
pub mod sync_group;
pub mod txn_offset_commit;
pub mod unregister_broker;
pub mod write_txn_markers;

use std::ops::RangeInclusive;

use crate::{Request, Response};

/// Says which API a request belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ApiKey(pub i16);

/// Something to do with each API's request type.
pub trait ApiVisitor {
    fn visit<R: Request + Default + PartialEq>(&mut self);
}

macro_rules! apis {
    ($($key:ident = $number:literal, $name:literal, $versions:expr, $module:ident::{$request:ident, $response:ident};)*) => {
        impl ApiKey {
            $(pub const $key: Self = Self($number);)*
        }

        $(
            impl Request for $module::$request {
                const KEY: ApiKey = ApiKey::$key;
                const NAME: &'static str = $name;
                const VERSIONS: RangeInclusive<i16> = $versions;
                type Response = $module::$response;
            }

            impl Response for $module::$response {
                const KEY: ApiKey = ApiKey::$key;
            }
        )*

        pub fn visit_apis(visitor: &mut impl ApiVisitor) {
            $(visitor.visit::<$module::$request>();)*
        }

        #[cfg(test)]
        pub(crate) fn subjects() -> Vec<crate::tests::Subject> {
            use kafka_protocol::messages as reference;
            use crate::tests::Subject;
            vec![$(
                Subject::new::<$module::$request, reference::$request>(stringify!($request), $versions),
                Subject::new::<$module::$response, reference::$response>(stringify!($response), $versions),
            )*]
        }
    };
}

apis! {
    PRODUCE = 0, "Produce", 3..=13, produce::{ProduceRequest, ProduceResponse};
    FETCH = 1, "Fetch", 4..=18, fetch::{FetchRequest, FetchResponse};
    LIST_OFFSETS = 2, "ListOffsets", 1..=11, list_offsets::{ListOffsetsRequest, ListOffsetsResponse};
    METADATA = 3, "Metadata", 0..=13, metadata::{MetadataRequest, MetadataResponse};
    OFFSET_COMMIT = 8, "OffsetCommit", 2..=10, offset_commit::{OffsetCommitRequest, OffsetCommitResponse};
    OFFSET_FETCH = 9, "OffsetFetch", 1..=10, offset_fetch::{OffsetFetchRequest, OffsetFetchResponse};
    FIND_COORDINATOR = 10, "FindCoordinator", 0..=6, find_coordinator::{FindCoordinatorRequest, FindCoordinatorResponse};
    JOIN_GROUP = 11, "JoinGroup", 0..=9, join_group::{JoinGroupRequest, JoinGroupResponse};
    HEARTBEAT = 12, "Heartbeat", 0..=4, heartbeat::{HeartbeatRequest, HeartbeatResponse};
    LEAVE_GROUP = 13, "LeaveGroup", 0..=5, leave_group::{LeaveGroupRequest, LeaveGroupResponse};
    SYNC_GROUP = 14, "SyncGroup", 0..=5, sync_group::{SyncGroupRequest, SyncGroupResponse};
    DESCRIBE_GROUPS = 15, "DescribeGroups", 0..=6, describe_groups::{DescribeGroupsRequest, DescribeGroupsResponse};
    LIST_GROUPS = 16, "ListGroups", 0..=5, list_groups::{ListGroupsRequest, ListGroupsResponse};
    SASL_HANDSHAKE = 17, "SaslHandshake", 0..=1, sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};
    API_VERSIONS = 18, "ApiVersions", 0..=5, api_versions::{ApiVersionsRequest, ApiVersionsResponse};
    CREATE_TOPICS = 19, "CreateTopics", 2..=7, create_topics::{CreateTopicsRequest, CreateTopicsResponse};
    DELETE_TOPICS = 20, "DeleteTopics", 1..=6, delete_topics::{DeleteTopicsRequest, DeleteTopicsResponse};
    DELETE_RECORDS = 21, "DeleteRecords", 0..=2, delete_records::{DeleteRecordsRequest, DeleteRecordsResponse};
    INIT_PRODUCER_ID = 22, "InitProducerId", 0..=5, init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
    OFFSET_FOR_LEADER_EPOCH = 23, "OffsetForLeaderEpoch", 2..=4, offset_for_leader_epoch::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
    ADD_PARTITIONS_TO_TXN = 24, "AddPartitionsToTxn", 0..=5, add_partitions_to_txn::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
    ADD_OFFSETS_TO_TXN = 25, "AddOffsetsToTxn", 0..=4, add_offsets_to_txn::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
    END_TXN = 26, "EndTxn", 0..=5, end_txn::{EndTxnRequest, EndTxnResponse};
    WRITE_TXN_MARKERS = 27, "WriteTxnMarkers", 1..=2, write_txn_markers::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
    TXN_OFFSET_COMMIT = 28, "TxnOffsetCommit", 0..=6, txn_offset_commit::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
    DESCRIBE_ACLS = 29, "DescribeAcls", 1..=3, describe_acls::{DescribeAclsRequest, DescribeAclsResponse};
    CREATE_ACLS = 30, "CreateAcls", 1..=3, create_acls::{CreateAclsRequest, CreateAclsResponse};
    DELETE_ACLS = 31, "DeleteAcls", 1..=3, delete_acls::{DeleteAclsRequest, DeleteAclsResponse};
    DESCRIBE_CONFIGS = 32, "DescribeConfigs", 1..=4, describe_configs::{DescribeConfigsRequest, DescribeConfigsResponse};
    ALTER_CONFIGS = 33, "AlterConfigs", 0..=2, alter_configs::{AlterConfigsRequest, AlterConfigsResponse};
    DESCRIBE_LOG_DIRS = 35, "DescribeLogDirs", 1..=5, describe_log_dirs::{DescribeLogDirsRequest, DescribeLogDirsResponse};
    SASL_AUTHENTICATE = 36, "SaslAuthenticate", 0..=2, sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
    CREATE_PARTITIONS = 37, "CreatePartitions", 0..=3, create_partitions::{CreatePartitionsRequest, CreatePartitionsResponse};
    DELETE_GROUPS = 42, "DeleteGroups", 0..=3, delete_groups::{DeleteGroupsRequest, DeleteGroupsResponse};
    ELECT_LEADERS = 43, "ElectLeaders", 0..=2, elect_leaders::{ElectLeadersRequest, ElectLeadersResponse};
    INCREMENTAL_ALTER_CONFIGS = 44, "IncrementalAlterConfigs", 0..=1, incremental_alter_configs::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
    ALTER_PARTITION_REASSIGNMENTS = 45, "AlterPartitionReassignments", 0..=1, alter_partition_reassignments::{AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse};
    LIST_PARTITION_REASSIGNMENTS = 46, "ListPartitionReassignments", 0..=0, list_partition_reassignments::{ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse};
    OFFSET_DELETE = 47, "OffsetDelete", 0..=0, offset_delete::{OffsetDeleteRequest, OffsetDeleteResponse};
    DESCRIBE_CLIENT_QUOTAS = 48, "DescribeClientQuotas", 0..=1, describe_client_quotas::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};
    ALTER_CLIENT_QUOTAS = 49, "AlterClientQuotas", 0..=1, alter_client_quotas::{AlterClientQuotasRequest, AlterClientQuotasResponse};
    DESCRIBE_USER_SCRAM_CREDENTIALS = 50, "DescribeUserScramCredentials", 0..=0, describe_user_scram_credentials::{DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse};
    ALTER_USER_SCRAM_CREDENTIALS = 51, "AlterUserScramCredentials", 0..=0, alter_user_scram_credentials::{AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse};
    DESCRIBE_QUORUM = 55, "DescribeQuorum", 0..=2, describe_quorum::{DescribeQuorumRequest, DescribeQuorumResponse};
    DESCRIBE_CLUSTER = 60, "DescribeCluster", 0..=2, describe_cluster::{DescribeClusterRequest, DescribeClusterResponse};
    DESCRIBE_PRODUCERS = 61, "DescribeProducers", 0..=0, describe_producers::{DescribeProducersRequest, DescribeProducersResponse};
    UNREGISTER_BROKER = 64, "UnregisterBroker", 0..=0, unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};
    DESCRIBE_TRANSACTIONS = 65, "DescribeTransactions", 0..=0, describe_transactions::{DescribeTransactionsRequest, DescribeTransactionsResponse};
    LIST_TRANSACTIONS = 66, "ListTransactions", 0..=2, list_transactions::{ListTransactionsRequest, ListTransactionsResponse};
    CONSUMER_GROUP_HEARTBEAT = 68, "ConsumerGroupHeartbeat", 0..=1, consumer_group_heartbeat::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
    CONSUMER_GROUP_DESCRIBE = 69, "ConsumerGroupDescribe", 0..=1, consumer_group_describe::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};
    LIST_CONFIG_RESOURCES = 74, "ListConfigResources", 0..=1, list_config_resources::{ListConfigResourcesRequest, ListConfigResourcesResponse};
    DESCRIBE_TOPIC_PARTITIONS = 75, "DescribeTopicPartitions", 0..=0, describe_topic_partitions::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
    ADD_RAFT_VOTER = 80, "AddRaftVoter", 0..=1, add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};
    REMOVE_RAFT_VOTER = 81, "RemoveRaftVoter", 0..=0, remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};
}
