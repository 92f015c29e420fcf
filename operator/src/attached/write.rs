//! Writes to attached resources. Each names the version that it was planned on, since the cache may be behind.

use std::sync::Arc;

use futures::{StreamExt, stream};
use kube::api::Patch;
use kube::{Client, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::Attached;
use crate::context::{Context, applying, merging};
use crate::error::Error;
use crate::events::Note;

/// How many requests one pass has under way.
pub const AT_ONCE: usize = 16;

/// Returns the resource as it then is, or `None` if it has changed or gone, which brings another pass.
pub async fn finalizer<K: Attached>(
    client: &Client,
    resource: &Arc<K>,
    wanted: bool,
) -> Result<Option<Arc<K>>, Error> {
    if resource.has_finalizer() == wanted {
        return Ok(Some(Arc::clone(resource)));
    }
    let others = resource.finalizers().iter().map(String::as_str).filter(|it| *it != K::FINALIZER);
    let finalizers: Vec<_> = others.chain(wanted.then_some(K::FINALIZER)).collect();
    let patch =
        json!({"metadata": {"resourceVersion": resource.resource_version(), "finalizers": finalizers}});
    let written = resource.api(client).patch(&resource.name_any(), &merging(), &Patch::Merge(patch)).await;
    Ok(unless_stale(written, "finalizers", &**resource)?.map(Arc::new))
}

/// The last thing that a pass does to a resource.
#[derive(Debug, PartialEq)]
pub enum Ending<Status> {
    Nothing,
    /// The Event is made only if the status is written.
    Report(Box<Status>, Option<Note>),
    RemoveFinalizer,
}

pub async fn ending<K: Attached>(
    context: &Context,
    resource: &Arc<K>,
    ending: Ending<impl Serialize>,
) -> Result<(), Error> {
    match ending {
        Ending::Nothing => {}
        Ending::RemoveFinalizer => drop(finalizer(&context.client, resource, false).await?),
        Ending::Report(new, note) => {
            if status(&context.client, &**resource, &new).await?
                && let Some(note) = note
            {
                context.announce(&**resource, note).await;
            }
        }
    }
    Ok(())
}

/// Returns whether it was written.
async fn status<K: Attached>(client: &Client, resource: &K, status: &impl Serialize) -> Result<bool, Error> {
    let patch = json!({
        "apiVersion": K::api_version(&()),
        "kind": K::kind(&()),
        "metadata": {"resourceVersion": resource.resource_version()},
        "status": status,
    });
    let written =
        resource.api(client).patch_status(&resource.name_any(), &applying(), &Patch::Apply(patch)).await;
    Ok(unless_stale(written, "status", resource)?.is_some())
}

/// Runs a few at a time, and gives the results in order.
pub async fn each<T>(writes: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
    stream::iter(writes).buffered(AT_ONCE).collect().await
}

fn unless_stale<K: Attached>(written: kube::Result<K>, part: &str, resource: &K) -> Result<Option<K>, Error> {
    match written {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(None),
        written => {
            let action = format!("write the {part} of {} {}", K::kind(&()), resource.owner_name());
            written.map(Some).map_err(Error::during(action))
        }
    }
}
