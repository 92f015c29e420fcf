//! Where a reader stands in a partition.

use std::cmp::Ordering;

use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FetchPosition {
    /// The leadership that the reader believes in, or `NONE` to accept any.
    pub leader_epoch: LeaderEpoch,
    pub offset: Offset,
    /// The epoch of the last batch that the reader holds, or `NONE`.
    pub last_epoch: LeaderEpoch,
}

/// Refuses a request that was meant for an earlier or a later leadership than `current`.
pub fn check_leader_epoch(claimed: LeaderEpoch, current: LeaderEpoch) -> Result<(), ErrorCode> {
    if claimed == LeaderEpoch::NONE {
        return Ok(());
    }
    match claimed.cmp(&current) {
        Ordering::Less => Err(ErrorCode::FENCED_LEADER_EPOCH),
        Ordering::Equal => Ok(()),
        Ordering::Greater => Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_current_epoch_or_none_passes() {
        let check = |claimed| check_leader_epoch(LeaderEpoch(claimed), LeaderEpoch(5));
        assert_eq!(check(-1), Ok(()));
        assert_eq!(check(5), Ok(()));
        assert_eq!(check(4), Err(ErrorCode::FENCED_LEADER_EPOCH));
        assert_eq!(check(6), Err(ErrorCode::UNKNOWN_LEADER_EPOCH));
    }
}
