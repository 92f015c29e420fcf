//! A sparse index: a file of fixed-size entries in rising order, and those not yet written to it.

use klamm_host::disk::Open;
use klamm_protocol::{Offset, Wire};

use crate::error::Result;
use crate::folder::{Folder, Handle, Kind};

/// A search reads this many bytes at once when it has come that close.
const PAGE: u64 = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct Index {
    written: u32,
    /// Of the written bytes.
    crc: u32,
}

/// An index as a search sees it.
pub(crate) struct Lookup<'a> {
    pub folder: &'a Folder,
    pub kind: Kind,
    pub base: Offset,
    pub index: &'a Index,
    pub unwritten: &'a [u8],
}

impl Index {
    pub fn written(&self) -> u64 {
        self.written.into()
    }

    /// Moves `unwritten` to the file, and drops whatever else the file held past its known entries.
    pub fn write(&mut self, file: &Handle, unwritten: &mut Vec<u8>) -> Result<()> {
        file.write(unwritten, self.written())?;
        file.resize(self.written() + unwritten.len() as u64)?;
        self.written += unwritten.len() as u32;
        self.crc = crc32c::crc32c_append(self.crc, &std::mem::take(unwritten));
        Ok(())
    }

    pub fn matches_file(&self, folder: &Folder, kind: Kind, base: Offset) -> Result<bool> {
        let mut content = vec![0; self.written as usize];
        folder.open(kind, base, Open::Existing)?.read(&mut content, 0)?;
        Ok(crc32c::crc32c(&content) == self.crc)
    }
}

impl Lookup<'_> {
    /// The last entry for which `is_before` holds.
    pub fn floor<const LEN: usize>(
        &self,
        is_before: impl Fn(&[u8; LEN]) -> bool,
    ) -> Result<Option<[u8; LEN]>> {
        let floor_in = |bytes: &[u8]| {
            let entries = bytes.as_chunks().0;
            entries[..entries.partition_point(&is_before)].last().copied()
        };
        let buffered = floor_in(self.unwritten);
        if buffered.is_some() || self.index.written == 0 {
            return Ok(buffered);
        }
        let file = match self.folder.open(self.kind, self.base, Open::Existing) {
            Err(error) if error.is_not_found() => return Ok(None),
            opened => opened?,
        };
        let len = LEN as u64;
        let (mut low, mut high) = (0, self.index.written() / len);
        while (high - low) * len > PAGE {
            let middle = low.midpoint(high);
            let mut entry = [0; LEN];
            file.read(&mut entry, middle * len)?;
            *(if is_before(&entry) { &mut low } else { &mut high }) = middle;
        }
        let mut page = vec![0; ((high - low) * len) as usize];
        file.read(&mut page, low * len)?;
        // A damaged page is not sorted, so the bisection may end anywhere.
        Ok(floor_in(&page).filter(&is_before))
    }
}
