//! A consumer that reads from the leader or a follower, reads again, and watches the end offset.
//! With `read_committed`, that is the last stable offset.

use std::convert::Infallible;

use klamm_protocol::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use klamm_protocol::messages::list_offsets::{ListOffsetsRequest, PartitionRequest, TopicRequest};
use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset, Timestamp};
use rand::RngExt;

use super::connection::Connection;
use super::{Client, PARTITION};
use crate::checks::{Entry, records_in};
use crate::shape::pick;

const LATEST: Timestamp = Timestamp(-1);

#[derive(Default)]
struct Progress {
    read_committed: bool,
    /// Like Kafka's own consumer, it never goes back to an older leadership.
    epoch: LeaderEpoch,
    position: Offset,
    end: Offset,
}

impl Client {
    pub(super) async fn consume(mut self, read_committed: bool) {
        let mut progress = Progress { read_committed, ..Progress::default() };
        loop {
            self.consume_from_one_broker(&mut progress).await;
            self.rest(20..300).await;
        }
    }

    async fn consume_from_one_broker(&mut self, progress: &mut Progress) -> Option<Infallible> {
        let partition = self.look_up().await.filter(|partition| partition.leader_epoch >= progress.epoch)?;
        progress.epoch = partition.leader_epoch;
        let node = match self.random.random_ratio(1, 4) {
            true => pick(&mut self.random, &partition.replica_nodes),
            false => partition.leader_id,
        };
        let mut connection = self.connect(node).await?;
        if self.random.random_ratio(1, 4) {
            progress.position = Offset(self.random.random_range(0..=progress.position.0));
        }
        loop {
            if node == partition.leader_id && self.random.random() {
                self.check_end(&mut connection, progress).await?;
            }
            self.fetch(&mut connection, progress).await?;
            self.rest(1..500).await;
        }
    }

    async fn fetch(&mut self, connection: &mut Connection, progress: &mut Progress) -> Option<()> {
        let from = progress.position;
        let partitions = vec![FetchPartition {
            partition: PARTITION,
            current_leader_epoch: progress.epoch,
            fetch_offset: from,
            partition_max_bytes: 1 << 14,
            ..FetchPartition::default()
        }];
        let request = FetchRequest {
            max_wait_ms: 500,
            min_bytes: 1,
            isolation_level: progress.read_committed.into(),
            topics: vec![FetchTopic { topic: self.topic.clone(), partitions, ..FetchTopic::default() }],
            ..FetchRequest::default()
        };
        let answer = connection.call(12, &request).await?.responses.pop()?.partitions.pop()?;
        let entries = self.account(|account| {
            if answer.error_code == ErrorCode::OFFSET_OUT_OF_RANGE {
                account.report_loss(format!("a consumer's position, {from}, is out of range"));
                progress.position = Offset(0);
            }
            let records = records_in(&answer.records.clone().into_bytes());
            let records =
                records.map_err(|error| account.report(format!("a fetch is damaged: {error}"))).ok()?;
            for &Entry { offset, id, .. } in records.iter().filter(|entry| entry.offset >= from) {
                if offset != progress.position {
                    account.report(format!("a consumer got offset {offset} for {}", progress.position));
                }
                account.commit(offset, id);
                progress.position = offset.next();
            }
            (answer.error_code == ErrorCode::NONE).then_some(records)
        })?;
        if progress.read_committed {
            self.ledger.lock().read_committed(self.account, &answer, from, &entries);
        }
        Some(())
    }

    async fn check_end(&mut self, connection: &mut Connection, progress: &mut Progress) -> Option<()> {
        let wanted = PartitionRequest {
            partition_index: PARTITION,
            current_leader_epoch: progress.epoch,
            timestamp: LATEST,
        };
        let request = ListOffsetsRequest {
            replica_id: NodeId::NONE,
            isolation_level: progress.read_committed.into(),
            topics: vec![TopicRequest { name: self.topic.clone(), partitions: vec![wanted] }],
            ..ListOffsetsRequest::default()
        };
        let answer = connection.call(7, &request).await?.topics.pop()?.partitions.pop()?;
        if answer.error_code == ErrorCode::NONE {
            let (known, end) = (progress.end.max(progress.position), answer.offset);
            if end < known {
                self.account(|account| {
                    account.report_loss(format!("the end went back from {known} to {end}"))
                });
            }
            progress.end = end;
        }
        Some(())
    }
}
