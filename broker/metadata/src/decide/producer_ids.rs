use std::ops::Range;
use std::time::Instant;

use klamm_protocol::{BrokerEpoch, ErrorCode, NodeId, ProducerId};

use super::{Command, Decider};
use crate::Record;

const BLOCK: i64 = 1000;

/// Asks for producer ids that nobody else will ever get.
pub struct AllocateProducerIds {
    pub sender: NodeId,
    pub sender_epoch: BrokerEpoch,
}

impl Command for AllocateProducerIds {
    type Reply = Result<Range<i64>, ErrorCode>;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        if !decider.is_registered(self.sender, self.sender_epoch) {
            return Err(ErrorCode::STALE_BROKER_EPOCH);
        }
        let first = decider.image.next_producer_id().0;
        let end = first.checked_add(BLOCK).ok_or(ErrorCode::UNKNOWN_SERVER_ERROR)?;
        decider.emit(Record::NextProducerId(ProducerId(end)));
        Ok(first..end)
    }
}
