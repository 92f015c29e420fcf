//! Rebuilds a coordinator from its partition's log.

use klamm_coordinator::{Coordinator, Origin, RecordError, Stored};
use klamm_log::{FileSlice, LogError};
use klamm_protocol::record::{BatchError, Batches, InflateBuffer, Marker, Record};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};
use klamm_replication::FetchPosition;

use super::driver::Post;
use crate::partition::{Content, FetchAsk, Holdings, Reader};

#[derive(Debug, thiserror::Error)]
pub(super) enum LoadError {
    #[error("the partition answered {0}")]
    Refused(ErrorCode),
    #[error("the log has no whole batch at offset {0}")]
    Gap(Offset),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("the batch at offset {0} is damaged: {1}")]
    Batch(Offset, BatchError),
    #[error("at offset {0}: {1}")]
    Record(Offset, RecordError),
}

/// Replays to the log's end, since this leader will commit all that it holds, and then waits until
/// it has. Returns that end with the state.
pub(super) async fn load<C: Coordinator>(post: &Post<C>) -> Result<(C, Offset), LoadError> {
    let Post { blueprint, partition, epoch } = post;
    let (end, commit) = partition.commit_of_log_end(*epoch).map_err(LoadError::Refused)?;
    let mut state = (blueprint.blank)();
    let mut offset = partition.status().log_start;
    while offset < end {
        let ask = FetchAsk {
            reader: Reader::Coordinator,
            position: FetchPosition { leader_epoch: *epoch, offset, last_epoch: LeaderEpoch::NONE },
            holdings: Holdings::UNKNOWN,
            max_bytes: blueprint.load_chunk_bytes,
            first_batch_whole: true,
        };
        let Content::Records(slice) = partition.fetch(ask).await.map_err(LoadError::Refused)?.content else {
            return Err(LoadError::Gap(offset));
        };
        let replayed =
            blueprint.host.pool.run(move || replay(&mut state, &slice, offset).map(|next| (state, next)));
        (state, offset) = replayed.await?;
    }
    commit.await.map_err(LoadError::Refused)?;
    Ok((state, offset))
}

/// Returns the offset to go on from.
fn replay<C: Coordinator>(state: &mut C, slice: &FileSlice, from: Offset) -> Result<Offset, LoadError> {
    let bytes = slice.read()?;
    let mut buffer = InflateBuffer::default();
    let mut next = from;
    for batch in Batches::new(&bytes) {
        let damaged = |error| LoadError::Batch(next, error);
        let batch = batch.map_err(damaged)?;
        batch.verify_crc().map_err(damaged)?;
        let header = batch.header();
        if let Some(marker) = Marker::read(header, batch.body()) {
            state.apply_marker(marker.producer_id, marker.outcome);
        } else if !header.is_control() {
            let transaction = header.is_transactional().then(|| header.producer_id());
            for record in batch.records(&mut buffer).map_err(damaged)? {
                let Record { offset, key, value, .. } = record.map_err(damaged)?;
                let decoded = C::Record::decode(key.unwrap_or_default(), value);
                state.apply(
                    decoded.map_err(|error| LoadError::Record(offset, error))?,
                    Origin { offset, transaction },
                );
            }
        }
        next = header.next_offset();
    }
    if next > from { Ok(next) } else { Err(LoadError::Gap(from)) }
}
