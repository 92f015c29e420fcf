//! Decides what each declared topic needs. No I/O.

use klamm_rpc::admin::{self, ClusterState, CreateTopicRequest};

use super::{Finding, settings};
use crate::admin::{Report, Silence};
use crate::manifests::config_map::Properties;
use crate::resource::Topic;

const MIN_IN_SYNC: &str = "min.insync.replicas";

#[derive(Clone, Debug, PartialEq)]
pub enum TopicPlan {
    Ready {
        id: String,
    },
    Create(CreateTopicRequest),
    Wait(String),
    Stalled {
        id: Option<String>,
        finding: Finding,
    },
    /// The controller did not answer.
    Unknown,
}

pub fn plan(topics: &[Topic], replicas: i32, report: &Result<Report, Silence>) -> Vec<TopicPlan> {
    let plan_one = |topic: &Topic| {
        let request = match request(topic) {
            Ok(request) => request,
            Err(message) => return TopicPlan::invalid(message),
        };
        let Ok(report) = report else { return TopicPlan::Unknown };
        match report.topics.get(&topic.name) {
            Some(live) => compare(&request, live),
            None => match absent_broker(&report.cluster, replicas) {
                // Placed now, the topic would never have a replica there.
                Some(id) => TopicPlan::Wait(format!("broker {id} has not joined yet")),
                None => TopicPlan::Create(request),
            },
        }
    };
    topics.iter().map(plan_one).collect()
}

/// The topics' settings that will be stored and change nothing.
pub fn warnings(topics: &[Topic]) -> impl Iterator<Item = String> {
    topics.iter().flat_map(|topic| {
        let warnings = klamm_settings::topic_warnings(&settings::texts(&topic.config).unwrap_or_default());
        warnings.into_iter().map(|warning| format!("topic {}: {warning}", topic.name))
    })
}

impl TopicPlan {
    pub fn invalid(message: String) -> TopicPlan {
        TopicPlan::Stalled { id: None, finding: Finding::new("InvalidTopic", message) }
    }
}

fn request(topic: &Topic) -> Result<CreateTopicRequest, String> {
    let mut settings: Properties =
        settings::texts(&topic.config).map_err(|message| format!("config: {message}"))?;
    if settings.contains_key(MIN_IN_SYNC) {
        return Err(format!("config: use the field minInSyncReplicas for {MIN_IN_SYNC}"));
    }
    settings.extend(topic.min_in_sync_replicas.map(|count| (MIN_IN_SYNC.into(), count.to_string())));
    klamm_settings::validate_topic(&settings).map_err(|error| format!("config: {error}"))?;
    Ok(CreateTopicRequest {
        name: topic.name.clone(),
        partitions: topic.partitions.unsigned_abs(),
        replication_factor: topic.replication_factor.map(i32::unsigned_abs),
        settings,
    })
}

fn absent_broker(cluster: &ClusterState, replicas: i32) -> Option<i32> {
    (0..replicas).find(|id| !cluster.brokers.iter().any(|broker| broker.id == *id))
}

fn compare(wanted: &CreateTopicRequest, live: &admin::Topic) -> TopicPlan {
    let mut differences = Vec::new();
    if wanted.partitions != live.partitions {
        differences.push(format!("partitions is {}, not {}", live.partitions, wanted.partitions));
    }
    if let Some(factor) = wanted.replication_factor.filter(|factor| *factor != live.replication_factor) {
        differences.push(format!("replicationFactor is {}, not {factor}", live.replication_factor));
    }
    let only_live = live.settings.keys().filter(|key| !wanted.settings.contains_key(*key));
    for key in wanted.settings.keys().chain(only_live) {
        let show =
            |settings: &Properties| settings.get(key).map_or("unset".into(), |value| format!("{value:?}"));
        if wanted.settings.get(key) != live.settings.get(key) {
            differences.push(format!("{key} is {}, not {}", show(&live.settings), show(&wanted.settings)));
        }
    }
    if differences.is_empty() {
        return TopicPlan::Ready { id: live.id.clone() };
    }
    let message = format!(
        "{}; the operator does not alter topics, so make the spec and the topic agree",
        differences.join("; ")
    );
    TopicPlan::Stalled { id: Some(live.id.clone()), finding: Finding::new("TopicChangeUnsupported", message) }
}
