//! Taking a partition's folder out of service. A rename frees its name at once, and is atomic.

use std::io;
use std::path::Path;

use klamm_host::Host;
use klamm_host::disk::Disk;
use klamm_protocol::{PartitionId, Timestamp};
use tracing::warn;

/// Neither can be mistaken for a partition, whose folder ends in a number.
const DELETED: &str = ".deleted";
const SET_ASIDE: &str = ".set-aside";

/// For a log that committed metadata has done away with. [`empty_bin`] frees its space.
pub fn bin(disk: &dyn Disk, log_dir: &Path, name: &str, id: PartitionId, serial: u64) -> io::Result<()> {
    let bin = log_dir.join(DELETED);
    let binned = bin.join(format!("{}-{}-{serial:x}", id.topic, id.index));
    match disk.create_folder(&bin).and_then(|()| disk.rename(&log_dir.join(name), &binned)) {
        // Even a rename may need room, and deleting is how room is made.
        Err(error) if error.kind() == io::ErrorKind::StorageFull => disk.remove_folder(&log_dir.join(name)),
        moved => moved,
    }
}

pub async fn empty_bin(host: &Host, log_dir: &Path) {
    let (disk, bin) = (host.disk.clone(), log_dir.join(DELETED));
    let empty =
        move || disk.list(&bin)?.iter().try_for_each(|entry| disk.remove_folder(&bin.join(&entry.name)));
    match host.pool.run(empty).await {
        Err(error) if error.kind() != io::ErrorKind::NotFound => warn!(%error, "cannot remove a deleted log"),
        _ => {}
    }
}

/// For a folder that metadata does not account for. Only a person may delete it.
pub fn set_aside(
    disk: &dyn Disk,
    log_dir: &Path,
    name: &str,
    now: Timestamp,
    reason: &str,
) -> io::Result<()> {
    let aside = log_dir.join(SET_ASIDE).join(now.to_string());
    disk.create_folder(&aside)?;
    disk.rename(&log_dir.join(name), &aside.join(name))?;
    warn!(folder = name, moved_to = %aside.display(), reason, "set a folder aside");
    Ok(())
}
