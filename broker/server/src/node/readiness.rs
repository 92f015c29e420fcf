//! Whether a node should be given traffic, and whether the next one may be restarted.

use std::fmt;
use std::time::Duration;

use klamm_controller::{Controller, Link};
use klamm_metadata::Image;
use klamm_protocol::NodeId;

use super::Node;

pub(super) const QUORUM_CHECK_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Recovering,
    AwaitingController,
    /// Names a partition that this broker is not yet in sync for.
    CatchingUp(String),
    /// The quorum counts on this node, whose disk has no vote yet.
    AwaitingVote,
    Ready,
    Stopping,
}

impl Readiness {
    /// Readiness latches: a peer's failure must not take this node out of service as well.
    pub(super) fn advance_to(&mut self, next: Readiness) -> bool {
        let allowed = match self {
            Readiness::Stopping => false,
            Readiness::Ready => next == Readiness::Stopping,
            _ => *self != next,
        };
        if allowed {
            *self = next;
        }
        allowed
    }

    /// A broker is ready once it is in sync for every partition of its own that has a leader.
    /// A replica that is still moving to it does not count.
    pub(super) fn of_broker(image: &Image, node: NodeId) -> Readiness {
        if !image.is_active(node) {
            return Readiness::AwaitingController;
        }
        let behind = image.partitions().find(|(_, partition)| {
            partition.leader.is_some() && partition.lagging().any(|replica| replica == node)
        });
        match behind.and_then(|(id, _)| Some((image.topic(id.topic)?, id.index))) {
            Some((topic, index)) => Readiness::CatchingUp(format!("{}-{index}", topic.name)),
            None => Readiness::Ready,
        }
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Readiness::Recovering => f.write_str("recovering logs"),
            Readiness::AwaitingController => f.write_str("waiting for an active controller"),
            Readiness::CatchingUp(partition) => write!(f, "catching up on {partition}"),
            Readiness::AwaitingVote => f.write_str("waiting for its vote in the metadata quorum"),
            Readiness::Ready => f.write_str("ready"),
            Readiness::Stopping => f.write_str("stopping"),
        }
    }
}

/// Whoever replaces disks goes on to the next at `Ready`, so a wiped voter must have its vote back by then.
pub(super) fn review(node: &Node, link: &Link, image: &Image) {
    if matches!(node.readiness(), Readiness::Ready | Readiness::Stopping) {
        return;
    }
    let lacks_vote = node.controller.get().is_some_and(|controller| !controller.status().has_vote);
    node.set_readiness(match Readiness::of_broker(image, node.settings.node_id) {
        Readiness::Ready if lacks_vote && link.is_listed_as_voter() => Readiness::AwaitingVote,
        readiness => readiness,
    });
}

/// A node that is only a controller is ready once it votes and knows the quorum's leader.
pub(super) async fn await_quorum(node: &Node) {
    node.set_readiness(Readiness::AwaitingController);
    while node.controller.get().map(Controller::status).is_none_or(|it| it.leader.is_none() || !it.has_vote) {
        tokio::time::sleep(QUORUM_CHECK_INTERVAL).await;
    }
    node.set_readiness(Readiness::Ready);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stopping_ends_readiness() {
        let mut readiness = Readiness::Recovering;
        assert!(readiness.advance_to(Readiness::Ready));
        assert!(!readiness.advance_to(Readiness::AwaitingController));
        assert!(readiness.advance_to(Readiness::Stopping));
        assert!(!readiness.advance_to(Readiness::Ready));
    }
}
