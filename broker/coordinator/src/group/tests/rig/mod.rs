//! A shard with a log, a clock and topics that a script controls.

mod catalog;
mod reader;
mod veteran;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes};
use klamm_protocol::ProducerId;
use klamm_protocol::messages::describe_groups::DescribedGroup;
use klamm_protocol::messages::heartbeat::HeartbeatRequest;
use klamm_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse, Protocol};
use klamm_protocol::messages::leave_group::{LeaveGroupRequest, MemberRequest};
use klamm_protocol::messages::offset_commit::{self, OffsetCommitRequest};
use klamm_protocol::messages::offset_fetch::{self, GroupRequest};
use klamm_protocol::messages::sync_group::{Assignment, SyncGroupRequest};
use klamm_protocol::record::Outcome;
pub use klamm_protocol::{ErrorCode as E, Generation, Offset, PartitionIndex, Timestamp, TopicId};
use rand::SeedableRng;
use rand::rngs::StdRng;

pub use crate::group::{Client, Command, GroupConfig, GroupShard, Record, Reply};
pub use crate::{Context, Coordinator, Effects, Now, Origin, Stored, Ticket, Topics};
use catalog::Catalog;
pub use reader::Reader;
pub use veteran::{Veteran, assignment_of};

pub const GROUP: &str = "g";
pub const SESSION: u64 = 45;
pub const REBALANCE: u64 = 60;
pub const DAY: u64 = 24 * 60 * 60;

/// Who a request claims to be.
#[derive(Clone, Debug, Default)]
pub struct Who {
    pub id: String,
    pub instance: Option<String>,
    pub generation: i32,
}

impl Who {
    pub fn nobody() -> Who {
        Who { generation: -1, ..Who::default() }
    }

    pub fn instance(name: &str) -> Who {
        Who { instance: Some(name.to_owned()), ..Who::nobody() }
    }

    pub fn at(&self, generation: i32) -> Who {
        Who { generation, ..self.clone() }
    }

    pub fn told(&self, joined: &JoinGroupResponse) -> Who {
        Who { id: joined.member_id.clone(), generation: joined.generation_id.0, ..self.clone() }
    }

    pub fn join(&self) -> JoinGroupRequest {
        self.join_with(&["range"])
    }

    pub fn join_with(&self, protocols: &[&str]) -> JoinGroupRequest {
        let protocol = |name: &&str| Protocol { name: (*name).to_owned(), metadata: subscription("orders") };
        JoinGroupRequest {
            group_id: GROUP.to_owned(),
            session_timeout_ms: SESSION as i32 * 1000,
            rebalance_timeout_ms: REBALANCE as i32 * 1000,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            protocol_type: "consumer".to_owned(),
            protocols: protocols.iter().map(protocol).collect(),
            reason: None,
        }
    }

    /// Gives each of `members` its own id as its assignment.
    pub fn sync(&self, members: &[Who]) -> SyncGroupRequest {
        let assign = |who: &Who| Assignment { member_id: who.id.clone(), assignment: who.id.clone().into() };
        SyncGroupRequest {
            group_id: GROUP.to_owned(),
            generation_id: Generation(self.generation),
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            assignments: members.iter().map(assign).collect(),
            ..SyncGroupRequest::default()
        }
    }

    pub fn commit(&self, topic: &str, partition: i32, offset: i64) -> OffsetCommitRequest {
        let partition = offset_commit::PartitionRequest {
            partition_index: PartitionIndex(partition),
            committed_offset: Offset(offset),
            ..Default::default()
        };
        OffsetCommitRequest {
            group_id: GROUP.to_owned(),
            generation_id_or_member_epoch: Generation(self.generation),
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            topics: vec![offset_commit::TopicRequest {
                name: topic.to_owned(),
                partitions: vec![partition],
                ..Default::default()
            }],
            ..Default::default()
        }
    }
}

pub fn subscription(topic: &str) -> Bytes {
    let mut bytes = vec![0, 0, 0, 0, 0, 1];
    bytes.put_i16(topic.len() as i16);
    bytes.put_slice(topic.as_bytes());
    bytes.put_i32(-1);
    bytes.into()
}

pub struct Rig {
    pub shard: GroupShard,
    pub log: Vec<(Bytes, Option<Bytes>)>,
    origins: Vec<Origin>,
    /// Each with the number of records before it.
    pub markers: Vec<(usize, ProducerId, Outcome)>,
    /// The one that decisions are written into.
    pub transaction: Option<ProducerId>,
    pub log_refuses: bool,
    /// How many of a divisible decision's records a refusing log still takes.
    pub log_takes: usize,
    pub now: Now,
    pub topics: Catalog,
    /// How many times the shard's timer has fired.
    pub wakes: usize,
    waiting: BTreeSet<Ticket>,
    replies: BTreeMap<Ticket, Result<Reply, E>>,
    counter: u64,
}

impl Rig {
    pub fn new() -> Rig {
        Rig::with(GroupConfig::default())
    }

    pub fn with(config: GroupConfig) -> Rig {
        let mut rig = Rig {
            shard: GroupShard::new(config, StdRng::seed_from_u64(0)),
            log: Vec::new(),
            origins: Vec::new(),
            markers: Vec::new(),
            transaction: None,
            log_refuses: false,
            log_takes: 0,
            now: Now { instant: Instant::now(), wall: Timestamp(1_700_000_000_000) },
            topics: Catalog::default(),
            wakes: 0,
            waiting: BTreeSet::new(),
            replies: BTreeMap::new(),
            counter: 0,
        };
        rig.create_topic("orders");
        rig.create_topic("refunds");
        rig
    }

    /// A stable group at generation 1 whose leader comes first.
    pub fn stable<const N: usize>(members: [Who; N]) -> (Rig, [Who; N]) {
        let mut rig = Rig::new();
        let members = rig.gather(members);
        rig.settle(&members);
        (rig, members)
    }

    pub fn pair() -> (Rig, [Who; 2]) {
        Rig::stable([Who::nobody(), Who::nobody()])
    }

    pub fn gather<const N: usize>(&mut self, members: [Who; N]) -> [Who; N] {
        let joins = members.map(|who| (self.join(who.join()), who));
        while self.is_waiting(joins[0].0) {
            self.pass(3);
        }
        joins.map(|(ticket, who)| who.told(&self.joined(ticket)))
    }

    pub fn settle(&mut self, members: &[Who]) {
        for who in members {
            assert_eq!(self.ask(Command::Sync(who.sync(members))).map(assignment), Ok(who.id.clone().into()));
        }
    }

    pub fn create_topic(&mut self, name: &str) -> TopicId {
        let id = self.topics.create(name);
        self.shard.on_topics_changed(Context { now: self.now, topics: &self.topics });
        id
    }

    pub fn delete_topic(&mut self, name: &str) {
        self.topics.delete(name);
        self.shard.on_topics_changed(Context { now: self.now, topics: &self.topics });
    }

    pub fn fail_over(&mut self) {
        self.counter += 1;
        self.shard = self.replay(false);
        self.shard.activate(self.now);
        self.waiting.clear();
    }

    /// Compaction here knows nothing of transactions.
    pub fn replay(&self, compacted: bool) -> GroupShard {
        let mut shard = GroupShard::new(self.shard.config.clone(), StdRng::seed_from_u64(self.counter));
        let last: BTreeMap<_, _> = self.log.iter().enumerate().map(|(at, (key, _))| (key, at)).collect();
        for (at, ((key, value), origin)) in self.log.iter().zip(&self.origins).enumerate() {
            if !compacted || value.is_some() && last[key] == at {
                shard.apply(Record::decode(key, value.as_deref()).unwrap(), *origin);
            }
            for (_, producer, outcome) in self.markers.iter().filter(|(after, ..)| *after == at + 1) {
                shard.apply_marker(*producer, *outcome);
            }
        }
        shard
    }

    /// The keys that compaction would leave.
    pub fn live_keys(&self) -> usize {
        self.log.iter().cloned().collect::<BTreeMap<_, _>>().values().flatten().count()
    }

    fn carry_out(&mut self, mut effects: Effects<GroupShard>) {
        let part = if effects.divisible { self.log_takes } else { 0 };
        let taken = if self.log_refuses { part.min(effects.records.len()) } else { effects.records.len() };
        for record in effects.records.drain(..taken) {
            let origin = Origin { offset: Offset(self.log.len() as i64), transaction: self.transaction };
            self.log.push(record.encode().unwrap());
            self.origins.push(origin);
            self.shard.apply(record, origin);
        }
        if !effects.records.is_empty() {
            let abandoned = self.shard.on_refused(&effects.records, self.now);
            let failed = effects.replies.iter().map(|(ticket, _)| *ticket).chain(abandoned);
            effects.replies = failed.map(|ticket| (ticket, Err(E::COORDINATOR_NOT_AVAILABLE))).collect();
        }
        for (ticket, reply) in effects.replies {
            assert!(self.waiting.remove(&ticket), "{ticket:?} was answered twice");
            self.replies.insert(ticket, reply);
        }
        let parked: BTreeSet<_> =
            self.shard.groups.values().flat_map(|group| group.classic.parked()).collect();
        assert_eq!(parked, self.waiting, "a request was dropped without a reply");
    }

    /// Moves the clock from deadline to deadline, as the driver would sleep.
    pub fn pass(&mut self, seconds: u64) {
        let end = self.now.instant + Duration::from_secs(seconds);
        loop {
            let due = self.shard.next_deadline().filter(|deadline| *deadline <= end);
            let step = due.unwrap_or(end).saturating_duration_since(self.now.instant);
            self.now = Now { instant: self.now.instant + step, wall: self.now.wall + step };
            if due.is_none() {
                return;
            }
            self.wakes += 1;
            let effects = self.shard.on_deadline(Context { now: self.now, topics: &self.topics });
            self.carry_out(effects);
        }
    }

    /// Passes time while these members heartbeat.
    pub fn pass_with(&mut self, seconds: u64, members: &[&Who]) {
        for _ in 0..seconds {
            for who in members {
                assert!([E::NONE, E::REBALANCE_IN_PROGRESS].contains(&self.heartbeat(who)));
            }
            self.pass(1);
        }
    }

    pub fn send(&mut self, command: Command) -> Ticket {
        self.counter += 1;
        let ticket = Ticket(self.counter);
        self.waiting.insert(ticket);
        let effects = self.shard.decide(ticket, command, Context { now: self.now, topics: &self.topics });
        self.carry_out(effects);
        ticket
    }

    pub fn is_waiting(&self, ticket: Ticket) -> bool {
        self.waiting.contains(&ticket)
    }

    #[track_caller]
    pub fn reply(&mut self, ticket: Ticket) -> Result<Reply, E> {
        self.replies.remove(&ticket).expect("the request is still waiting")
    }

    #[track_caller]
    pub fn ask(&mut self, command: Command) -> Result<Reply, E> {
        let ticket = self.send(command);
        self.reply(ticket)
    }

    /// At a version that needs no second round for the member id.
    pub fn join(&mut self, request: JoinGroupRequest) -> Ticket {
        let version = if request.group_instance_id.is_some() { 9 } else { 3 };
        self.join_at(version, request)
    }

    pub fn join_at(&mut self, version: i16, request: JoinGroupRequest) -> Ticket {
        let client = Client { id: "app".to_owned(), host: "/10.0.0.7".to_owned() };
        self.send(Command::Join { request, version, client })
    }

    #[track_caller]
    pub fn join_now(&mut self, version: i16, request: JoinGroupRequest) -> JoinGroupResponse {
        let ticket = self.join_at(version, request);
        self.joined(ticket)
    }

    #[track_caller]
    pub fn join_error(&mut self, request: JoinGroupRequest) -> E {
        let ticket = self.join(request);
        self.reply(ticket).and_then(Reply::joined).map_or_else(|error| error, |it| it.error_code)
    }

    #[track_caller]
    pub fn joined(&mut self, ticket: Ticket) -> JoinGroupResponse {
        match self.reply(ticket) {
            Ok(Reply::Joined(response)) => response,
            other => panic!("{other:?}"),
        }
    }

    pub fn heartbeat(&mut self, who: &Who) -> E {
        let request = HeartbeatRequest {
            group_id: GROUP.to_owned(),
            generation_id: Generation(who.generation),
            member_id: who.id.clone(),
            group_instance_id: who.instance.clone(),
        };
        self.ask(Command::Heartbeat(request)).err().unwrap_or(E::NONE)
    }

    pub fn leave(&mut self, who: &Who) -> E {
        let member = MemberRequest {
            member_id: who.id.clone(),
            group_instance_id: who.instance.clone(),
            reason: None,
        };
        let request =
            LeaveGroupRequest { group_id: GROUP.to_owned(), members: vec![member], ..Default::default() };
        self.code(Command::Leave(Arc::new(request)))
    }

    pub fn commit(&mut self, request: OffsetCommitRequest) -> E {
        self.commit_at(8, request)
    }

    pub fn commit_at(&mut self, version: i16, request: OffsetCommitRequest) -> E {
        self.code(Command::Commit { request: Arc::new(request), version })
    }

    /// The outcome for a command about one member or partition.
    pub fn code(&mut self, command: Command) -> E {
        match self.ask(command) {
            Ok(Reply::Each(codes)) if codes.len() == 1 => codes[0],
            Err(error) => error,
            other => panic!("{other:?}"),
        }
    }

    pub fn fetch(
        &mut self,
        version: i16,
        topics: Option<Vec<offset_fetch::TopicRequest>>,
    ) -> Vec<offset_fetch::TopicResponse> {
        let request = Arc::new(GroupRequest { group_id: GROUP.to_owned(), topics, ..Default::default() });
        match self.ask(Command::FetchOffsets { request, version, require_stable: false }) {
            Ok(Reply::Offsets(topics)) => topics,
            other => panic!("{other:?}"),
        }
    }

    pub fn position(&mut self, topic: &str, partition: i32) -> offset_fetch::PartitionResponse {
        let partition_indexes = vec![PartitionIndex(partition)];
        let wanted =
            offset_fetch::TopicRequest { name: topic.to_owned(), partition_indexes, ..Default::default() };
        self.fetch(9, Some(vec![wanted])).remove(0).partitions.remove(0)
    }

    pub fn offset(&mut self, topic: &str, partition: i32) -> i64 {
        self.position(topic, partition).committed_offset.0
    }

    pub fn describe(&mut self) -> Option<DescribedGroup> {
        match self.ask(Command::Describe(GROUP.to_owned())) {
            Ok(Reply::Described(group)) => Some(group),
            Err(E::GROUP_ID_NOT_FOUND) => None,
            other => panic!("{other:?}"),
        }
    }

    /// The state and the number of members.
    pub fn state(&mut self) -> String {
        self.describe()
            .map_or("Dead".to_owned(), |group| format!("{} {}", group.group_state, group.members.len()))
    }
}

pub fn assignment(reply: Reply) -> Bytes {
    match reply {
        Reply::Synced(response) => response.assignment,
        other => panic!("{other:?}"),
    }
}
