//! Getting the coordinator's leave for writes that open a transaction in a partition.

use std::sync::Arc;

use klamm_log::Applicant;
use klamm_protocol::{ErrorCode, ProducerEpoch, ProducerId};

use crate::broker::Broker;
use crate::partition::{Partition, Permit};
use crate::transactions::{Admission, admit};

/// What one request says of its transaction.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub transactional_id: &'a str,
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    /// Whether the request's version adds its partitions to the transaction (KIP-890, part 2).
    pub adds_partitions: bool,
    /// Whether its version has `TRANSACTION_ABORTABLE`.
    pub knows_abortable: bool,
}

/// One outcome for each partition and first sequence number. The coordinator is asked at most once.
pub async fn obtain(
    broker: &Arc<Broker>,
    claim: Claim<'_>,
    writes: &[(&Partition, i32)],
) -> Vec<Result<Permit, ErrorCode>> {
    let Claim { transactional_id, producer_id: id, producer_epoch: epoch, .. } = claim;
    let permit = |&(partition, sequence): &(&Partition, i32)| {
        // With a new epoch for each transaction, sequence numbers start anew too.
        partition.permit(Applicant {
            id,
            epoch,
            first_sequence: if claim.adds_partitions { 0 } else { sequence },
        })
    };
    let mut permits: Vec<_> = writes.iter().map(permit).collect();
    let doubtful =
        permits.iter_mut().zip(writes).filter(|(permit, _)| permit.is_ok_and(|it| it.needs_coordinator()));
    let (doubtful, names): (Vec<_>, Vec<_>) =
        doubtful.map(|(permit, (partition, _))| (permit, (&*partition.topic, partition.id.index))).unzip();
    if !doubtful.is_empty() {
        let admission = if claim.adds_partitions { Admission::Add } else { Admission::Verify };
        let codes = admit(broker, transactional_id, id, epoch, &names, admission).await;
        for (permit, code) in doubtful.into_iter().zip(codes) {
            match code {
                ErrorCode::NONE => {}
                ErrorCode::TRANSACTION_ABORTABLE if !claim.knows_abortable => {
                    *permit = Err(ErrorCode::INVALID_TXN_STATE)
                }
                code => *permit = Err(code),
            }
        }
    }
    permits
}
