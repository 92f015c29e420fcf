//! Opening a folder, however its last user left it.

mod aside;
mod leftovers;
mod trust;

use klamm_host::disk::{Entry, Open};
use klamm_protocol::{Offset, Timestamp};

use self::aside::Aside;
use crate::error::{At, LogError, Result};
use crate::folder::{Folder, Handle, Kind, was_left_cutting};
use crate::scan::Scanner;
use crate::segment::Unwritten;
use crate::state::{Mark, State};
use crate::{LogConfig, checkpoint, identity, shape, snapshot};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recovery {
    /// Whether bytes were cut off, or records that had been flushed are gone.
    pub cut: bool,
    pub scanned_bytes: u64,
}

pub(crate) struct Recovered {
    pub state: State,
    /// Where the checkpoint stands, if it can be believed.
    pub checkpointed: Option<Mark>,
    /// Whether the folder needs a new checkpoint before it takes writes.
    pub must_flush: bool,
    pub report: Recovery,
}

pub(crate) fn recover(folder: &Folder, config: &LogConfig, now: Timestamp) -> Result<Recovered> {
    folder.disk.create_folder(&folder.path).at(&folder.path)?;
    let entries = folder.list()?;
    if entries.is_empty() {
        return create(folder, Recovery::default());
    }
    if let Some(swap) = entries.iter().find(|entry| entry.name.ends_with(".log.swap")) {
        return Err(LogError::UnfinishedCompaction { path: folder.path.join(&swap.name) });
    }
    let stated = identity::stated(&*folder.disk, &folder.path)?;
    let stored = checkpoint::load(&*folder.disk, &folder.path)?;
    let aside = Aside { folder, entries: &entries, now };
    match stated.or(stored.as_ref().map(|stored| stored.topic)) {
        Some(found) if found != folder.topic => {
            return Err(LogError::WrongTopic { path: folder.path.clone(), found, expected: folder.topic });
        }
        Some(_) if stated.is_none() => identity::write(folder)?,
        Some(_) => {}
        // Nothing here was ever flushed, and it may be an earlier topic's with the same name.
        None => {
            let cut = aside.segments_after(Offset::NONE)?;
            snapshot::remove_after(folder, &entries, Offset::NONE)?;
            Kind::Start.among(&entries).into_iter().try_for_each(|(at, _)| folder.remove(Kind::Start, at))?;
            folder.sync()?;
            return create(folder, Recovery { cut, scanned_bytes: 0 });
        }
    }
    let is_foreign = stored.as_ref().is_some_and(|stored| stored.topic != folder.topic);
    let stored = stored.filter(|_| !is_foreign).map(|stored| stored.state);
    let rolled = stored.as_ref().map_or(&[][..], |state| &state.rolled);
    let entries = if leftovers::clear(folder, &entries, rolled)? { folder.list()? } else { entries };
    folder.shape.lock().start = shape::stored_start(&entries).unwrap_or_default();
    let mut recovered = repair(&Aside { folder, entries: &entries, now }, stored, config)?;
    recovered.must_flush |= is_foreign;
    recovered.state.epochs.publish(folder);
    Ok(recovered)
}

fn create(folder: &Folder, report: Recovery) -> Result<Recovered> {
    identity::write(folder)?;
    folder.open(Kind::Log, Offset(0), Open::OrCreate)?;
    Ok(Recovered { state: State::empty(Offset(0)), checkpointed: None, must_flush: false, report })
}

fn repair(aside: &Aside, stored: Option<State>, config: &LogConfig) -> Result<Recovered> {
    let (folder, entries) = (aside.folder, aside.entries);
    let flushed = stored.as_ref().map(State::mark);
    let vouched_gaps = stored.as_ref().map(trust::gaps);
    let (mut state, checkpointed) = trust::starting_point(folder, entries, stored, config)?;
    let (file, scanned_bytes) = scan(aside, &mut state, config, vouched_gaps.as_deref())?;
    let mut report = Recovery { cut: file.size()? > state.active.size(), scanned_bytes };

    let reaches_past = |kind: Kind, offset| kind.among(entries).last().is_some_and(|(at, _)| *at > offset);
    if report.cut
        || reaches_past(Kind::Log, state.active.base)
        || reaches_past(Kind::Snapshot, state.active.end)
        || was_left_cutting(entries)
    {
        report.cut |= folder.cutting(|| {
            let set_aside = aside.segments_after(state.active.base)?;
            snapshot::remove_after(folder, entries, state.active.end)?;
            folder.sync()?;
            aside.cut_tail(&file, state.active.size())?;
            Ok(set_aside)
        })?;
    }
    if let Some(flushed) = flushed.filter(|flushed| flushed.end > state.active.end) {
        let (flushed, end) = (flushed.end.0, state.active.end.0);
        tracing::error!(folder = ?folder.path, flushed, end, "records that had been flushed are gone");
        report.cut = true;
    }
    let must_flush = checkpointed.is_none() && (flushed.is_some() || !state.rolled.is_empty());
    Ok(Recovered { state, checkpointed, must_flush, report })
}

/// Advances `state` over every sound batch. Gives the file that it ends in, and the bytes passed.
/// `vouched_gaps` is `None` in a folder without a checkpoint, such as one from Kafka.
fn scan(
    aside: &Aside,
    state: &mut State,
    config: &LogConfig,
    vouched_gaps: Option<&[(Offset, Offset)]>,
) -> Result<(Handle, u64)> {
    let (folder, entries) = (aside.folder, aside.entries);
    let mut bases = Kind::Log.among(entries).into_iter().map(|(base, _)| base);
    let mut scanned = 0;
    loop {
        let file = folder.open(Kind::Log, state.active.base, Open::OrCreate)?;
        let (from, size) = (state.active.size(), file.size()?);
        if from < size || has_surplus_entries(state, entries) {
            match replay(folder, Scanner::new(&file, from, size).verifying(), state, config) {
                Err(error @ (LogError::Damaged { .. } | LogError::MisplacedBatch { .. })) => {
                    tracing::warn!(folder = ?folder.path, %error, "cutting a log");
                }
                replayed => replayed?,
            }
            scanned += state.active.size() - from;
        }
        let (end, is_whole) = (state.active.end, state.active.size() == size);
        // A gap that no checkpoint has seen means that a power cut took this segment's end.
        let continues = |next: &Offset| match vouched_gaps {
            _ if *next == end => true,
            Some(gaps) => gaps.contains(&(end, *next)),
            None => is_whole && *next > end,
        };
        let Some(next) = bases.find(|next| *next > state.active.base).filter(continues) else {
            return Ok((file, scanned));
        };
        if !is_whole {
            // No record is missing: these are the remains of a failed write.
            aside.cut_tail(&file, state.active.size())?;
        }
        state.roll(folder, &mut Unwritten::default(), next)?;
    }
}

/// Whether the active segment's index files hold more than the state knows of.
fn has_surplus_entries(state: &State, entries: &[Entry]) -> bool {
    state.active.indexes().iter().any(|(kind, index)| {
        kind.among(entries).iter().any(|(base, len)| *base == state.active.base && *len > index.written())
    })
}

/// Takes the scanner's batches into the active segment, up to the first that is damaged or out of
/// place, and leaves its index files to match.
pub(crate) fn replay(
    folder: &Folder,
    mut scanner: Scanner,
    state: &mut State,
    config: &LogConfig,
) -> Result<()> {
    let mut unwritten = Unwritten::default();
    let outcome = loop {
        match scanner.next() {
            Ok(Some((_, header))) if state.active.can_continue_with(&header) => {
                state.note(&header, scanner.marker(), &mut unwritten, config);
            }
            Ok(Some((_, header))) => {
                break Err(LogError::MisplacedBatch { offset: header.base_offset(), end: state.active.end });
            }
            end => break end.map(drop),
        }
        if unwritten.is_due() {
            state.active.write_indexes(folder, &mut unwritten)?;
        }
    };
    state.active.write_indexes(folder, &mut unwritten)?;
    if state.active.aborts.written() == 0 {
        folder.remove(Kind::AbortIndex, state.active.base)?;
    }
    outcome
}
