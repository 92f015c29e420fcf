//! A node's certificates, by listener.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_host::Host;
use klamm_settings::NodeSettings;
use klamm_tls::{NodesOnly, Tls};

use super::Node;
use crate::NodeError;

pub type Certificates = BTreeMap<String, Arc<Tls>>;

pub(super) async fn load(settings: &NodeSettings, host: &Host) -> Result<Certificates, NodeError> {
    let super_users = settings.access.super_users.iter().filter_map(|user| user.strip_prefix("User:"));
    let node_users: Vec<String> = super_users.map(str::to_owned).collect();
    let listeners = &settings.listeners;
    if listeners.is_guarded() && !listeners.tls.contains_key(&listeners.controller_name) {
        let listener = &listeners.controller_name;
        tracing::warn!(listener, "whoever reaches the controller listener controls the cluster; make it SSL");
    }
    let mut certificates = Certificates::new();
    for (name, wanted) in &listeners.tls {
        let tls = Tls::load(name, wanted, node_users.clone(), host).await;
        let tls = tls.map_err(|error| NodeError::Tls { listener: name.clone(), error })?;
        certificates.insert(name.clone(), Arc::new(tls));
    }
    Ok(certificates)
}

impl Node {
    pub(super) fn tls_of(&self, listener: &str) -> Option<Arc<Tls>> {
        self.certificates.get()?.get(listener).cloned()
    }

    /// This node's host, with the network that the controller port is on.
    pub(super) fn control_host(&self) -> Host {
        let Some(tls) = self.tls_of(&self.settings.listeners.controller_name) else {
            return self.host.clone();
        };
        let network = NodesOnly {
            network: Arc::clone(&self.host.network),
            tls,
            patience: self.settings.network.max_login,
        };
        Host { network: Arc::new(network), ..self.host.clone() }
    }
}
