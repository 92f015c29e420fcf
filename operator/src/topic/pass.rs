//! One pass over all the `KafkaTopic`s of one cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_rpc::admin::TopicDeclaration;
use klamm_rpc::admin::topic_declaration::{Delete, Wish};
use klamm_rpc::admin::topic_outcome::Standing;

use super::status::ending;
use super::{Answer, declaration};
use crate::attached::{
    self, Attached, Bounds, ClusterKey, Course, POLL_AT_REST, POLL_WHILE_UNSETTLED, write,
};
use crate::cluster;
use crate::context::Context;
use crate::error::Error;
use crate::resource::{ClusterRef, KafkaTopic};

impl Attached for KafkaTopic {
    const FINALIZER: &'static str = "klamm.io/delete-topic";
    const WHEN_LET_GO: &'static str = "the topic is kept";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn kafka_name(&self, _: &Bounds<'_>) -> String {
        self.topic_name().to_owned()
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
        write::ending(context, topic, ending(topic, &entry.course, &scene, outcome)).await
    });
    failures.extend(write::each(finish).await.into_iter().filter_map(Result::err));

    let notes = changes.iter().map(|change| (&*change.owner, declaration::note(change)));
    attached::announce(context, &scene, &entries, notes).await;

    let is_unsettled =
        by_owner.values().any(|it| matches!(it.standing(), Standing::Moving | Standing::Waiting));
    let poll = if is_unsettled { POLL_WHILE_UNSETTLED } else { POLL_AT_REST };
    attached::next_pass(&scene, &entries, failures, outcomes.is_ok(), poll)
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
