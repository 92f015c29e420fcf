//! The file that says how far a log is durable, and holds its state at that point.
//!
//! A CRC-32C of the rest (`u32`), a version (`u32`), then the topic id and the [`State`]. It is written
//! only after all that it describes is synced, and moved back before any of that is removed. Opening
//! a log therefore needs to scan only what lies past it, however the last process ended.

use std::io;
use std::path::Path;

use klamm_host::disk::Disk;
use klamm_protocol::{TopicId, from_stored, to_bytes};

use crate::error::{At, LogError, Result};
use crate::folder::Folder;
use crate::state::State;

const FILE: &str = "klamm-checkpoint";
/// Version 1 knows nothing of transactions. Its state has wire version 0, and so on.
const VERSION: u32 = 2;

pub(crate) struct Checkpoint {
    pub topic: TopicId,
    pub state: State,
}

/// `None` if it is missing or damaged.
pub(crate) fn load(disk: &dyn Disk, folder: &Path) -> Result<Option<Checkpoint>> {
    let path = folder.join(FILE);
    let Some(bytes) = disk.read(&path, 1 << 30).at(&path)? else { return Ok(None) };
    let checkpoint = match unwrap_checked(&bytes) {
        Some((version @ 1..=VERSION, body)) => decode(body, version),
        Some((version, _)) => return Err(LogError::UnknownVersion { path, version }),
        None => None,
    };
    if checkpoint.is_none() {
        tracing::warn!(?path, "ignoring a damaged checkpoint");
    }
    Ok(checkpoint)
}

/// The caller holds [`Folder::checkpoint`], or is alone with the folder.
pub(crate) fn store(folder: &Folder, state: &State) -> Result<()> {
    let path = folder.path.join(FILE);
    let state = to_bytes(state, wire_version(VERSION)).map_err(io::Error::other).at(&path)?;
    let checked = [&VERSION.to_be_bytes()[..], &folder.topic.0, &state].concat();
    let content = [&crc32c::crc32c(&checked).to_be_bytes()[..], &checked].concat();
    let staged = folder.write(path.with_added_extension("tmp"), &content)?;
    folder.sync_file(&staged)?;
    folder.disk.rename(&staged.path, &path).at(&path)?;
    folder.sync()
}

fn unwrap_checked(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (crc, checked) = bytes.split_first_chunk()?;
    let (version, body) = checked.split_first_chunk()?;
    (crc32c::crc32c(checked) == u32::from_be_bytes(*crc)).then_some((u32::from_be_bytes(*version), body))
}

fn wire_version(version: u32) -> i16 {
    version as i16 - 1
}

fn decode(body: &[u8], version: u32) -> Option<Checkpoint> {
    let (topic, state) = body.split_first_chunk()?;
    Some(Checkpoint { topic: TopicId(*topic), state: from_stored(state, wire_version(version)).ok()? })
}
