//! Who is in a group, whichever protocol they speak.

use std::sync::Arc;

use klamm_protocol::{ErrorCode, Generation};

use super::ledger::Ledger;
use super::reconcile::Progress;
use super::record::{Entry, Profile, TargetEpoch};
use super::{Refusal, Step};

/// The epoch of a static member that has gone and means to come back.
pub(super) const AWAY: Generation = Generation(-2);

impl Ledger {
    /// The member that a request speaks for.
    pub(super) fn identify(&self, id: &str, instance: Option<&str>) -> Result<Arc<Profile>, Refusal> {
        let unknown = || Refusal::new(ErrorCode::UNKNOWN_MEMBER_ID, "The group has no such member.");
        match instance.map(|instance| self.id_of(instance)) {
            Some(None) => Err(unknown()),
            Some(Some(current)) if current != id => {
                Err(Refusal::new(ErrorCode::FENCED_INSTANCE_ID, "Another member has taken this instance id."))
            }
            _ => self.profile(id).cloned().ok_or_else(unknown),
        }
    }
}

impl Step<'_> {
    /// Finds a joiner its place, and returns what is known of it. A static member takes over from its
    /// predecessor, partitions and all.
    pub(super) fn seat(&mut self, id: &str, instance: Option<&str>) -> Result<Profile, Refusal> {
        let predecessor = instance.and_then(|instance| self.draft.id_of(instance)).filter(|old| *old != id);
        match (predecessor.cloned(), self.draft.profile(id)) {
            (Some(_), Some(_)) => Err(Refusal::new(
                ErrorCode::INVALID_REQUEST,
                "The member id and the instance id are of two members.",
            )),
            (Some(old), None) => Ok(self.take_over(&old, id)),
            (None, Some(profile)) => Ok(Profile::clone(profile)),
            (None, None) => self.check_room().map(|()| Profile::default()),
        }
    }

    pub(super) fn check_room(&self) -> Result<(), Refusal> {
        let most = self.config.consumer.max_members;
        if self.draft.len() < most {
            return Ok(());
        }
        Err(Refusal::new(
            ErrorCode::GROUP_MAX_SIZE_REACHED,
            format!("A consumer group has at most {most} members."),
        ))
    }

    fn take_over(&mut self, old: &str, id: &str) -> Profile {
        let profile = self.draft.profile(old).cloned().unwrap_or_default();
        let target = self.draft.target(old).unwrap_or_default().to_vec();
        let progress = Progress {
            epoch: Generation(0),
            previous_epoch: Generation(0),
            ..self.draft.progress(old).clone()
        };
        self.atomic = true;
        self.erase(old);
        self.draft.set(Entry::Profile(id.to_owned(), Some(Arc::clone(&profile))));
        self.draft.set(Entry::Target(id.to_owned(), Some(target)));
        self.draft.set(Entry::Progress(id.to_owned(), Some(progress)));
        Profile::clone(&profile)
    }

    /// Returns whether the member's subscription changed.
    pub(super) fn set_profile(&mut self, id: &str, profile: Profile) -> bool {
        let old = self.draft.profile(id);
        if old.is_some_and(|old| **old == profile) {
            return false;
        }
        let resubscribed = old.is_none_or(|old| {
            (&old.topics, old.pattern(), &old.visible)
                != (&profile.topics, profile.pattern(), &profile.visible)
        });
        if old.is_none() {
            tracing::info!(group = self.group, member = id, "a member joined");
        }
        // The range assignor orders members by their instance ids.
        if resubscribed
            || old.is_some_and(|old| old.assignor != profile.assignor || old.instance != profile.instance)
        {
            self.draft.raise_epoch();
        }
        self.draft.set(Entry::Profile(id.to_owned(), Some(Arc::new(profile))));
        self.drop_unused_patterns();
        resubscribed
    }

    pub(super) fn remove(&mut self, id: &str, reason: &str) {
        tracing::info!(group = self.group, member = id, reason, "removed a member");
        self.draft.raise_epoch();
        self.erase(id);
        self.drop_unused_patterns();
        if self.draft.is_empty() {
            // The retention of the group's offsets counts from here.
            let emptied = TargetEpoch { epoch: self.draft.epoch().epoch, timestamp: self.now.wall };
            self.draft.set(Entry::TargetEpoch(Some(emptied)));
        }
    }

    fn erase(&mut self, id: &str) {
        self.draft.set(Entry::Progress(id.to_owned(), None));
        self.draft.set(Entry::Target(id.to_owned(), None));
        self.draft.set(Entry::Profile(id.to_owned(), None));
    }
}
