//! The network and disks that the nodes run on, with their faults.

use std::collections::BTreeMap;
use std::io::{self, IoSlice};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use klamm_host::disk::{Disk, Entry, File, MemoryDisk, Open, Space};
use klamm_host::net::{Listener, Network, OsNetwork, Stream};
use parking_lot::{Condvar, Mutex};

/// Host names for loopback ports, so that a node that restarts needs no fixed port.
#[derive(Default)]
pub struct Names {
    pub ports: Mutex<BTreeMap<String, u16>>,
    pub refusals: Mutex<usize>,
}

impl Network for Names {
    fn listen<'a>(&'a self, host: &'a str, _: u16) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async move {
            let listener = OsNetwork.listen("127.0.0.1", 0).await?;
            self.ports.lock().insert(host.to_owned(), listener.local_address()?.port());
            Ok(listener)
        })
    }

    fn connect<'a>(&'a self, host: &'a str, _: u16) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        let port = self.ports.lock().get(host).copied();
        Box::pin(async move {
            let Some(port) = port else {
                *self.refusals.lock() += 1;
                return Err(io::ErrorKind::ConnectionRefused.into());
            };
            OsNetwork.connect("127.0.0.1", port).await
        })
    }
}

/// Blocks the threads that reach it while it is shut.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>, Arc<Mutex<Duration>>);

impl Gate {
    pub fn shut(&self) {
        *self.0.0.lock() = true;
    }

    pub fn open(&self) {
        *self.0.0.lock() = false;
        self.0.1.notify_all();
    }

    /// For a disk's gate: each sync takes this long from now on.
    pub fn slow_syncs(&self, delay: Duration) {
        *self.1.lock() = delay;
    }

    pub fn pass(&self) {
        self.0.1.wait_while(&mut self.0.0.lock(), |is_shut| *is_shut);
    }
}

/// A disk, or one of its files, whose writes wait at a gate.
pub struct Gated<T>(pub T, pub Gate);

impl Disk for Gated<MemoryDisk> {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(Gated(self.0.open(path, mode)?, self.1.clone())))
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

    fn space(&self, folder: &Path) -> io::Result<Space> {
        self.0.space(folder)
    }
}

impl File for Gated<Arc<dyn File>> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, position)
    }

    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<bool> {
        self.0.read_cached_at(buffer, position)
    }

    fn write_all_at(&self, parts: &mut [IoSlice<'_>], position: u64) -> io::Result<()> {
        self.1.pass();
        self.0.write_all_at(parts, position)
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.0.resize(size)
    }

    fn sync(&self) -> io::Result<()> {
        let delay = *self.1.1.lock();
        std::thread::sleep(delay);
        self.0.sync()
    }

    fn try_lock(&self) -> io::Result<bool> {
        self.0.try_lock()
    }
}
