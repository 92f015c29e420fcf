use std::sync::Arc;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::consumer_group_describe::DescribedGroup as DescribedConsumerGroup;
use klamm_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatResponse;
use klamm_protocol::messages::describe_groups::DescribedGroup;
use klamm_protocol::messages::heartbeat::HeartbeatRequest;
use klamm_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_protocol::messages::leave_group::LeaveGroupRequest;
use klamm_protocol::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_protocol::messages::offset_commit::OffsetCommitRequest;
use klamm_protocol::messages::offset_delete::OffsetDeleteRequest;
use klamm_protocol::messages::offset_fetch::{GroupRequest, TopicResponse};
use klamm_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use klamm_protocol::messages::txn_offset_commit::TxnOffsetCommitRequest;

use super::{Beat, GroupCensus};
use crate::machine::unwrappers;

/// A request is shared where the caller needs it again to lay out its response.
#[derive(Debug)]
pub enum Command {
    Join {
        request: JoinGroupRequest,
        version: i16,
        client: Client,
    },
    Sync(SyncGroupRequest),
    Heartbeat(HeartbeatRequest),
    /// Only `members` says who leaves, whatever the version.
    Leave(Arc<LeaveGroupRequest>),
    ConsumerHeartbeat(Box<Beat>),
    Commit {
        request: Arc<OffsetCommitRequest>,
        version: i16,
    },
    /// Its offsets stay pending until the producer's marker.
    CommitInTransaction {
        request: Arc<TxnOffsetCommitRequest>,
        version: i16,
    },
    FetchOffsets {
        request: Arc<GroupRequest>,
        require_stable: bool,
        version: i16,
    },
    DeleteOffsets(Arc<OffsetDeleteRequest>),
    /// A classic group.
    Describe(String),
    DescribeConsumer(String),
    Delete(String),
    List(Arc<ListGroupsRequest>),
    Census {
        after: Option<Arc<str>>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Client {
    pub id: String,
    /// As Kafka shows it: `/10.0.0.7`.
    pub host: String,
}

#[derive(Debug, PartialEq)]
pub enum Reply {
    Joined(JoinGroupResponse),
    Synced(SyncGroupResponse),
    /// To a heartbeat or the deletion of a group.
    Done,
    /// One code for each member that leaves, or each partition to commit or delete, in request order.
    Each(Vec<ErrorCode>),
    Offsets(Vec<TopicResponse>),
    Described(DescribedGroup),
    /// A refusal too, since it comes with a reason.
    ConsumerHeartbeat(ConsumerGroupHeartbeatResponse),
    ConsumerDescribed(DescribedConsumerGroup),
    Listed(Vec<ListedGroup>),
    Census(Vec<GroupCensus>),
}

unwrappers! {
    joined: Joined(JoinGroupResponse),
    synced: Synced(SyncGroupResponse),
    each: Each(Vec<ErrorCode>),
    offsets: Offsets(Vec<TopicResponse>),
    described: Described(DescribedGroup),
    consumer_heartbeat: ConsumerHeartbeat(ConsumerGroupHeartbeatResponse),
    consumer_described: ConsumerDescribed(DescribedConsumerGroup),
    listed: Listed(Vec<ListedGroup>),
    census: Census(Vec<GroupCensus>),
}
