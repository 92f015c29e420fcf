//! The LZ4 frame format.
//!
//! Frames are walked here because `lz4_flex`'s reader allocates and copies for each one, and accepts
//! frames that Java consumers cannot read: those with linked blocks or without an end mark.

use std::io::Write;

use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};
use twox_hash::XxHash32;

use super::codec::InflateError::Undecodable;
use super::codec::{InflateBuffer, InflateError};

const MAGIC: u32 = 0x184d_2204;
/// Version 1, independent blocks, no dictionary.
const REQUIRED_FLAGS: u8 = 0b0110_0000;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const CONTENT_CHECKSUM: u8 = 1 << 2;
const STORED_BLOCK: u32 = 1 << 31;

pub(super) fn inflate(mut rest: &[u8], buffer: &mut InflateBuffer) -> Result<(), InflateError> {
    require(word(&mut rest)? == MAGIC)?;
    let &[flags, block_code] = rest.first_chunk().ok_or(Undecodable)?;
    require(flags & !(BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM) == REQUIRED_FLAGS)?;
    require(matches!(block_code, 0x40 | 0x50 | 0x60 | 0x70))?;
    let block_limit = 1 << (8 + 2 * (block_code >> 4));
    let descriptor = take(&mut rest, if flags & CONTENT_SIZE == 0 { 2 } else { 10 })?;
    require(take(&mut rest, 1)? == [(checksum(descriptor) >> 8) as u8])?;

    loop {
        let length = word(&mut rest)?;
        if length == 0 {
            break;
        }
        let block = take(&mut rest, (length & !STORED_BLOCK) as usize)?;
        require(!block.is_empty() && block.len() <= block_limit)?;
        require(flags & BLOCK_CHECKSUMS == 0 || word(&mut rest)? == checksum(block))?;
        let room = &mut buffer.room(block_limit)?[..block_limit];
        let written = if length & STORED_BLOCK == 0 {
            lz4_flex::block::decompress_into(block, room).map_err(|_| Undecodable)?
        } else {
            room[..block.len()].copy_from_slice(block);
            block.len()
        };
        buffer.advance(written);
    }

    let size = descriptor[2..].first_chunk().map_or(0, |size| u64::from_le_bytes(*size));
    require(size == 0 || size == buffer.filled().len() as u64)?;
    require(flags & CONTENT_CHECKSUM == 0 || word(&mut rest)? == checksum(buffer.filled()))?;
    require(rest.is_empty())
}

pub(super) fn compress(plain: &[u8]) -> Option<Vec<u8>> {
    let frame = FrameInfo::new().block_size(BlockSize::Max64KB);
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(plain).ok()?;
    encoder.finish().ok()
}

fn require(holds: bool) -> Result<(), InflateError> {
    if holds { Ok(()) } else { Err(Undecodable) }
}

fn take<'a>(rest: &mut &'a [u8], length: usize) -> Result<&'a [u8], InflateError> {
    rest.split_off(..length).ok_or(Undecodable)
}

fn word(rest: &mut &[u8]) -> Result<u32, InflateError> {
    take(rest, 4)?.try_into().map(u32::from_le_bytes).map_err(|_| Undecodable)
}

fn checksum(bytes: &[u8]) -> u32 {
    XxHash32::oneshot(0, bytes)
}
