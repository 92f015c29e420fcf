//! A classic group as others see it.

use std::collections::BTreeSet;

use bytes::{Buf, Bytes};
use klamm_protocol::Generation;
use klamm_protocol::messages::describe_groups::{DescribedGroup, DescribedMember};
use klamm_protocol::messages::join_group::Protocol;

use super::{Classic, Phase};
use crate::group::offsets::TopicsInUse;
use crate::group::record::StoredMember;

const EMPTY: &str = "Empty";
const PREPARING: &str = "PreparingRebalance";
const COMPLETING: &str = "CompletingRebalance";
const STABLE: &str = "Stable";
pub(in crate::group) const STATES: [&str; 4] = [EMPTY, PREPARING, COMPLETING, STABLE];

impl Classic {
    pub fn state(&self) -> &'static str {
        match self.phase {
            Phase::Empty => EMPTY,
            Phase::Gathering { .. } | Phase::Joining { .. } => PREPARING,
            Phase::AwaitingAssignment => COMPLETING,
            Phase::Stable => STABLE,
        }
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    pub fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// Each member with all the protocols that it speaks.
    pub fn export(&self) -> impl Iterator<Item = (StoredMember, Vec<Protocol>)> {
        self.members.iter().map(|(id, member)| {
            let protocols = member.profile().protocols.iter().cloned();
            (member.stored(id, ""), protocols.map(|(name, metadata)| Protocol { name, metadata }).collect())
        })
    }

    pub fn id_of(&self, instance: &str) -> Option<&String> {
        self.members.id_of(instance)
    }

    pub fn describe(&self, id: &str) -> DescribedGroup {
        let protocol = self.protocol.as_deref().filter(|_| self.is_stable());
        let members = self.members.iter().map(|(id, member)| DescribedMember {
            member_id: id.clone(),
            group_instance_id: member.instance().cloned(),
            client_id: member.profile().client.id.clone(),
            client_host: member.profile().client.host.clone(),
            member_metadata: protocol.map(|protocol| member.metadata(protocol)).unwrap_or_default(),
            member_assignment: member.assignment.clone(),
        });
        DescribedGroup {
            group_id: id.to_owned(),
            group_state: self.state().to_owned(),
            protocol_type: self.protocol_type.clone(),
            protocol_data: protocol.unwrap_or_default().to_owned(),
            members: members.collect(),
            ..DescribedGroup::default()
        }
    }

    pub fn topics_in_use(&self) -> TopicsInUse {
        if self.is_empty() {
            return TopicsInUse::Nobody { since: self.since };
        }
        if self.protocol_type != "consumer" {
            return TopicsInUse::NotConsumers;
        }
        // During a rebalance, members need not have the last generation's protocol.
        let protocol =
            if self.is_collecting_joins() { self.members.vote(None) } else { self.protocol.clone() };
        let protocol = protocol.unwrap_or_default();
        let mut topics = BTreeSet::new();
        let readable =
            self.members.iter().all(|(_, it)| read_topics(it.metadata(&protocol), &mut topics).is_some());
        if readable { TopicsInUse::Topics(topics) } else { TopicsInUse::Unreadable }
    }
}

/// Every version of a consumer's subscription starts with its version and an array of topic names.
fn read_topics(mut metadata: Bytes, topics: &mut BTreeSet<String>) -> Option<()> {
    metadata.try_get_i16().ok()?;
    for _ in 0..u32::try_from(metadata.try_get_i32().ok()?).ok()? {
        let length = usize::try_from(metadata.try_get_i16().ok()?).ok()?;
        topics.insert(str::from_utf8(metadata.get(..length)?).ok()?.to_owned());
        metadata.advance(length);
    }
    Some(())
}
