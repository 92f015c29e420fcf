//! Members that still speak the classic protocol in a consumer group. Each has rebalances of its own,
//! as a follower whose leader is the coordinator; its generation is its epoch.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::heartbeat::HeartbeatRequest;
use klamm_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_protocol::messages::leave_group::MemberRequest;
use klamm_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use klamm_protocol::{ErrorCode, Generation};

use super::embedded::{self, Subscription};
use super::ledger::Ledger;
use super::reconcile::Stage;
use super::record::{ClassicProfile, Profile};
use super::sessions::Duty;
use super::{Consumer, PROTOCOL_TYPE, Refusal};
use crate::Topics;
use crate::group::classic::FIRST_WITH_MEMBER_ID_REQUIRED;
use crate::group::{Client, Turn};

/// Their calls do not bring the group's own setting.
const ASSIGNMENT_INTERVAL: Duration = Duration::from_secs(1);

pub(in crate::group) struct ClassicJoin {
    pub request: JoinGroupRequest,
    pub version: i16,
    pub client: Client,
    /// For a new member id, if one is needed.
    pub random: u128,
}

impl ClassicProfile {
    /// With what it subscribes to and owns, if it is a consumer.
    pub(super) fn into_profile(
        self,
        instance: Option<String>,
        client: Client,
        rebalance_timeout_ms: i32,
    ) -> Option<(Profile, Subscription)> {
        let subscription: Subscription = embedded::read(&self.protocols.first()?.metadata)?;
        let profile = Profile {
            instance,
            rack: subscription.rack.clone().filter(|rack| !rack.is_empty()),
            client_id: client.id,
            client_host: client.host,
            topics: BTreeSet::from_iter(&subscription.topics).into_iter().cloned().collect(),
            rebalance_timeout_ms: if rebalance_timeout_ms < 0 {
                self.session_timeout_ms
            } else {
                rebalance_timeout_ms
            },
            classic: Some(self),
            ..Profile::default()
        };
        Some((profile, subscription))
    }
}

impl Ledger {
    fn classic_member(
        &self,
        id: &str,
        instance: Option<&str>,
        generation: Generation,
    ) -> Result<Arc<Profile>, ErrorCode> {
        match self.identify(id, instance)? {
            profile if profile.classic.is_none() => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            _ if generation != self.progress(id).epoch => Err(ErrorCode::ILLEGAL_GENERATION),
            profile => Ok(profile),
        }
    }
}

impl Consumer {
    pub fn classic_join(
        &mut self,
        ClassicJoin { request, version, client, random }: ClassicJoin,
        topics: &dyn Topics,
        turn: &mut Turn<'_>,
    ) -> Result<JoinGroupResponse, ErrorCode> {
        const UNFIT: ErrorCode = ErrorCode::INCONSISTENT_GROUP_PROTOCOL;
        let JoinGroupRequest {
            member_id, group_instance_id: instance, session_timeout_ms, protocols, ..
        } = request;
        let policy = &turn.config.consumer;
        if !(policy.upgrade || policy.downgrade) || request.protocol_type != PROTOCOL_TYPE {
            return Err(UNFIT);
        }
        self.ledger.shared_protocol(&protocols).ok_or(UNFIT)?;
        let protocol_name = protocols.first().map(|protocol| protocol.name.clone());
        let classic = ClassicProfile { session_timeout_ms, protocols };
        let (profile, subscription) =
            classic.into_profile(instance.clone(), client, request.rebalance_timeout_ms).ok_or(UNFIT)?;
        let is_new = member_id.is_empty();
        let id = if is_new { format!("{random:032x}") } else { member_id };
        let joined = self.step(topics, turn, |step| {
            let response = JoinGroupResponse { member_id: id.clone(), ..JoinGroupResponse::default() };
            if is_new && instance.is_none() && version >= FIRST_WITH_MEMBER_ID_REQUIRED {
                step.check_room()?;
                return Ok(JoinGroupResponse { error_code: ErrorCode::MEMBER_ID_REQUIRED, ..response });
            }
            if !is_new && instance.is_some() {
                step.draft.identify(&id, instance.as_deref())?;
            }
            step.seat(&id, instance.as_deref())?;
            step.soft.sessions.hear(&id, &profile, step.now);
            step.soft.sessions.discharge(&id);
            step.soft.sessions.expect(&id, Duty::Sync, &profile, step.now);
            let resubscribed = step.set_profile(&id, profile);
            step.update_target(ASSIGNMENT_INTERVAL);
            step.reconcile(&id, Some(&embedded::resolve(&subscription.owned, topics)), resubscribed);
            Ok(JoinGroupResponse {
                generation_id: step.draft.progress(&id).epoch,
                protocol_type: Some(PROTOCOL_TYPE.to_owned()),
                protocol_name,
                ..response
            })
        });
        Ok(joined?)
    }

    pub fn classic_sync(
        &mut self,
        request: &SyncGroupRequest,
        topics: &dyn Topics,
        turn: &Turn<'_>,
    ) -> Result<SyncGroupResponse, ErrorCode> {
        let id = &request.member_id;
        let profile =
            self.ledger.classic_member(id, request.group_instance_id.as_deref(), request.generation_id)?;
        let protocol = profile.classic.as_ref().and_then(|classic| classic.protocols.first());
        let protocol = protocol
            .filter(|protocol| request.protocol_name.as_ref().is_none_or(|name| *name == protocol.name))
            .filter(|_| request.protocol_type.as_ref().is_none_or(|name| name == PROTOCOL_TYPE))
            .ok_or(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)?;
        let progress = self.ledger.progress(id);
        // A member that is revoking stays behind the target, and learns here what to give up.
        if progress.epoch < self.ledger.target_epoch().epoch && progress.stage != Stage::Revoking {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        self.soft.sessions.hear(id, &profile, turn.now);
        self.soft.sessions.discharge(id);
        self.soft.plan_downgrade(&self.ledger, turn.config, turn.now);
        Ok(SyncGroupResponse {
            protocol_type: Some(PROTOCOL_TYPE.to_owned()),
            protocol_name: Some(protocol.name.clone()),
            assignment: embedded::assignment(progress.assigned.keys(), &protocol.metadata, topics),
            ..SyncGroupResponse::default()
        })
    }

    pub fn classic_heartbeat(
        &mut self,
        request: &HeartbeatRequest,
        topics: &dyn Topics,
        turn: &mut Turn<'_>,
    ) -> Result<(), ErrorCode> {
        let id = &request.member_id;
        let profile =
            self.ledger.classic_member(id, request.group_instance_id.as_deref(), request.generation_id)?;
        let must_rejoin = self.step(topics, turn, |step| {
            step.soft.sessions.hear(id, &profile, step.now);
            step.update_target(ASSIGNMENT_INTERVAL);
            let (ledger, progress) = (&step.draft, step.draft.progress(id));
            let mut missing =
                ledger.target(id).into_iter().flatten().filter(|it| !progress.assigned.contains_key(it));
            let must_rejoin = progress.epoch < ledger.target_epoch().epoch
                || progress.stage == Stage::Revoking
                || progress.stage == Stage::Waiting && missing.all(|partition| !ledger.is_owned(partition));
            if must_rejoin {
                step.soft.sessions.expect(id, Duty::Join, &profile, step.now);
            }
            Ok(must_rejoin)
        })?;
        if must_rejoin { Err(ErrorCode::REBALANCE_IN_PROGRESS) } else { Ok(()) }
    }

    /// Admin clients remove static members of either protocol this way.
    pub fn classic_leave(
        &mut self,
        leavers: &[MemberRequest],
        topics: &dyn Topics,
        turn: &mut Turn<'_>,
    ) -> Result<Vec<ErrorCode>, ErrorCode> {
        let codes = self.step(topics, turn, |step| {
            let mut let_go = |leaver: &MemberRequest| -> Result<(), Refusal> {
                let instance = leaver.group_instance_id.as_deref();
                let by_instance =
                    instance.filter(|_| leaver.member_id.is_empty()).and_then(|it| step.draft.id_of(it));
                let id = by_instance.unwrap_or(&leaver.member_id).clone();
                step.draft.identify(&id, instance)?;
                step.remove(&id, "it left");
                Ok(())
            };
            let codes = leavers
                .iter()
                .map(|leaver| let_go(leaver).err().map_or(ErrorCode::NONE, ErrorCode::from))
                .collect();
            step.notice_topics();
            Ok(codes)
        });
        Ok(codes?)
    }
}
