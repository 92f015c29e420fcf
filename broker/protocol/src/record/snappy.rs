//! Snappy, as one raw block (librdkafka) or in xerial's frame (Java).

use super::codec::{InflateBuffer, InflateError};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const XERIAL_BLOCK: usize = 32 << 10;
/// Three bytes stand for at most 64.
const GREATEST_RATIO: usize = 22;

pub(super) fn inflate(body: &[u8], buffer: &mut InflateBuffer) -> Result<(), InflateError> {
    let Some(framed) = body.strip_prefix(XERIAL_MAGIC) else { return inflate_block(body, buffer) };
    let mut rest = framed.get(XERIAL_VERSIONS.len()..).ok_or(InflateError::Undecodable)?;
    while !rest.is_empty() {
        let (length, after) = rest.split_first_chunk().ok_or(InflateError::Undecodable)?;
        let length = u32::from_be_bytes(*length) as usize;
        let (block, after) = after.split_at_checked(length).ok_or(InflateError::Undecodable)?;
        inflate_block(block, buffer)?;
        rest = after;
    }
    Ok(())
}

fn inflate_block(block: &[u8], buffer: &mut InflateBuffer) -> Result<(), InflateError> {
    let size = snap::raw::decompress_len(block).ok().filter(|size| size / GREATEST_RATIO <= block.len());
    let room = buffer.room(size.ok_or(InflateError::Undecodable)?)?;
    let written = snap::raw::Decoder::new().decompress(block, room).map_err(|_| InflateError::Undecodable)?;
    buffer.advance(written);
    Ok(())
}

pub(super) fn compress(plain: &[u8]) -> Option<Vec<u8>> {
    let mut body = [XERIAL_MAGIC, &XERIAL_VERSIONS].concat();
    let mut encoder = snap::raw::Encoder::new();
    let mut block = vec![0; snap::raw::max_compress_len(plain.len().min(XERIAL_BLOCK))];
    for chunk in plain.chunks(XERIAL_BLOCK) {
        let length = encoder.compress(chunk, &mut block).ok()?;
        body.extend_from_slice(&(length as u32).to_be_bytes());
        body.extend_from_slice(&block[..length]);
    }
    Some(body)
}
