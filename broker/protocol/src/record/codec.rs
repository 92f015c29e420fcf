//! Compression of a batch's records, with a bound on what comes out.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::io::{Read, Write};

use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode;
use zstd::zstd_safe::{self, CCtx, DCtx};

use super::{BatchError, lz4, snappy};

const LEAST_BUFFER: usize = 64 << 10;
const KEPT_BUFFER: usize = 4 << 20;
const ZSTD_LEVEL: i32 = 3;
const ZSTD_NEEDS_ROOM: usize = (ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall as usize).wrapping_neg();

thread_local! {
    static ZSTD_DECODER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    static ZSTD_ENCODER: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Codec {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

/// The most that `compressed` bytes of records may decompress to.
pub(super) fn inflate_limit(compressed: usize) -> usize {
    compressed.saturating_mul(4).clamp(64 << 20, 1 << 30)
}

/// Room for decompressed records. Keep one to use its memory again.
#[derive(Debug, Default)]
pub struct InflateBuffer {
    /// Never shortened between batches, so that it is zeroed only once.
    bytes: Vec<u8>,
    filled: usize,
    limit: usize,
}

pub(super) enum InflateError {
    Undecodable,
    PastLimit,
}

impl InflateBuffer {
    /// The unfilled part, at least `wanted` bytes long.
    pub(super) fn room(&mut self, wanted: usize) -> Result<&mut [u8], InflateError> {
        if self.filled > self.limit || wanted > self.limit {
            return Err(InflateError::PastLimit);
        }
        let needed = self.filled + wanted;
        if self.bytes.len() < needed {
            let size = (self.bytes.len() * 2).max(LEAST_BUFFER).min(self.limit).max(needed);
            self.bytes.reserve_exact(size - self.bytes.len());
            self.bytes.resize(size, 0);
        }
        Ok(&mut self.bytes[self.filled..])
    }

    pub(super) fn advance(&mut self, written: usize) {
        self.filled += written;
    }

    pub(super) fn filled(&self) -> &[u8] {
        &self.bytes[..self.filled]
    }

    /// Gives back the memory that an unusually large batch took.
    pub(super) fn trim(&mut self) {
        if self.bytes.len() > KEPT_BUFFER {
            *self = InflateBuffer::default();
        }
    }
}

impl Codec {
    pub const ALL: [Codec; 5] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];

    pub(super) fn from_id(id: u16) -> Result<Codec, BatchError> {
        Codec::ALL.get(usize::from(id)).copied().ok_or(BatchError::UnknownCodec(id))
    }

    pub(super) fn inflate<'a>(
        self,
        body: &'a [u8],
        buffer: &'a mut InflateBuffer,
    ) -> Result<&'a [u8], BatchError> {
        self.inflate_within(inflate_limit(body.len()), body, buffer)
    }

    pub(super) fn inflate_within<'a>(
        self,
        limit: usize,
        body: &'a [u8],
        buffer: &'a mut InflateBuffer,
    ) -> Result<&'a [u8], BatchError> {
        (buffer.filled, buffer.limit) = (0, limit);
        let outcome = match self {
            Codec::None => return Ok(body),
            Codec::Gzip => inflate_gzip(body, buffer),
            Codec::Snappy => snappy::inflate(body, buffer),
            Codec::Lz4 => lz4::inflate(body, buffer),
            Codec::Zstd => inflate_zstd(body, buffer),
        };
        match outcome {
            Ok(()) if buffer.filled <= buffer.limit => Ok(buffer.filled()),
            Ok(()) | Err(InflateError::PastLimit) => Err(BatchError::InflatesPast(buffer.limit)),
            Err(InflateError::Undecodable) => Err(BatchError::Undecodable(self)),
        }
    }

    pub(super) fn compress(self, plain: Cow<'_, [u8]>) -> Vec<u8> {
        let compressed = match self {
            Codec::None => return plain.into_owned(),
            Codec::Gzip => compress_gzip(&plain),
            Codec::Snappy => snappy::compress(&plain),
            Codec::Lz4 => lz4::compress(&plain),
            Codec::Zstd => compress_zstd(&plain),
        };
        compressed.expect("compressing into memory cannot fail")
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["none", "gzip", "snappy", "lz4", "zstd"][*self as usize])
    }
}

fn inflate_gzip(body: &[u8], buffer: &mut InflateBuffer) -> Result<(), InflateError> {
    let mut decoder = flate2::bufread::MultiGzDecoder::new(body);
    loop {
        match decoder.read(buffer.room(1)?).map_err(|_| InflateError::Undecodable)? {
            0 => return Ok(()),
            written => buffer.advance(written),
        }
    }
}

/// Decodes in one call, which needs no window of the sender's choosing, and starts again if room runs out.
fn inflate_zstd(body: &[u8], buffer: &mut InflateBuffer) -> Result<(), InflateError> {
    let mut wanted = body.len();
    loop {
        let limit = buffer.limit;
        let room = buffer.room(wanted)?;
        match ZSTD_DECODER.with_borrow_mut(|decoder| decoder.decompress(room, body)) {
            Ok(written) => {
                buffer.advance(written);
                return Ok(());
            }
            Err(ZSTD_NEEDS_ROOM) if room.len() < limit => wanted = room.len().saturating_mul(4).min(limit),
            Err(ZSTD_NEEDS_ROOM) => return Err(InflateError::PastLimit),
            Err(_) => return Err(InflateError::Undecodable),
        }
    }
}

fn compress_gzip(plain: &[u8]) -> Option<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(plain).ok()?;
    encoder.finish().ok()
}

fn compress_zstd(plain: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    ZSTD_ENCODER.with_borrow_mut(|encoder| encoder.compress(&mut body, plain, ZSTD_LEVEL)).ok()?;
    Some(body)
}
