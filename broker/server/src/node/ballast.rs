//! A file that only takes up space. When something else fills the disk, it makes way, so that Raft
//! can still commit the deletion of a topic and the node can still start.

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};
use std::time::Duration;

use klamm_host::Host;
use klamm_host::disk::{Disk, Open};
use tracing::{debug, warn};

use crate::partition::reserve;

const FILE: &str = ".ballast";
const CHUNK: usize = 64 * 1024;
const LARGEST: u64 = 8 << 20;
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn keep(host: Host, log_dir: PathBuf) {
    let mut held = false;
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let (disk, folder) = (host.disk.clone(), log_dir.clone());
        match host.pool.run(move || adjust(&*disk, &folder, held)).await {
            Ok(holds) => held = holds,
            Err(error) => debug!(%error, "cannot keep the ballast file"),
        }
    }
}

/// Gives the ballast up if the disk is full, and tells whether it is.
pub(super) fn drop_if_full(disk: &dyn Disk, log_dir: &Path) -> io::Result<bool> {
    let space = disk.space(log_dir)?;
    let full = space.free < (reserve(space) / 4).min(LARGEST);
    if full && disk.remove_file(&log_dir.join(FILE)).is_ok() {
        warn!(free_bytes = space.free, "the disk is full; giving up the ballast file");
    }
    Ok(full)
}

/// Tells whether the ballast is in place.
fn adjust(disk: &dyn Disk, log_dir: &Path, held: bool) -> io::Result<bool> {
    if drop_if_full(disk, log_dir)? {
        return Ok(false);
    }
    let space = disk.space(log_dir)?;
    let size = (reserve(space) / 2).min(LARGEST);
    if held || space.free < reserve(space) + size {
        return Ok(held);
    }
    let (file, zeros) = (disk.open(&log_dir.join(FILE), Open::OrCreate)?, vec![0; CHUNK]);
    for position in (file.size()?..size).step_by(CHUNK) {
        file.write_all_at(&mut [IoSlice::new(&zeros)], position)?;
    }
    Ok(true)
}
