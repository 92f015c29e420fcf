//! ConsumerGroupHeartbeat: the one call with which a member joins, stays, learns its partitions and leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use klamm_protocol::{ErrorCode, Generation, PartitionId};

use super::membership::AWAY;
use super::reconcile::{Owned, Progress, Stage};
use super::record::{Entry, Profile, by_topic};
use super::sessions::Duty;
use super::{Consumer, Refusal, Step, patterns};
use crate::Topics;
use crate::group::classic::Classic;
use crate::group::{Client, GroupConfig, Turn};

const JOINING: Generation = Generation(0);
const FIRST_WITH_OWN_MEMBER_ID: i16 = 1;

/// Whether a member may describe the topic of this name.
pub type Visible = Arc<dyn Fn(&str) -> bool + Send + Sync>;

pub struct Beat {
    pub request: ConsumerGroupHeartbeatRequest,
    pub version: i16,
    pub client: Client,
    pub timing: Timing,
    /// None if the member may describe every topic.
    pub visible: Option<Visible>,
}

/// The settings that a group may have for itself, as they are now.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub assignment_interval: Duration,
}

impl fmt::Debug for Beat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.request.fmt(f)
    }
}

impl Beat {
    pub(in crate::group) fn is_join(&self) -> bool {
        self.request.member_epoch == JOINING
    }

    /// All that can be checked without the group.
    pub(in crate::group) fn check(&self, config: &GroupConfig) -> Result<(), Refusal> {
        let (it, joins) = (&self.request, self.is_join());
        let is_blank = |text: &str| text.trim().is_empty();
        let faults = [
            (
                is_blank(&it.member_id) && (self.version >= FIRST_WITH_OWN_MEMBER_ID || !joins),
                "The member id is empty.",
            ),
            (is_blank(&it.group_id), "The group id is empty."),
            (it.instance_id.as_deref().is_some_and(is_blank), "The instance id is empty."),
            (it.rack_id.as_deref().is_some_and(is_blank), "The rack is empty."),
            (joins && it.rebalance_timeout_ms < 0, "A join needs a rebalance timeout."),
            (
                joins && it.topic_partitions.as_ref().is_none_or(|it| !it.is_empty()),
                "A join owns an empty list of partitions.",
            ),
            (joins && !self.names_a_subscription(), "A join needs topic names or a regular expression."),
            (
                it.member_epoch == AWAY && it.instance_id.is_none(),
                "Only a static member can leave for a while.",
            ),
            (it.member_epoch < AWAY, "The member epoch is below -2."),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(found, _)| *found) {
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, fault));
        }
        let offered = || config.consumer.assignors.iter().map(|assignor| assignor.name());
        if it.server_assignor.as_ref().is_some_and(|wanted| !offered().any(|name| name == wanted)) {
            let reason = format!("The assignor must be one of: {}.", Vec::from_iter(offered()).join(", "));
            return Err(Refusal::new(ErrorCode::UNSUPPORTED_ASSIGNOR, reason));
        }
        Ok(())
    }

    fn names_a_subscription(&self) -> bool {
        self.request.subscribed_topic_names.is_some() || self.request.subscribed_topic_regex.is_some()
    }

    /// A client that is unsure of anything says everything, and is told everything.
    fn is_full(&self) -> bool {
        self.request.rebalance_timeout_ms >= 0
            && self.names_a_subscription()
            && self.request.topic_partitions.is_some()
    }

    /// Most heartbeats say nothing new, and are spared a copy of the subscription.
    fn may_change(&self, profile: &Profile) -> bool {
        let it = &self.request;
        self.names_a_subscription()
            || it.rebalance_timeout_ms >= 0
            || it.rack_id.is_some()
            || it.server_assignor.is_some()
            || profile.classic.is_some()
    }

    /// What the request leaves out stays as it was.
    fn update(&self, old: Profile) -> Profile {
        let it = &self.request;
        let topics = it
            .subscribed_topic_names
            .as_ref()
            .map(|names| BTreeSet::from_iter(names).into_iter().cloned().collect());
        let visible = old
            .visible
            .filter(|_| it.subscribed_topic_regex.is_none() || it.subscribed_topic_regex == old.regex);
        // A join says all that there is to say.
        let old = Profile { visible: None, ..old };
        let old = if self.is_join() { Profile { instance: old.instance, ..Profile::default() } } else { old };
        Profile {
            instance: it.instance_id.clone().or(old.instance),
            rack: it.rack_id.clone().or(old.rack),
            client_id: self.client.id.clone(),
            client_host: self.client.host.clone(),
            topics: topics.unwrap_or(old.topics),
            visible,
            regex: it.subscribed_topic_regex.clone().or(old.regex),
            rebalance_timeout_ms: if it.rebalance_timeout_ms < 0 {
                old.rebalance_timeout_ms
            } else {
                it.rebalance_timeout_ms
            },
            assignor: it.server_assignor.clone().or(old.assignor),
            classic: None,
        }
    }

    fn owned(&self) -> Option<BTreeSet<PartitionId>> {
        let each = self.request.topic_partitions.as_ref()?.iter().flat_map(|topic| {
            topic.partitions.iter().map(|&index| PartitionId { topic: topic.topic_id, index })
        });
        Some(each.collect())
    }
}

impl Consumer {
    /// With `from`, this group first takes over that one's members.
    pub fn heartbeat(
        &mut self,
        beat: &Beat,
        from: Option<&Classic>,
        topics: &dyn Topics,
        turn: &mut Turn<'_>,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        let request = &beat.request;
        let response = ConsumerGroupHeartbeatResponse {
            member_id: Some(request.member_id.clone()),
            member_epoch: request.member_epoch,
            ..Default::default()
        };
        self.step(topics, turn, |step| {
            step.soft.sessions.set_timeout(beat.timing.session_timeout, step.now);
            if request.member_epoch < JOINING {
                return step.leave(request).map(|()| response);
            }
            from.map_or(Ok(()), |classic| step.upgrade(classic))?;
            let tell = step.beat(beat)? || beat.is_full();
            let progress = step.draft.progress(&request.member_id);
            let assignment = tell.then(|| {
                let topics = by_topic(progress.assigned.keys());
                let topics = topics.map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
                Assignment { topic_partitions: topics.collect() }
            });
            Ok(ConsumerGroupHeartbeatResponse {
                member_epoch: progress.epoch,
                heartbeat_interval_ms: i32::try_from(beat.timing.heartbeat_interval.as_millis())
                    .unwrap_or(i32::MAX),
                assignment,
                ..response
            })
        })
    }
}

impl Step<'_> {
    /// Returns whether the member must be told its partitions.
    fn beat(&mut self, beat: &Beat) -> Result<bool, Refusal> {
        let (id, instance, owned) =
            (&*beat.request.member_id, beat.request.instance_id.as_deref(), beat.owned());
        let mut missed_a_reply = false;
        let known = if beat.is_join() {
            self.check_released(id, instance)?;
            Some(self.seat(id, instance)?)
        } else {
            let profile = self.draft.identify(id, instance)?;
            missed_a_reply = check_epoch(self.draft.progress(id), beat.request.member_epoch, owned.as_ref())?;
            beat.may_change(&profile).then(|| Profile::clone(&profile))
        };
        let mut resubscribed = false;
        if let Some(profile) = known.map(|known| beat.update(known)) {
            if let Some(pattern) = profile.pattern().filter(|pattern| !self.draft.uses_pattern(pattern)) {
                patterns::admit(pattern, self.draft.patterns().len())?;
            }
            resubscribed = self.set_profile(id, profile);
        }
        let profile = self.draft.identify(id, None)?;
        self.soft.sessions.hear(id, &profile, self.now);
        if let Some(pattern) = profile.pattern() {
            self.refresh_pattern(pattern)?;
            resubscribed |= self.vet(id, &profile, beat.visible.as_ref());
        }
        self.update_target(beat.timing.assignment_interval);

        let has_news = self.reconcile(id, owned.as_ref(), resubscribed);
        let is_revoking = self.draft.progress(id).stage == Stage::Revoking;
        if has_news || !is_revoking {
            self.soft.sessions.discharge(id);
        }
        if is_revoking {
            self.soft.sessions.expect(id, Duty::Revoke, &profile, self.now);
        }
        Ok(has_news || missed_a_reply)
    }

    /// A classic member has no way to say that it has gone, so it can always be replaced.
    fn check_released(&self, id: &str, instance: Option<&str>) -> Result<(), Refusal> {
        let holder = instance.and_then(|instance| self.draft.id_of(instance)).filter(|holder| *holder != id);
        let is_present = |holder: &String| {
            self.draft.progress(holder).epoch != AWAY
                && self.draft.profile(holder).is_some_and(|profile| profile.classic.is_none())
        };
        if holder.is_some_and(is_present) {
            let reason = "The member that has this instance id has not left the group.";
            return Err(Refusal::new(ErrorCode::UNRELEASED_INSTANCE_ID, reason));
        }
        Ok(())
    }

    fn leave(&mut self, request: &ConsumerGroupHeartbeatRequest) -> Result<(), Refusal> {
        let id = &request.member_id;
        self.draft.identify(id, request.instance_id.as_deref())?;
        if request.member_epoch == AWAY {
            let (current, revoking) = (self.draft.progress(id), BTreeMap::new());
            let away = Progress { epoch: AWAY, previous_epoch: current.epoch, revoking, ..current.clone() };
            self.draft.set(Entry::Progress(id.clone(), Some(away)));
            self.soft.sessions.discharge(id);
        } else {
            self.remove(id, "it left");
            self.notice_topics();
        }
        Ok(())
    }
}

/// Returns whether the member is one reply behind, which is harmless while it owns nothing but its own.
fn check_epoch(progress: &Progress, epoch: Generation, owned: Owned<'_>) -> Result<bool, Refusal> {
    let owns_only_its_own =
        owned.is_some_and(|owned| owned.iter().all(|it| progress.assigned.contains_key(it)));
    let is_behind = epoch < progress.epoch && epoch == progress.previous_epoch && owns_only_its_own;
    if epoch == progress.epoch || is_behind {
        return Ok(is_behind);
    }
    let reason = format!(
        "The member's epoch is {}, not {epoch}. It must give up its partitions and rejoin.",
        progress.epoch
    );
    Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, reason))
}
