//! What a node knows of who votes, which may be newer than its own log. Rosters travel with each probe.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use klamm_protocol::{ClusterId, NodeId};
use klamm_rpc::Address;

use crate::Generation;

/// A blank node founds nothing for this long after a living cluster has called it.
const CALL_MEMORY: Duration = Duration::from_secs(60);

/// One history of one cluster. Logs of different lineages must never mix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lineage {
    pub cluster_id: ClusterId,
    pub generation: Generation,
}

/// A committed set of voters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roster {
    pub lineage: Lineage,
    /// Where the log holds it.
    pub index: u64,
    /// Empty if the node knows of none yet.
    pub voters: BTreeMap<NodeId, Address>,
}

#[derive(Default)]
pub struct Knowledge {
    newest: Option<Roster>,
    called: Option<(ClusterId, Instant)>,
}

impl Knowledge {
    /// `ours` is `None` on a blank node. Gives `false` if the roster shows that a rebuild has replaced our log.
    pub fn learn(&mut self, ours: Option<Lineage>, roster: Roster) -> bool {
        if let Some(ours) = ours.filter(|ours| *ours != roster.lineage) {
            return ours.cluster_id != roster.lineage.cluster_id
                || ours.generation > roster.lineage.generation;
        }
        let is_stale = |known: &Roster| {
            known.lineage != roster.lineage || known.index < roster.index || known.voters.is_empty()
        };
        if self.newest.as_ref().is_none_or(is_stale) {
            self.newest = Some(roster);
        }
        true
    }

    pub fn newest(&self, ours: Option<Lineage>) -> Option<&Roster> {
        self.newest.as_ref().filter(|roster| ours.is_none_or(|ours| ours == roster.lineage))
    }

    pub fn called_by(&mut self, cluster_id: ClusterId, now: Instant) {
        self.called = Some((cluster_id, now));
    }

    pub fn living_cluster(&self, now: Instant) -> Option<ClusterId> {
        self.called.filter(|(_, at)| now < *at + CALL_MEMORY).map(|(cluster_id, _)| cluster_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roster(cluster: u8, generation: u64, index: u64) -> Roster {
        let lineage = Lineage { cluster_id: ClusterId([cluster; 16]), generation: Generation(generation) };
        Roster { lineage, index, voters: [(NodeId(1), Address::default())].into() }
    }

    #[test]
    fn only_a_later_roster_of_our_lineage_is_kept_and_only_a_later_rebuild_ends_it() {
        let own = roster(1, 5, 10);
        for (case, heard, is_kept, goes_on) in [
            ("later", roster(1, 5, 11), true, true),
            ("earlier", roster(1, 5, 9), false, true),
            ("from before our rebuild", roster(1, 0, 99), false, true),
            ("rebuilt without us", roster(1, 6, 1), false, false),
            ("another cluster's", roster(2, 6, 99), false, true),
        ] {
            let (mut knowledge, ours) = (Knowledge::default(), Some(own.lineage));
            knowledge.learn(ours, own.clone());
            assert_eq!(knowledge.learn(ours, heard.clone()), goes_on, "{case}");
            assert_eq!(knowledge.newest(ours), Some(if is_kept { &heard } else { &own }), "{case}");
        }
    }
}
