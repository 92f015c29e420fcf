use std::sync::Arc;

use klamm_host::net::{Network, OsNetwork};
use kube::Client;
use kube::api::PatchParams;

/// The owner of every field that the operator sets. Under another name, fields that it drops would stay.
const MANAGER: &str = "klamm-operator";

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

/// For a server-side apply, which takes back the fields that others have changed.
pub fn applying() -> PatchParams {
    PatchParams::apply(MANAGER).force()
}

/// For a merge patch.
pub fn merging() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..Default::default() }
}
