use std::fmt;
use std::io::IoSlice;
use std::sync::Arc;

use klamm_host::disk::File;
use redb::{BackendError, StorageBackend};

/// Puts redb on the host's disk.
pub struct Backend(pub Arc<dyn File>);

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
        Ok(self.0.resize(size)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.0.sync()?)
    }

    fn write(&self, position: u64, bytes: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.write_all_at(&mut [IoSlice::new(bytes)], position)?)
    }
}
