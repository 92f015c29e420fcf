//! Gathers what lag is made of: the offsets of the groups that this broker coordinates, and then, from
//! their leaders, the ends of those partitions. In that order, lag is never too low.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use klamm_coordinator::group::{Command, GroupCensus, Reply};
use klamm_host::DiskPool;
use klamm_metadata::Image;
use klamm_protocol::messages::list_offsets::{
    ListOffsetsRequest, ListOffsetsResponse, PartitionRequest, TopicRequest,
};
use klamm_protocol::{NodeId, Offset, PartitionId, PartitionIndex, Timestamp};
use tokio::time::timeout;
use tracing::debug;

use crate::broker::Broker;
use crate::network::{Budget, Peer};

/// For each of the two steps. A broker that hangs must not cost the others their scrapes.
const PATIENCE: Duration = Duration::from_secs(2);
/// A leader answers these without pause, on a thread that also serves clients.
const PARTITIONS_PER_REQUEST: usize = 1000;
const REPLY_BUDGET: usize = 1 << 20;
const LIST_OFFSETS_VERSION: i16 = 7;
const LATEST: Timestamp = Timestamp(-1);

pub(super) struct Survey {
    pub image: Arc<Image>,
    pub groups: Vec<GroupCensus>,
    /// Partitions of `__consumer_offsets` that are led here, and did not answer.
    pub unread_shards: usize,
    /// The high watermark of each partition that a group has committed to, if its leader told it.
    pub ends: BTreeMap<PartitionId, Offset>,
}

type Elsewhere = BTreeMap<NodeId, Vec<PartitionId>>;

/// Whatever takes time in proportion to the partitions runs on `thread`.
pub(super) async fn take(broker: &Arc<Broker>, thread: &DiskPool) -> Survey {
    let shards = broker.groups.shards.partitions().into_iter();
    let shards = join_all(shards.map(|shard| timeout(PATIENCE, groups_of(broker, shard)))).await;
    let shards: Vec<_> = shards.into_iter().map(|answer| answer.ok().flatten()).collect();
    let shared = Arc::clone(broker);
    let (mut survey, elsewhere) = thread.run(move || begin(&shared, shards)).await;
    let image = &survey.image;
    let answers = elsewhere.iter().map(|(leader, partitions)| async move {
        let answer = timeout(PATIENCE, ends_at(broker, image, *leader, partitions)).await;
        let answer = answer.unwrap_or_else(|late| Err(late.into()));
        answer
            .inspect_err(|error| debug!(%leader, %error, "cannot ask for ends of partitions"))
            .unwrap_or_default()
    });
    let answers = join_all(answers).await;
    let finish = move || {
        survey.ends.extend(answers.into_iter().flatten());
        survey
    };
    thread.run(finish).await
}

async fn groups_of(broker: &Broker, shard: PartitionIndex) -> Option<Vec<GroupCensus>> {
    let mut groups: Vec<GroupCensus> = Vec::new();
    loop {
        let after = groups.last().map(|group| Arc::clone(&group.id));
        let more = broker
            .groups
            .shards
            .ask_at(shard, Command::Census { after })
            .await
            .and_then(Reply::census)
            .ok()?;
        if more.is_empty() {
            return Some(groups);
        }
        groups.extend(more);
    }
}

/// Fills in the ends that this broker knows, and tells whom to ask for the others.
fn begin(broker: &Broker, shards: Vec<Option<Vec<GroupCensus>>>) -> (Survey, Elsewhere) {
    let unread_shards = shards.iter().filter(|groups| groups.is_none()).count();
    let groups: Vec<_> = shards.into_iter().flatten().flatten().collect();
    let mut wanted: Vec<_> = groups.iter().flat_map(|group| &group.offsets).map(|(id, _)| *id).collect();
    wanted.sort_unstable();
    wanted.dedup();
    let (image, mut ends, mut elsewhere) = (broker.image(), BTreeMap::new(), Elsewhere::new());
    for id in wanted {
        match image.partition(id).and_then(|partition| partition.leader) {
            Some(leader) if leader == broker.settings.node_id => {
                let status = broker.replicas.get(id).map(|replica| replica.status());
                ends.extend(status.filter(|status| status.leads).map(|status| (id, status.high_watermark)));
            }
            Some(leader) => elsewhere.entry(leader).or_default().push(id),
            None => {}
        }
    }
    (Survey { image, groups, unread_shards, ends }, elsewhere)
}

async fn ends_at(
    broker: &Broker,
    image: &Image,
    leader: NodeId,
    partitions: &[PartitionId],
) -> io::Result<Vec<(PartitionId, Offset)>> {
    let (mut peer, _) =
        Peer::connect(&broker.replicas.surroundings, leader, Arc::new(Budget::new(REPLY_BUDGET))).await?;
    let mut ends = Vec::with_capacity(partitions.len());
    for partitions in partitions.chunks(PARTITIONS_PER_REQUEST) {
        peer.send(LIST_OFFSETS_VERSION, &request_for(image, partitions)).await?;
        let response: ListOffsetsResponse = peer.receive(LIST_OFFSETS_VERSION).await?;
        for answers in response.topics {
            let Some(topic) = image.topic_named(&answers.name).map(|topic| topic.id) else { continue };
            let known = answers.partitions.iter().filter(|answer| !answer.error_code.is_error());
            ends.extend(
                known.map(|answer| (PartitionId { topic, index: answer.partition_index }, answer.offset)),
            );
        }
    }
    Ok(ends)
}

fn request_for(image: &Image, partitions: &[PartitionId]) -> ListOffsetsRequest {
    let latest = |id: &PartitionId| PartitionRequest {
        partition_index: id.index,
        timestamp: LATEST,
        ..Default::default()
    };
    let topics = partitions.chunk_by(|one, next| one.topic == next.topic).filter_map(|ids| {
        let name = image.topic(ids[0].topic)?.name.to_string();
        Some(TopicRequest { name, partitions: ids.iter().map(latest).collect() })
    });
    ListOffsetsRequest { replica_id: NodeId::NONE, topics: topics.collect(), ..Default::default() }
}
