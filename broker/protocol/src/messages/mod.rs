//! The request and the response of each API, in the versions that Kafka 4.4 speaks.
//!
//! Fields have Kafka's names and defaults, except that whatever is nullable defaults to null.

pub mod add_raft_voter;
pub mod alter_configs;
pub mod alter_partition_reassignments;
pub mod api_versions;
pub mod create_partitions;
pub mod create_topics;
pub mod delete_groups;
pub mod delete_records;
pub mod delete_topics;
pub mod describe_cluster;
pub mod describe_configs;
pub mod describe_groups;
pub mod describe_log_dirs;
pub mod describe_quorum;
pub mod describe_topic_partitions;
pub mod elect_leaders;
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
pub mod metadata;
pub mod offset_commit;
pub mod offset_delete;
pub mod offset_fetch;
pub mod offset_for_leader_epoch;
pub mod produce;
pub mod remove_raft_voter;
pub mod sync_group;
pub mod unregister_broker;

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
    API_VERSIONS = 18, "ApiVersions", 0..=5, api_versions::{ApiVersionsRequest, ApiVersionsResponse};
    CREATE_TOPICS = 19, "CreateTopics", 2..=7, create_topics::{CreateTopicsRequest, CreateTopicsResponse};
    DELETE_TOPICS = 20, "DeleteTopics", 1..=6, delete_topics::{DeleteTopicsRequest, DeleteTopicsResponse};
    DELETE_RECORDS = 21, "DeleteRecords", 0..=2, delete_records::{DeleteRecordsRequest, DeleteRecordsResponse};
    INIT_PRODUCER_ID = 22, "InitProducerId", 0..=5, init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
    OFFSET_FOR_LEADER_EPOCH = 23, "OffsetForLeaderEpoch", 2..=4, offset_for_leader_epoch::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
    DESCRIBE_CONFIGS = 32, "DescribeConfigs", 1..=4, describe_configs::{DescribeConfigsRequest, DescribeConfigsResponse};
    ALTER_CONFIGS = 33, "AlterConfigs", 0..=2, alter_configs::{AlterConfigsRequest, AlterConfigsResponse};
    DESCRIBE_LOG_DIRS = 35, "DescribeLogDirs", 1..=5, describe_log_dirs::{DescribeLogDirsRequest, DescribeLogDirsResponse};
    CREATE_PARTITIONS = 37, "CreatePartitions", 0..=3, create_partitions::{CreatePartitionsRequest, CreatePartitionsResponse};
    DELETE_GROUPS = 42, "DeleteGroups", 0..=3, delete_groups::{DeleteGroupsRequest, DeleteGroupsResponse};
    ELECT_LEADERS = 43, "ElectLeaders", 0..=2, elect_leaders::{ElectLeadersRequest, ElectLeadersResponse};
    INCREMENTAL_ALTER_CONFIGS = 44, "IncrementalAlterConfigs", 0..=1, incremental_alter_configs::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
    ALTER_PARTITION_REASSIGNMENTS = 45, "AlterPartitionReassignments", 0..=1, alter_partition_reassignments::{AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse};
    LIST_PARTITION_REASSIGNMENTS = 46, "ListPartitionReassignments", 0..=0, list_partition_reassignments::{ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse};
    OFFSET_DELETE = 47, "OffsetDelete", 0..=0, offset_delete::{OffsetDeleteRequest, OffsetDeleteResponse};
    DESCRIBE_QUORUM = 55, "DescribeQuorum", 0..=2, describe_quorum::{DescribeQuorumRequest, DescribeQuorumResponse};
    DESCRIBE_CLUSTER = 60, "DescribeCluster", 0..=2, describe_cluster::{DescribeClusterRequest, DescribeClusterResponse};
    UNREGISTER_BROKER = 64, "UnregisterBroker", 0..=0, unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};
    LIST_CONFIG_RESOURCES = 74, "ListConfigResources", 0..=1, list_config_resources::{ListConfigResourcesRequest, ListConfigResourcesResponse};
    DESCRIBE_TOPIC_PARTITIONS = 75, "DescribeTopicPartitions", 0..=0, describe_topic_partitions::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
    ADD_RAFT_VOTER = 80, "AddRaftVoter", 0..=1, add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};
    REMOVE_RAFT_VOTER = 81, "RemoveRaftVoter", 0..=0, remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};
}
