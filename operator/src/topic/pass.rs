//! One pass over all the `KafkaTopic`s of one cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_rpc::admin::TopicDeclaration;
use klamm_rpc::admin::topic_declaration::{Delete, Wish};
use klamm_rpc::admin::topic_outcome::Standing;

use super::status::{Ending, ending};
use super::{Answer, declaration};
use crate::attached::{self, Attached, ClusterKey, Course, POLL_AT_REST, POLL_WHILE_UNSETTLED, write};
use crate::cluster;
use crate::context::Context;
use crate::error::Error;
use crate::resource::{ClusterRef, KafkaTopic};

impl Attached for KafkaTopic {
    const FINALIZER: &'static str = "klamm.io/delete-topic";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn kafka_name(&self) -> &str {
        self.topic_name()
    }

    fn needs_clean_up(&self) -> bool {
        !self.spec.shape.deletion_policy.retains()
    }
}

/// `topics` must be all that name the cluster, since any other loses its topic. Returns when to look again.
pub async fn reconcile(
    context: &Context,
    key: &ClusterKey,
    is_watched: bool,
    mut topics: Vec<Arc<KafkaTopic>>,
) -> Result<Option<Duration>, Error> {
    let (scene, link) = attached::observe(context, key, is_watched, &mut topics).await?;
    let (entries, mut failures) = attached::prepare(context, &scene, topics).await;

    let declarations: Vec<_> =
        entries.iter().filter_map(|it| declare(&it.resource, &it.course, it.is_current)).collect();
    let owners: Vec<_> = declarations.iter().map(|it| it.owner.clone()).collect();
    let answer = match (scene.cluster(), link) {
        (Some(cluster), Some((mut admin, state))) => {
            let hold = cluster::placement_hold(cluster, &state);
            Some(
                super::declare(&mut admin, declaration::request("KafkaTopic", cluster, hold, declarations))
                    .await,
            )
        }
        _ => None,
    };
    let (changes, outcomes) = match &answer {
        Some(Answer { changes, outcomes }) => {
            (&changes[..], outcomes.as_ref().map_err(|cause| Some(cause.as_str())))
        }
        None => (&[][..], Err(None)),
    };
    let by_owner: BTreeMap<_, _> = owners.iter().zip(outcomes.into_iter().flatten()).collect();

    let finish = entries.iter().filter(|entry| entry.is_current).map(async |entry| {
        let topic = &entry.resource;
        let outcome = by_owner.get(&topic.owner_name()).copied().ok_or(outcomes.err().flatten());
        match ending(topic, &entry.course, &scene, outcome) {
            Ending::Nothing => {}
            Ending::RemoveFinalizer => drop(write::finalizer(&context.client, topic, false).await?),
            Ending::Report(status, note) => {
                if write::status(&context.client, &**topic, &status).await?
                    && let Some(note) = note
                {
                    context.announce(&**topic, note).await;
                }
            }
        }
        Ok(())
    });
    failures.extend(write::each(finish).await.into_iter().filter_map(Result::err));

    let resources: BTreeMap<_, _> =
        entries.iter().map(|it| (it.resource.owner_name(), &*it.resource)).collect();
    let announce = changes.iter().map(async |change| {
        let note = declaration::note(change);
        match (resources.get(&change.owner), scene.cluster()) {
            (Some(topic), _) => context.announce(*topic, note).await,
            (None, Some(cluster)) => context.announce(cluster, note).await,
            (None, None) => {}
        }
    });
    write::each(announce).await;

    let is_unsettled =
        by_owner.values().any(|it| matches!(it.standing(), Standing::Moving | Standing::Waiting));
    match (failures.into_iter().next(), scene.cluster(), outcomes) {
        (Some(failure), ..) => Err(failure),
        // Nothing is left that could drift or has to be given up.
        (None, None, _) | (None, _, Ok(_)) if entries.is_empty() => Ok(None),
        (None, Some(_), Err(_)) if !entries.is_empty() => Ok(Some(POLL_WHILE_UNSETTLED)),
        _ => Ok(Some(if is_unsettled { POLL_WHILE_UNSETTLED } else { POLL_AT_REST })),
    }
}

/// Unless `is_current`, the finalizer could not be written, so the topic must not be created yet.
pub(super) fn declare(topic: &KafkaTopic, course: &Course, is_current: bool) -> Option<TopicDeclaration> {
    let wish = match course {
        Course::Converge => declaration::check(&topic.spec.shape).wish.filter(|_| is_current),
        Course::CleanUp => Some(Wish::Delete(Delete {})),
        Course::Wait | Course::Outside(_) | Course::Leave(_) => return None,
    };
    // A resource that is merely missing never deletes a topic.
    Some(TopicDeclaration {
        owner: topic.owner_name(),
        name: topic.topic_name().into(),
        delete_when_dropped: false,
        wish,
    })
}
