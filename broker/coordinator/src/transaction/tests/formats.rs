use klamm_protocol::record::Outcome::Commit;

use super::rig::*;
use crate::transaction::Record;
use crate::{RecordError, Stored};

const KEY: &[u8] = b"\0\0\0\x03app";
/// Producer 1000, epoch 0 and a timeout of 60 s.
const HEAD: &[u8] = b"\0\0\0\0\0\0\x03\xe8\0\0\0\0\xea\x60";
const NOW: &[u8] = &1_700_000_000_000i64.to_be_bytes();
const NEVER: &[u8] = &[0xff; 8];

#[test]
fn records_are_laid_out_as_kafka_lays_them_out() {
    let mut rig = Rig::new();
    for step in [init(None), add(at(0), &[2]), end_v4(at(0), Commit)] {
        rig.ask(step);
    }
    rig.write_markers();
    let orders = &b"\x02\x07orders\x02\0\0\0\x02\0"[..];
    let want = [(0, &b"\0"[..], NEVER), (1, orders, NOW), (2, orders, NOW), (4, &b"\x01"[..], NOW)];
    let want = want.map(|(status, partitions, started)| {
        let value = [b"\0\x01", HEAD, &[status], partitions, NOW, started, b"\0"].concat();
        (KEY.into(), Some(value.into()))
    });
    assert_eq!(rig.log, want);
}

#[test]
fn the_version_before_tagged_fields_is_read() {
    let mut rig = Rig::new();
    let orders = b"\0\0\0\x01\0\x06orders\0\0\0\x01\0\0\0\x02";
    rig.log.push((KEY.into(), Some([b"\0\0", HEAD, b"\x01", orders, NOW, NOW].concat().into())));
    rig.fail_over();
    assert_eq!(rig.ask(verify(at(0), &[1, 2])), missing(&[1]));
}

#[test]
fn what_a_later_version_wrote_is_refused() {
    let value = |version: &[u8], status: u8| [version, HEAD, &[status, 0], NOW, NOW, b"\0"].concat();
    assert!(Record::decode(KEY, Some(&value(b"\0\x01", 0))).is_ok());
    assert!(matches!(Record::decode(b"\0\x01", None), Err(RecordError::UnknownType(1))));
    assert!(matches!(
        Record::decode(KEY, Some(&value(b"\0\x02", 0))),
        Err(RecordError::UnknownVersion { .. })
    ));
    assert!(matches!(Record::decode(KEY, Some(&value(b"\0\x01", 6))), Err(RecordError::UnknownState(6))));
    assert!(matches!(Record::decode(KEY, Some(b"\0\x01\0")), Err(RecordError::Malformed(_))));
}
