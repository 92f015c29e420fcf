//! Walking a segment's batches.

use klamm_protocol::record::{Batch, BatchError, BatchHeader, HEADER_LEN, Marker};

use crate::error::Result;
use crate::folder::Handle;

/// Behind a batch this large, reading ahead would fetch records and few headers.
const LARGE_BATCH: usize = 4096;
const FIRST_READ: usize = 8 << 10;
const LONGEST_READ: usize = 256 << 10;

/// Holds a bounded buffer, whatever lengths the file claims.
pub(crate) struct Scanner<'a> {
    file: &'a Handle,
    position: u64,
    end: u64,
    buffer: Vec<u8>,
    buffer_position: u64,
    read_ahead: usize,
    verify: bool,
    marker: Option<Marker>,
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a Handle, position: u64, end: u64) -> Scanner<'a> {
        let buffer = Vec::new();
        Scanner {
            file,
            position,
            end,
            buffer,
            buffer_position: 0,
            read_ahead: FIRST_READ,
            verify: false,
            marker: None,
        }
    }

    /// Also reads each batch's records, to check its CRC.
    pub fn verifying(self) -> Scanner<'a> {
        Scanner { verify: true, read_ahead: LONGEST_READ, ..self }
    }

    /// The next whole batch's position and header.
    pub fn next(&mut self) -> Result<Option<(u64, BatchHeader)>> {
        let position = self.position;
        if position >= self.end {
            return Ok(None);
        }
        let file = self.file;
        let damaged = |source| file.damaged(position, source);
        let header = BatchHeader::parse(self.bytes_at(position, HEADER_LEN)?).map_err(damaged)?;
        let next = position + header.size() as u64;
        if next > self.end {
            return Err(damaged(BatchError::Incomplete));
        }
        self.marker = None;
        if header.is_control() && header.size() <= Marker::MAX_BATCH_LEN {
            let body = &self.bytes_at(position, header.size())?[HEADER_LEN..header.size()];
            self.marker = Marker::read(&header, body);
        }
        if !self.verify {
            let doubled = (self.read_ahead * 2).clamp(FIRST_READ, LONGEST_READ);
            self.read_ahead = if header.size() < LARGE_BATCH { doubled } else { HEADER_LEN };
        } else if self.crc(&header, position + HEADER_LEN as u64, next)? != header.crc() {
            return Err(damaged(BatchError::Crc));
        }
        self.position = next;
        Ok(Some((position, header)))
    }

    /// The last batch, if it is a marker.
    pub fn marker(&self) -> Option<Marker> {
        self.marker
    }

    /// The next batch's position and bytes, with its CRC checked. The buffer grows to hold it.
    pub fn next_whole(&mut self) -> Result<Option<(u64, &[u8])>> {
        let Some((position, header)) = self.next()? else { return Ok(None) };
        let file = self.file;
        self.read_ahead = header.size().max(LONGEST_READ);
        let bytes = &self.bytes_at(position, header.size())?[..header.size()];
        let verified = Batch::parse(bytes).and_then(|batch| batch.verify_crc());
        verified.map(|()| Some((position, bytes))).map_err(|source| file.damaged(position, source))
    }

    fn crc(&mut self, header: &BatchHeader, mut position: u64, end: u64) -> Result<u32> {
        let mut crc = header.crc_so_far();
        while position < end {
            let bytes = self.bytes_at(position, 1)?;
            let bytes = &bytes[..bytes.len().min((end - position) as usize)];
            crc = crc32c::crc32c_append(crc, bytes);
            position += bytes.len() as u64;
        }
        Ok(crc)
    }

    /// At least `wanted` bytes, unless the end comes first. Positions only rise.
    fn bytes_at(&mut self, position: u64, wanted: usize) -> Result<&[u8]> {
        if position + wanted as u64 > self.buffer_position + self.buffer.len() as u64 {
            self.buffer.resize((self.end - position).min(self.read_ahead.max(wanted) as u64) as usize, 0);
            self.buffer_position = position;
            self.file.read(&mut self.buffer, position)?;
        }
        Ok(&self.buffer[(position - self.buffer_position) as usize..])
    }
}
