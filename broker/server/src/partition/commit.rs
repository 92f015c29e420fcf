//! Writes that wait for the high watermark to pass them.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use klamm_protocol::{ErrorCode, Offset};
use tokio::sync::oneshot;

/// Resolves when every in-sync replica has the write. An error means that the leadership has
/// ended, and says nothing of whether the write survives.
pub struct Commit(Option<oneshot::Receiver<()>>);

impl Commit {
    pub(super) const DONE: Commit = Commit(None);

    pub fn is_done(&self) -> bool {
        self.0.is_none()
    }
}

impl Future for Commit {
    type Output = Result<(), ErrorCode>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            None => Poll::Ready(Ok(())),
            Some(waiting) => Pin::new(waiting).poll(cx).map_err(|_| ErrorCode::NOT_LEADER_OR_FOLLOWER),
        }
    }
}

/// Sorted by offset. Each entry is a request that its connection still holds, which bounds it.
#[derive(Default)]
pub(super) struct CommitQueue(VecDeque<(Offset, oneshot::Sender<()>)>);

impl CommitQueue {
    pub fn wait_for(&mut self, end: Offset) -> Commit {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|(_, waiter)| !waiter.is_closed());
        }
        let (waiter, commit) = oneshot::channel();
        // A duplicate waits for its original, which may lie before the others.
        self.0.insert(self.0.partition_point(|(other, _)| *other <= end), (end, waiter));
        Commit(Some(commit))
    }

    pub fn commit_below(&mut self, high_watermark: Offset) {
        while let Some((_, waiter)) = self.0.pop_front_if(|(end, _)| *end <= high_watermark) {
            _ = waiter.send(());
        }
    }

    pub fn abandon(&mut self) {
        self.0 = VecDeque::new();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn only_writes_below_the_watermark_succeed() {
        let mut queue = CommitQueue::default();
        let [mut late, duplicate] = [20, 10].map(|end| queue.wait_for(Offset(end)));
        queue.commit_below(Offset(19));
        assert_eq!(duplicate.now_or_never(), Some(Ok(())));
        assert_eq!((&mut late).now_or_never(), None);
        queue.abandon();
        assert_eq!(late.now_or_never(), Some(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)));
    }

    #[test]
    fn writes_that_timed_out_do_not_pile_up_behind_a_frozen_watermark() {
        let mut queue = CommitQueue::default();
        (0..10_000).for_each(|end| drop(queue.wait_for(Offset(end))));
        assert!(queue.0.len() < 10);
    }
}
