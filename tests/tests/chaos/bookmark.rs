//! A client that commits ever higher offsets, and reads each back. It speaks the raw protocol, since
//! librdkafka hides its retries, and the checker must know which commits are in doubt.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use klamm_protocol::messages::find_coordinator::FindCoordinatorRequest;
use klamm_protocol::messages::offset_commit::{self, OffsetCommitRequest};
use klamm_protocol::messages::offset_fetch::{self, OffsetFetchRequest};
use klamm_protocol::{NodeId, Offset, PartitionIndex};
use klamm_tests::raw::{Connection, only, succeeded};

use crate::TOPIC;
use crate::clients::Shared;
use crate::history::Step;
use crate::nodes::{ALL, client_address};

const PACE: Duration = Duration::from_millis(100);

pub fn keep(index: usize, shared: &Shared) {
    let mut bookmark = Bookmark { index, group: format!("bookmark-{index}"), offset: 0, shared };
    for guide in ALL.into_iter().cycle().take_while(|_| shared.is_reading()) {
        // Faults break it off all the time. One that never mends fails the wait for progress.
        _ = bookmark.advance_at_coordinator(guide);
        sleep(PACE);
    }
}

struct Bookmark<'a> {
    index: usize,
    group: String,
    offset: i64,
    shared: &'a Shared,
}

impl Bookmark<'_> {
    fn advance_at_coordinator(&mut self, guide: NodeId) -> Result<()> {
        let request = FindCoordinatorRequest { key: self.group.clone(), ..Default::default() };
        let found = Connection::open(client_address(guide))?.call(3, &request)?;
        succeeded(found.error_code)?;
        let mut coordinator = Connection::open(client_address(found.node_id))?;
        while self.shared.is_reading() {
            let read = self.read(&mut coordinator)?;
            self.offset += 1;
            let outcome = self.commit(&mut coordinator);
            self.shared.history().bookmarks[self.index].extend(match outcome {
                Ok(()) => vec![Step::Read(read), Step::Committed(self.offset)],
                Err(_) => vec![Step::InDoubt(self.offset)],
            });
            outcome?;
            sleep(PACE);
        }
        Ok(())
    }

    fn read(&self, coordinator: &mut Connection) -> Result<i64> {
        let topic = offset_fetch::TopicRequest {
            name: TOPIC.to_owned(),
            partition_indexes: vec![PartitionIndex(0)],
            ..Default::default()
        };
        let request = OffsetFetchRequest {
            group_id: self.group.clone(),
            topics: Some(vec![topic]),
            ..Default::default()
        };
        let response = coordinator.call(7, &request)?;
        succeeded(response.error_code)?;
        let answer = only(only(response.topics)?.partitions)?;
        succeeded(answer.error_code)?;
        Ok(answer.committed_offset.0)
    }

    fn commit(&self, coordinator: &mut Connection) -> Result<()> {
        let partition = offset_commit::PartitionRequest {
            partition_index: PartitionIndex(0),
            committed_offset: Offset(self.offset),
            ..Default::default()
        };
        let topic = offset_commit::TopicRequest {
            name: TOPIC.to_owned(),
            partitions: vec![partition],
            ..Default::default()
        };
        let request =
            OffsetCommitRequest { group_id: self.group.clone(), topics: vec![topic], ..Default::default() };
        succeeded(only(only(coordinator.call(8, &request)?.topics)?.partitions)?.error_code)
    }
}
