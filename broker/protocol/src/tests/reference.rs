//! Compares the messages with an independent codec, the `kafka-protocol` crate.

use std::collections::BTreeSet;

use super::Source;
use crate::messages::subjects;

/// The reference stops at Kafka 4.1. `fixtures` pins what came later.
const NEWER_FIELDS: [(&str, &str); 4] = [
    ("WriteTxnMarkersRequest", "transaction_version"),
    ("ApiVersionsRequest", "node_id"),
    ("DescribeLogDirsResponse", "is_cordoned"),
    ("AddRaftVoterRequest", "ack_when_committed"),
];

/// What the reference calls these fields.
const RENAMED: [(&str, &str); 2] = [("generation_id_or_member_epoch", "generation_id"), ("match", "_match")];

/// Klamm's own tagged fields, which the reference passes through unnamed.
const OWN_FIELDS: [&str; 5] =
    ["compacted_below", "compacted_everywhere", "compaction_wanted_below", "decision", "leader_epochs"];

/// The numbers and booleans in a value's `Debug` text, by field name. Equal bytes alone would not show
/// two swapped fields, a wrong tag or a wrong default.
fn named_values(text: &str) -> BTreeSet<(&str, String)> {
    let fields = text.split([',', '{', '}']).filter_map(|field| field.trim().split_once(": "));
    // The two codecs print UUIDs differently.
    let fields = fields
        .filter(|(name, _)| !["topic_id", "broker_pass"].contains(name) && !name.ends_with("_directory_id"));
    fields
        .map(|(name, value)| (RENAMED.iter().find(|(ours, _)| *ours == name).map_or(name, |it| it.1), value))
        .map(|(name, value)| match value {
            "true" | "false" => (name, value.to_owned()),
            _ => (name, value.chars().filter(|c| c.is_ascii_digit() || *c == '-').collect()),
        })
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

#[test]
fn every_version_means_the_same_to_another_codec() {
    let mut beyond_the_reference = Vec::new();
    for subject in subjects() {
        assert_eq!(subject.versions.start(), subject.reference_versions.start(), "{}", subject.name);
        for version in subject.versions.clone() {
            let case = format!("{} v{version}", subject.name);
            let comparable = subject.reference_versions.contains(&version);
            for mut source in [Source::full(), Source::with_nulls()] {
                let bytes = (subject.sample)(&mut source, version);
                let (ours, again) = (subject.echo)(&bytes, version);
                assert_eq!(again, bytes, "{case}");
                if comparable {
                    let (theirs, again) = (subject.reference_echo)(bytes.clone(), version).expect(&case);
                    assert_eq!(again, bytes, "{case}");
                    let (ours, theirs) = (named_values(&ours), named_values(&theirs));
                    let differing: Vec<_> = ours
                        .difference(&theirs)
                        .filter(|(field, _)| !OWN_FIELDS.contains(field))
                        .filter(|(field, _)| !NEWER_FIELDS.contains(&(subject.name, field)))
                        .collect();
                    assert!(differing.is_empty(), "{case}: {differing:?} not in {theirs:?}");
                }
            }
            if let Some(api) = subject.name.strip_suffix("Request").filter(|_| !comparable) {
                beyond_the_reference.push(format!("{api} v{version}"));
            }
        }
    }
    assert_eq!(
        beyond_the_reference,
        [
            "ListOffsets v11",
            "OffsetCommit v10",
            "OffsetFetch v10",
            "ApiVersions v5",
            "WriteTxnMarkers v2",
            "TxnOffsetCommit v6",
            "DescribeLogDirs v5",
            "DeleteGroups v3",
            "AddRaftVoter v1"
        ]
    );
}
