//! All that a log derives from its batches.

use klamm_host::disk::Open;
use klamm_protocol::record::{BatchHeader, Marker, Outcome};
use klamm_protocol::{Offset, Wire};

use crate::aborts::Abort;
use crate::epochs::Epochs;
use crate::error::Result;
use crate::folder::{Folder, Kind};
use crate::producers::Producers;
use crate::scan::Scanner;
use crate::segment::{Segment, Unwritten};
use crate::unsettled::Unsettled;
use crate::{LogConfig, snapshot};

/// A place in a log. Appending and rolling both move it forward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark {
    pub end: Offset,
    pub segment: Offset,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct State {
    pub rolled: Vec<Segment>,
    pub active: Segment,
    pub epochs: Epochs,
    pub producers: Producers,
    #[wire(versions = 1..)]
    pub unsettled: Unsettled,
}

/// What a batch has meant for the log.
pub(crate) struct Noted {
    pub starts_epoch: bool,
    pub abort: Option<Abort>,
}

impl State {
    pub fn empty(base: Offset) -> State {
        State { active: Segment::empty(base), ..State::default() }
    }

    pub fn mark(&self) -> Mark {
        Mark { end: self.active.end, segment: self.active.base }
    }

    /// The first segment's base. The log's start offset may lie later.
    pub fn start(&self) -> Offset {
        self.rolled.first().unwrap_or(&self.active).base
    }

    pub fn segments(&self) -> impl DoubleEndedIterator<Item = &Segment> {
        self.rolled.iter().chain([&self.active])
    }

    /// The segment that holds `offset`, or else the first batch after it.
    pub fn segment_from(&self, offset: Offset) -> Option<&Segment> {
        let later = &self.rolled[self.rolled.partition_point(|segment| segment.end <= offset)..];
        later.iter().chain([&self.active]).find(|segment| segment.size() > 0 && segment.end > offset)
    }

    /// Takes in a batch that now lies at the end of the active segment.
    pub fn note(
        &mut self,
        header: &BatchHeader,
        marker: Option<Marker>,
        unwritten: &mut Unwritten,
        config: &LogConfig,
    ) -> Noted {
        self.active.note(header, unwritten, config.index_interval_bytes);
        let mut abort = None;
        if let Some(first_offset) = self.producers.note(header, marker, config.max_producers) {
            let (producer, marker_offset) = (header.producer_id(), header.last_offset());
            self.unsettled.note(first_offset, marker_offset);
            if marker.is_some_and(|marker| marker.outcome == Outcome::Abort) {
                let stable_offset = self.producers.open_transactions().next().unwrap_or(header.next_offset());
                let abort = abort.insert(Abort { producer, first_offset, marker_offset, stable_offset });
                self.active.note_abort(abort, unwritten);
            }
        }
        Noted { starts_epoch: self.epochs.assign(header.leader_epoch(), header.base_offset()), abort }
    }

    /// Drops the segments before `first`.
    pub fn forget_before(&mut self, first: Offset) {
        self.rolled.retain(|segment| segment.base >= first);
        self.epochs.forget_before(first);
    }

    /// Puts a compacted segment in the place of those that it was made from.
    pub fn replace(&mut self, segment: &Segment) {
        let [from, to] =
            [segment.base, segment.end].map(|at| self.rolled.partition_point(|old| old.base < at));
        self.rolled.splice(from..to, [segment.clone()]);
    }

    /// Finishes the active segment and starts one at `base`. After an error the active one still serves.
    pub fn roll(&mut self, folder: &Folder, unwritten: &mut Unwritten, base: Offset) -> Result<()> {
        self.active.index_max_timestamp(unwritten);
        self.active.write_indexes(folder, unwritten)?;
        snapshot::write(folder, base, &self.producers)?;
        // Last, because recovery takes this file as proof of the roll.
        folder.open(Kind::Log, base, Open::OrCreate)?;
        self.rolled.push(std::mem::replace(&mut self.active, Segment::empty(base)));
        Ok(())
    }

    /// The state as it was when a segment started at `base`.
    pub fn rewound(&self, folder: &Folder, base: Offset, config: &LogConfig) -> Result<State> {
        let rolled: Vec<_> = self.segments().take_while(|segment| segment.base < base).cloned().collect();
        let (mut epochs, mut unsettled) = (self.epochs.clone(), self.unsettled.clone());
        epochs.truncate(base);
        unsettled.truncate(base);
        let (snapshot_end, mut producers) = snapshot::newest(folder, base)?;
        // Compaction may since have settled a transaction and removed its marker, so only the batches can
        // say which are open.
        let replay_from =
            producers.forget_transactions().map_or(snapshot_end, |first| first.min(snapshot_end));
        for segment in rolled.iter().filter(|segment| segment.end > replay_from) {
            let file = folder.open(Kind::Log, segment.base, Open::Existing)?;
            let mut scanner = Scanner::new(&file, 0, segment.size());
            while let Some((_, header)) = scanner.next()? {
                if header.base_offset() >= snapshot_end {
                    producers.note(&header, scanner.marker(), config.max_producers);
                } else if header.base_offset() >= replay_from {
                    producers.note_transaction(&header, scanner.marker());
                }
            }
        }
        Ok(State { rolled, active: Segment::empty(base), epochs, producers, unsettled })
    }
}
