use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use klamm_protocol::record::BatchError;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, ProducerEpoch, ProducerId, TopicId};

pub(crate) type Result<T, E = LogError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("producer {producer} sent epoch {sent}, and has already used epoch {current}")]
    StaleProducerEpoch { producer: ProducerId, sent: ProducerEpoch, current: ProducerEpoch },
    #[error("producer {producer} sent sequence number {sent}, and {expected} is next")]
    OutOfOrderSequence { producer: ProducerId, sent: i32, expected: i32 },
    #[error("producer {0} has an open transaction, and sent a batch outside it")]
    InTransaction(ProducerId),
    #[error("the transaction of producer {0} has ended, or does not include this partition")]
    NotInTransaction(ProducerId),
    #[error("a marker for producer {producer} is from coordinator epoch {sent}, and one came from {current}")]
    StaleCoordinator { producer: ProducerId, sent: LeaderEpoch, current: LeaderEpoch },
    #[error("the batch has {size} bytes, and segment.bytes is {limit}")]
    LargerThanSegment { size: u64, limit: u64 },
    #[error("offset {offset} is outside the log, which starts at {start} and ends at {end}")]
    OutOfRange { offset: Offset, start: Offset, end: Offset },
    #[error("the leader sent a damaged batch: {0}")]
    DamagedReplica(#[source] BatchError),
    #[error("a batch at offset {offset} cannot follow a log that ends at {end}")]
    MisplacedBatch { offset: Offset, end: Offset },
    /// Nothing is wrong: plan the read again.
    #[error("the log was truncated, reshaped or closed while it was being read")]
    Superseded,
    /// The log is as it was, and takes writes again once there is room.
    #[error("the disk is full: cannot write {}", .path.display())]
    DiskFull { path: PathBuf },
    #[error("cannot use {}: {source}", .path.display())]
    Io { path: PathBuf, source: io::Error },
    /// The device may have dropped bytes, so the log takes no more writes.
    #[error("cannot sync {}: {source}", .path.display())]
    SyncFailed { path: PathBuf, source: io::Error },
    #[error("{} is damaged at byte {position}: {source}", .path.display())]
    Damaged { path: PathBuf, position: u64, source: BatchError },
    #[error("{} is damaged; delete it and restart to rebuild it", .path.display())]
    DamagedIndex { path: PathBuf },
    #[error("the log takes no writes: it is closed, or its disk has failed")]
    Offline,
    #[error("{} belongs to topic id {found}, not {expected}", .path.display())]
    WrongTopic { path: PathBuf, found: TopicId, expected: TopicId },
    #[error("{} has format version {version}, which this release of Klamm cannot read", .path.display())]
    UnknownVersion { path: PathBuf, version: u32 },
    #[error("{} is from an unfinished compaction; start and cleanly stop Apache Kafka first", .path.display())]
    UnfinishedCompaction { path: PathBuf },
}

impl LogError {
    pub fn code(&self) -> ErrorCode {
        match self {
            LogError::StaleProducerEpoch { .. } => ErrorCode::INVALID_PRODUCER_EPOCH,
            LogError::OutOfOrderSequence { .. } => ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
            LogError::InTransaction(_) | LogError::NotInTransaction(_) => ErrorCode::INVALID_TXN_STATE,
            LogError::StaleCoordinator { .. } => ErrorCode::TRANSACTION_COORDINATOR_FENCED,
            LogError::LargerThanSegment { .. } => ErrorCode::RECORD_LIST_TOO_LARGE,
            LogError::OutOfRange { .. } => ErrorCode::OFFSET_OUT_OF_RANGE,
            LogError::DamagedReplica(_) | LogError::MisplacedBatch { .. } => ErrorCode::CORRUPT_MESSAGE,
            LogError::Superseded => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            _ => ErrorCode::KAFKA_STORAGE_ERROR,
        }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, LogError::Io { source, .. } if source.kind() == ErrorKind::NotFound)
    }
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| match source.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => LogError::DiskFull { path: path.into() },
            _ => LogError::Io { path: path.into(), source },
        })
    }
}
