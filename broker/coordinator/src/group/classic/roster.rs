//! The members of a classic group, with the tallies that keep each join's cost apart from their number.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_protocol::ErrorCode;

use super::MEMBER_OVERHEAD;
use crate::group::Client;
use crate::group::record::StoredMember;
use crate::{Now, Ticket};

/// A member that was never told its id cannot come back for it, so it may not wait for ever.
const NEW_MEMBER_TIMEOUT: Duration = Duration::from_mins(5);
const PROTOCOL_OVERHEAD: usize = 128;

/// What a member says of itself when it joins.
pub(super) struct Profile {
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    /// Names with their metadata, the favourite first. No name comes twice.
    pub protocols: Vec<(String, Bytes)>,
}

impl Profile {
    pub fn bytes(&self) -> usize {
        let protocols = self.protocols.iter().map(|(name, data)| PROTOCOL_OVERHEAD + name.len() + data.len());
        MEMBER_OVERHEAD + self.client.id.len() + protocols.sum::<usize>()
    }
}

pub(super) struct Member {
    instance: Option<String>,
    profile: Profile,
    join: Option<Ticket>,
    pub sync: Option<Ticket>,
    pub owes_sync: bool,
    pub assignment: Bytes,
    heard: Instant,
    /// Until its first join is answered.
    is_new: bool,
}

impl Member {
    pub fn new(instance: Option<String>, profile: Profile, now: Now) -> Member {
        let assignment = Bytes::new();
        Member {
            instance,
            profile,
            join: None,
            sync: None,
            owes_sync: false,
            assignment,
            heard: now.instant,
            is_new: true,
        }
    }

    pub fn restore(stored: &StoredMember, protocol: String, now: Now) -> Member {
        let session_timeout = millis(stored.session_timeout).unwrap_or_default();
        let profile = Profile {
            client: Client { id: stored.client_id.clone(), host: stored.client_host.clone() },
            session_timeout,
            rebalance_timeout: millis(stored.rebalance_timeout).unwrap_or(session_timeout),
            protocols: vec![(protocol, stored.subscription.clone())],
        };
        let member = Member::new(stored.group_instance_id.clone(), profile, now);
        Member { assignment: stored.assignment.clone(), is_new: false, ..member }
    }

    pub fn stored(&self, id: &str, protocol: &str) -> StoredMember {
        let millis = |span: Duration| i32::try_from(span.as_millis()).unwrap_or(i32::MAX);
        StoredMember {
            member_id: id.to_owned(),
            group_instance_id: self.instance.clone(),
            client_id: self.profile.client.id.clone(),
            client_host: self.profile.client.host.clone(),
            rebalance_timeout: millis(self.profile.rebalance_timeout),
            session_timeout: millis(self.profile.session_timeout),
            subscription: self.metadata(protocol),
            assignment: self.assignment.clone(),
        }
    }

    pub fn instance(&self) -> Option<&String> {
        self.instance.as_ref()
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn metadata(&self, protocol: &str) -> Bytes {
        let found = self.profile.protocols.iter().find(|(name, _)| name == protocol);
        found.map(|(_, metadata)| metadata.clone()).unwrap_or_default()
    }

    pub fn has_joined(&self) -> bool {
        self.join.is_some()
    }

    pub fn parked(&self) -> impl Iterator<Item = Ticket> + use<> {
        self.join.into_iter().chain(self.sync)
    }

    /// Starts the session afresh, and returns when it would end.
    pub fn hear(&mut self, now: Now) -> Instant {
        self.heard = now.instant;
        self.heard + self.profile.session_timeout
    }

    /// A member cannot heartbeat while it waits for us, so its session stands still.
    pub fn deadline(&self) -> Option<Instant> {
        if self.is_new {
            Some(self.heard + NEW_MEMBER_TIMEOUT)
        } else {
            (self.join.is_none() && self.sync.is_none()).then(|| self.heard + self.profile.session_timeout)
        }
    }

    fn bytes(&self) -> usize {
        self.profile.bytes() + self.instance.as_ref().map_or(0, String::len)
    }
}

pub(super) fn millis(wire: i32) -> Option<Duration> {
    u64::try_from(wire).ok().map(Duration::from_millis)
}

#[derive(Default)]
pub(super) struct Roster {
    members: BTreeMap<String, Member>,
    /// From instance id to member id.
    instances: BTreeMap<String, String>,
    /// How many members support each protocol.
    support: BTreeMap<String, usize>,
    joined: usize,
    bytes: usize,
}

impl Roster {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// How many wait for the answer to a join.
    pub fn joined(&self) -> usize {
        self.joined
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&self, id: &str) -> Option<&Member> {
        self.members.get(id)
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Member> {
        self.members.get_mut(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Member)> {
        self.members.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.members.values_mut()
    }

    pub fn ids_where(&self, test: impl Fn(&Member) -> bool) -> Vec<String> {
        self.iter().filter(|(_, member)| test(member)).map(|(id, _)| id.clone()).collect()
    }

    pub fn id_of(&self, instance: &str) -> Option<&String> {
        self.instances.get(instance)
    }

    /// The member that a request speaks for.
    pub fn identify(&mut self, id: &str, instance: Option<&str>) -> Result<&mut Member, ErrorCode> {
        match instance.map(|instance| self.instances.get(instance)) {
            Some(None) => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            Some(Some(current)) if current != id => Err(ErrorCode::FENCED_INSTANCE_ID),
            _ => self.members.get_mut(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID),
        }
    }

    pub fn insert(&mut self, id: String, member: Member) {
        self.remove(&id);
        for (protocol, _) in &member.profile.protocols {
            *self.support.entry(protocol.clone()).or_default() += 1;
        }
        self.instances.extend(member.instance.clone().map(|instance| (instance, id.clone())));
        self.joined += usize::from(member.has_joined());
        self.bytes += member.bytes();
        self.members.insert(id, member);
    }

    pub fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.members.remove(id)?;
        for (protocol, _) in &member.profile.protocols {
            match self.support.get_mut(protocol) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.support.remove(protocol),
            }
        }
        if let Some(instance) = &member.instance {
            self.instances.remove(instance);
        }
        self.joined -= usize::from(member.has_joined());
        self.bytes -= member.bytes();
        Some(member)
    }

    pub fn update(&mut self, id: &str, profile: Profile) {
        if let Some(member) = self.remove(id) {
            self.insert(id.to_owned(), Member { profile, ..member });
        }
    }

    /// Gives a member a new id, and returns the requests that were parked under the old one.
    pub fn rename(&mut self, old: &str, new: String) -> Vec<Ticket> {
        let Some(member) = self.remove(old) else { return Vec::new() };
        let parked = member.parked().collect();
        self.insert(new, Member { join: None, sync: None, ..member });
        parked
    }

    /// Returns the join that this one replaces.
    pub fn park_join(&mut self, id: &str, ticket: Ticket) -> Option<Ticket> {
        let replaced = self.members.get_mut(id)?.join.replace(ticket);
        self.joined += usize::from(replaced.is_none());
        replaced
    }

    /// Takes every parked join, and starts those members' sessions.
    pub fn release_joins(&mut self, now: Now) -> Vec<(String, Ticket)> {
        self.joined = 0;
        let released = self.members.iter_mut().filter_map(|(id, member)| {
            let ticket = member.join.take()?;
            member.hear(now);
            (member.is_new, member.owes_sync) = (false, true);
            Some((id.clone(), ticket))
        });
        released.collect()
    }

    pub fn all_support(&self, protocol: &str) -> bool {
        self.support.get(protocol).copied().unwrap_or(0) == self.members.len()
    }

    /// Each member votes for its favourite among the protocols that all support. A tie goes to
    /// `incumbent`, so that it causes no rebalance.
    pub fn vote(&self, incumbent: Option<&str>) -> Option<String> {
        let mut votes = BTreeMap::<&str, usize>::new();
        for member in self.members.values() {
            if let Some((name, _)) = member.profile.protocols.iter().find(|(name, _)| self.all_support(name))
            {
                *votes.entry(name).or_default() += 1;
            }
        }
        let winner = votes.into_iter().max_by_key(|(name, count)| (*count, Some(*name) == incumbent));
        winner.map(|(name, _)| name.to_owned())
    }

    pub fn longest_rebalance_timeout(&self) -> Duration {
        self.members.values().map(|member| member.profile.rebalance_timeout).max().unwrap_or_default()
    }
}
