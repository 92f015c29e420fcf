use klamm_protocol::LeaderEpoch;

use super::rig::*;
use crate::RecordError;
use crate::group::record::{StoredGroup, StoredMember, StoredOffset};

const OFFSET_KEY: &[u8] = b"\0\x01\0\x01g\0\x01t\0\0\0\x02";
const GROUP_KEY: &[u8] = b"\0\x02\0\x01g";

fn offset(value: Option<StoredOffset>) -> Record {
    Record::Offset { group: "g".into(), topic: "t".into(), partition: PartitionIndex(2), value }
}

/// A record with its key and value.
type Sample = (Record, &'static [u8], Option<Vec<u8>>);

fn samples() -> Vec<Sample> {
    let (seven, eight, nine) = (7i64.to_be_bytes(), 8i64.to_be_bytes(), 9i64.to_be_bytes());
    let old = StoredOffset {
        offset: Offset(7),
        metadata: "m".to_owned(),
        commit_timestamp: Timestamp(8),
        ..Default::default()
    };
    let current = StoredOffset { leader_epoch: LeaderEpoch(3), topic_id: TopicId([5; 16]), ..old.clone() };
    let expiring = StoredOffset { expire_timestamp: Timestamp(9), ..old };
    let member = StoredMember {
        member_id: "m".to_owned(),
        group_instance_id: None,
        client_id: "c".to_owned(),
        client_host: "h".to_owned(),
        rebalance_timeout: 4,
        session_timeout: 5,
        subscription: "s".into(),
        assignment: "a".into(),
    };
    let group = StoredGroup {
        protocol_type: "T".to_owned(),
        generation: Generation(6),
        protocol: Some("P".to_owned()),
        leader: Some("m".to_owned()),
        current_state_timestamp: Timestamp(8),
        members: vec![member],
    };
    let current_bytes: &[&[u8]] = &[b"\0\x04", &seven, b"\0\0\0\x03\x02m", &eight, b"\x01\0\x10", &[5; 16]];
    let expiring_bytes: &[&[u8]] = &[b"\0\x01", &seven, b"\0\x01m", &eight, &nine];
    let group_bytes: &[&[u8]] = &[
        b"\0\x03\0\x01T\0\0\0\x06\0\x01P\0\x01m",
        &eight,
        b"\0\0\0\x01\0\x01m\xff\xff\0\x01c\0\x01h\0\0\0\x04\0\0\0\x05\0\0\0\x01s\0\0\0\x01a",
    ];
    vec![
        (offset(Some(current)), OFFSET_KEY, Some(current_bytes.concat())),
        (offset(Some(expiring)), OFFSET_KEY, Some(expiring_bytes.concat())),
        (offset(None), OFFSET_KEY, None),
        (Record::Group { group: "g".into(), value: Some(group) }, GROUP_KEY, Some(group_bytes.concat())),
        (Record::Group { group: "g".into(), value: None }, GROUP_KEY, None),
    ]
}

#[test]
fn records_have_kafkas_layout() {
    for (record, key, value) in samples() {
        assert_eq!(Record::decode(key, value.as_deref()).unwrap(), record);
        assert_eq!(record.encode().unwrap(), (key.into(), value.map(Into::into)));
    }
}

#[test]
fn a_record_that_is_cut_short_is_an_error() {
    for (_, key, value) in samples() {
        assert!((0..key.len()).all(|length| Record::decode(&key[..length], None).is_err()));
        let value = value.unwrap_or_default();
        assert!((0..value.len()).all(|length| Record::decode(key, Some(&value[..length])).is_err()));
    }
}

#[test]
fn a_record_from_a_newer_broker_is_refused() {
    assert!(matches!(Record::decode(b"\0\x63\0\x01g", None), Err(RecordError::UnknownType(99))));
    let newer = Record::decode(OFFSET_KEY, Some(b"\0\x05"));
    assert!(matches!(newer, Err(RecordError::UnknownVersion { kind: 1, version: 5 })));
    let newer = Record::decode(b"\0\x03\0\x01g", Some(b"\0\x01"));
    assert!(matches!(newer, Err(RecordError::UnknownVersion { kind: 3, version: 1 })));
}

#[test]
fn a_consumer_groups_records_have_kafkas_layout() {
    let (mut rig, mut member) = (Rig::new(), Reader::matching("m", ".*s"));
    rig.delete_topic("refunds");
    rig.beat(&mut member);
    let (now, id) = (rig.now.wall.0.to_be_bytes(), 1u128.to_be_bytes());
    let partitions = [&b"\x02"[..], &id, b"\x05\0\0\0\0\0\0\0\x01\0\0\0\x02\0\0\0\x03"].concat();
    let epochs = [&b"\x01\0\x11\x05"[..], &b"\0\0\0\x02".repeat(4)].concat();
    let wanted: [(&[u8], &[&[u8]]); 6] = [
        (b"\0\x03\0\x01g", &[b"\0\0\0\0\0\x02\x01\0\x08", &0xee67e6796ba12626u64.to_be_bytes()]),
        (b"\0\x05\0\x01g\0\x01m", &[b"\0\0\0\0\x01\x01\x01\x04.*s\0\0\xea\x60\0\0"]),
        (b"\0\x10\0\x01g\0\x03.*s", &[b"\0\0\x02\x07orders", &3u64.to_be_bytes(), &now, b"\0"]),
        (b"\0\x07\0\x01g\0\x01m", &[b"\0\0", &partitions, b"\0\0"]),
        (b"\0\x06\0\x01g", &[b"\0\0\0\0\0\x02\x01\0\x08", &now]),
        (b"\0\x08\0\x01g\0\x01m", &[b"\0\0\0\0\0\x02\0\0\0\0\0", &partitions, &epochs, b"\x01\0"]),
    ];
    assert_eq!(rig.log, wanted.map(|(key, value)| (key.into(), Some(value.concat().into()))));
    for (key, value) in rig.log.iter().map(|(key, value)| (key, value.as_ref().unwrap())) {
        assert!((0..key.len()).all(|length| Record::decode(&key[..length], None).is_err()));
        assert!((0..value.len()).all(|length| Record::decode(key, Some(&value[..length])).is_err()));
    }
}
