use std::sync::Arc;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_groups::DescribedGroup;
use klamm_protocol::messages::heartbeat::HeartbeatRequest;
use klamm_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_protocol::messages::leave_group::LeaveGroupRequest;
use klamm_protocol::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_protocol::messages::offset_commit::OffsetCommitRequest;
use klamm_protocol::messages::offset_delete::OffsetDeleteRequest;
use klamm_protocol::messages::offset_fetch::{GroupRequest, TopicResponse};
use klamm_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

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
    Commit {
        request: Arc<OffsetCommitRequest>,
        version: i16,
    },
    FetchOffsets {
        request: Arc<GroupRequest>,
        version: i16,
    },
    DeleteOffsets(Arc<OffsetDeleteRequest>),
    Describe(String),
    Delete(String),
    List(Arc<ListGroupsRequest>),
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
    Listed(Vec<ListedGroup>),
}

/// Each command has one kind of reply, which its sender unwraps with one of these.
macro_rules! unwrappers {
    ($($name:ident: $variant:ident($inner:ty),)*) => {
        impl Reply {$(
            pub fn $name(self) -> Result<$inner, ErrorCode> {
                if let Reply::$variant(inner) = self { Ok(inner) } else { Err(ErrorCode::UNKNOWN_SERVER_ERROR) }
            }
        )*}
    };
}

unwrappers! {
    joined: Joined(JoinGroupResponse),
    synced: Synced(SyncGroupResponse),
    each: Each(Vec<ErrorCode>),
    offsets: Offsets(Vec<TopicResponse>),
    described: Described(DescribedGroup),
    listed: Listed(Vec<ListedGroup>),
}
