//! A driver in miniature, with a log in memory and a clock that tests move.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, Offset, PartitionIndex, ProducerEpoch, ProducerId, Timestamp, TopicId};

use crate::transaction::{
    Command, Ending, Partitions, Producer, Record, Reply, Step, TransactionConfig, TransactionShard,
    TransactionVersion,
};
use crate::{Context, Coordinator, Effects, Now, Origin, Stored, Ticket, Topic, Topics};

pub const ID: &str = "app";
pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const FIRST_ID: i64 = 1000;
pub const LAST_EPOCH: i16 = i16::MAX - 1;

pub type Answer = Result<Reply, ErrorCode>;

pub fn producer(id: i64, epoch: i16) -> Producer {
    Producer { id: ProducerId(id), epoch: ProducerEpoch(epoch) }
}

/// The first producer that a rig hands out, at that epoch.
pub fn at(epoch: i16) -> Producer {
    producer(FIRST_ID, epoch)
}

pub fn partitions(indexes: &[i32]) -> Partitions {
    indexes.iter().map(|index| ("orders", PartitionIndex(*index))).collect()
}

pub fn init(producer: Option<Producer>) -> Step {
    Step::Init { timeout: TIMEOUT, producer }
}

pub fn add(producer: Producer, indexes: &[i32]) -> Step {
    Step::Add { producer, partitions: partitions(indexes), version: TransactionVersion::SharedEpoch }
}

pub fn verify(producer: Producer, indexes: &[i32]) -> Step {
    Step::Verify { producer, partitions: partitions(indexes) }
}

pub fn end_v4(producer: Producer, outcome: Outcome) -> Step {
    Step::End { producer, outcome, version: TransactionVersion::SharedEpoch }
}

pub fn end_v5(producer: Producer, outcome: Outcome) -> Step {
    Step::End { producer, outcome, version: TransactionVersion::OwnEpoch }
}

pub fn granted(producer: Producer) -> Option<Answer> {
    Some(Ok(Reply::Granted(producer)))
}

pub fn missing(indexes: &[i32]) -> Option<Answer> {
    Some(Ok(Reply::Missing(partitions(indexes))))
}

pub fn refused(error: ErrorCode) -> Option<Answer> {
    Some(Err(error))
}

struct NoTopics;

impl Topics for NoTopics {
    fn by_name(&self, _: &str) -> Option<Topic<'_>> {
        None
    }

    fn by_id(&self, _: TopicId) -> Option<Topic<'_>> {
        None
    }

    fn names_after(&self, _: &str) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(std::iter::empty())
    }

    fn version(&self) -> u64 {
        0
    }
}

pub struct Rig {
    config: TransactionConfig,
    shard: TransactionShard,
    pub now: Now,
    pub log: Vec<(Bytes, Option<Bytes>)>,
    pub log_refuses: bool,
    replies: BTreeMap<Ticket, Answer>,
    tickets: u64,
    next_id: ProducerId,
}

impl Rig {
    pub fn new() -> Rig {
        Rig::with(TransactionConfig::default())
    }

    pub fn with(config: TransactionConfig) -> Rig {
        let mut rig = Rig {
            shard: TransactionShard::new(config.clone()),
            config,
            now: Now { instant: Instant::now(), wall: Timestamp(1_700_000_000_000) },
            log: Vec::new(),
            log_refuses: false,
            replies: BTreeMap::new(),
            tickets: 0,
            next_id: ProducerId(FIRST_ID),
        };
        rig.fail_over();
        rig
    }

    /// Its producer is `at(epoch)`, and has nothing open.
    pub fn at_epoch(epoch: i16) -> Rig {
        let mut rig = Rig::new();
        rig.ask(init(None));
        let mut record = rig.last_record();
        record.value.as_mut().unwrap().producer = at(epoch);
        rig.log.push(record.encode().unwrap());
        rig.fail_over();
        rig
    }

    pub fn changes(&self) -> usize {
        self.log.iter().filter(|(_, value)| value.is_some()).count()
    }

    pub fn last_record(&self) -> Record {
        let (key, value) = self.log.last().unwrap();
        Record::decode(key, value.as_deref()).unwrap()
    }

    pub fn fail_over(&mut self) {
        self.shard = TransactionShard::new(self.config.clone());
        for (offset, (key, value)) in (0..).zip(&self.log) {
            let origin = Origin { offset: Offset(offset), transaction: None };
            self.shard.apply(Record::decode(key, value.as_deref()).unwrap(), origin);
        }
        self.shard.activate(self.now);
        self.pass(Duration::ZERO);
    }

    pub fn pass(&mut self, span: Duration) {
        self.now = Now { instant: self.now.instant + span, wall: self.now.wall + span };
        while self.shard.next_deadline().is_some_and(|deadline| deadline <= self.now.instant) {
            let effects = self.shard.on_deadline(Context { now: self.now, topics: &NoTopics });
            self.carry_out(effects);
        }
    }

    fn carry_out(&mut self, Effects { records, mut replies, .. }: Effects<TransactionShard>) {
        if self.log_refuses && !records.is_empty() {
            let failed =
                replies.iter().map(|(ticket, _)| *ticket).chain(self.shard.on_refused(&records, self.now));
            replies = failed.map(|ticket| (ticket, Err(ErrorCode::COORDINATOR_NOT_AVAILABLE))).collect();
        } else {
            for record in records {
                let origin = Origin { offset: Offset(self.log.len() as i64), transaction: None };
                self.log.push(record.encode().unwrap());
                assert_eq!(self.last_record(), record, "the log must hold all that memory does");
                self.shard.apply(record, origin);
            }
        }
        for (ticket, reply) in replies {
            assert!(self.replies.insert(ticket, reply).is_none(), "a ticket was answered twice");
        }
    }

    pub fn send(&mut self, command: Command) -> Ticket {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        let effects = self.shard.decide(ticket, command, Context { now: self.now, topics: &NoTopics });
        self.carry_out(effects);
        self.pass(Duration::ZERO);
        ticket
    }

    /// `None` while it waits.
    pub fn reply(&mut self, ticket: Ticket) -> Option<Answer> {
        self.replies.remove(&ticket)
    }

    pub fn command(&mut self, command: Command) -> Option<Answer> {
        let ticket = self.send(command);
        self.reply(ticket)
    }

    /// Gives a spare producer id if one is asked for at once.
    pub fn begin_as(&mut self, id: &str, step: Step) -> Ticket {
        let ticket = self.send(Command::Step { id: id.into(), step: step.clone(), spare: None });
        if self.replies.get(&ticket) != Some(&Ok(Reply::NeedsProducerId)) {
            return ticket;
        }
        let spare = Some(self.next_id);
        self.next_id = self.next_id.next();
        self.send(Command::Step { id: id.into(), step, spare })
    }

    pub fn ask_as(&mut self, id: &str, step: Step) -> Option<Answer> {
        let ticket = self.begin_as(id, step);
        self.reply(ticket)
    }

    pub fn begin(&mut self, step: Step) -> Ticket {
        self.begin_as(ID, step)
    }

    pub fn ask(&mut self, step: Step) -> Option<Answer> {
        self.ask_as(ID, step)
    }

    pub fn endings(&mut self) -> Vec<Ending> {
        let reply = self.command(Command::AwaitEndings(Offset(0)));
        reply.map(|reply| reply.and_then(Reply::endings).unwrap()).unwrap_or_default()
    }

    /// Does the courier's work, and returns it.
    pub fn write_markers(&mut self) -> Vec<Ending> {
        let endings = self.endings();
        for ending in &endings {
            self.send(Command::Marked(ending.offset));
        }
        endings
    }

    /// Such as `Ongoing 1000/3`.
    pub fn state(&mut self) -> String {
        match self.command(Command::Describe(ID.into())).unwrap().and_then(Reply::described) {
            Ok(it) => format!("{} {}/{}", it.transaction_state, it.producer_id, it.producer_epoch),
            Err(error) => error.name().to_owned(),
        }
    }
}
