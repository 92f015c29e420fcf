//! Opens a stopped node's folder, to rebuild the quorum from it.

use klamm_controller::{ControllerConfig, Rebuild};
use klamm_host::Host;
use klamm_settings::NodeSettings;

use super::data_folder::DataFolder;
use crate::NodeError;

/// Runs `act` under the folder's lock. It blocks.
pub fn with_survivor<T>(
    settings: &NodeSettings,
    host: &Host,
    act: impl FnOnce(Rebuild) -> T,
) -> Result<T, NodeError> {
    let folder = DataFolder::open_used(host, settings.log_dir.clone(), settings.node_id)?;
    let identity = folder.identity();
    Ok(act(Rebuild::prepare(&ControllerConfig::new(settings, identity.disk, identity.cluster), host)?))
}
