use std::fmt::Display;
use std::ops::RangeInclusive;

use klamm_protocol::{DecodeError, EncodeError, ErrorCode, MetadataOffset};

/// Metadata that cannot be used. Skipping it would fork the cluster's state, so the node must stop.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetadataError {
    #[error(
        "the cluster's metadata has version {found}, and this release reads {min} to {max}: run one that reads it",
        min = .reads.start(),
        max = .reads.end()
    )]
    UnknownVersion { found: i16, reads: RangeInclusive<i16> },
    #[error("cannot read the cluster's metadata, which a newer release may have written: {0}")]
    Unreadable(#[from] DecodeError),
    #[error("cannot write a metadata record: {0}")]
    Unwritable(#[from] EncodeError),
    #[error("metadata records that follow offset {found} arrived at offset {expected}")]
    OutOfOrder { expected: MetadataOffset, found: MetadataOffset },
    #[error("metadata record {offset} contradicts the ones before it: {problem}")]
    Contradiction { offset: MetadataOffset, problem: &'static str },
}

/// Why the controller said no, for a client to read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub code: ErrorCode,
    pub reason: String,
}

impl Refusal {
    /// A reason may quote the request, and must still fit in a response.
    const MAX_REASON_BYTES: usize = 1000;

    pub fn new(code: ErrorCode, reason: impl Display) -> Refusal {
        let mut reason = reason.to_string();
        reason.truncate(reason.floor_char_boundary(Self::MAX_REASON_BYTES));
        Refusal { code, reason }
    }

    /// An outcome as the `error_code` and `error_message` of a response.
    pub fn fields<T>(outcome: Result<T, Refusal>) -> (ErrorCode, Option<String>) {
        outcome.map_or_else(|refusal| (refusal.code, Some(refusal.reason)), |_| (ErrorCode::NONE, None))
    }
}
