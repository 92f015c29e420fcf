//! Keeping what recovery takes out of a log, in files that end in `.aside`.

use std::path::{Path, PathBuf};

use klamm_host::disk::{Entry, Open};
use klamm_protocol::record::{BatchError, BatchHeader, HEADER_LEN};
use klamm_protocol::{Offset, Timestamp};

use crate::error::{At, Result};
use crate::folder::{Folder, Handle, Kind};

const CHUNK: u64 = 4 << 20;

pub(super) struct Aside<'a> {
    pub folder: &'a Folder,
    /// The folder as recovery found it.
    pub entries: &'a [Entry],
    pub now: Timestamp,
}

impl Aside<'_> {
    /// Tells if any of them held bytes.
    pub fn segments_after(&self, base: Offset) -> Result<bool> {
        let mut any = false;
        for (later, size) in Kind::Log.among(self.entries).into_iter().rev().take_while(|(at, _)| *at > base)
        {
            if size == 0 {
                self.folder.remove(Kind::Log, later)?;
            } else {
                let path = self.folder.file(Kind::Log, later);
                let kept = self.name(&path);
                self.folder.disk.rename(&path, &kept).at(&path)?;
                tracing::warn!(?kept, "set aside a segment that does not continue the log");
                any = true;
            }
            self.folder.remove_indexes(later)?;
        }
        Ok(any)
    }

    /// Durably shortens the file to `position`, and keeps the rest unless it is one half-written batch.
    pub fn cut_tail(&self, file: &Handle, position: u64) -> Result<()> {
        let size = file.size()?;
        let mut chunk = vec![0; (size - position).min(CHUNK) as usize];
        file.read(&mut chunk, position)?;
        if size - position > CHUNK || !is_torn(&chunk) {
            let kept = self.folder.open_path(self.name(&file.path), Open::OrCreate)?;
            for from in (position..size).step_by(CHUNK as usize) {
                chunk.truncate((size - from) as usize);
                file.read(&mut chunk, from)?;
                kept.write(&chunk, from - position)?;
            }
            self.folder.sync_file(&kept)?;
            self.folder.sync()?;
            tracing::warn!(kept = ?kept.path, position, "set aside the damaged end of a segment");
        }
        file.resize(position)?;
        self.folder.sync_file(file)
    }

    fn name(&self, path: &Path) -> PathBuf {
        let mut stamp = self.now;
        loop {
            let name = path.with_added_extension(format!("{stamp}.aside"));
            if !self.entries.iter().any(|entry| name.ends_with(&entry.name)) {
                return name;
            }
            stamp.0 = stamp.0.wrapping_add(1);
        }
    }
}

/// A damaged length also makes a batch look unfinished, but then the next batch shows behind it.
fn is_torn(tail: &[u8]) -> bool {
    match BatchHeader::parse(tail) {
        Ok(header) if header.size() > tail.len() => {
            let next = header.next_offset().0.to_be_bytes();
            let is_next = |bytes: &[u8]| bytes.starts_with(&next) && BatchHeader::parse(bytes).is_ok();
            !tail[HEADER_LEN..].windows(HEADER_LEN).any(is_next)
        }
        parsed => parsed == Err(BatchError::Incomplete),
    }
}
