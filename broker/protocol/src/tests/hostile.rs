//! Bad bytes give an error: never a panic, and never much memory.

use proptest::prelude::*;
use proptest::sample::Index;

use super::{Source, Subject};
use crate::messages::describe_groups::DescribeGroupsRequest;
use crate::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use crate::messages::metadata::MetadataRequest;
use crate::messages::subjects;
use crate::*;

/// The most bytes that `work` had allocated at once.
fn peak_memory(work: impl FnOnce()) -> usize {
    allocation_counter::measure(work).bytes_max.try_into().unwrap()
}

fn assert_bounded(subject: &Subject, bytes: &[u8], version: i16) {
    let peak = peak_memory(|| drop((subject.decode)(bytes, version)));
    assert!(peak <= 17_000 + 16 * bytes.len(), "{} v{version} took {peak} bytes", subject.name);
}

#[test]
fn a_message_cut_anywhere_is_refused() {
    for subject in subjects() {
        for version in subject.versions.clone() {
            let bytes = (subject.sample)(&mut Source::full(), version);
            for length in 0..bytes.len() {
                let outcome = (subject.decode)(&bytes[..length], version);
                assert_eq!(outcome, Err(DecodeError::Truncated), "{} v{version} at {length}", subject.name);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_and_random_bytes_take_little_memory(
        place: Index,
        noise in prop::collection::vec(prop_oneof![Just(0), Just(0x7f), Just(0xff), any::<u8>()], 1..40),
    ) {
        let _ = RequestFrame::parse(noise.clone().into());
        for subject in subjects() {
            for version in subject.versions.clone() {
                assert_bounded(&subject, &noise, version);
                let mut bytes = (subject.sample)(&mut Source::full(), version).to_vec();
                let at = place.index(bytes.len() + 1);
                bytes.splice(at..at, noise.iter().copied());
                assert_bounded(&subject, &bytes, version);
            }
        }
    }
}

#[test]
fn a_claimed_length_allocates_nothing() {
    for (bytes, version) in [(&b"\x7f\xff\xff\xff"[..], 1), (b"\xff\xff\xff\xff\x0f", 12)] {
        let decode =
            || assert_eq!(from_bytes::<MetadataRequest>(bytes, version), Err(DecodeError::Truncated));
        assert_eq!(peak_memory(decode), 0);
    }
}

#[test]
fn a_frame_of_tiny_items_is_refused_before_it_inflates() {
    // 2^20 empty strings: one byte each here, 24 in memory.
    let bytes = [&b"\x81\x80\x40"[..], &vec![1; 1 << 20], b"\0\0"].concat();
    let decode = || {
        assert!(matches!(from_bytes::<DescribeGroupsRequest>(&bytes, 5), Err(DecodeError::OverBudget(_))));
    };
    assert_eq!(peak_memory(decode), 0);
}

#[test]
fn no_frame_is_large_enough_to_pass_the_ceiling() {
    let bytes = [&2_000_000i32.to_be_bytes()[..], &vec![0; 4_000_000]].concat();
    assert_eq!(
        from_bytes::<DescribeGroupsRequest>(&bytes, 0),
        Err(DecodeError::OverBudget(MAX_DECODED_BYTES))
    );
}

#[test]
fn a_fetch_of_two_hundred_thousand_partitions_fits() {
    let topic = FetchTopic { partitions: vec![FetchPartition::default(); 100], ..Default::default() };
    let request = FetchRequest { topics: vec![topic; 2000], ..Default::default() };
    assert!(from_bytes::<FetchRequest>(&to_bytes(&request, 4).unwrap(), 4).unwrap() == request);
}

#[test]
fn malformed_values_name_their_fault() {
    for (bytes, want) in [
        (&b"\0"[..], DecodeError::UnexpectedNull),
        (b"\xff\xff\xff\xff\x1f", DecodeError::VarintTooLong),
        (b"\x80\x80\x80\x80\x80\0", DecodeError::VarintTooLong),
        (b"\x02\x81\x80\x02", DecodeError::StringTooLong(32768)),
    ] {
        assert_eq!(from_bytes::<DescribeGroupsRequest>(bytes, 5), Err(want));
    }
}
