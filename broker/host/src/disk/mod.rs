//! The disk seam. Calls block; the caller chooses the thread.

mod memory;
mod os;

use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

pub use memory::{MemoryDisk, Usage};
pub use os::OsDisk;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// Fails with `NotFound` if the file is missing.
    Existing,
    /// Creates the file if it is missing, and keeps its bytes if it is not.
    OrCreate,
    /// As `OrCreate`, for a file that no other user may read.
    Private,
    /// As `Existing`, for a file that this process may not write to, such as a mounted Secret.
    ReadOnly,
}

impl Open {
    fn creates(self) -> bool {
        matches!(self, Open::OrCreate | Open::Private)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
    pub len: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub total: u64,
    pub free: u64,
}

/// A change to a folder's entries survives a power cut only after [`Disk::sync_folder`].
pub trait Disk: Send + Sync + 'static {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>>;

    /// The folder's entries, sorted by name.
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>>;

    /// Creates the folder and any missing parents.
    fn create_folder(&self, folder: &Path) -> io::Result<()>;

    fn sync_folder(&self, folder: &Path) -> io::Result<()>;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// Removes the folder and all that it holds.
    fn remove_folder(&self, folder: &Path) -> io::Result<()>;

    fn space(&self, folder: &Path) -> io::Result<Space>;
}

/// Written bytes survive a power cut only after [`File::sync`].
pub trait File: Send + Sync + 'static {
    fn size(&self) -> io::Result<u64>;

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;

    /// Fills `buffer` only if that needs no wait for the device, and tells whether it did.
    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<bool>;

    /// Writes all the parts end to end. After an error, any prefix of them may have been written.
    fn write_all_at(&self, parts: &mut [IoSlice<'_>], position: u64) -> io::Result<()>;

    fn resize(&self, size: u64) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;

    /// Takes a lock that lasts until the file is closed. `false` means that another holder has it.
    fn try_lock(&self) -> io::Result<bool>;

    /// The kernel's handle, for `sendfile`.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

impl dyn Disk {
    /// Reads a small file whole. A missing one gives `None`, and one over `limit` bytes an error.
    pub fn read(&self, path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
        let file = match self.open(path, Open::ReadOnly) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let size = usize::try_from(file.size()?).ok().filter(|size| *size <= limit).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidData, format!("{} is over {limit} bytes", path.display()))
        })?;
        let mut content = vec![0; size];
        file.read_exact_at(&mut content, 0)?;
        Ok(Some(content))
    }

    /// Replaces a file durably: a crash at any moment leaves the old content or the new.
    pub fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let staged = path.with_added_extension("tmp");
        let file = self.open(&staged, Open::OrCreate)?;
        file.resize(0)?;
        file.write_all_at(&mut [IoSlice::new(content)], 0)?;
        file.sync()?;
        self.rename(&staged, path)?;
        path.parent().map_or(Ok(()), |folder| self.sync_folder(folder))
    }
}
