//! Picking out the partitions that are in trouble.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use klamm_protocol::messages::describe_configs::ResourceResponse;
use klamm_protocol::messages::metadata::{PartitionResponse, TopicResponse};
use klamm_protocol::{ErrorCode, NodeId};

use super::show::{self, PARTITION_COLUMNS};
use super::{MIN_ISR, NOT_DESCRIBE};
use crate::client::{Arriving, Client, TopicPartition};
use crate::failure::{code_of, is_passing};
use crate::output::{Output, remark};

#[derive(clap::Args)]
#[group(multiple = true, conflicts_with_all = NOT_DESCRIBE)]
pub struct Trouble {
    /// With --describe, only partitions with fewer replicas in sync than their replication factor
    #[arg(long)]
    under_replicated_partitions: bool,

    /// With --describe, only partitions without a leader
    #[arg(long)]
    unavailable_partitions: bool,

    /// With --describe, only partitions with fewer replicas in sync than min.insync.replicas, or no leader
    #[arg(long)]
    under_min_isr_partitions: bool,

    /// With --describe, only partitions with exactly min.insync.replicas in sync
    #[arg(long)]
    at_min_isr_partitions: bool,
}

impl Trouble {
    pub fn is_asked_for(&self) -> bool {
        self.under_replicated_partitions || self.unavailable_partitions || self.needs_minimums()
    }

    fn needs_minimums(&self) -> bool {
        self.under_min_isr_partitions || self.at_min_isr_partitions
    }

    pub async fn show(&self, client: &Client, topics: &[TopicResponse], output: Output) -> Result<()> {
        let minimums = if self.needs_minimums() { minimums(client, topics).await? } else { BTreeMap::new() };
        let arriving =
            if self.under_replicated_partitions { arriving(client).await? } else { BTreeMap::new() };
        let mut rows = Vec::new();
        for topic in topics {
            let name = topic.name.as_deref().unwrap_or_default();
            for state in &topic.partitions {
                let arriving = arriving.get(&TopicPartition::new(name, state.partition_index));
                if self.afflicts(state, minimums.get(name).copied(), arriving.map_or(&[], Vec::as_slice)) {
                    let mut row = show::partition(state);
                    row["topic"] = name.into();
                    rows.push(row);
                }
            }
        }
        output.show_matches(&[&["topic"][..], &PARTITION_COLUMNS].concat(), rows)
    }

    /// Whether it has any of the troubles that are asked for.
    fn afflicts(&self, state: &PartitionResponse, minimum: Option<usize>, arriving: &[NodeId]) -> bool {
        let factor = state.replica_nodes.iter().filter(|node| !arriving.contains(node)).count();
        let (in_sync, is_leaderless) = (state.isr_nodes.len(), state.leader_id.known().is_none());
        (self.under_replicated_partitions && in_sync < factor)
            || (self.unavailable_partitions && is_leaderless)
            || (self.under_min_isr_partitions && (is_leaderless || minimum.is_some_and(|min| in_sync < min)))
            || (self.at_min_isr_partitions && minimum == Some(in_sync))
    }
}

async fn minimums(client: &Client, topics: &[TopicResponse]) -> Result<BTreeMap<String, usize>> {
    let minimum = |described: ResourceResponse| {
        let setting = described.configs.iter().find(|setting| setting.name == MIN_ISR);
        let minimum = setting.and_then(|setting| setting.value.as_ref()?.parse().ok());
        let name = described.resource_name;
        minimum.with_context(|| format!("the topic {name:?} has no {MIN_ISR}")).map(|minimum| (name, minimum))
    };
    show::all_seen(show::settings(client, topics, Some(MIN_ISR)).await?)?.into_iter().map(minimum).collect()
}

/// The report is needed most when no controller answers, and by users who may not see the moves.
async fn arriving(client: &Client) -> Result<Arriving> {
    match client.arriving().await {
        Err(error)
            if is_passing(&error) || code_of(&error) == Some(ErrorCode::CLUSTER_AUTHORIZATION_FAILED) =>
        {
            remark(&format!(
                "Moves cannot be listed, so a replica that one is adding counts as missing: {error}"
            ));
            Ok(Arriving::new())
        }
        outcome => outcome,
    }
}
