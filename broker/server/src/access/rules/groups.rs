//! Finding, joining, describing and deleting groups.

use klamm_protocol::messages::consumer_group_describe::{self, ConsumerGroupDescribeRequest};
use klamm_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_protocol::messages::delete_groups::{DeleteGroupsRequest, GroupResponse};
use klamm_protocol::messages::describe_groups::{self, DescribeGroupsRequest};
use klamm_protocol::messages::find_coordinator::{Coordinator, FindCoordinatorRequest};
use klamm_protocol::messages::heartbeat::HeartbeatRequest;
use klamm_protocol::messages::join_group::JoinGroupRequest;
use klamm_protocol::messages::leave_group::LeaveGroupRequest;
use klamm_protocol::messages::list_groups::ListGroupsRequest;
use klamm_protocol::messages::sync_group::SyncGroupRequest;
use klamm_protocol::{ErrorCode, NodeId};
use klamm_security::Operation::{ClusterAction, Delete, Describe, Read};
use klamm_security::ResourceKind::{Group, Topic, TransactionalId};

use super::{Guarded, Permissions, Ruling, denial_message};
use crate::api::groups::find_coordinator::{FIRST_WITH_MANY_KEYS, GROUP_KEY, TRANSACTION_KEY};

impl Guarded for FindCoordinatorRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let (key_type, node_id, port) = (self.key_type, NodeId::NONE, -1);
        let check = |key: &str| match key_type {
            GROUP_KEY => may.check(Describe, Group, key),
            TRANSACTION_KEY => may.check(Describe, TransactionalId, key),
            _ => may.check_cluster(ClusterAction),
        };
        if may.cx.version() < FIRST_WITH_MANY_KEYS {
            return Ruling::whole(check(&self.key), |error_code| Self::Response {
                error_code,
                error_message: denial_message(),
                node_id,
                port,
                ..Default::default()
            });
        }
        let refuse = |key: &String| {
            Some(Coordinator {
                error_code: check(key).err()?,
                key: key.clone(),
                node_id,
                port,
                ..Default::default()
            })
        };
        Ruling::<Self::Response>::itemized(&mut self.coordinator_keys, |it| &mut it.coordinators, refuse)
    }
}

macro_rules! for_members {
    ($($request:ty),*) => {$(
        impl Guarded for $request {
            fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
                let check = may.check(Read, Group, &self.group_id);
                Ruling::whole(check, |error_code| Self::Response { error_code, ..Default::default() })
            }
        }
    )*};
}

for_members!(JoinGroupRequest, SyncGroupRequest, HeartbeatRequest, LeaveGroupRequest);

/// The handler keeps a regular expression from matching what the member may not describe.
impl Guarded for ConsumerGroupHeartbeatRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let check = may.check(Read, Group, &self.group_id).and_then(|()| {
            self.subscribed_topic_names
                .iter()
                .flatten()
                .try_for_each(|topic| may.check(Describe, Topic, topic))
        });
        Ruling::whole(check, |error_code| Self::Response { error_code, ..Default::default() })
    }
}

impl Guarded for DescribeGroupsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let refuse = |group: &String| {
            let error_code = may.check(Describe, Group, group).err()?;
            Some(describe_groups::DescribedGroup {
                error_code,
                group_id: group.clone(),
                ..Default::default()
            })
        };
        let ruling = Ruling::<Self::Response>::itemized(&mut self.groups, |it| &mut it.groups, refuse);
        ruling.censored(|response, may| {
            for group in &mut response.groups {
                may.narrow(&mut group.authorized_operations, Group, &group.group_id);
            }
        })
    }
}

impl Guarded for ConsumerGroupDescribeRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        use consumer_group_describe::DescribedGroup;
        let refuse = |group: &String| {
            let error_code = may.check(Describe, Group, group).err()?;
            Some(DescribedGroup { error_code, group_id: group.clone(), ..Default::default() })
        };
        let ruling = Ruling::<Self::Response>::itemized(&mut self.group_ids, |it| &mut it.groups, refuse);
        ruling.censored(|response, may| {
            for group in &mut response.groups {
                may.narrow(&mut group.authorized_operations, Group, &group.group_id);
                let assignments = group.members.iter().flat_map(|it| [&it.assignment, &it.target_assignment]);
                if !assignments.flat_map(|it| &it.topic_partitions).all(|it| may.sees_topic(&it.topic_name)) {
                    *group = DescribedGroup {
                        group_id: std::mem::take(&mut group.group_id),
                        error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED,
                        error_message: Some(
                            "The group reads a topic that this client may not describe.".into(),
                        ),
                        ..Default::default()
                    };
                }
            }
        })
    }
}

impl Guarded for ListGroupsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        if may.allows_on_cluster(Describe) {
            return Ruling::Allow;
        }
        Ruling::amend(|response: &mut Self::Response, may| {
            response.groups.retain(|group| may.allows(Describe, Group, &group.group_id));
        })
    }
}

impl Guarded for DeleteGroupsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        let refuse = |group: &String| {
            let error_code = may.check(Delete, Group, group).err()?;
            Some(GroupResponse { group_id: group.clone(), error_code, error_message: None })
        };
        Ruling::<Self::Response>::itemized(&mut self.groups_names, |it| &mut it.results, refuse)
    }
}
