//! Adding batches, as a leader or a follower.

use std::io::IoSlice;
use std::sync::Arc;

use klamm_host::disk::Open;
use klamm_protocol::record::{BatchHeader, Marker, ValidBatch};
use klamm_protocol::{LeaderEpoch, Offset, Timestamp};

use super::Log;
use crate::error::{At, LogError, Result};
use crate::folder::{Folder, Handle, Kind};
use crate::segment::Incoming;
use crate::state::State;
use crate::tail::Tail;
use crate::{Flush, ReplicaBatches};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: Offset,
    /// The batch is committed once the high watermark reaches this.
    pub next_offset: Offset,
    /// The batch's largest timestamp, which on a LogAppendTime topic is the time of the append.
    pub timestamp: Timestamp,
    /// The producer had sent this batch before. Nothing was written, and the rest describes the original.
    pub duplicate: bool,
}

impl Log {
    /// Whether [`Log::append`] would open a file, and so may wait for the device.
    pub fn append_may_wait(&self, batch: &ValidBatch, epoch: LeaderEpoch) -> bool {
        self.latest_epoch() != Some(epoch) || self.write_may_wait(incoming(&self.stamped(batch, epoch)))
    }

    /// Appends as the leader of `epoch`. After an error the log holds what it held before.
    pub fn append(&mut self, batch: &ValidBatch, epoch: LeaderEpoch) -> Result<Appended> {
        self.folder.check_online()?;
        let header = self.stamped(batch, epoch);
        if let Some(original) = self.state.producers.check(&header)? {
            return Ok(Appended {
                base_offset: original.last_offset + -i64::from(original.offset_delta),
                next_offset: original.last_offset.next(),
                timestamp: original.timestamp,
                duplicate: true,
            });
        }
        let incoming = incoming(&header);
        if incoming.bytes > self.config.segment_bytes {
            return Err(LogError::LargerThanSegment {
                size: incoming.bytes,
                limit: self.config.segment_bytes,
            });
        }
        let mut parts = [IoSlice::new(header.as_bytes()), IoSlice::new(batch.body())];
        self.write(
            header.base_offset(),
            incoming,
            &mut parts,
            [(header, Marker::read(&header, batch.body()))],
        )?;
        Ok(Appended {
            base_offset: header.base_offset(),
            next_offset: header.next_offset(),
            timestamp: header.max_timestamp(),
            duplicate: false,
        })
    }

    /// Whether [`Log::replicate`] would open a file, and so may wait for the device.
    pub fn replicate_may_wait(&self, batches: &ReplicaBatches) -> bool {
        let starts_epoch = |(header, _): (BatchHeader, _)| self.latest_epoch() != Some(header.leader_epoch());
        batches.span.is_some_and(|(first, all)| {
            first < self.end_offset() || self.write_may_wait(all) || batches.headers().any(starts_epoch)
        })
    }

    /// Appends a leader's batches as they are. After an error the log holds what it held before.
    pub fn replicate(&mut self, batches: &ReplicaBatches) -> Result<()> {
        self.folder.check_online()?;
        let Some((offset, incoming)) = batches.span else { return Ok(()) };
        let end = self.end_offset();
        if offset < end {
            let holds_start = batches.headers().next().is_some_and(|(first, _)| first.last_offset() >= end);
            if !holds_start || self.start_offset() < end || offset.known().is_none() {
                return Err(LogError::MisplacedBatch { offset, end });
            }
            // The leader's log starts inside this batch.
            self.reset(offset, end)?;
        }
        self.write(offset, incoming, &mut [IoSlice::new(&batches.bytes)], batches.headers())
    }

    fn stamped(&self, batch: &ValidBatch, epoch: LeaderEpoch) -> BatchHeader {
        let mut header = *batch.header();
        header.stamp(self.end_offset(), epoch);
        header
    }

    fn write_may_wait(&self, incoming: Incoming) -> bool {
        let active = &self.state.active;
        self.tail.is_none()
            || self.epochs_changed
            || self.unwritten.is_due()
            || active.must_roll(&self.unwritten, incoming, &self.config)
            || !active.can_index(incoming.last_offset)
    }

    fn write(
        &mut self,
        first: Offset,
        incoming: Incoming,
        parts: &mut [IoSlice<'_>],
        headers: impl IntoIterator<Item = (BatchHeader, Option<Marker>)>,
    ) -> Result<()> {
        self.make_room(first, incoming)?;
        let tail = match &mut self.tail {
            Some(tail) => tail,
            closed => {
                self.state.active.write_indexes(&self.folder, &mut self.unwritten)?;
                let file = self.folder.open(Kind::Log, self.state.active.base, Open::Existing)?;
                closed.insert(Tail::new(file, &self.state.active))
            }
        };
        let position = self.state.active.size();
        if let Err(error) = tail.file.file.write_all_at(parts, position).at(&tail.file.path) {
            let first_size = headers.into_iter().next().map_or(0, |(header, _)| header.size() as u64);
            undo_write(&self.folder, &tail.file, position, first_size)
                .inspect_err(|_| self.folder.take_offline())?;
            return Err(error);
        }
        for (header, marker) in headers {
            let noted = self.state.note(&header, marker, &mut self.unwritten, &self.config);
            tail.note(&header, noted.abort);
            self.epochs_changed |= noted.starts_epoch;
        }
        self.publish_epochs();
        if self.state.active.size() > self.config.segment_bytes / 2 {
            self.plan_first_checkpoint();
        }
        Ok(())
    }

    fn make_room(&mut self, first: Offset, incoming: Incoming) -> Result<()> {
        if self.state.active.must_roll(&self.unwritten, incoming, &self.config) {
            self.roll(self.end_offset())?;
        }
        if !self.state.active.can_index(incoming.last_offset) {
            // Compaction left a gap too wide for an index. Unless the checkpoint vouches for it,
            // recovery would take it for lost records.
            self.roll(first)?;
            self.checkpoint_now().inspect_err(|_| self.folder.take_offline())?;
        }
        if self.unwritten.is_due() { self.write_indexes() } else { Ok(()) }
    }

    pub(super) fn roll(&mut self, base: Offset) -> Result<()> {
        if self.checkpointed.is_none() {
            self.plan_first_checkpoint();
            self.flush_now(Flush::Rolled)?;
        }
        self.state.roll(&self.folder, &mut self.unwritten, base)?;
        self.tail = None;
        self.next_checkpoint = Some(self.capture());
        Ok(())
    }

    /// A second segment must not exist before a checkpoint does: in a folder without one, recovery
    /// takes a gap between segments for Kafka's compaction. This lets a flush get there before the roll.
    fn plan_first_checkpoint(&mut self) {
        if self.checkpointed.is_none() && self.next_checkpoint.is_none() {
            self.next_checkpoint = Some(Arc::new(State::empty(self.state.start())));
        }
    }
}

fn undo_write(folder: &Folder, file: &Handle, position: u64, first_size: u64) -> Result<()> {
    if file.size()? < position + first_size {
        return file.resize(position);
    }
    // A whole batch got through, and recovery would accept it if a power cut brought it back.
    folder.cutting(|| file.resize(position).and_then(|()| folder.sync_file(file)))
}

fn incoming(header: &BatchHeader) -> Incoming {
    let (last_offset, max_timestamp) = (header.last_offset(), header.max_timestamp());
    Incoming { bytes: header.size() as u64, last_offset, max_timestamp }
}
