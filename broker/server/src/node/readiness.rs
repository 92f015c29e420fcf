//! Whether a node should be given traffic, and whether the next one may be restarted.

use std::fmt;
use std::time::Duration;

use klamm_metadata::Image;
use klamm_protocol::NodeId;

use super::Node;

const QUORUM_CHECK_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Recovering,
    AwaitingController,
    /// Names a partition that this broker is not yet in sync for.
    CatchingUp(String),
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
            Readiness::Ready => f.write_str("ready"),
            Readiness::Stopping => f.write_str("stopping"),
        }
    }
}

/// A node that is only a controller is ready once it knows the quorum's leader.
pub(super) async fn await_quorum(node: &Node) {
    node.set_readiness(Readiness::AwaitingController);
    while node.controller.get().is_none_or(|controller| controller.status().leader.is_none()) {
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
