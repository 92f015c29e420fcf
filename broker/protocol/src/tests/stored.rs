//! The derive as other crates use it, for records that are stored and must be able to grow.

use std::collections::BTreeMap;

use crate::*;

#[derive(Debug, Default, PartialEq, Wire)]
struct Old {
    id: NodeId,
}

#[derive(Debug, Default, PartialEq, Wire)]
struct Grown {
    id: NodeId,
    #[wire(tag = 1)]
    labels: BTreeMap<String, i8>,
    #[wire(tag = 0)]
    leader: Option<NodeId>,
}

#[derive(Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
enum OldRecord {
    #[wire(code = 1)]
    Node(Old),
}

#[derive(Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
enum GrownRecord {
    #[wire(code = 1)]
    Node(Grown),
    #[wire(code = 2)]
    Tick,
}

fn grown() -> Grown {
    Grown { id: NodeId(5), labels: [("a".into(), 9)].into(), leader: Some(NodeId(0)) }
}

#[test]
fn tags_are_written_in_rising_order_and_old_readers_skip_them() {
    let bytes = to_bytes(&GrownRecord::Node(grown()), 0).unwrap();
    assert_eq!(bytes, b"\0\x01\0\0\0\x05\x02\0\x05\x01\0\0\0\0\x01\x04\x02\x02a\x09"[..]);
    assert_eq!(from_stored(&bytes, 0), Ok(GrownRecord::Node(grown())));
    assert_eq!(from_stored(&bytes, 0), Ok(OldRecord::Node(Old { id: NodeId(5) })));
}

#[test]
fn a_tag_at_its_default_is_not_written() {
    let unused = GrownRecord::Node(Grown { id: NodeId(5), ..Default::default() });
    assert_eq!(to_bytes(&unused, 0), to_bytes(&OldRecord::Node(Old { id: NodeId(5) }), 0));
}

#[test]
fn a_tag_of_more_than_127_bytes_round_trips() {
    let record = GrownRecord::Node(Grown { labels: [("x".repeat(300), 1)].into(), ..grown() });
    assert_eq!(from_stored(&to_bytes(&record, 0).unwrap(), 0), Ok(record));
}

#[test]
fn an_unknown_kind_of_record_is_an_error() {
    let bytes = to_bytes(&GrownRecord::Tick, 0).unwrap();
    assert_eq!(
        from_stored::<OldRecord>(&bytes, 0),
        Err(DecodeError::UnknownVariant { of: "OldRecord", code: 2 })
    );
}

#[test]
fn a_tag_is_never_dropped_for_want_of_a_flexible_version() {
    assert_eq!(to_bytes(&grown(), 0), Err(EncodeError::TagInFixedVersion { tag: 0, version: 0 }));
}

#[test]
fn what_was_stored_loads_past_the_budget_for_clients() {
    let names = vec![String::new(); MAX_DECODED_BYTES / size_of::<String>() + 1];
    let bytes = to_bytes(&names, 0).unwrap();
    assert!(from_bytes::<Vec<String>>(&bytes, 0).is_err());
    assert_eq!(from_stored::<Vec<String>>(&bytes, 0).unwrap().len(), names.len());
}
