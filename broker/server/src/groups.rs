//! The group coordinator on this broker: a shard for each partition of `__consumer_offsets` that it leads.

use std::collections::BTreeSet;

use futures::StreamExt;
use klamm_coordinator::group::{Assignor, Command, ConsumerConfig, GroupConfig, GroupShard, Reply};
use klamm_host::Host;
use klamm_protocol::{ErrorCode, OFFSETS_TOPIC};
use klamm_settings::{Layers, NodeSettings, Overrides};

use crate::shards::{Blueprint, Shards};

/// How many of one request's groups wait for their commits at a time.
const GROUPS_IN_FLIGHT: usize = 64;

pub struct Groups {
    pub shards: Shards<GroupShard>,
}

impl Groups {
    pub fn new(settings: &NodeSettings, host: &Host) -> Groups {
        let (groups, offsets, limits) = (&settings.groups, &settings.offsets, GroupConfig::default());
        let consumers = &settings.consumers;
        let named = |name: &&str| Assignor::ALL.into_iter().find(|assignor| assignor.name() == *name);
        let consumer = ConsumerConfig {
            session_timeout: Layers::of(&settings.fixed).group(&Overrides::new()).session_timeout,
            max_members: consumers.max_size.min(limits.consumer.max_members),
            assignors: consumers.assignors.iter().filter_map(named).collect(),
            upgrade: consumers.upgrade,
            downgrade: consumers.downgrade,
        };
        let config = GroupConfig {
            min_session_timeout: groups.min_session_timeout,
            max_session_timeout: groups.max_session_timeout,
            initial_rebalance_delay: groups.initial_rebalance_delay,
            offset_retention: offsets.retention,
            retention_check_interval: offsets.retention_check_interval,
            max_offset_metadata_bytes: offsets.max_metadata_bytes,
            max_members: groups.max_size.min(limits.max_members),
            consumer,
            ..limits
        };
        let random = host.random.clone();
        let blueprint = Blueprint {
            topic: OFFSETS_TOPIC,
            node: settings.node_id,
            host: host.clone(),
            commit_timeout: offsets.commit_timeout,
            load_chunk_bytes: offsets.load_buffer_bytes,
            blank: Box::new(move || GroupShard::new(config.clone(), random.fork())),
        };
        Groups { shards: Shards::new(blueprint) }
    }

    pub async fn ask(&self, group: &str, command: Command) -> Result<Reply, ErrorCode> {
        let too_large = match command {
            Command::Commit { .. } => ErrorCode::INVALID_COMMIT_OFFSET_SIZE,
            _ => ErrorCode::UNKNOWN_SERVER_ERROR,
        };
        let answer = self.shards.ask(group, command).await;
        answer.map_err(|error| if error == ErrorCode::MESSAGE_TOO_LARGE { too_large } else { error })
    }
}

/// Answers for each group of a request, in order. A group that is named again is skipped, or a
/// small request could ask for a huge response.
pub async fn for_each_group<T, F: Future>(
    mut groups: Vec<T>,
    id: fn(&T) -> &String,
    answer: impl Fn(T) -> F,
) -> Vec<F::Output> {
    let mut seen = BTreeSet::new();
    groups.retain(|group| seen.insert(id(group).clone()));
    futures::stream::iter(groups).map(answer).buffered(GROUPS_IN_FLIGHT).collect().await
}
