//! Writes replies, with records going from the page cache to the socket where that pays.

use std::io;
use std::sync::Arc;

use bytes::BytesMut;
use klamm_host::net::Stream;
use klamm_log::FileSlice;

use crate::api::fetch::FetchReply;
use crate::api::{Context, Hangup};
use crate::broker::Broker;

/// Below this, one copy costs less than the extra calls that `sendfile` needs.
const SMALLEST_SENDFILE: usize = 32 * 1024;
/// Copied records leave once this much has gathered, and a buffer past twice this is not kept.
const CHUNK: usize = 64 * 1024;
const WARMING_CHUNK: usize = 256 * 1024;

#[derive(Default)]
pub struct Output {
    buffer: BytesMut,
    /// A fetch reply without its records.
    outline: BytesMut,
}

impl Output {
    pub fn buffer(&mut self) -> &mut BytesMut {
        &mut self.buffer
    }

    pub async fn flush(&mut self, stream: &mut Box<dyn Stream>) -> io::Result<()> {
        super::send(stream, &self.buffer).await?;
        reset(&mut self.buffer);
        Ok(())
    }

    pub async fn send_fetched(
        &mut self,
        cx: &Context<'_>,
        stream: &mut Box<dyn Stream>,
        reply: FetchReply,
    ) -> Result<(), Hangup> {
        let FetchReply { response, slices } = reply;
        let (counters, correlation_id) = (&cx.broker.counters, cx.header.correlation_id);
        let gaps = counters.encode_reply(&mut self.outline, correlation_id, cx.version(), &response)?;
        drop(response);
        let corked = slices.iter().any(|slice| slice.len >= SMALLEST_SENDFILE);
        let cork = |stream: &dyn Stream, on| {
            stream.zero_copy().filter(|_| corked).map_or(Ok(()), |socket| socket.cork(on))
        };
        cork(&**stream, true)?;
        let mut sent = 0;
        for (gap, slice) in gaps.iter().zip(&slices) {
            self.buffer.extend_from_slice(&self.outline[sent..gap.position]);
            sent = gap.position;
            self.send_slice(cx.broker, stream, slice).await?;
            // The file may hold other records by now. A reply that never ends is never acted on.
            if !slice.is_current() {
                return Err(Hangup::Records(io::Error::other("the log was cut while it was being sent")));
            }
        }
        self.buffer.extend_from_slice(&self.outline[sent..]);
        reset(&mut self.outline);
        self.flush(stream).await?;
        Ok(cork(&**stream, false)?)
    }

    async fn send_slice(
        &mut self,
        broker: &Broker,
        stream: &mut Box<dyn Stream>,
        slice: &FileSlice,
    ) -> Result<(), Hangup> {
        let (start, end) = (slice.position, slice.position + slice.len as u64);
        if slice.len >= SMALLEST_SENDFILE
            && stream.zero_copy().is_some()
            && let Some(file) = slice.file.descriptor()
        {
            warm(broker, slice).await.map_err(Hangup::Records)?;
            self.flush(stream).await?;
            if let Some(socket) = stream.zero_copy() {
                socket.send_file(file, start..end).await?;
                broker.counters.sendfile_bytes.add(slice.len as u64);
            }
            return Ok(());
        }
        for position in (start..end).step_by(CHUNK) {
            let len = CHUNK.min((end - position) as usize);
            if self.buffer.len() + len > CHUNK {
                self.flush(stream).await?;
            }
            self.copy(broker, slice, position, len).await.map_err(Hangup::Records)?;
        }
        Ok(())
    }

    async fn copy(
        &mut self,
        broker: &Broker,
        slice: &FileSlice,
        position: u64,
        len: usize,
    ) -> io::Result<()> {
        let at = self.buffer.len();
        self.buffer.resize(at + len, 0);
        if !slice.file.read_cached_at(&mut self.buffer[at..], position)? {
            let (file, mut buffer) = (Arc::clone(&slice.file), std::mem::take(&mut self.buffer));
            let read = move || file.read_exact_at(&mut buffer[at..], position).map(|()| buffer);
            self.buffer = broker.host.pool.run(read).await?;
        }
        Ok(())
    }
}

/// Brings a cold slice into the page cache on the disk pool, since `sendfile` would wait for it in place.
async fn warm(broker: &Broker, slice: &FileSlice) -> io::Result<()> {
    let (start, end) = (slice.position, slice.position + slice.len as u64);
    if slice.file.read_cached_at(&mut [0], start)? && slice.file.read_cached_at(&mut [0], end - 1)? {
        return Ok(());
    }
    let file = Arc::clone(&slice.file);
    let read_through = move || {
        let mut chunk = vec![0; WARMING_CHUNK];
        (start..end).step_by(WARMING_CHUNK).try_for_each(|position| {
            file.read_exact_at(&mut chunk[..WARMING_CHUNK.min((end - position) as usize)], position)
        })
    };
    broker.host.pool.run(read_through).await
}

fn reset(buffer: &mut BytesMut) {
    if buffer.capacity() > 2 * CHUNK {
        *buffer = BytesMut::new();
    }
    buffer.clear();
}
