use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use lz4_flex::frame::{BlockMode, FrameEncoder, FrameInfo};
use proptest::prelude::*;

use super::*;
use crate::{ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp};

const NOW: Timestamp = Timestamp(1_800_000_000_000);
const MODERN: Sender = Sender { may_use_zstd: true, has_transactional_id: false };

type Plain = (i64, Option<Vec<u8>>, Option<Vec<u8>>);

fn build(codec: Codec, records: &[Plain]) -> ValidBatch {
    let mut builder = BatchBuilder::new(codec).producer(ProducerId(7), ProducerEpoch(1), 40);
    for (timestamp, key, value) in records {
        builder.push(Timestamp(*timestamp), key.as_deref(), value.as_deref());
    }
    builder.finish().unwrap()
}

fn three() -> Vec<Plain> {
    vec![(NOW.0, Some(b"k".into()), Some(vec![1; 200])), (NOW.0 + 9, None, None), (NOW.0 - 9, None, None)]
}

fn read(batch: &ValidBatch) -> Vec<Plain> {
    let bytes = batch.to_bytes();
    let batch = Batch::parse(&bytes).unwrap();
    batch.verify_crc().unwrap();
    let plain = |record: Record| (record.timestamp.0, record.key.map(Vec::from), record.value.map(Vec::from));
    batch.records(&mut InflateBuffer::default()).unwrap().map(Result::unwrap).map(plain).collect()
}

/// The usual batch with `field` written at `position`, and a CRC to match.
fn edited(position: usize, field: &[u8]) -> Bytes {
    let mut bytes = build(Codec::None, &three()).to_bytes().to_vec();
    bytes[position..position + field.len()].copy_from_slice(field);
    let crc = crc32c::crc32c(&bytes[21..]);
    bytes[17..21].copy_from_slice(&crc.to_be_bytes());
    bytes.into()
}

fn with_body(codec: Codec, body: Vec<u8>) -> Bytes {
    let mut header = build(codec, &three()).header;
    header.seal(&body);
    ValidBatch { header, body: body.into() }.to_bytes()
}

fn validate(bytes: &Bytes) -> Result<ValidBatch, InvalidBatch> {
    BatchRules::default().validate(bytes, MODERN, NOW)
}

fn refusal(rules: &BatchRules, bytes: &Bytes) -> (ErrorCode, Option<i32>) {
    let error = rules.validate(bytes, MODERN, NOW).unwrap_err();
    (error.code(), error.culprits().map(|(index, _)| index).min())
}

#[test]
fn a_good_batch_is_accepted_without_a_copy() {
    for codec in Codec::ALL {
        let sent = build(codec, &three());
        let bytes = Bytes::from([&sent.to_bytes()[..], &sent.to_bytes()[..70]].concat());
        let valid = validate(&bytes).unwrap();
        assert_eq!(valid, sent, "the partial batch behind it is dropped");
        assert_eq!(valid.body().as_ptr(), bytes[HEADER_LEN..].as_ptr());
    }
}

#[test]
fn a_malformed_batch_gets_kafkas_code() {
    let good = edited(0, &[]);
    let flipped = [&good[..good.len() - 1], &[1]].concat();
    let (invalid, corrupt) = (ErrorCode::INVALID_RECORD, ErrorCode::CORRUPT_MESSAGE);
    let counted = |count: i32| {
        let mut batch = build(Codec::None, &three());
        batch.header.set_record_count(count);
        batch.header.seal(&batch.body);
        batch.to_bytes()
    };
    for (case, bytes, code, index) in [
        ("empty", Bytes::new(), invalid, None),
        ("cut short", good.slice(..100), invalid, None),
        ("two batches", [&good[..], &good].concat().into(), invalid, None),
        ("bad CRC", flipped.into(), corrupt, None),
        ("base offset", edited(7, &[1]), invalid, None),
        ("negative length", edited(8, &[0xff]), corrupt, None),
        ("magic 1", edited(16, &[1]), invalid, None),
        ("magic 3", edited(16, &[3]), corrupt, None),
        ("codec 5", edited(22, &[5]), invalid, None),
        ("not gzip", edited(22, &[1]), invalid, None),
        ("transactional", edited(22, &[0x10]), ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, None),
        ("control", edited(22, &[0x20]), invalid, None),
        ("last offset delta", edited(26, &[7]), invalid, None),
        ("negative sequence", edited(53, &[0xff]), invalid, None),
        ("no records", counted(0), invalid, None),
        ("fewer claimed", counted(2), invalid, None),
        ("more claimed", counted(i32::MAX), invalid, None),
        ("offset delta", edited(65, &[2]), invalid, Some(0)),
        ("key past the record", edited(66, &[0xfe, 0x7f]), invalid, Some(0)),
    ] {
        assert_eq!(refusal(&BatchRules::default(), &bytes), (code, index), "{case}");
    }
}

#[test]
fn a_topics_rules_are_enforced() {
    let bytes = build(Codec::Zstd, &three()).to_bytes();
    let usual = BatchRules::default;
    let (near, late) = (Duration::from_millis(8), ErrorCode::INVALID_TIMESTAMP);
    let exact = BatchRules { max_batch_bytes: bytes.len(), ..usual() };
    assert!(exact.validate(&bytes, MODERN, NOW).is_ok());
    for (rules, code, index) in [
        (BatchRules { max_batch_bytes: bytes.len() - 1, ..usual() }, ErrorCode::MESSAGE_TOO_LARGE, None),
        (BatchRules { compression: Some(Codec::None), ..exact }, ErrorCode::MESSAGE_TOO_LARGE, None),
        (BatchRules { max_decompressed_record_bytes: 99, ..usual() }, ErrorCode::INVALID_RECORD, Some(0)),
        (BatchRules { compacted: true, ..usual() }, ErrorCode::INVALID_RECORD, Some(1)),
        (BatchRules { max_timestamp_after: near, ..usual() }, late, Some(1)),
        (BatchRules { max_timestamp_before: near, ..usual() }, late, Some(2)),
    ] {
        assert_eq!(refusal(&rules, &bytes), (code, index), "{rules:?}");
    }
    let old = usual().validate(&bytes, Sender { may_use_zstd: false, ..MODERN }, NOW);
    assert_eq!(old.unwrap_err().code(), ErrorCode::UNSUPPORTED_COMPRESSION_TYPE);
    let untimed = build(Codec::None, &[(-1, None, None)]).to_bytes();
    assert!(BatchRules { max_timestamp_before: near, ..usual() }.validate(&untimed, MODERN, NOW).is_ok());
}

#[test]
fn a_wrong_max_timestamp_or_clock_flag_is_corrected() {
    for bytes in [edited(35, &[0xff; 8]), edited(22, &[0x08])] {
        assert_eq!(validate(&bytes).unwrap(), build(Codec::None, &three()));
    }
}

#[test]
fn log_append_time_overrides_the_producers_clock() {
    let rules = BatchRules { timestamp_type: TimestampType::LogAppendTime, ..BatchRules::default() };
    let valid = rules.validate(&edited(0, &[]), MODERN, Timestamp(5)).unwrap();
    assert_eq!(read(&valid).iter().map(|record| record.0).collect::<Vec<_>>(), [5, 5, 5]);
    assert_eq!(refusal(&rules, &edited(22, &[0x08])), (ErrorCode::INVALID_TIMESTAMP, None));
}

#[test]
fn every_framing_that_clients_send_is_read() {
    let plain = build(Codec::None, &three()).body;
    let lz4 = |frame| {
        let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
        encoder.write_all(&plain).unwrap();
        encoder.finish().unwrap()
    };
    let checked = FrameInfo::new().block_checksums(true).content_checksum(true);
    let checked = lz4(checked.content_size(Some(plain.len() as u64)));
    for (codec, body) in [
        (Codec::Snappy, snap::raw::Encoder::new().compress_vec(&plain).unwrap()),
        (Codec::Zstd, zstd::encode_all(&plain[..], 1).unwrap()),
        (Codec::Lz4, checked.clone()),
    ] {
        assert_eq!(read(&validate(&with_body(codec, body)).unwrap()), three(), "{codec}");
    }
    let linked = lz4(FrameInfo::new().block_mode(BlockMode::Linked));
    for body in [linked, checked[..checked.len() - 8].to_vec()] {
        assert_eq!(validate(&with_body(Codec::Lz4, body)), Err(BatchError::Undecodable(Codec::Lz4).into()));
    }
}

#[test]
fn a_bomb_is_refused_at_the_limit() {
    for codec in &Codec::ALL[1..] {
        let body = codec.compress(vec![0; 200_000].into());
        let inflate =
            |limit| codec.inflate_within(limit, &body, &mut InflateBuffer::default()).map(<[u8]>::len);
        assert_eq!(inflate(200_000), Ok(200_000), "{codec}");
        assert_eq!(inflate(199_999), Err(BatchError::InflatesPast(199_999)), "{codec}");
        assert_eq!(inflate(70_000), Err(BatchError::InflatesPast(70_000)), "{codec}");
    }
    let ten_gib = Codec::Zstd.compress(vec![0; 1 << 20].into()).repeat(10 << 10);
    assert_eq!(validate(&with_body(Codec::Zstd, ten_gib)), Err(InvalidBatch::InflatesTooFar(64 << 20)));
    let claims_four_gib = with_body(Codec::Snappy, vec![0xff, 0xff, 0xff, 0xff, 0x0f, 0]);
    assert_eq!(validate(&claims_four_gib), Err(BatchError::Undecodable(Codec::Snappy).into()));
}

#[test]
fn batches_are_walked_up_to_a_partial_one() {
    let mut second = build(Codec::Lz4, &three());
    second.header.stamp(Offset(3), LeaderEpoch(2));
    let bytes = [&edited(0, &[])[..], &second.to_bytes(), &second.to_bytes()[..70]].concat();
    let batches: Vec<_> = Batches::new(&bytes).map(Result::unwrap).collect();
    assert_eq!(batches.iter().map(|batch| batch.header().next_offset().0).collect::<Vec<_>>(), [3, 6]);
    assert_eq!(batches[1].verify_crc(), Ok(()));
    assert_eq!(sequence_after(i32::MAX - 1, 3), 1);
}

#[test]
fn records_larger_than_the_buffer_and_the_codecs_blocks_survive() {
    let records = [(1, None, Some((0..150_000_u32).map(|n| (n / 100) as u8).collect()))];
    for codec in Codec::ALL {
        assert_eq!(read(&build(codec, &records)), records, "{codec}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn records_survive_any_change_of_codec(
        records in prop::collection::vec(any::<Plain>(), 1..6),
        sent in prop::sample::select(&Codec::ALL[..]),
        stored in prop::sample::select(&Codec::ALL[..]),
    ) {
        let records: Vec<_> = records.into_iter().map(|(time, key, value)| (time % NOW.0, key, value)).collect();
        let rules = BatchRules { compression: Some(stored), ..BatchRules::default() };
        let valid = rules.validate(&build(sent, &records).to_bytes(), MODERN, NOW).unwrap();
        prop_assert_eq!(valid.header().codec(), Ok(stored));
        prop_assert_eq!(read(&valid), records);
    }

    #[test]
    fn a_damaged_body_is_refused_or_still_readable(position: prop::sample::Index, byte: u8, cut in 0..3_usize) {
        for codec in Codec::ALL {
            let mut body = build(codec, &three()).body.to_vec();
            *position.get_mut(&mut body) = byte;
            body.truncate(body.len() - cut);
            if let Ok(valid) = validate(&with_body(codec, body)) {
                prop_assert_eq!(read(&valid).len(), 3);
            }
        }
    }
}
