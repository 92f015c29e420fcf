//! How a partition wakes the fetches that wait on it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use klamm_replication::SlotId;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// The partitions of one fetch session that have news. Each is in it at most once.
#[derive(Default)]
pub struct Inbox {
    watches: Mutex<Vec<Weak<Watch>>>,
    urgent: Notify,
}

/// One session's interest in one partition. It lasts until the session drops it.
pub struct Watch {
    inbox: Arc<Inbox>,
    slot: SlotId,
    by_follower: bool,
    queued: AtomicBool,
}

#[derive(Clone, Copy)]
pub(super) enum News {
    Appended,
    Committed,
    /// Followers serve consumers too, so they cannot wait to hear of it.
    CommittedForAll,
    /// The log starts later. DeleteRecords waits for the followers to hear of it.
    Trimmed,
    RoleChanged,
}

#[derive(Default)]
pub(super) struct Watchers(Vec<Weak<Watch>>);

impl Inbox {
    pub fn drain(&self, mut wake: impl FnMut(SlotId)) {
        for watch in self.watches.lock().drain(..).filter_map(|watch| watch.upgrade()) {
            watch.queued.store(false, Ordering::SeqCst);
            wake(watch.slot);
        }
    }

    /// Resolves once there is news worth ending a long poll for.
    pub async fn urgent(&self) {
        self.urgent.notified().await;
    }
}

impl Watchers {
    pub fn add(&mut self, inbox: &Arc<Inbox>, slot: SlotId, by_follower: bool) -> Arc<Watch> {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|watch| watch.strong_count() > 0);
        }
        let watch =
            Arc::new(Watch { inbox: Arc::clone(inbox), slot, by_follower, queued: AtomicBool::new(false) });
        self.0.push(Arc::downgrade(&watch));
        watch
    }

    pub fn tell(&mut self, news: News) {
        self.0.retain(|weak| {
            let Some(watch) = weak.upgrade() else { return false };
            let urgent = match (news, watch.by_follower) {
                (News::Appended, false) => return true,
                // A follower learns the watermark with its next records, which halves its round trips.
                (News::Committed, true) => false,
                _ => true,
            };
            if !watch.queued.swap(true, Ordering::SeqCst) {
                watch.inbox.watches.lock().push(Weak::clone(weak));
            }
            if urgent {
                watch.inbox.urgent.notify_one();
            }
            true
        });
    }
}
