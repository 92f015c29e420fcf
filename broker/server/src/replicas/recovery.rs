//! Opens the logs on disk before the broker registers, so that it can say whether they are whole.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use klamm_host::Host;
use klamm_log::{Log, parse_folder_name, read_topic_id};
use klamm_protocol::{Offset, PartitionId, PartitionIndex};
use klamm_settings::{Layers, NodeSettings, Overrides};
use tracing::warn;

use super::{folders, watermarks};
use crate::NodeError;
use crate::partition::log_config;

const LOGS_AT_ONCE: usize = 8;

pub struct RecoveredLog {
    pub folder: String,
    pub log: Log,
    pub high_watermark: Offset,
    cut: bool,
}

pub struct Recovered {
    pub(super) logs: BTreeMap<PartitionId, RecoveredLog>,
    /// Whether every log holds all that it did when the broker stopped, as far as can be told.
    pub intact: bool,
}

pub async fn recover(host: &Host, settings: &Arc<NodeSettings>) -> Result<Recovered, NodeError> {
    let (disk, log_dir) = (host.disk.clone(), settings.log_dir.clone());
    let (entries, watermarks) =
        host.pool.run(move || (disk.list(&log_dir), watermarks::read(&*disk, &log_dir))).await;
    let mut intact =
        watermarks.as_ref().inspect_err(|error| warn!(%error, "high watermarks are lost")).is_ok();
    let watermarks = watermarks.unwrap_or_default();

    let entries = entries.map_err(NodeError::at(&settings.log_dir))?;
    let partitions = entries.into_iter().filter(|entry| entry.is_folder).filter_map(|entry| {
        let (_, index) = parse_folder_name(&entry.name)?;
        Some((entry.name, index))
    });
    let jobs: Vec<_> = partitions
        .map(|(folder, index)| {
            let (opener, settings) = (host.clone(), Arc::clone(settings));
            host.pool.run(move || open(&opener, &settings, folder, index))
        })
        .collect();
    let opened: Vec<_> = stream::iter(jobs).buffered(LOGS_AT_ONCE).try_collect().await?;

    let mut logs = BTreeMap::new();
    for (id, mut recovered) in opened.into_iter().flatten() {
        intact &= !recovered.cut;
        recovered.high_watermark = watermarks.get(&id).copied().unwrap_or_default();
        let folder = recovered.folder.clone();
        if let Some(twin) = logs.insert(id, recovered) {
            return Err(NodeError::TwinFolders(twin.folder, folder));
        }
    }
    for (id, high_watermark) in watermarks {
        let log_end = logs.get(&id).map_or(Offset(0), |recovered| recovered.log.end_offset());
        if log_end < high_watermark {
            intact = false;
            let (topic_id, partition) = (id.topic, id.index);
            warn!(%topic_id, %partition, %log_end, %high_watermark, "a log is shorter than what it had committed");
        }
    }
    Ok(Recovered { logs, intact })
}

fn open(
    host: &Host,
    settings: &NodeSettings,
    folder: String,
    index: PartitionIndex,
) -> Result<Option<(PartitionId, RecoveredLog)>, NodeError> {
    let path = settings.log_dir.join(&folder);
    let unreadable = |error| NodeError::Log { folder: folder.clone(), error };
    let Some(topic) = read_topic_id(&*host.disk, &path).map_err(unreadable)? else {
        discard_nameless(host, &settings.log_dir, &folder).map_err(NodeError::at(&path))?;
        return Ok(None);
    };
    let config = log_config(&Layers::of(&settings.fixed).topic(&Overrides::new()), settings);
    let (log, recovery) =
        Log::open(host.disk.clone(), path, topic, config, host.clock.wall()).map_err(unreadable)?;
    let recovered = RecoveredLog { folder, log, high_watermark: Offset(0), cut: recovery.cut };
    Ok(Some((PartitionId { topic, index }, recovered)))
}

/// A power cut leaves such folders of partitions that were just being created.
fn discard_nameless(host: &Host, log_dir: &Path, folder: &str) -> std::io::Result<()> {
    let path = log_dir.join(folder);
    if host.disk.list(&path)?.iter().all(|entry| !entry.is_folder && entry.len == 0) {
        return host.disk.remove_folder(&path);
    }
    folders::set_aside(
        &*host.disk,
        log_dir,
        folder,
        host.clock.wall(),
        "it does not say which topic it belongs to",
    )
}
