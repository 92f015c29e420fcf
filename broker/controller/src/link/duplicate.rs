//! Tells a live process with this broker's id from a dead one that has yet to be fenced.

use std::time::{Duration, Instant};

use klamm_protocol::NodeId;

/// How many session timeouts of refusals show that the other process lives.
const TIMEOUTS: u32 = 3;

#[derive(Default)]
pub(super) struct Refusals {
    last: Option<(NodeId, Instant)>,
    refused_for: Duration,
}

impl Refusals {
    /// Counts a refusal, and tells whether to give up. Time without a controller does not count, since
    /// nobody is fenced then, and each new controller gives the dead process a whole session again.
    pub fn are_final(&mut self, controller: NodeId, session_timeout: Duration, now: Instant) -> bool {
        self.refused_for = match self.last.replace((controller, now)) {
            Some((same, at)) if same == controller => self.refused_for + (now - at).min(session_timeout / 2),
            _ => Duration::ZERO,
        };
        self.refused_for > TIMEOUTS * session_timeout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which refusals by these controllers at these seconds become final.
    fn final_at(refusals: impl IntoIterator<Item = (i32, u64)>) -> Option<u64> {
        let (mut counted, start, timeout) = (Refusals::default(), Instant::now(), Duration::from_secs(2));
        let mut is_final = |id, at| counted.are_final(NodeId(id), timeout, start + Duration::from_secs(at));
        refusals.into_iter().find(|(id, at)| is_final(*id, *at)).map(|(_, at)| at)
    }

    #[test]
    fn only_steady_refusals_by_one_controller_are_final() {
        assert_eq!(final_at((0..20).map(|at| (1, at))), Some(7));
        assert_eq!(final_at([(1, 0), (1, 60), (1, 61), (1, 62)]), None, "an outage");
        assert_eq!(final_at((0..20).map(|at| (i32::from(at > 2), at))), Some(10), "a new controller");
    }
}
