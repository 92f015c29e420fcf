//! The cluster at a glance.

use anyhow::Result;
use klamm_metadata::RAFT_LOG_NAME;
use klamm_metadata::requests::{PlanRequest, PlanResponse};
use klamm_protocol::messages::describe_cluster::{self, DescribeClusterRequest};
use klamm_protocol::messages::describe_quorum::{self, DescribeQuorumRequest};
use klamm_protocol::messages::metadata::{self, MetadataResponse};
use klamm_protocol::{NodeId, PartitionIndex};
use klamm_settings::Address;
use serde_json::{Value, json};

use super::moves;
use crate::client::{Arriving, Client, TopicPartition, only};
use crate::failure::{Unwell, check_told, is_passing};
use crate::output::{Output, facts, nodes, table};

const BROKER_ENDPOINTS: i8 = 1;
const PARTITIONS_NAMED: usize = 3;

/// What only the active controller knows.
struct Control {
    leader: NodeId,
    voters: Vec<NodeId>,
    plan: PlanResponse,
    arriving: Arriving,
}

pub async fn show(client: &Client, output: Output) -> Result<()> {
    let request = DescribeClusterRequest {
        endpoint_type: BROKER_ENDPOINTS,
        include_fenced_brokers: true,
        ..Default::default()
    };
    let mut cluster = client.call_any(&request).await?;
    check_told(cluster.error_code, cluster.error_message)?;
    cluster.brokers.sort_by_key(|broker| broker.broker_id);
    let control = match ask_controller(client).await {
        Err(error) if is_passing(&error) => None,
        control => Some(control?),
    };
    let metadata = client.metadata(None, false).await?;
    let problems = problems(&cluster.brokers, &metadata, control.as_ref());
    let brokers: Vec<_> =
        cluster.brokers.iter().map(|broker| row(broker, &metadata, control.as_ref())).collect();
    let mut report = json!({
        "cluster": cluster.cluster_id,
        "health": if problems.is_empty() { "healthy" } else { "unhealthy" },
        "controller": control.as_ref().map(|control| control.leader.0),
        "voters": control.as_ref().map(|control| nodes(&control.voters)),
        "topics": metadata.topics.len(),
        "partitions": partitions(&metadata).count(),
        "moves": control.as_ref().filter(|it| !it.plan.finished).map(|control| moves::in_words(&control.plan)),
    });
    let text =
        facts(&["cluster", "health", "controller", "voters", "topics", "partitions", "moves"], &report)
            + "\n"
            + &table(&["broker", "address", "rack", "state", "leaders", "replicas"], &brokers);
    report["moves"] = control.map(|control| moves::as_json(&control.plan)).into();
    (report["brokers"], report["problems"]) = (brokers.into(), problems.clone().into());
    output.show(&text, &report)?;
    if problems.is_empty() { Ok(()) } else { Err(Unwell(problems.join("; ")).into()) }
}

async fn ask_controller(client: &Client) -> Result<Control> {
    let partitions = vec![describe_quorum::PartitionRequest { partition_index: PartitionIndex(0) }];
    let topics = vec![describe_quorum::TopicRequest { topic_name: RAFT_LOG_NAME.into(), partitions }];
    let described = client.call_any(&DescribeQuorumRequest { topics }).await?;
    check_told(described.error_code, described.error_message)?;
    let quorum = only(only(described.topics)?.partitions)?;
    check_told(quorum.error_code, quorum.error_message)?;

    let arriving = client.arriving().await?;
    let voters = quorum.current_voters.iter().map(|voter| voter.replica_id).collect();
    Ok(Control {
        leader: quorum.leader_id,
        voters,
        plan: moves::ask(client, &PlanRequest::default()).await?,
        arriving,
    })
}

fn partitions(metadata: &MetadataResponse) -> impl Iterator<Item = (&str, &metadata::PartitionResponse)> {
    metadata
        .topics
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(|it| (topic.name.as_deref().unwrap_or_default(), it)))
}

fn row(broker: &describe_cluster::Broker, metadata: &MetadataResponse, control: Option<&Control>) -> Value {
    let id = broker.broker_id;
    let draining =
        control.and_then(|control| control.plan.draining.iter().find(|draining| draining.id == id));
    let state = match draining {
        _ if broker.is_fenced => "down",
        Some(draining) if draining.replicas == 0 => "drained",
        Some(_) => "draining",
        None => "up",
    };
    json!({
        "broker": id.0,
        "address": Address { host: broker.host.clone(), port: broker.port as u16 }.to_string(),
        "rack": broker.rack,
        "state": state,
        "leaders": partitions(metadata).filter(|(_, partition)| partition.leader_id == id).count(),
        "replicas": partitions(metadata).filter(|(_, partition)| partition.replica_nodes.contains(&id)).count(),
    })
}

fn problems(
    brokers: &[describe_cluster::Broker],
    metadata: &MetadataResponse,
    control: Option<&Control>,
) -> Vec<String> {
    let mut problems = Vec::from_iter(control.is_none().then(|| "no controller answers".to_owned()));
    problems.extend(
        brokers.iter().filter(|it| it.is_fenced).map(|it| format!("broker {} is down", it.broker_id)),
    );
    let (mut leaderless, mut lacking) = (Vec::new(), Vec::new());
    for (topic, state) in partitions(metadata) {
        let partition = TopicPartition::new(topic, state.partition_index);
        let arriving = control.and_then(|control| control.arriving.get(&partition));
        let is_arriving = |node| arriving.is_some_and(|nodes| nodes.contains(&node));
        if state.leader_id.known().is_none() {
            leaderless.push(partition);
        } else if state
            .replica_nodes
            .iter()
            .any(|node| !state.isr_nodes.contains(node) && !is_arriving(*node))
        {
            lacking.push(partition);
        }
    }
    for (partitions, fault) in [(leaderless, "without a leader"), (lacking, "with a replica out of sync")] {
        let mut names: Vec<_> = partitions.iter().take(PARTITIONS_NAMED).map(ToString::to_string).collect();
        names.extend(
            (partitions.len() > PARTITIONS_NAMED)
                .then(|| format!("{} more", partitions.len() - PARTITIONS_NAMED)),
        );
        problems.extend((!names.is_empty()).then(|| format!("partitions {fault}: {}", names.join(", "))));
    }
    problems
}
