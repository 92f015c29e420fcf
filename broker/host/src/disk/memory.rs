//! A disk in memory that can lose power, fill up and fail, for tests and the simulation.

mod content;
#[cfg(test)]
mod tests;
mod tree;

use std::io::{self, ErrorKind, IoSlice};
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rand::SeedableRng;
use rand::rngs::StdRng;

use self::content::Content;
use self::tree::Tree;
use super::{Disk, Entry, File, Open, Space};

const DEFAULT_CAPACITY: u64 = 1 << 40;

/// Clones are the same disk.
#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<State>>);

/// What a [`MemoryDisk`] has been asked to do so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub calls: u64,
    pub syncs: u64,
    pub bytes_read: u64,
    pub open_files: u64,
}

#[derive(Default)]
struct State {
    tree: Tree,
    /// Handles from an earlier boot are dead.
    boot: u64,
    capacity: Option<u64>,
    syncs_fail: bool,
    calls_left: Option<u64>,
    usage: Usage,
}

impl MemoryDisk {
    pub fn new() -> MemoryDisk {
        MemoryDisk::default()
    }

    /// Ends the process: its handles and locks die, and what it wrote stays, synced or not.
    pub fn kill_process(&self) {
        self.0.lock().reboot();
    }

    /// Ends the process, and keeps, drops or tears each unsynced change as `seed` decides.
    pub fn cut_power(&self, seed: u64) {
        let mut state = self.0.lock();
        state.reboot();
        state.tree.cut_power(&mut StdRng::seed_from_u64(seed));
    }

    /// Limits the total size of all files. A write that passes it is cut short and fails.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.0.lock().capacity = bytes;
    }

    pub fn fail_syncs(&self, fail: bool) {
        self.0.lock().syncs_fail = fail;
    }

    /// Fails every call but the next `calls` until the process ends, to stop it at a chosen step.
    pub fn fail_after(&self, calls: u64) {
        self.0.lock().calls_left = Some(calls);
    }

    pub fn usage(&self) -> Usage {
        self.0.lock().usage
    }

    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        state.usage.calls += 1;
        if let Some(left) = &mut state.calls_left {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("the disk has stopped"))?;
        }
        Ok(state)
    }
}

impl State {
    fn reboot(&mut self) {
        self.boot += 1;
        self.calls_left = None;
        self.usage.open_files = 0;
    }

    fn free(&self) -> u64 {
        self.capacity.map_or(DEFAULT_CAPACITY, |capacity| capacity.saturating_sub(self.tree.used()))
    }

    fn begin_sync(&mut self) -> io::Result<()> {
        self.usage.syncs += 1;
        if self.syncs_fail { Err(io::Error::other("the sync failed")) } else { Ok(()) }
    }
}

impl Disk for MemoryDisk {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        let mut state = self.call()?;
        let content = state.tree.file(path, mode)?;
        state.usage.open_files += 1;
        Ok(Arc::new(Handle { disk: self.clone(), content, boot: state.boot, id: state.usage.calls }))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        self.call()?.tree.list(folder)
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        self.call()?.tree.create_folder(folder)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.begin_sync()?;
        state.tree.sync(folder)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call()?.tree.rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.tree.file(path, Open::Existing)?;
        state.tree.remove(path)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.call()?;
        state.tree.list(folder)?;
        state.tree.remove(folder)
    }

    fn space(&self, _folder: &Path) -> io::Result<Space> {
        let state = self.call()?;
        Ok(Space { total: state.capacity.unwrap_or(DEFAULT_CAPACITY), free: state.free() })
    }
}

struct Handle {
    disk: MemoryDisk,
    content: Arc<Mutex<Content>>,
    boot: u64,
    id: u64,
}

impl Handle {
    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.disk.call()?;
        if state.boot == self.boot {
            Ok(state)
        } else {
            Err(io::Error::other("the file's process has ended"))
        }
    }

    /// The size that the file may grow to.
    fn room(&self, state: &State) -> u64 {
        let free = state.free();
        free + self.content.lock().bytes().len() as u64
    }
}

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        let _state = self.call()?;
        Ok(self.content.lock().bytes().len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        if self.read_cached_at(buffer, position)? { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<bool> {
        let mut state = self.call()?;
        let content = self.content.lock();
        let rest = content.bytes().get(position as usize..).unwrap_or_default();
        let Some(bytes) = rest.get(..buffer.len()) else { return Ok(false) };
        buffer.copy_from_slice(bytes);
        state.usage.bytes_read += buffer.len() as u64;
        Ok(true)
    }

    fn write_all_at(&self, parts: &mut [IoSlice<'_>], position: u64) -> io::Result<()> {
        let state = self.call()?;
        let mut bytes = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
        let wanted = bytes.len();
        bytes.truncate(self.room(&state).saturating_sub(position) as usize);
        let whole = bytes.len() == wanted;
        self.content.lock().write(position as usize, bytes);
        if whole { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        let state = self.call()?;
        if size > self.room(&state) {
            return Err(ErrorKind::StorageFull.into());
        }
        self.content.lock().resize(size as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.call()?;
        state.begin_sync()?;
        self.content.lock().sync();
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        let _state = self.call()?;
        let mut content = self.content.lock();
        if content.holder.is_some_and(|(boot, id)| boot == self.boot && id != self.id) {
            return Ok(false);
        }
        content.holder = Some((self.boot, self.id));
        Ok(true)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let mut state = self.disk.0.lock();
        if state.boot == self.boot {
            state.usage.open_files -= 1;
        }
        self.content.lock().holder.take_if(|holder| *holder == (self.boot, self.id));
    }
}
