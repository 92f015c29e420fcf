use std::fmt;
use std::io::{self, IoSlice};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use klamm_host::disk::File;
use redb::{BackendError, StorageBackend};

/// Puts redb on the host's disk.
pub struct Backend(pub Arc<dyn File>, pub Arc<Faults>);

/// What the disk has refused. redb reports only that something failed earlier.
#[derive(Default)]
pub struct Faults {
    no_room: AtomicBool,
    /// After that, the disk may have dropped any write, whatever the cause.
    sync_failed: AtomicBool,
}

impl Faults {
    /// Whether the file failed only for lack of room, and may be opened again.
    pub fn is_only_full(&self) -> bool {
        self.no_room.load(Ordering::SeqCst) && !self.sync_failed.load(Ordering::SeqCst)
    }

    pub fn forget_full(&self) {
        self.no_room.store(false, Ordering::SeqCst);
    }

    fn note(&self, error: &io::Error) {
        if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            self.no_room.store(true, Ordering::SeqCst);
        }
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Backend")
    }
}

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.size()?)
    }

    fn read(&self, position: u64, buffer: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.read_exact_at(buffer, position)?)
    }

    fn set_len(&self, size: u64) -> Result<(), BackendError> {
        Ok(self.0.resize(size).inspect_err(|error| self.1.note(error))?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.0.sync().inspect_err(|_| self.1.sync_failed.store(true, Ordering::SeqCst))?)
    }

    fn write(&self, position: u64, bytes: &[u8]) -> Result<(), BackendError> {
        Ok(self
            .0
            .write_all_at(&mut [IoSlice::new(bytes)], position)
            .inspect_err(|error| self.1.note(error))?)
    }
}
