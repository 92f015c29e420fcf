//! Taking a partition's folder out of service. A rename frees its name at once, and is atomic.

use std::io;
use std::path::Path;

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

/// What cannot be removed is left for the next time, and keeps nothing else from going.
pub fn empty_bin(disk: &dyn Disk, log_dir: &Path) {
    let bin = log_dir.join(DELETED);
    let complain = |path: &Path, error: io::Error| {
        if error.kind() != io::ErrorKind::NotFound {
            warn!(?path, %error, "cannot remove a deleted log");
        }
    };
    let Ok(entries) = disk.list(&bin).map_err(|error| complain(&bin, error)) else { return };
    for path in entries.iter().map(|entry| bin.join(&entry.name)) {
        disk.remove_folder(&path).unwrap_or_else(|error| complain(&path, error));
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

#[cfg(test)]
mod tests {
    use klamm_host::disk::OsDisk;

    use super::*;

    #[test]
    fn what_cannot_leave_the_bin_keeps_no_log_in_it() {
        let log_dir = tempfile::tempdir().unwrap();
        let bin = log_dir.path().join(DELETED);
        std::fs::create_dir_all(bin.join("log")).unwrap();
        std::fs::write(bin.join(".DS_Store"), "").unwrap();
        empty_bin(&OsDisk, log_dir.path());
        assert!(!bin.join("log").exists());
    }
}
