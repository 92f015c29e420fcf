//! A node's disk.

use std::io;
use std::path::Path;
use std::sync::Arc;

use klamm_host::disk::{Disk, Entry, File, MemoryDisk, Open, Space};

pub const DATA_FOLDER: &str = "/data";

/// Says that it is small and empty, since a node writes a ballast file in proportion at every start.
/// A real limit, from `MemoryDisk::set_capacity`, would fill up.
pub struct SmallDisk(pub MemoryDisk);

impl Disk for SmallDisk {
    fn space(&self, _: &Path) -> io::Result<Space> {
        Ok(Space { total: 1 << 20, free: 1 << 20 })
    }

    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        self.0.open(path, mode)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        self.0.list(folder)
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        self.0.create_folder(folder)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        self.0.sync_folder(folder)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.0.remove_file(path)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        self.0.remove_folder(folder)
    }
}
