use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::messages::describe_log_dirs::{
    DescribeLogDirsRequest, DescribeLogDirsResponse, LogDir, PartitionResponse, TopicResponse,
};

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: DescribeLogDirsRequest) -> DescribeLogDirsResponse {
    let wanted: Option<BTreeSet<_>> = request.topics.as_ref().map(|topics| {
        topics
            .iter()
            .flat_map(|asked| asked.partitions.iter().map(|index| (asked.topic.as_str(), *index)))
            .collect()
    });
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for partition in cx.broker.replicas.all() {
        if wanted.as_ref().is_none_or(|wanted| wanted.contains(&(&*partition.topic, partition.id.index))) {
            let partition_size = signed(partition.status().bytes);
            let described = PartitionResponse {
                partition_index: partition.id.index,
                partition_size,
                ..Default::default()
            };
            topics.entry(partition.topic.clone()).or_default().push(described);
        }
    }
    let (disk, path) = (cx.broker.host.disk.clone(), cx.broker.settings.log_dir.clone());
    let log_dir = std::path::absolute(&path).as_ref().unwrap_or(&path).display().to_string();
    let space = cx.broker.host.pool.run(move || disk.space(&path)).await.ok();
    let described = LogDir {
        log_dir,
        topics: topics
            .into_iter()
            .map(|(name, partitions)| TopicResponse { name: name.to_string(), partitions })
            .collect(),
        total_bytes: space.map_or(-1, |space| signed(space.total)),
        usable_bytes: space.map_or(-1, |space| signed(space.free)),
        ..LogDir::default()
    };
    DescribeLogDirsResponse { results: vec![described], ..Default::default() }
}

fn signed(bytes: u64) -> i64 {
    bytes.try_into().unwrap_or(i64::MAX)
}
