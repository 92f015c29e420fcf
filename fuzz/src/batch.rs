//! An input is two bytes that choose a topic's settings, and a batch. What is accepted must read back.

use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::record::{
    Batch, BatchBuilder, BatchRules, Codec, HEADER_LEN, InflateBuffer, Sender, TimestampType,
};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, Timestamp};

const NOW: Timestamp = Timestamp(1_800_000_000_000);
const LENGTH: usize = 8;
const AFTER_LENGTH: usize = 12;
const CRC: usize = 17;
const AFTER_CRC: usize = 21;

pub fn check(input: &[u8]) {
    let Some((&[codec, flags], batch)) = input.split_first_chunk() else { return };
    let flag = |bit: u8| flags & (1 << bit) != 0;
    let defaults = BatchRules::default();
    let rules = BatchRules {
        compression: Codec::ALL.get(usize::from(codec)).copied(),
        timestamp_type: if flag(0) { TimestampType::LogAppendTime } else { TimestampType::CreateTime },
        compacted: flag(1),
        max_timestamp_before: if flag(2) { Duration::from_secs(1) } else { defaults.max_timestamp_before },
        max_decompressed_record_bytes: if flag(3) { 100 } else { defaults.max_decompressed_record_bytes },
        ..defaults
    };
    let sender = Sender { may_use_zstd: !flag(4), has_transactional_id: flag(5) };
    let sent = if flag(6) { Bytes::copy_from_slice(batch) } else { sealed(batch) };
    if let Ok(valid) = rules.validate(&sent, sender, NOW) {
        reads_back(&sent, &valid.to_bytes(), &rules);
    }
}

/// Good batches in every codec, for topics with every `compression.type`.
pub fn seeds() -> Vec<Bytes> {
    let mut seeds = Vec::new();
    for codec in Codec::ALL {
        let mut one = BatchBuilder::new(codec);
        one.push(NOW, None, Some(b"value"));
        let mut several = BatchBuilder::new(codec).producer(ProducerId(7), ProducerEpoch(1), 3);
        several.push(NOW, Some(b"key"), Some(&[b'x'; 200]));
        several.push(Timestamp(NOW.0 - 5), Some(b"key"), None);
        several.push(Timestamp(NOW.0 + 5), Some(b""), Some(b""));
        for batch in [one, several].into_iter().filter_map(BatchBuilder::finish) {
            for stored_codec in 0..=Codec::ALL.len() as u8 {
                seeds.push([&[stored_codec, 0], &batch.to_bytes()[..]].concat().into());
            }
        }
    }
    seeds
}

/// Sets the length and the CRC, which a fuzzer would never guess.
fn sealed(batch: &[u8]) -> Bytes {
    let mut batch = batch.to_vec();
    if batch.len() >= HEADER_LEN {
        let length = (batch.len() - AFTER_LENGTH) as u32;
        batch[LENGTH..AFTER_LENGTH].copy_from_slice(&length.to_be_bytes());
        let crc = crc32c::crc32c(&batch[AFTER_CRC..]);
        batch[CRC..AFTER_CRC].copy_from_slice(&crc.to_be_bytes());
    }
    batch.into()
}

fn reads_back(sent: &[u8], stored: &[u8], rules: &BatchRules) {
    let (sent, batch) = (Batch::parse(sent).unwrap(), Batch::parse(stored).unwrap());
    let header = batch.header();
    batch.verify_crc().unwrap();
    assert_eq!(header.size(), stored.len());
    assert!(stored.len() <= rules.max_batch_bytes);
    assert_eq!(header.codec().ok(), rules.compression.or(sent.header().codec().ok()));
    assert_eq!(header.timestamp_type(), rules.timestamp_type);

    let (mut one_buffer, mut other_buffer) = (InflateBuffer::default(), InflateBuffer::default());
    let mut sent_records = sent.records(&mut one_buffer).unwrap();
    let (mut next, mut largest) = (Offset(0), Timestamp::NONE);
    for record in batch.records(&mut other_buffer).unwrap() {
        let (record, original) = (record.unwrap(), sent_records.next().unwrap().unwrap());
        assert_eq!((record.offset, record.key, record.value), (next, original.key, original.value));
        assert!(record.key.is_some() || !rules.compacted);
        match (rules.timestamp_type, sent.header().timestamp_type()) {
            (TimestampType::LogAppendTime, _) => assert_eq!(record.timestamp, NOW),
            (_, TimestampType::CreateTime) => assert_eq!(record.timestamp, original.timestamp),
            // The topic overrules the producer's mark, so the records' own times count again.
            (_, TimestampType::LogAppendTime) => {}
        }
        (next, largest) = (next.next(), largest.max(record.timestamp));
    }
    assert!(sent_records.next().is_none());
    assert_eq!((header.next_offset(), header.max_timestamp()), (next, largest));
}
