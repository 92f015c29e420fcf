//! Which partition a folder holds.

use std::path::Path;

use klamm_host::disk::{Disk, Open};
use klamm_protocol::{PartitionIndex, TopicId, check_topic_name};

use crate::checkpoint;
use crate::error::{At, LogError, Result};
use crate::folder::Folder;

const FILE: &str = "partition.metadata";

pub fn folder_name(topic: &str, index: PartitionIndex) -> String {
    format!("{topic}-{index}")
}

/// `None` for any name that [`folder_name`] does not give for a legal topic.
pub fn parse_folder_name(name: &str) -> Option<(&str, PartitionIndex)> {
    let (topic, index) = name.rsplit_once('-')?;
    let index = PartitionIndex(index.parse().ok()?);
    (check_topic_name(topic).is_ok() && folder_name(topic, index) == name).then_some((topic, index))
}

/// `None` if the folder is missing or does not say, as when power failed before its first flush.
pub fn read_topic_id(disk: &dyn Disk, folder: &Path) -> Result<Option<TopicId>> {
    match stated(disk, folder)? {
        None => Ok(checkpoint::load(disk, folder)?.map(|checkpoint| checkpoint.topic)),
        topic => Ok(topic),
    }
}

/// The id in `partition.metadata`.
pub(crate) fn stated(disk: &dyn Disk, folder: &Path) -> Result<Option<TopicId>> {
    let path = folder.join(FILE);
    let content = disk.read(&path, 1 << 16).at(&path)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&content);
    let lines = || text.trim_start_matches('\u{feff}').lines();
    let field = |name| lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    match field("version:").and_then(|version| version.parse().ok()) {
        Some(0) => Ok(field("topic_id:").and_then(|id| id.parse().ok())),
        Some(version) => Err(LogError::UnknownVersion { path, version }),
        None => Ok(None),
    }
}

pub(crate) fn write(folder: &Folder) -> Result<()> {
    let text = format!("version: 0\ntopic_id: {}", folder.topic);
    folder.write(folder.path.join(FILE), text.as_bytes()).map(drop)
}

pub(crate) fn sync(folder: &Folder) -> Result<()> {
    folder.sync_file(&folder.open_path(folder.path.join(FILE), Open::Existing)?)?;
    folder.sync_parent()
}
