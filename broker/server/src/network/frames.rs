//! Cuts a connection's bytes into frames, reading each byte once.

use std::io;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use klamm_protocol::{DecodeError, frame_size};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::budget::{Budget, Reservation};

/// Frames up to this size share the connection's buffer. Larger ones are charged to the budget.
const SMALL_FRAME: usize = 32 * 1024;
const SMALLEST_READ: usize = 1024;
/// How long a frame that has begun may take to fill the room that it was given.
const STALL_LIMIT: Duration = Duration::from_secs(30);

pub struct Frame {
    pub bytes: Bytes,
    pub reservation: Reservation,
}

struct LargeFrame {
    size: usize,
    bytes: Vec<u8>,
    /// How long `bytes` may grow before the budget is asked again.
    room: usize,
    reservation: Reservation,
}

pub struct FrameReader {
    max_size: usize,
    buffer: BytesMut,
    /// Follows the size of the latest frame, so that a quiet connection holds little.
    read_size: usize,
    large: Option<LargeFrame>,
    incomplete_since: Option<Instant>,
}

impl FrameReader {
    pub fn new(max_size: usize) -> FrameReader {
        FrameReader {
            max_size,
            buffer: BytesMut::new(),
            read_size: SMALLEST_READ,
            large: None,
            incomplete_since: None,
        }
    }

    pub fn allow(&mut self, max_size: usize) {
        self.max_size = max_size;
    }

    /// The next frame, if all of it has been read.
    pub fn take(&mut self) -> Result<Option<Frame>, DecodeError> {
        if self.large.is_some() {
            let whole = self.large.take_if(|large| large.bytes.len() == large.size);
            return Ok(whole.map(|large| self.finish(large.bytes.into(), large.reservation)));
        }
        let Some(prefix) = self.buffer.first_chunk() else { return Ok(None) };
        let size = frame_size(*prefix, self.max_size)?;
        self.read_size = if size > SMALL_FRAME { SMALLEST_READ } else { (2 * size).max(SMALLEST_READ) };
        if self.buffer.len() >= 4 + size {
            self.buffer.advance(4);
            let bytes = self.buffer.split_to(size).freeze();
            return Ok(Some(self.finish(bytes, Reservation::default())));
        }
        if size > SMALL_FRAME {
            let bytes = self.buffer[4..].to_vec();
            self.buffer.clear();
            self.large =
                Some(LargeFrame { size, room: bytes.len(), bytes, reservation: Reservation::default() });
        }
        Ok(None)
    }

    fn finish(&mut self, bytes: Bytes, reservation: Reservation) -> Frame {
        self.incomplete_since = None;
        Frame { bytes, reservation }
    }

    /// When to give up on a frame that has begun. Call it once [`FrameReader::take`] has no more.
    pub fn stall_deadline(&mut self, now: Instant) -> Option<Instant> {
        let begun = self.large.is_some() || !self.buffer.is_empty();
        begun.then(|| *self.incomplete_since.get_or_insert(now) + STALL_LIMIT)
    }

    /// Time in which this end was not reading is no fault of the peer.
    pub fn forgive_stall(&mut self) {
        self.incomplete_since = None;
    }

    /// Reads once, and tells whether the peer may still send more. Safe to cancel.
    pub async fn fill(&mut self, stream: &mut (impl AsyncRead + Unpin), budget: &Budget) -> io::Result<bool> {
        let Some(large) = &mut self.large else {
            self.buffer.reserve(self.read_size);
            return Ok(stream.read_buf(&mut self.buffer).await? > 0);
        };
        let held = large.bytes.len();
        if held == large.room {
            let more = budget.extend(&mut large.reservation, held, large.size - held).await;
            large.bytes.try_reserve_exact(more)?;
            large.room += more;
            self.incomplete_since = None;
        }
        Ok(stream.read_buf(&mut (&mut large.bytes).limit(large.room - held)).await? > 0)
    }

    /// While a request is parked: resolves when the peer has closed, or, if `more_ends_it`, has sent
    /// anything. Safe to cancel.
    pub async fn interruption(&mut self, stream: &mut (impl AsyncRead + Unpin), more_ends_it: bool) {
        while !more_ends_it || self.buffer.is_empty() {
            if self.buffer.len() >= SMALL_FRAME {
                return std::future::pending().await;
            }
            self.buffer.reserve(SMALLEST_READ);
            if !matches!(stream.read_buf(&mut self.buffer).await, Ok(1..)) {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn frames_come_out_whole_however_the_bytes_are_cut() {
        let sizes = [0, 1, 5000, SMALL_FRAME, SMALL_FRAME + 1, 3, 300_000, 300_000, 7];
        let bodies: Vec<Vec<u8>> =
            sizes.iter().map(|size| (0..*size).map(|at| (at % 251) as u8).collect()).collect();
        let wire: Vec<u8> =
            bodies.iter().flat_map(|body| [&(body.len() as u32).to_be_bytes()[..], body].concat()).collect();
        for (pipe_size, budget) in [(3, 1 << 30), (1000, 1), (1 << 20, 100_000), (1 << 20, 1 << 30)] {
            let (mut client, mut server) = tokio::io::duplex(pipe_size);
            let wire = wire.clone();
            tokio::spawn(async move { client.write_all(&wire).await });
            let (mut reader, budget, mut got) = (FrameReader::new(300_000), Budget::new(budget), Vec::new());
            while reader.fill(&mut server, &budget).await.unwrap() {
                while let Some(frame) = reader.take().unwrap() {
                    got.push(frame.bytes.to_vec());
                }
            }
            assert!(got == bodies, "through a pipe of {pipe_size} bytes");
        }
    }

    #[tokio::test]
    async fn a_negative_or_oversized_claim_is_refused_at_once() {
        for claim in [-1, 101, i32::MAX] {
            let mut reader = FrameReader::new(100);
            reader.fill(&mut &claim.to_be_bytes()[..], &Budget::new(1000)).await.unwrap();
            assert!(reader.take().is_err());
        }
    }

    #[tokio::test]
    async fn trickling_does_not_put_off_the_stall_deadline() {
        let (mut reader, budget, start) = (FrameReader::new(100), Budget::new(1000), Instant::now());
        assert_eq!(reader.stall_deadline(start), None);
        for (second, byte) in (0..).zip([0, 0, 0, 9, 1]) {
            reader.fill(&mut &[byte][..], &budget).await.unwrap();
            assert!(reader.take().unwrap().is_none());
            assert_eq!(reader.stall_deadline(start + Duration::from_secs(second)), Some(start + STALL_LIMIT));
        }
        reader.forgive_stall();
        assert_eq!(reader.stall_deadline(start + STALL_LIMIT), Some(start + 2 * STALL_LIMIT));
    }
}
