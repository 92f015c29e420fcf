//! The committed metadata on a controller node: Raft's state machine, and the source of what brokers are sent.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use klamm_metadata::{Batch, Changes, Image};
use klamm_protocol::MetadataOffset;
use klamm_quorum::{DeferredSnapshot, MachineError, StateMachine};
use tokio::sync::watch;

/// A broker that is further behind than either of these gets a snapshot.
const RECENT_BYTES: usize = 4 << 20;
const RECENT_BATCHES: usize = 4096;

#[derive(Default)]
pub(super) struct Committed {
    pub image: Arc<Image>,
    /// The latest batches in order. The last leads to `image`.
    recent: VecDeque<RecentBatch>,
    recent_bytes: usize,
}

struct RecentBatch {
    /// Its place in the Raft log.
    entry: MetadataOffset,
    after: MetadataOffset,
    end: MetadataOffset,
    bytes: Bytes,
}

impl Committed {
    /// The batch that takes a broker on from `offset`, and where it leads. Without one, it needs a snapshot.
    pub fn batch_after(&self, offset: MetadataOffset) -> Option<(Bytes, MetadataOffset)> {
        let position = self.recent.binary_search_by_key(&offset, |batch| batch.after).ok()?;
        // A broker's first image must hold its own registration, and only the latest is sure to.
        self.recent.get(position).filter(|_| offset.0 > 0).map(|batch| (batch.bytes.clone(), batch.end))
    }

    /// The first Raft entry that an image at `offset` lacks, if that is a recent one.
    pub fn entry_after(&self, offset: MetadataOffset) -> Option<MetadataOffset> {
        self.recent.iter().rfind(|batch| batch.after == offset).map(|batch| batch.entry)
    }

    fn advance(&mut self, entry: MetadataOffset, image: Image, bytes: Bytes) {
        self.recent_bytes += bytes.len();
        self.recent.push_back(RecentBatch { entry, after: self.image.offset(), end: image.offset(), bytes });
        self.image = Arc::new(image);
        while (self.recent_bytes > RECENT_BYTES || self.recent.len() > RECENT_BATCHES)
            && let Some(oldest) = self.recent.pop_front()
        {
            self.recent_bytes -= oldest.bytes.len();
        }
    }
}

pub(super) struct Store {
    pub committed: watch::Sender<Committed>,
    /// The metadata versions that this node reads.
    pub reads: RangeInclusive<i16>,
}

impl StateMachine for Store {
    fn apply(&mut self, position: MetadataOffset, entry: Option<Bytes>) -> Result<(), MachineError> {
        let Some(entry) = entry else { return Ok(()) };
        let mut image = Image::clone(&self.committed.borrow().image);
        image.apply(Batch::decode(&entry)?, &mut Changes::default())?;
        image.check_version(&self.reads)?;
        // A copy, since the entry may be a view of a far larger buffer.
        self.committed
            .send_modify(|committed| committed.advance(position, image, Bytes::copy_from_slice(&entry)));
        Ok(())
    }

    fn snapshot(&self) -> DeferredSnapshot {
        let image = Arc::clone(&self.committed.borrow().image);
        Box::new(move || Ok(image.snapshot()?))
    }

    fn restore(&mut self, _: MetadataOffset, snapshot: Bytes) -> Result<(), MachineError> {
        let image = Arc::new(Image::from_snapshot(&snapshot)?);
        image.check_version(&self.reads)?;
        self.committed.send_replace(Committed { image, ..Committed::default() });
        Ok(())
    }
}
