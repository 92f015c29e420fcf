use std::sync::Arc;

use klamm_host::net::{Network, OsNetwork};
use kube::Client;

/// What every pass needs. Nothing in it remembers a resource.
#[derive(Clone)]
pub struct Context {
    pub client: Client,
    pub network: Arc<dyn Network>,
    /// The image of a new cluster that names none.
    pub default_image: String,
}

impl Context {
    pub fn new(client: Client, default_image: String) -> Context {
        Context { client, network: Arc::new(OsNetwork), default_image }
    }
}
