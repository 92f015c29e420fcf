//! Which batches belong to aborted transactions, in bounded memory.

use std::collections::BTreeMap;
use std::ops::Range;

use klamm_protocol::record::BatchHeader;
use klamm_protocol::{Offset, ProducerId};

use crate::aborts::overlapping;
use crate::error::{LogError, Result};
use crate::folder::{Folder, Kind};
use crate::search::View;

/// How many offsets one look at the indexes serves.
const WINDOW: i64 = 1 << 16;

pub(crate) struct Aborted {
    /// The segments that have aborts.
    views: Vec<View>,
    is_verified: bool,
    window: Range<Offset>,
    /// Each transaction's first offset, by its producer and its marker's offset.
    in_window: BTreeMap<(ProducerId, Offset), Offset>,
}

impl Aborted {
    pub fn new(views: Vec<View>) -> Aborted {
        Aborted { views, is_verified: false, window: Range::default(), in_window: BTreeMap::new() }
    }

    pub(super) fn holds(&mut self, folder: &Folder, header: &BatchHeader) -> Result<bool> {
        if !header.is_transactional() || header.is_control() {
            return Ok(false);
        }
        let (producer, offset) = (header.producer_id(), header.base_offset());
        if !self.window.contains(&offset) {
            self.verify(folder)?;
            let window = offset..offset + WINDOW;
            let aborts = overlapping(folder, &self.views, window.clone())?.into_iter();
            self.in_window =
                aborts.map(|abort| ((abort.producer, abort.marker_offset), abort.first_offset)).collect();
            self.window = window;
        }
        let next = self.in_window.range((producer, offset)..).next();
        Ok(next.is_some_and(|((owner, _), first)| *owner == producer && *first <= offset))
    }

    /// What a pass makes of a transaction cannot be undone, so it trusts no index unchecked.
    fn verify(&mut self, folder: &Folder) -> Result<()> {
        if std::mem::replace(&mut self.is_verified, true) {
            return Ok(());
        }
        for View { segment, .. } in self.views.iter().filter(|view| view.segment.aborts.written() > 0) {
            if !segment.aborts.matches_file(folder, Kind::AbortIndex, segment.base)? {
                return Err(LogError::DamagedIndex { path: folder.file(Kind::AbortIndex, segment.base) });
            }
        }
        Ok(())
    }
}
