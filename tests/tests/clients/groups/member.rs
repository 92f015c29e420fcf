//! The lone member of a group, driven request by request.

use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::messages::heartbeat::HeartbeatRequest;
use klamm_protocol::messages::join_group::{JoinGroupRequest, Protocol};
use klamm_protocol::messages::leave_group::{LeaveGroupRequest, MemberRequest};
use klamm_protocol::messages::sync_group::{Assignment, SyncGroupRequest};
use klamm_protocol::{ErrorCode, Generation};
use klamm_tests::Cluster;
use klamm_tests::raw::Connection;

pub const SUBSCRIPTION: Bytes = Bytes::from_static(b"subscription");
pub const ASSIGNMENT: Bytes = Bytes::from_static(b"assignment");

pub struct Member {
    pub id: String,
    pub generation: Generation,
    group: String,
    connection: Connection,
}

impl Member {
    /// Joins an empty group, and checks that it was made the leader.
    #[track_caller]
    pub fn join(cluster: &Cluster, group: &str, version: i16, session_timeout: Duration) -> Self {
        let mut connection = cluster.node(cluster.coordinator(group)).connect();
        let mut request = JoinGroupRequest {
            group_id: group.to_owned(),
            session_timeout_ms: session_timeout.as_millis() as i32,
            rebalance_timeout_ms: 60_000,
            protocol_type: "test".to_owned(),
            protocols: vec![Protocol { name: "only".to_owned(), metadata: SUBSCRIPTION }],
            ..Default::default()
        };
        let mut joined = connection.call(version, &request).unwrap();
        if version >= 4 {
            assert_eq!(joined.error_code, ErrorCode::MEMBER_ID_REQUIRED);
            request.member_id = joined.member_id;
            joined = connection.call(version, &request).unwrap();
        }
        assert_eq!((joined.error_code, joined.protocol_name.as_deref()), (ErrorCode::NONE, Some("only")));
        assert_eq!(joined.leader, joined.member_id);
        let members: Vec<_> =
            joined.members.iter().map(|member| (&member.member_id, &member.metadata)).collect();
        assert_eq!(members, [(&joined.member_id, &SUBSCRIPTION)]);
        Self { id: joined.member_id, generation: joined.generation_id, group: group.to_owned(), connection }
    }

    /// Assigns [`ASSIGNMENT`] to itself, and checks that it gets it.
    #[track_caller]
    pub fn sync(&mut self, version: i16) {
        let request = SyncGroupRequest {
            group_id: self.group.clone(),
            generation_id: self.generation,
            member_id: self.id.clone(),
            group_instance_id: None,
            protocol_type: Some("test".to_owned()),
            protocol_name: Some("only".to_owned()),
            assignments: vec![Assignment { member_id: self.id.clone(), assignment: ASSIGNMENT }],
        };
        let synced = self.connection.call(version, &request).unwrap();
        assert_eq!((synced.error_code, synced.assignment), (ErrorCode::NONE, ASSIGNMENT));
    }

    pub fn heartbeat(&mut self, version: i16) -> ErrorCode {
        let request = HeartbeatRequest {
            group_id: self.group.clone(),
            generation_id: self.generation,
            member_id: self.id.clone(),
            group_instance_id: None,
        };
        self.connection.call(version, &request).unwrap().error_code
    }

    pub fn leave(&mut self, version: i16) -> ErrorCode {
        let members = vec![MemberRequest { member_id: self.id.clone(), ..Default::default() }];
        let request = LeaveGroupRequest { group_id: self.group.clone(), member_id: self.id.clone(), members };
        self.connection.call(version, &request).unwrap().error_code
    }
}
