//! Taking records out of a stored batch, as compaction does.

use super::builder::{number_size, put_number};
use super::codec::inflate_limit;
use super::{Batch, BatchError, BatchHeader, Codec, InflateBuffer, Record, TimestampType, ValidBatch};
use crate::Timestamp;

impl Batch<'_> {
    /// The batch with only the records that `keep` accepts, which may be none. Its offsets, producer
    /// and sequence numbers stay. `horizon` becomes its delete horizon, unless it has one.
    /// Its records leave their transaction, as with [`Batch::settled`].
    pub fn retain(
        &self,
        buffer: &mut InflateBuffer,
        horizon: Option<Timestamp>,
        mut keep: impl FnMut(&Record) -> bool,
    ) -> Result<ValidBatch, BatchError> {
        let mut header = *self.header();
        let horizon = header.delete_horizon().or(horizon);
        let (mut plain, mut count, mut base, mut largest) = (Vec::new(), 0, horizon, Timestamp::NONE);
        let mut records = self.records(buffer)?;
        while let Some(record) = records.next_with_remainder() {
            let (record, remainder) = record?;
            if keep(&record) {
                let delta = record.timestamp.0.wrapping_sub(base.get_or_insert(record.timestamp).0);
                let attributes = 0;
                put_number(&mut plain, (1 + number_size(delta) + remainder.len()) as i64);
                plain.push(attributes);
                put_number(&mut plain, delta);
                plain.extend_from_slice(remainder);
                (count, largest) = (count + 1, largest.max(record.timestamp));
            }
        }
        let mut codec = if count == 0 { Codec::None } else { header.codec()? };
        let mut body = codec.compress(plain.as_slice().into());
        if plain.len() > inflate_limit(body.len()) {
            // What is left compresses so well that it would be refused as a bomb.
            (codec, body) = (Codec::None, plain);
        }
        header.set_attributes(codec, header.timestamp_type());
        header.set_transactional(false);
        if self.header().is_control() {
            header.set_transactional(self.header().is_transactional());
            header.mark_control();
        }
        header.set_base_timestamp(base.filter(|_| count > 0).unwrap_or(Timestamp::NONE));
        if count > 0 && horizon.is_some() {
            header.mark_delete_horizon();
        }
        if count > 0 && header.timestamp_type() == TimestampType::CreateTime {
            header.set_max_timestamp(largest);
        }
        header.set_remaining_count(count);
        header.seal(&body);
        Ok(ValidBatch { header, body: body.into() })
    }

    /// The header that makes a committed transaction's batch an ordinary one, which needs no marker.
    pub fn settled(&self) -> BatchHeader {
        let mut header = *self.header();
        header.set_transactional(false);
        header.seal(self.body());
        header
    }
}
