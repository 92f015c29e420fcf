//! A client of the consumer protocol.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_protocol::PartitionId;
use klamm_protocol::messages::consumer_group_describe::DescribedGroup;
use klamm_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};

use super::*;
use crate::group::{Beat, Timing, Visible};

pub const TIMING: Timing = Timing {
    session_timeout: Duration::from_secs(SESSION),
    heartbeat_interval: Duration::from_secs(5),
    assignment_interval: Duration::ZERO,
};

#[derive(Clone)]
pub struct Reader {
    /// What it says in full. The member epoch is kept up to date.
    pub request: ConsumerGroupHeartbeatRequest,
    pub timing: Timing,
    pub visible: Option<Visible>,
    /// What it was last told to read.
    pub told: BTreeSet<PartitionId>,
    /// Grows as soon as it is told, and shrinks only with `let_go`.
    pub reading: BTreeSet<PartitionId>,
}

impl Reader {
    pub fn of(id: &str, topics: &[&str]) -> Reader {
        let request = ConsumerGroupHeartbeatRequest {
            group_id: GROUP.to_owned(),
            member_id: id.to_owned(),
            rebalance_timeout_ms: REBALANCE as i32 * 1000,
            subscribed_topic_names: Some(topics.iter().map(|topic| topic.to_string()).collect()),
            ..Default::default()
        };
        Reader { request, timing: TIMING, visible: None, told: BTreeSet::new(), reading: BTreeSet::new() }
    }

    pub fn matching(id: &str, pattern: &str) -> Reader {
        Reader::of(id, &[]).with(|it| it.subscribed_topic_regex = Some(pattern.to_owned()))
    }

    pub fn with(mut self, change: impl FnOnce(&mut ConsumerGroupHeartbeatRequest)) -> Reader {
        change(&mut self.request);
        self
    }

    pub fn instance(self, name: &str) -> Reader {
        self.with(|it| it.instance_id = Some(name.to_owned()))
    }

    pub fn at(&self, epoch: i32) -> Reader {
        self.clone().with(|it| it.member_epoch = Generation(epoch))
    }

    pub fn epoch(&self) -> i32 {
        self.request.member_epoch.0
    }

    pub fn who(&self) -> Who {
        Who { id: self.request.member_id.clone(), instance: None, generation: self.epoch() }
    }

    pub fn let_go(&mut self) {
        self.reading.clone_from(&self.told);
    }

    pub fn full(&self) -> ConsumerGroupHeartbeatRequest {
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        self.reading.iter().for_each(|it| topics.entry(it.topic).or_default().push(it.index));
        let owned = topics.into_iter().map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
        ConsumerGroupHeartbeatRequest { topic_partitions: Some(owned.collect()), ..self.request.clone() }
    }

    /// Says only who it is.
    pub fn brief(&self) -> ConsumerGroupHeartbeatRequest {
        let ConsumerGroupHeartbeatRequest { group_id, member_id, member_epoch, instance_id, .. } =
            self.request.clone();
        ConsumerGroupHeartbeatRequest { group_id, member_id, member_epoch, instance_id, ..Default::default() }
    }

    pub fn learn(&mut self, response: &ConsumerGroupHeartbeatResponse) -> E {
        if !response.error_code.is_error() {
            self.request.member_epoch = response.member_epoch;
        }
        if let Some(assignment) = &response.assignment {
            let topics = assignment.topic_partitions.iter();
            let each = topics
                .flat_map(|it| it.partitions.iter().map(|&index| PartitionId { topic: it.topic_id, index }));
            self.told = each.collect();
            self.reading.extend(&self.told);
        }
        response.error_code
    }
}

impl Rig {
    pub fn call(
        &mut self,
        reader: &Reader,
        request: ConsumerGroupHeartbeatRequest,
    ) -> ConsumerGroupHeartbeatResponse {
        let (timing, visible) = (reader.timing, reader.visible.clone());
        let beat = Beat { request, version: 1, client: Client::default(), timing, visible };
        let answer = self.ask(Command::ConsumerHeartbeat(Box::new(beat))).and_then(Reply::consumer_heartbeat);
        answer
            .unwrap_or_else(|error_code| ConsumerGroupHeartbeatResponse { error_code, ..Default::default() })
    }

    pub fn beat(&mut self, reader: &mut Reader) -> E {
        reader.learn(&self.call(reader, reader.full()))
    }

    /// Heartbeats, and returns the epoch and the partitions that the member has been told.
    #[track_caller]
    pub fn news(&mut self, reader: &mut Reader) -> String {
        assert_eq!(self.beat(reader), E::NONE);
        format!("{}: {}", reader.epoch(), self.show(&reader.told))
    }

    /// As in `o0 o1 r0`, with the first letter of each topic.
    pub fn show(&self, partitions: &BTreeSet<PartitionId>) -> String {
        let name = |it: &PartitionId| self.topics.by_id(it.topic).map_or("?", |topic| &topic.name[..1]);
        Vec::from_iter(partitions.iter().map(|it| format!("{}{}", name(it), it.index))).join(" ")
    }

    /// Lets these members join or go on, until the group is stable.
    #[track_caller]
    pub fn enrol<const N: usize>(&mut self, mut readers: [Reader; N]) -> [Reader; N] {
        for _ in 0..4 {
            for reader in &mut readers {
                assert_eq!(self.beat(reader), E::NONE);
                reader.let_go();
            }
        }
        assert_eq!(self.consumers().unwrap().group_state, "Stable");
        readers
    }

    pub fn consumers(&mut self) -> Option<DescribedGroup> {
        self.ask(Command::DescribeConsumer(GROUP.to_owned())).and_then(Reply::consumer_described).ok()
    }

    /// The state, and the ids of the members.
    pub fn roll_call(&mut self) -> String {
        let Some(group) = self.consumers() else { return "none".to_owned() };
        let ids = group.members.iter().map(|member| member.member_id.as_str());
        Vec::from_iter([group.group_state.as_str()].into_iter().chain(ids)).join(" ")
    }
}
