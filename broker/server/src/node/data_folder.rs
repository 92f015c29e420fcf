//! The data folder as a whole: its lock, its identity and format, and the mark of a clean shutdown.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_host::Host;
use klamm_host::disk::{Disk, File, Open};
use klamm_metadata::RAFT_LOG_NAME;
use klamm_protocol::{BrokerEpoch, ClusterId, DiskId, NodeId};

use crate::NodeError;

/// The newest layout of the data folder that this release reads, and the one that it writes.
pub const FORMAT_VERSION: u32 = 1;

const LOCK: &str = ".lock";
const IDENTITY: &str = "meta.properties";
const CLEAN_SHUTDOWN: &str = ".clean-shutdown";
const MAX_FILE_BYTES: usize = 64 * 1024;

pub struct DataFolder {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    identity: Identity,
    _lock: Arc<dyn File>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    pub node: NodeId,
    pub disk: DiskId,
    /// Known once the node has joined a cluster.
    pub cluster: Option<ClusterId>,
}

/// Why a data folder cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FolderFault {
    #[error("is in use by another process; stop it, or give this node a folder of its own in log.dirs")]
    InUse,
    #[error("was formatted by Apache Kafka; Klamm needs an empty folder, and no format step")]
    Kafka,
    #[error("has format version {0}, and this release reads up to {FORMAT_VERSION}; run a newer Klamm")]
    TooNew(u32),
    #[error("belongs to node {found}, but node.id is {configured}")]
    OtherNode { found: NodeId, configured: NodeId },
    #[error("has a {IDENTITY} whose {0} is missing or damaged")]
    Damaged(&'static str),
    #[error(
        "holds cluster metadata but no {IDENTITY}; restore that file, or empty the folder to rejoin as a new disk"
    )]
    Nameless,
    #[error("holds no node's data")]
    Blank,
}

impl DataFolder {
    /// Locks the folder for this process, and formats it if it is blank.
    pub fn open(host: &Host, path: PathBuf, node: NodeId) -> Result<DataFolder, NodeError> {
        let disk = Arc::clone(&host.disk);
        let refuse = |fault| NodeError::Folder { path: path.clone(), fault };
        disk.create_folder(&path).map_err(NodeError::at(&path))?;
        let lock = disk.open(&path.join(LOCK), Open::OrCreate).map_err(NodeError::at(&path))?;
        if !lock.try_lock().map_err(NodeError::at(&path))? {
            return Err(refuse(FolderFault::InUse));
        }
        let stored = disk.read(&path.join(IDENTITY), MAX_FILE_BYTES).map_err(NodeError::at(&path))?;
        let identity = match &stored {
            Some(bytes) => Identity::parse(bytes).map_err(refuse)?,
            None if disk.list(&path.join(RAFT_LOG_NAME)).is_ok() => {
                return Err(refuse(FolderFault::Nameless));
            }
            None => Identity { node, disk: DiskId::from_random(host.random.id_bytes()), cluster: None },
        };
        if identity.node != node {
            return Err(refuse(FolderFault::OtherNode { found: identity.node, configured: node }));
        }
        let folder = DataFolder { disk, path, identity, _lock: lock };
        if stored.is_none() {
            folder.write(IDENTITY, &identity.print())?;
            // The folder's own entry must outlive a power cut too. Its parent may be closed to us.
            _ = folder.path.parent().map(|parent| folder.disk.sync_folder(parent));
        }
        Ok(folder)
    }

    /// As [`DataFolder::open`], but leaves a blank folder alone.
    pub fn open_used(host: &Host, path: PathBuf, node: NodeId) -> Result<DataFolder, NodeError> {
        match host.disk.read(&path.join(IDENTITY), MAX_FILE_BYTES).map_err(NodeError::at(&path))? {
            Some(_) => DataFolder::open(host, path, node),
            None => Err(NodeError::Folder { path, fault: FolderFault::Blank }),
        }
    }

    /// As it was when the folder was opened.
    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// The registration under which the broker last stopped cleanly, if it did.
    pub fn clean_epoch(&self) -> Option<BrokerEpoch> {
        let bytes = self.disk.read(&self.path.join(CLEAN_SHUTDOWN), MAX_FILE_BYTES).ok()??;
        str::from_utf8(&bytes).ok()?.trim().parse().ok().map(BrokerEpoch)
    }

    /// Call this only when every log is durable.
    pub fn mark_clean(&self, epoch: BrokerEpoch) -> Result<(), NodeError> {
        self.write(CLEAN_SHUTDOWN, &format!("{epoch}\n"))
    }

    /// Call this before any log changes.
    pub fn mark_dirty(&self) -> Result<(), NodeError> {
        match self.disk.remove_file(&self.path.join(CLEAN_SHUTDOWN)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => {
                removed.and_then(|()| self.disk.sync_folder(&self.path)).map_err(NodeError::at(&self.path))
            }
        }
    }

    /// Binds the folder to its cluster, so that it can never be served in another.
    pub fn join(&self, cluster: ClusterId) -> Result<(), NodeError> {
        match self.identity.cluster {
            Some(_) => Ok(()),
            None => self.write(IDENTITY, &Identity { cluster: Some(cluster), ..self.identity }.print()),
        }
    }

    fn write(&self, name: &str, text: &str) -> Result<(), NodeError> {
        let path = self.path.join(name);
        self.disk.replace(&path, text.as_bytes()).map_err(NodeError::at(&path))
    }
}

impl Identity {
    fn parse(bytes: &[u8]) -> Result<Identity, FolderFault> {
        let text = String::from_utf8_lossy(bytes);
        let pairs = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once('='));
        let values: BTreeMap<_, _> = pairs.map(|(key, value)| (key.trim(), value.trim())).collect();
        fn field<T: std::str::FromStr>(
            values: &BTreeMap<&str, &str>,
            key: &'static str,
        ) -> Result<T, FolderFault> {
            values.get(key).and_then(|value| value.parse().ok()).ok_or(FolderFault::Damaged(key))
        }
        if values.contains_key("version") && !values.contains_key("format.version") {
            return Err(FolderFault::Kafka);
        }
        let format = field(&values, "format.version")?;
        if format > FORMAT_VERSION {
            return Err(FolderFault::TooNew(format));
        }
        Ok(Identity {
            node: NodeId(field(&values, "node.id")?),
            disk: field(&values, "directory.id")?,
            cluster: values.contains_key("cluster.id").then(|| field(&values, "cluster.id")).transpose()?,
        })
    }

    fn print(self) -> String {
        let cluster = self.cluster.map(|id| format!("cluster.id={id}\n")).unwrap_or_default();
        format!(
            "format.version={FORMAT_VERSION}\nnode.id={}\ndirectory.id={}\n{cluster}",
            self.node, self.disk
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(folder: &tempfile::TempDir, node: i32) -> Result<DataFolder, FolderFault> {
        DataFolder::open(&Host::real(), folder.path().to_owned(), NodeId(node)).map_err(|error| match error {
            NodeError::Folder { fault, .. } => fault,
            other => panic!("{other}"),
        })
    }

    #[test]
    fn a_folder_keeps_its_identity_and_has_one_owner() {
        let (path, cluster) = (tempfile::tempdir().unwrap(), ClusterId([7; 16]));
        let first = open(&path, 1).unwrap();
        assert_eq!(open(&path, 1).err(), Some(FolderFault::InUse));
        first.join(cluster).unwrap();
        let identity = Identity { cluster: Some(cluster), ..first.identity() };
        drop(first);
        assert_eq!(
            open(&path, 2).err(),
            Some(FolderFault::OtherNode { found: NodeId(1), configured: NodeId(2) })
        );
        assert_eq!(open(&path, 1).unwrap().identity(), identity);
    }

    #[test]
    fn the_clean_mark_lasts_until_the_folder_is_dirtied() {
        let path = tempfile::tempdir().unwrap();
        let folder = open(&path, 1).unwrap();
        assert_eq!(folder.clean_epoch(), None);
        folder.mark_clean(BrokerEpoch(42)).unwrap();
        assert_eq!(folder.clean_epoch(), Some(BrokerEpoch(42)));
        folder.mark_dirty().unwrap();
        assert_eq!(folder.clean_epoch(), None);
    }

    #[test]
    fn a_folder_that_is_not_ours_to_read_is_refused_untouched() {
        for (content, fault) in [
            ("version=1\nnode.id=1\ncluster.id=MkU3OEVBNTcwNTJENDM2Qg\n", FolderFault::Kafka),
            ("format.version=2\nsomething=new\n", FolderFault::TooNew(2)),
            ("format.version=1\nnode.id=1\n", FolderFault::Damaged("directory.id")),
            ("", FolderFault::Damaged("format.version")),
        ] {
            let path = tempfile::tempdir().unwrap();
            std::fs::write(path.path().join(IDENTITY), content).unwrap();
            assert_eq!(open(&path, 1).err(), Some(fault));
            assert_eq!(std::fs::read_to_string(path.path().join(IDENTITY)).unwrap(), content);
        }
    }
}
