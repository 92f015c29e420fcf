//! Turning a running classic group into a consumer group, and back.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_protocol::messages::join_group::Protocol;
use klamm_protocol::{ErrorCode, Generation};

use super::embedded::{self, Assignment};
use super::ledger::Ledger;
use super::reconcile::Progress;
use super::record::{ClassicProfile, Entry};
use super::{Consumer, PROTOCOL_TYPE, RETRY, Refusal, Soft, Step};
use crate::group::classic::Classic;
use crate::group::record::{StoredGroup, StoredMember};
use crate::group::{Client, GroupConfig, Turn};
use crate::{Now, Topics};

/// What these put beside an assignment is not needed to act on it.
const STOCK_ASSIGNORS: [&str; 4] = ["range", "roundrobin", "sticky", "cooperative-sticky"];

impl Step<'_> {
    /// Every member keeps its generation as its epoch, and whatever it may be reading.
    pub(super) fn upgrade(&mut self, classic: &Classic) -> Result<(), Refusal> {
        let refuse = |cause| {
            Refusal::new(
                ErrorCode::GROUP_ID_NOT_FOUND,
                format!("This classic group cannot become a consumer group: {cause}."),
            )
        };
        if classic.is_empty() {
            return Ok(());
        }
        if !self.config.consumer.upgrade {
            return Err(refuse("group.consumer.migration.policy forbids it"));
        }
        if classic.protocol_type() != PROTOCOL_TYPE {
            return Err(refuse("its members are not consumers"));
        }
        self.atomic = true;
        let epoch = classic.generation();
        self.draft.start_at(epoch);
        let mut members = Vec::new();
        for (member, protocols) in classic.export() {
            let assignment = if member.assignment.is_empty() {
                Some(Assignment::default())
            } else {
                embedded::read(&member.assignment)
            };
            let assignment = assignment.ok_or_else(|| refuse("an assignment is unreadable"))?;
            let is_stock = protocols.first().is_some_and(|it| STOCK_ASSIGNORS.contains(&it.name.as_str()));
            if !is_stock && assignment.user_data.is_some_and(|data| !data.is_empty()) {
                return Err(refuse("its assignor hands out data of its own"));
            }
            let client = Client { id: member.client_id, host: member.client_host };
            let classic = ClassicProfile { session_timeout_ms: member.session_timeout, protocols };
            let converted = classic.into_profile(member.group_instance_id, client, member.rebalance_timeout);
            let (profile, subscription) = converted.ok_or_else(|| refuse("a subscription is unreadable"))?;
            self.soft.sessions.hear(&member.member_id, &profile, self.now);
            self.draft.set(Entry::Profile(member.member_id.clone(), Some(Arc::new(profile))));
            let [given, claimed] =
                [assignment.partitions, subscription.owned].map(|it| embedded::resolve(&it, self.topics));
            members.push((member.member_id, given, claimed));
        }
        // In the middle of a rebalance, a cooperative member still reads what it claimed when it joined.
        let mut taken: BTreeSet<_> = members.iter().flat_map(|(_, given, _)| given).copied().collect();
        for (id, mut held, claimed) in members {
            held.retain(|partition| !self.draft.is_owned(partition));
            held.extend(claimed.into_iter().filter(|partition| taken.insert(*partition)));
            let assigned = held.iter().map(|partition| (*partition, epoch)).collect();
            self.draft.set(Entry::Target(id.clone(), Some(held.into_iter().collect())));
            self.draft.set(Entry::Progress(
                id,
                Some(Progress { epoch, previous_epoch: epoch, assigned, ..Progress::NEW }),
            ));
        }
        self.draft.raise_epoch();
        Ok(())
    }
}

impl Soft {
    /// A member that has joined is first let sync, under the protocol that it was told.
    fn may_downgrade(&self, ledger: &Ledger, config: &GroupConfig) -> bool {
        config.consumer.downgrade
            && ledger.classic_members() == ledger.len()
            && (1..=config.max_members).contains(&ledger.len())
            && !self.sessions.awaits_a_sync()
    }

    pub(super) fn plan_downgrade(&mut self, ledger: &Ledger, config: &GroupConfig, now: Now) {
        if self.downgrade_at.is_none() && self.may_downgrade(ledger, config) {
            self.downgrade_at = Some(now.instant);
        }
    }
}

impl Consumer {
    /// The classic group to turn into, once the last member of the consumer protocol has gone.
    pub fn due_downgrade(&mut self, topics: &dyn Topics, turn: &Turn<'_>) -> Option<StoredGroup> {
        self.soft.downgrade_at.take_if(|at| *at <= turn.now.instant)?;
        if !self.soft.may_downgrade(&self.ledger, turn.config) {
            return None;
        }
        self.soft.downgrade_at = Some(turn.now.instant + RETRY);
        let (_, first) = self.ledger.members().next()?;
        let protocol = &self.ledger.shared_protocol(&first.classic.as_ref()?.protocols)?.name;
        let members = self.ledger.members().filter_map(|(id, profile)| {
            let classic = profile.classic.as_ref()?;
            let Protocol { metadata, .. } = classic.protocols.iter().find(|it| it.name == *protocol)?;
            Some(StoredMember {
                member_id: id.clone(),
                group_instance_id: profile.instance.clone(),
                client_id: profile.client_id.clone(),
                client_host: profile.client_host.clone(),
                rebalance_timeout: profile.rebalance_timeout_ms,
                session_timeout: classic.session_timeout_ms,
                subscription: metadata.clone(),
                assignment: embedded::assignment(self.ledger.progress(id).assigned.keys(), metadata, topics),
            })
        });
        Some(StoredGroup {
            generation: self.ledger.members().map(|(id, _)| self.ledger.progress(id).epoch).max()?,
            protocol: Some(protocol.clone()),
            current_state_timestamp: turn.now.wall,
            members: members.collect(),
            ..self.empty_classic()
        })
    }

    /// Without a leader, so that its members rebalance as soon as it is restored.
    pub fn empty_classic(&self) -> StoredGroup {
        StoredGroup {
            protocol_type: PROTOCOL_TYPE.to_owned(),
            generation: Generation(0),
            protocol: None,
            leader: None,
            current_state_timestamp: self.ledger.target_epoch().timestamp,
            members: Vec::new(),
        }
    }
}
