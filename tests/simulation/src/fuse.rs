//! A crash at a chosen call to the disk.

use klamm_host::disk::MemoryDisk;

/// Ends a process in the middle of its work on the disk.
#[derive(Clone)]
pub struct Fuse {
    disk: MemoryDisk,
    last_call: u64,
}

impl Fuse {
    pub fn after(calls: u64, disk: &MemoryDisk) -> Fuse {
        disk.fail_after(calls);
        Fuse { disk: disk.clone(), last_call: disk.usage().calls + calls }
    }

    pub fn has_blown(&self) -> bool {
        self.disk.usage().calls > self.last_call
    }
}
