//! How much of a checkpoint the files bear out.

use std::collections::BTreeMap;

use klamm_host::disk::{Entry, Open};
use klamm_protocol::Offset;

use crate::LogConfig;
use crate::error::{LogError, Result};
use crate::folder::{Folder, Kind};
use crate::scan::Scanner;
use crate::segment::Segment;
use crate::state::{Mark, State};

/// Indexes are compared with their CRCs, newest first, up to this many bytes. The rest are checked by
/// size here, and entry by entry as searches use them.
const INDEX_CHECK_BYTES: u64 = 4 << 20;
const PAGE: u64 = 4096;

/// The state to scan on from, and its mark if that is the checkpoint's own.
pub(super) fn starting_point(
    folder: &Folder,
    entries: &[Entry],
    stored: Option<State>,
    config: &LogConfig,
) -> Result<(State, Option<Mark>)> {
    let files = Kind::Log.among(entries);
    let first = files.first().map(|(base, _)| *base);
    let from_scratch = |base| Ok((State::empty(base).rewound(folder, base, config)?, None));
    let Some(mut state) = stored else { return from_scratch(first.unwrap_or_default()) };
    let first = first.unwrap_or(state.start());
    state.rolled.retain(|segment| segment.base >= first);

    let Some(doubted) = first_doubted(folder, entries, &state)? else {
        let mark = state.mark();
        return Ok((state, Some(mark)));
    };
    tracing::warn!(folder = ?folder.path, segment = doubted.base.0, "files differ from the checkpoint; scanning");
    let believed = state.segments().take_while(|segment| segment.base < doubted.base).count();
    if believed == 0 || files.get(believed).is_some_and(|(base, _)| *base < doubted.base) {
        return from_scratch(first);
    }
    Ok((state.rewound(folder, doubted.base, config)?, None))
}

/// Each segment's end and the next one's base, where they differ.
pub(super) fn gaps(state: &State) -> Vec<(Offset, Offset)> {
    let pairs = state.segments().zip(state.segments().skip(1));
    pairs.map(|(before, after)| (before.end, after.base)).filter(|(end, base)| end != base).collect()
}

fn first_doubted<'a>(folder: &Folder, entries: &[Entry], state: &'a State) -> Result<Option<&'a Segment>> {
    let files = Kind::Log.among(entries);
    let index_sizes = [Kind::OffsetIndex, Kind::TimeIndex, Kind::AbortIndex]
        .map(|kind| BTreeMap::from_iter(kind.among(entries)));
    let segments: Vec<_> = state.segments().collect();
    let last_with_batches = segments.iter().rposition(|segment| segment.size() > 0);
    let mut budget = INDEX_CHECK_BYTES;
    let mut doubted = None;
    for (number, segment) in segments.into_iter().enumerate().rev() {
        let may_have_grown = segment.base == state.active.base;
        let fits = |found: u64, known: u64| found == known || (may_have_grown && found > known);
        let mut sound =
            files.get(number).is_some_and(|(base, len)| *base == segment.base && fits(*len, segment.size()));
        for ((kind, index), sizes) in segment.indexes().into_iter().zip(&index_sizes) {
            // A segment gets its index files with its first batch.
            sound &= sizes.get(&segment.base).map_or(index.written() == 0, |len| fits(*len, index.written()));
            if sound && index.written() > 0 && index.written() <= budget {
                budget = budget.saturating_sub(index.written().max(PAGE));
                sound = index.matches_file(folder, kind, segment.base)?;
            }
        }
        if !sound || (Some(number) == last_with_batches && !ends_as_known(folder, segment)?) {
            doubted = Some(segment);
        }
    }
    Ok(doubted)
}

fn ends_as_known(folder: &Folder, segment: &Segment) -> Result<bool> {
    let file = folder.open(Kind::Log, segment.base, Open::Existing)?;
    match Scanner::new(&file, segment.last_batch_position(), segment.size()).verifying().next() {
        Ok(Some((position, header))) => {
            Ok(header.next_offset() == segment.end && position + header.size() as u64 == segment.size())
        }
        Ok(None) | Err(LogError::Damaged { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}
