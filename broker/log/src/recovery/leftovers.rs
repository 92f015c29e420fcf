//! Finishing a compaction or a deletion that a crash cut short.

use klamm_host::disk::Entry;
use klamm_protocol::Offset;

use crate::error::{At, Result};
use crate::folder::{Folder, Kind, STAGED};
use crate::segment::Segment;
use crate::shape::stored_start;

/// `rolled` are the checkpoint's finished segments. Tells if the folder has changed.
pub(super) fn clear(folder: &Folder, entries: &[Entry], rolled: &[Segment]) -> Result<bool> {
    let mut changed = false;
    for entry in entries.iter().filter(|entry| entry.name.ends_with(STAGED)) {
        let path = folder.path.join(&entry.name);
        let mut named = rolled.iter().flat_map(|segment| Kind::OF_SEGMENT.map(|kind| (kind, segment)));
        match named.find(|(kind, segment)| folder.staged(*kind, segment) == path) {
            Some((kind, segment)) => folder.disk.rename(&path, &folder.file(kind, segment.base)),
            None => folder.disk.remove_file(&path),
        }
        .at(&path)?;
        changed = true;
    }
    let is_absorbed = |offset: Offset| {
        let before = rolled[..rolled.partition_point(|segment| segment.base < offset)].last();
        before.is_some_and(|segment| segment.has_absorbed(offset))
    };
    let is_compacted =
        |base: Offset| rolled.iter().any(|segment| segment.base == base && segment.compacted.times > 0);
    let start = stored_start(entries);
    let mut bases = Kind::Log.among(entries).into_iter().map(|(base, _)| base);
    let first = bases.rfind(|base| Some(*base) <= start && !is_absorbed(*base));
    for kind in [Kind::Log, Kind::OffsetIndex, Kind::TimeIndex, Kind::AbortIndex, Kind::Snapshot, Kind::Start]
    {
        for (offset, _) in kind.among(entries) {
            let is_stale = match kind {
                Kind::Start => Some(offset) < start,
                Kind::AbortIndex if is_compacted(offset) => true,
                _ => Some(offset) < first || is_absorbed(offset),
            };
            if is_stale {
                folder.remove(kind, offset)?;
                changed = true;
            }
        }
    }
    // The last process may have done all of this, and died before it was durable.
    if changed || start.is_some() || rolled.iter().any(|segment| segment.compacted.times > 0) {
        folder.sync()?;
    }
    Ok(changed)
}
