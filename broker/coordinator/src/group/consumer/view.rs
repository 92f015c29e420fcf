//! A consumer group as others see it.

use std::collections::BTreeSet;

use klamm_protocol::messages::consumer_group_describe::{
    Assignment, DescribedGroup, DescribedMember, TopicPartitions,
};
use klamm_protocol::messages::offset_fetch::GroupRequest;
use klamm_protocol::{ErrorCode, Generation, PartitionId};

use super::ledger::Ledger;
use super::record::by_topic;
use crate::Topics;
use crate::group::GroupConfig;
use crate::group::offsets::{Committer, TopicsInUse};

const EMPTY: &str = "Empty";
const ASSIGNING: &str = "Assigning";
const RECONCILING: &str = "Reconciling";
const STABLE: &str = "Stable";
pub(in crate::group) const STATES: [&str; 4] = [EMPTY, ASSIGNING, RECONCILING, STABLE];

impl Ledger {
    pub fn state(&self) -> &'static str {
        let target = self.target_epoch().epoch;
        if self.is_empty() {
            EMPTY
        } else if self.epoch().epoch > target {
            ASSIGNING
        } else if self.members().all(|(id, _)| self.progress(id).has_reached(target)) {
            STABLE
        } else {
            RECONCILING
        }
    }

    pub fn describe(&self, id: &str, config: &GroupConfig, topics: &dyn Topics) -> DescribedGroup {
        let members = self.members().map(|(id, profile)| DescribedMember {
            member_id: id.clone(),
            instance_id: profile.instance.clone(),
            rack_id: profile.rack.clone(),
            member_epoch: self.progress(id).epoch,
            client_id: profile.client_id.clone(),
            client_host: profile.client_host.clone(),
            subscribed_topic_names: profile.topics.clone(),
            subscribed_topic_regex: profile.regex.clone(),
            assignment: named(BTreeSet::from_iter(self.progress(id).held()), topics),
            target_assignment: named(self.target(id).unwrap_or_default(), topics),
            member_type: profile.classic.is_none().into(),
        });
        DescribedGroup {
            group_id: id.to_owned(),
            group_state: self.state().to_owned(),
            group_epoch: self.epoch().epoch,
            assignment_epoch: self.target_epoch().epoch,
            assignor_name: self.assignor(config).name().to_owned(),
            members: members.collect(),
            ..DescribedGroup::default()
        }
    }

    pub fn topics_in_use(&self) -> TopicsInUse {
        if self.is_empty() {
            TopicsInUse::Nobody { since: self.target_epoch().timestamp }
        } else if self.patterns().all(|pattern| self.is_resolved(pattern)) {
            TopicsInUse::Topics(self.subscribed_topics().cloned().collect())
        } else {
            TopicsInUse::Unreadable
        }
    }

    /// An epoch may rise while a commit is on its way, so an older one passes for partitions that the
    /// member has held ever since.
    pub fn check_commit(
        &self,
        committer: &Committer<'_>,
        mut partitions: impl Iterator<Item = PartitionId>,
    ) -> Result<(), ErrorCode> {
        let epoch = committer.generation;
        if epoch.known().is_none() && self.is_empty() || committer.is_anonymous_producer() {
            return Ok(());
        }
        let is_classic =
            self.profile(committer.member).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?.classic.is_some();
        if !is_classic && !committer.knows_epochs && !committer.in_transaction {
            return Err(ErrorCode::UNSUPPORTED_VERSION);
        }
        let progress = self.progress(committer.member);
        let has_held = |partition| {
            let since = progress.assigned.get(&partition).or_else(|| progress.revoking.get(&partition));
            since.is_some_and(|since| *since <= epoch)
        };
        if epoch == progress.epoch || epoch < progress.epoch && !is_classic && partitions.all(has_held) {
            Ok(())
        } else if is_classic || !committer.knows_epochs {
            Err(ErrorCode::ILLEGAL_GENERATION)
        } else {
            Err(ErrorCode::STALE_MEMBER_EPOCH)
        }
    }

    pub fn check_fetch(&self, request: &GroupRequest) -> Result<(), ErrorCode> {
        if request.member_id.is_none() && request.member_epoch < Generation(0) {
            return Ok(());
        }
        let id = request.member_id.as_deref().unwrap_or_default();
        match self.profile(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?.classic {
            _ if request.member_epoch == self.progress(id).epoch => Ok(()),
            Some(_) => Err(ErrorCode::ILLEGAL_GENERATION),
            None => Err(ErrorCode::STALE_MEMBER_EPOCH),
        }
    }
}

fn named<'a>(partitions: impl IntoIterator<Item = &'a PartitionId>, topics: &dyn Topics) -> Assignment {
    let named = by_topic(partitions).filter_map(|(topic_id, partitions)| {
        Some(TopicPartitions { topic_id, topic_name: topics.by_id(topic_id)?.name.to_owned(), partitions })
    });
    Assignment { topic_partitions: named.collect() }
}
