//! JoinGroup: who may join, and whether that needs a rebalance.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::join_group::{self, JoinGroupRequest, JoinGroupResponse};

use super::roster::{Member, Profile, millis};
use super::{Classic, MEMBER_OVERHEAD, Phase};
use crate::Ticket;
use crate::group::{Client, GroupConfig, Reply, Turn};

pub(in crate::group) const FIRST_WITH_MEMBER_ID_REQUIRED: i16 = 4;
const FIRST_WITH_SKIP_ASSIGNMENT: i16 = 9;
/// Keeps a member id within what a record can store, whatever the client calls itself.
const MAX_ID_PREFIX_BYTES: usize = 255;

pub(in crate::group) struct Join {
    ticket: Ticket,
    version: i16,
    member_id: String,
    instance: Option<String>,
    protocol_type: String,
    profile: Profile,
    /// For the new member id, if one is needed.
    random: u128,
}

pub(in crate::group) fn session_timeout(
    request: &JoinGroupRequest,
    config: &GroupConfig,
) -> Result<Duration, ErrorCode> {
    millis(request.session_timeout_ms)
        .filter(|timeout| (config.min_session_timeout..=config.max_session_timeout).contains(timeout))
        .ok_or(ErrorCode::INVALID_SESSION_TIMEOUT)
}

impl Join {
    pub fn new(
        ticket: Ticket,
        request: JoinGroupRequest,
        version: i16,
        client: Client,
        random: u128,
        config: &GroupConfig,
    ) -> Result<Join, ErrorCode> {
        let session_timeout = session_timeout(&request, config)?;
        let rebalance_timeout = millis(request.rebalance_timeout_ms).unwrap_or(session_timeout);
        let mut seen = BTreeSet::new();
        let distinct = request.protocols.iter().filter(|protocol| seen.insert(&protocol.name));
        let protocols = distinct.map(|it| (it.name.clone(), it.metadata.clone())).collect();
        Ok(Join {
            ticket,
            version,
            member_id: request.member_id,
            instance: request.group_instance_id,
            protocol_type: request.protocol_type,
            profile: Profile { client, session_timeout, rebalance_timeout, protocols },
            random,
        })
    }

    pub fn has_member_id(&self) -> bool {
        !self.member_id.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.profile.bytes()
    }

    fn new_member_id(&self) -> String {
        let prefix = self.instance.as_ref().unwrap_or(&self.profile.client.id);
        let prefix = &prefix[..prefix.floor_char_boundary(MAX_ID_PREFIX_BYTES)];
        let hex = format!("{:032x}", self.random);
        format!("{prefix}-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
    }
}

impl Classic {
    /// How many more bytes the group would hold after this join.
    pub fn growth(&self, join: &Join) -> usize {
        let held = match self.joiner(join) {
            Some(member) => member.profile().bytes(),
            None if self.pending.contains_key(&join.member_id) => MEMBER_OVERHEAD,
            None => 0,
        };
        join.bytes().saturating_sub(held)
    }

    fn joiner(&self, join: &Join) -> Option<&Member> {
        let by_instance = join.instance.as_ref().and_then(|instance| self.members.id_of(instance));
        self.members.get(by_instance.unwrap_or(&join.member_id))
    }

    pub fn join(&mut self, join: Join, turn: &mut Turn<'_>) -> Result<(), ErrorCode> {
        if !self.has_room_for(&join, turn.config) {
            self.pending.remove(&join.member_id);
            self.evict(&join.member_id, turn);
            self.finish_joins_if_all_are_in(turn);
            return Err(ErrorCode::GROUP_MAX_SIZE_REACHED);
        }
        if !self.can_work_with(&join) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        if join.has_member_id() {
            if join.instance.is_none() && self.pending.remove(&join.member_id).is_some() {
                self.add(join.member_id.clone(), join, turn);
                return Ok(());
            }
            return self.rejoin(join, turn);
        }
        let id = join.new_member_id();
        match join.instance.as_ref().map(|instance| self.members.id_of(instance).cloned()) {
            Some(Some(old)) => self.replace(&old, id, join, turn),
            None if join.version >= FIRST_WITH_MEMBER_ID_REQUIRED => return self.hand_out(id, &join, turn),
            Some(None) | None => self.add(id, join, turn),
        }
        Ok(())
    }

    /// During a rebalance the first to arrive get the places, so that a group can shrink to its limit.
    fn has_room_for(&self, join: &Join, config: &GroupConfig) -> bool {
        let member = self.joiner(join);
        if self.is_collecting_joins() {
            member.is_some_and(Member::has_joined) || self.members.joined() < config.max_members
        } else {
            member.is_some() || self.members.len() < config.max_members
        }
    }

    fn can_work_with(&self, join: &Join) -> bool {
        let same_type = self.members.is_empty() || join.protocol_type == self.protocol_type;
        let shares_protocol = join.profile.protocols.iter().any(|(name, _)| self.members.all_support(name));
        !join.protocol_type.is_empty() && same_type && shares_protocol
    }

    fn hand_out(&mut self, id: String, join: &Join, turn: &mut Turn<'_>) -> Result<(), ErrorCode> {
        if self.pending.len() >= turn.config.max_pending_members {
            return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
        }
        let lapses = turn.now.instant + join.profile.session_timeout;
        self.pending.insert(id.clone(), lapses);
        self.wake_by(lapses);
        let response = JoinGroupResponse {
            error_code: ErrorCode::MEMBER_ID_REQUIRED,
            member_id: id,
            ..JoinGroupResponse::default()
        };
        turn.reply(join.ticket, Reply::Joined(response));
        Ok(())
    }

    fn add(&mut self, id: String, join: Join, turn: &mut Turn<'_>) {
        let member = Member::new(join.instance, join.profile, turn.now);
        if let Some(deadline) = member.deadline() {
            self.wake_by(deadline);
        }
        if let Phase::Gathering { arrivals, .. } = &mut self.phase {
            *arrivals = true;
        }
        self.protocol_type = join.protocol_type;
        self.leader.get_or_insert_with(|| id.clone());
        self.members.insert(id.clone(), member);
        self.await_rebalance(&id, join.ticket, "a member joined", turn);
    }

    fn rejoin(&mut self, join: Join, turn: &mut Turn<'_>) -> Result<(), ErrorCode> {
        let id = join.member_id;
        let member = self.members.identify(&id, join.instance.as_deref())?;
        let unchanged = member.profile().protocols == join.profile.protocols;
        match self.phase {
            // Its last reply was lost. A leader that rejoins a stable group wants to assign anew.
            Phase::AwaitingAssignment if unchanged => {
                turn.reply(join.ticket, Reply::Joined(self.joined(&id)))
            }
            Phase::Stable if unchanged && !self.is_leader(&id) => {
                turn.reply(join.ticket, Reply::Joined(self.joined(&id)));
            }
            _ => {
                self.members.update(&id, join.profile);
                self.await_rebalance(&id, join.ticket, "a member rejoined", turn);
            }
        }
        Ok(())
    }

    /// A static member has restarted, or has a twin: the newcomer takes the place.
    fn replace(&mut self, old: &str, id: String, join: Join, turn: &mut Turn<'_>) {
        for fenced in self.members.rename(old, id.clone()) {
            turn.refuse(fenced, ErrorCode::FENCED_INSTANCE_ID);
        }
        self.members.update(&id, join.profile);
        let leads = self.is_leader(old);
        if leads {
            self.leader = Some(id.clone());
        }
        // While an assignment is awaited, the leader may be making it for the old id.
        if !self.is_stable() || self.members.vote(self.protocol.as_deref()) != self.protocol {
            return self.await_rebalance(&id, join.ticket, "a static member came back", turn);
        }
        if let Some(deadline) = self.members.get_mut(&id).map(|member| member.hear(turn.now)) {
            self.wake_by(deadline);
        }
        self.store(turn);
        let mut response = self.joined(&id);
        if leads && join.version >= FIRST_WITH_SKIP_ASSIGNMENT {
            response.skip_assignment = true;
        } else if leads {
            // A stable group takes no assignment, so an older client must think itself a follower.
            (response.leader, response.members) = (old.to_owned(), Vec::new());
        }
        turn.reply(join.ticket, Reply::Joined(response));
    }

    fn await_rebalance(&mut self, id: &str, ticket: Ticket, reason: &str, turn: &mut Turn<'_>) {
        if let Some(superseded) = self.members.park_join(id, ticket) {
            turn.refuse(superseded, ErrorCode::REBALANCE_IN_PROGRESS);
        }
        self.rebalance(reason, turn);
    }

    /// The current generation, as told to one member.
    pub(super) fn joined(&self, id: &str) -> JoinGroupResponse {
        let protocol = self.protocol.as_deref().unwrap_or_default();
        let describe = |(id, member): (&String, &Member)| join_group::Member {
            member_id: id.clone(),
            group_instance_id: member.instance().cloned(),
            metadata: member.metadata(protocol),
        };
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            leader: self.leader.clone().unwrap_or_default(),
            member_id: id.to_owned(),
            members: if self.is_leader(id) {
                self.members.iter().map(describe).collect()
            } else {
                Vec::new()
            },
            ..JoinGroupResponse::default()
        }
    }
}
