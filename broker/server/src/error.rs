use std::io;
use std::path::{Path, PathBuf};

use klamm_controller::{ControllerError, LinkError};
use klamm_log::LogError;

use crate::node::FolderFault;

/// Why a node did not start, or stopped by itself. Each message is complete without its source.
#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error("the data folder {} {fault}", path.display())]
    Folder { path: PathBuf, fault: FolderFault },
    #[error("cannot use {}: {error}", path.display())]
    Disk { path: PathBuf, error: io::Error },
    #[error("the log in {folder:?} is unusable: {error}")]
    Log { folder: String, error: LogError },
    #[error("the folders {0:?} and {1:?} hold the same partition; move one of them out of log.dirs")]
    TwinFolders(String, String),
    #[error("stopping, since the disk may have lost writes: {0}")]
    LogFailed(String),
    #[error("cannot listen on {address} for {name}: {error}")]
    Listen { name: String, address: String, error: io::Error },
    #[error("listener {listener:?}: {error}")]
    Tls { listener: String, error: klamm_tls::TlsError },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error(transparent)]
    Controller(#[from] ControllerError),
    #[error(transparent)]
    Link(#[from] LinkError),
}

impl NodeError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> NodeError {
        |error| NodeError::Disk { path: path.to_owned(), error }
    }
}
