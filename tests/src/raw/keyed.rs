//! Requests about a log's later life: keyed records for compaction, and deletion.

use std::time::SystemTime;

use anyhow::Result;
use bytes::Bytes;
use klamm_protocol::messages::delete_records::{self, DeleteRecordsRequest};
use klamm_protocol::messages::produce::ProduceRequest;
use klamm_protocol::record::{BatchBuilder, Codec};
use klamm_protocol::{ErrorCode, Offset, Timestamp};

use super::{Acks, Connection, Partition, Transactor, only};

/// A batch of records written as `key=value`. A key alone is a tombstone.
pub fn keyed(records: &[impl AsRef<str>], codec: Codec) -> Bytes {
    filled(BatchBuilder::new(codec), records)
}

fn filled(mut builder: BatchBuilder, records: &[impl AsRef<str>]) -> Bytes {
    let now = Timestamp(0) + SystemTime::UNIX_EPOCH.elapsed().expect("a clock past 1970");
    for record in records {
        let mut parts = record.as_ref().splitn(2, '=').map(str::as_bytes);
        builder.push(now, parts.next(), parts.next());
    }
    builder.finish().expect("a batch with a record").to_bytes()
}

impl Transactor {
    /// Writes records as [`keyed`] takes them.
    pub fn write_keyed(&self, partition: &Partition, sequence: i32, records: &[&str]) -> ProduceRequest {
        let builder = BatchBuilder::new(Codec::None).producer(self.id, self.epoch, sequence).transactional();
        let request = partition.produce(Acks::All, filled(builder, records));
        ProduceRequest { transactional_id: Some(self.name.clone()), ..request }
    }
}

impl Partition {
    pub fn delete_records(&self, offset: Offset) -> DeleteRecordsRequest {
        let partitions = vec![delete_records::PartitionRequest { partition_index: self.index, offset }];
        let topics = vec![delete_records::TopicRequest { name: self.topic.clone(), partitions }];
        DeleteRecordsRequest { topics, timeout_ms: 30_000 }
    }
}

impl Connection {
    /// Gives the low watermark, or the refusal.
    pub fn delete_records(
        &mut self,
        version: i16,
        request: &DeleteRecordsRequest,
    ) -> Result<Result<Offset, ErrorCode>> {
        let answer = only(only(self.call(version, request)?.topics)?.partitions)?;
        Ok(if answer.error_code.is_error() { Err(answer.error_code) } else { Ok(answer.low_watermark) })
    }
}
