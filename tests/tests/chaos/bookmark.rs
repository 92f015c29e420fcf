//! A client that commits ever higher offsets, and reads each back. It speaks the raw protocol, since
//! librdkafka hides its retries, and the checker must know which commits are in doubt.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use klamm_protocol::messages::find_coordinator::FindCoordinatorRequest;
use klamm_protocol::{NodeId, PartitionIndex, TopicId};
use klamm_tests::raw::{Connection, Partition, succeeded};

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
        let partition =
            Partition { topic: TOPIC.to_owned(), topic_id: TopicId::ZERO, index: PartitionIndex(0) };
        while self.shared.is_reading() {
            let read = coordinator.committed(&self.group, &partition)?.0;
            self.offset += 1;
            let outcome = coordinator.commit(&self.group, &partition, self.offset);
            self.shared.history().bookmarks[self.index].extend(match outcome {
                Ok(()) => vec![Step::Read(read), Step::Committed(self.offset)],
                Err(_) => vec![Step::InDoubt(self.offset)],
            });
            outcome?;
            sleep(PACE);
        }
        Ok(())
    }
}
