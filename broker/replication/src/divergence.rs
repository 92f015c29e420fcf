//! Finds the point at which a follower's log parts from its leader's, by leader epoch.

use klamm_protocol::{LeaderEpoch, Offset};

use crate::FetchPosition;

/// One log's answer to "where does this epoch end?": the latest epoch that it knows at or below the
/// one asked for, and the offset after that epoch's last record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpochEnd {
    pub epoch: LeaderEpoch,
    pub end: Offset,
}

/// On the leader: whether the reader holds records that the leader does not.
pub fn has_diverged(reader: FetchPosition, leader: EpochEnd) -> bool {
    leader.epoch < reader.last_epoch || leader.end < reader.offset
}

/// On the follower: where to cut, given the leader's answer and its own log's end for that epoch.
///
/// A follower that lacks the leader's epoch cuts back to an older one and asks again, so the
/// cut may take several rounds. Its high watermark plays no part: that lags, and cutting to it
/// would drop committed records.
pub fn truncation_point(leader: EpochEnd, own: Option<EpochEnd>, log_end: Offset) -> Offset {
    let point = match own {
        Some(own) if own.epoch == leader.epoch => own.end.min(leader.end),
        Some(own) => own.end,
        None => leader.end,
    };
    point.min(log_end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end(epoch: i32, end: i64) -> EpochEnd {
        EpochEnd { epoch: LeaderEpoch(epoch), end: Offset(end) }
    }

    #[test]
    fn a_reader_has_diverged_when_its_last_epoch_is_unknown_or_ran_longer() {
        let reader =
            FetchPosition { leader_epoch: LeaderEpoch(9), offset: Offset(20), last_epoch: LeaderEpoch(3) };
        assert!(!has_diverged(reader, end(3, 20)));
        assert!(!has_diverged(reader, end(3, 50)));
        assert!(has_diverged(reader, end(3, 19)));
        assert!(has_diverged(reader, end(2, 50)));
    }

    #[test]
    fn a_follower_cuts_to_the_last_point_that_both_logs_may_share() {
        for (case, leader, own, want) in [
            ("the follower's epoch ran longer", end(3, 10), Some(end(3, 30)), 10),
            ("the leader's epoch ran longer", end(3, 25), Some(end(3, 12)), 12),
            ("the follower never saw the epoch", end(3, 25), Some(end(1, 7)), 7),
            ("the follower knows no such epoch", end(3, 25), None, 25),
            ("never past the log's end", end(3, 99), None, 30),
        ] {
            assert_eq!(truncation_point(leader, own, Offset(30)), Offset(want), "{case}");
        }
    }
}
