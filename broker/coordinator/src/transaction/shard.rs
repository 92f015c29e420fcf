//! The transactional ids of one partition of `__transaction_state`, their timers, and who waits for them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use klamm_protocol::{ErrorCode, Offset, ProducerId};

use super::rules::{Ruling, rule};
use super::state::{Status, Transaction};
use super::{Command, Ending, Record, Reply, Step, TransactionConfig};
use crate::{Context, Coordinator, Effects, Now, Origin, Ticket};

/// About what an id takes in memory besides its text.
const ID_OVERHEAD: usize = 320;
/// After the log has refused an abort or an expiry.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const REPORT_INTERVAL: Duration = Duration::from_mins(1);
const ENDINGS_PER_REPLY: usize = 256;

pub struct TransactionShard {
    config: TransactionConfig,
    entries: BTreeMap<Arc<str>, Entry>,
    timers: BTreeSet<(Instant, Arc<str>)>,
    /// The ids that await their markers, by the offset of their Prepare.
    endings: BTreeMap<Offset, Arc<str>>,
    /// Who is to be told of the endings from this offset on.
    courier: Option<(Ticket, Offset)>,
    waiting: BTreeMap<Arc<str>, Vec<Asked>>,
    /// Requests that have waited, and are to be ruled on again.
    released: VecDeque<Asked>,
    id_bytes: usize,
    partition_bytes: usize,
    /// The time of the latest decision. No timer runs while the log loads.
    now: Option<Now>,
    /// Limits are reported to the log now and then, not with every request that they refuse.
    quiet_until: Option<Instant>,
    /// Till then the log has lately refused a record, and each retry is not worth a line.
    refusing_until: Option<Instant>,
}

struct Entry {
    transaction: Transaction,
    offset: Offset,
    /// When an open transaction times out, an idle id expires, or requests stop waiting for markers.
    timer: Option<Instant>,
}

struct Asked {
    ticket: Ticket,
    id: Arc<str>,
    step: Step,
    spare: Option<ProducerId>,
}

impl TransactionShard {
    pub fn new(config: TransactionConfig) -> TransactionShard {
        TransactionShard {
            config,
            entries: BTreeMap::new(),
            timers: BTreeSet::new(),
            endings: BTreeMap::new(),
            courier: None,
            waiting: BTreeMap::new(),
            released: VecDeque::new(),
            id_bytes: 0,
            partition_bytes: 0,
            now: None,
            quiet_until: None,
            refusing_until: None,
        }
    }

    fn get(&self, id: &str) -> Option<&Transaction> {
        self.entries.get(id).map(|entry| &entry.transaction)
    }

    fn set_timer(&mut self, id: &Arc<str>, timer: Option<Instant>) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        if let Some(old) = std::mem::replace(&mut entry.timer, timer) {
            self.timers.remove(&(old, Arc::clone(id)));
        }
        self.timers.extend(timer.map(|new| (new, Arc::clone(id))));
    }

    /// A stored time that lies ahead counts as now, so a wrong clock delays nothing beyond its full span.
    fn deadline(&self, transaction: &Transaction, now: Now) -> Option<Instant> {
        let left = match transaction.status {
            Status::Ongoing => transaction.timeout.saturating_sub(now.wall.since(transaction.started)),
            Status::Prepare(_) => self.config.patience,
            Status::Empty | Status::Complete(_) => {
                self.config.id_expiration.saturating_sub(now.wall.since(transaction.updated))
            }
        };
        now.instant.checked_add(left)
    }

    fn remove(&mut self, id: &str) -> Option<(Arc<str>, Entry)> {
        let (id, entry) = self.entries.remove_entry(id)?;
        if let Some(timer) = entry.timer {
            self.timers.remove(&(timer, Arc::clone(&id)));
        }
        self.endings.remove(&entry.offset);
        self.id_bytes -= ID_OVERHEAD + id.len();
        self.partition_bytes -= entry.transaction.partitions.bytes();
        Some((id, entry))
    }

    fn release(&mut self, id: &str) {
        self.released.extend(self.waiting.remove(id).into_iter().flatten());
    }

    fn step(&mut self, asked: Asked, now: Now, effects: &mut Effects<Self>) {
        let ticket = asked.ticket;
        if let Some(reply) = self.take(asked, now, effects).transpose() {
            effects.replies.push((ticket, reply));
        }
    }

    /// `None` leaves the request waiting.
    fn take(
        &mut self,
        asked: Asked,
        now: Now,
        effects: &mut Effects<Self>,
    ) -> Result<Option<Reply>, ErrorCode> {
        let id = Arc::clone(&asked.id);
        let ruling = rule(self.get(&id), &asked.step, asked.spare, now.wall);
        if matches!(ruling, Ok(Ruling::Verdict(_)) | Err(_)) {
            effects.records.push(Record::proof_of_office());
        }
        match ruling? {
            Ruling::Answer(reply) | Ruling::Verdict(reply) => return Ok(Some(reply)),
            Ruling::Store(next, reply) => {
                self.check_room(&id, &next, now)?;
                effects.records.push(Record { id, value: Some(next) });
                return Ok(Some(reply));
            }
            Ruling::AbortAndWait(next) => {
                effects.records.push(Record { id: Arc::clone(&id), value: Some(next) })
            }
            Ruling::Wait => {
                let is_overdue = self.entries.get(&id).is_none_or(|entry| entry.timer.is_none());
                if is_overdue || self.waiting.get(&id).map_or(0, Vec::len) >= self.config.max_waiting {
                    return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
                }
            }
        }
        self.waiting.entry(id).or_default().push(asked);
        Ok(None)
    }

    /// Only growth is refused, so whatever is open can always end.
    fn check_room(&mut self, id: &str, next: &Transaction, now: Now) -> Result<(), ErrorCode> {
        let bytes = next.partitions.bytes();
        let (error, limit) = match self.get(id).map(|old| bytes.saturating_sub(old.partitions.bytes())) {
            None if self.id_bytes + ID_OVERHEAD + id.len() > self.config.max_id_bytes => (
                ErrorCode::POLICY_VIOLATION,
                "too many transactional ids on one partition of __transaction_state",
            ),
            Some(1..) if bytes > self.config.max_transaction_bytes => {
                (ErrorCode::POLICY_VIOLATION, "too many partitions in one transaction")
            }
            Some(growth @ 1..) if self.partition_bytes + growth > self.config.max_partition_bytes => (
                ErrorCode::COORDINATOR_NOT_AVAILABLE,
                "open transactions take too much memory on one partition of __transaction_state",
            ),
            _ => return Ok(()),
        };
        if self.quiet_until.is_none_or(|until| until <= now.instant) {
            self.quiet_until = Some(now.instant + REPORT_INTERVAL);
            tracing::warn!(transactional_id = id, "refused a request: {limit}");
        }
        Err(error)
    }

    fn has_news_for_courier(&self) -> bool {
        self.courier.is_some_and(|(_, from)| self.endings.range(from..).next().is_some())
    }

    /// Like every reply, this one leaves only once the log is committed, Prepares and all.
    fn answer_courier(&mut self, effects: &mut Effects<Self>) {
        let Some((ticket, from)) = self.courier.take() else { return };
        let ending = |(offset, id): (&Offset, &Arc<str>)| {
            let Transaction { producer, status, version, ref partitions, .. } = *self.get(id)?;
            let Status::Prepare(outcome) = status else { return None };
            Some(Ending { offset: *offset, producer, outcome, version, partitions: partitions.clone() })
        };
        let endings = self.endings.range(from..).take(ENDINGS_PER_REPLY).filter_map(ending);
        effects.replies.push((ticket, Ok(Reply::Endings(endings.collect()))));
    }

    /// `None` if that Prepare is complete already.
    fn completion(&self, offset: Offset, now: Now) -> Option<Record> {
        let id = self.endings.get(&offset)?;
        let transaction = self.get(id)?;
        let Status::Prepare(outcome) = transaction.status else { return None };
        Some(Record { id: Arc::clone(id), value: Some(transaction.completed(outcome, now.wall)) })
    }

    fn on_timer(&mut self, id: Arc<str>, now: Now, effects: &mut Effects<Self>) {
        let Some(transaction) = self.get(&id) else { return };
        let value = match transaction.status {
            Status::Prepare(_) => {
                self.set_timer(&id, None);
                return self.release(&id);
            }
            Status::Ongoing => Some(transaction.fenced(Some(transaction.producer), now.wall)),
            Status::Empty | Status::Complete(_) => None,
        };
        if value.is_some() && self.refusing_until.is_none_or(|until| until < now.instant) {
            tracing::info!(transactional_id = &*id, "aborting a transaction that has timed out");
        }
        // Applying the record replaces this timer.
        self.set_timer(&id, Some(now.instant + RETRY_PAUSE));
        effects.records.push(Record { id, value });
    }
}

impl Coordinator for TransactionShard {
    type Command = Command;
    type Reply = Reply;
    type Record = Record;

    fn apply(&mut self, Record { id, value }: Record, origin: Origin) {
        let (id, old) = self.remove(&id).map_or((id, None), |(id, old)| (id, Some(old)));
        let status = value.as_ref().map(|transaction| transaction.status);
        if matches!(status, Some(Status::Prepare(_))) {
            self.endings.insert(origin.offset, Arc::clone(&id));
        } else {
            self.release(&id);
        }
        let Some(transaction) = value else { return };
        let timer = match old {
            Some(old) if old.transaction.status == Status::Ongoing && status == Some(Status::Ongoing) => {
                old.timer
            }
            _ => self.now.and_then(|now| self.deadline(&transaction, now)),
        };
        self.id_bytes += ID_OVERHEAD + id.len();
        self.partition_bytes += transaction.partitions.bytes();
        self.entries.insert(Arc::clone(&id), Entry { transaction, offset: origin.offset, timer: None });
        self.set_timer(&id, timer);
    }

    fn activate(&mut self, now: Now) {
        self.now = Some(now);
        for id in self.entries.keys().cloned().collect::<Vec<_>>() {
            let timer = self.get(&id).and_then(|transaction| self.deadline(transaction, now));
            self.set_timer(&id, timer);
        }
    }

    fn decide(
        &mut self,
        ticket: Ticket,
        command: Command,
        Context { now, .. }: Context<'_>,
    ) -> Effects<Self> {
        self.now = Some(now);
        let mut effects = Effects::default();
        let reply = match command {
            Command::Step { id, step, spare } => {
                self.step(Asked { ticket, id, step, spare }, now, &mut effects);
                return effects;
            }
            Command::AwaitEndings(from) => {
                self.answer_courier(&mut effects);
                self.courier = Some((ticket, from));
                return effects;
            }
            Command::Marked(offset) => {
                effects.records.extend(self.completion(offset, now));
                Ok(Reply::Done)
            }
            Command::Describe(id) => match self.get(&id) {
                Some(transaction) => Ok(Reply::Described(transaction.describe(id))),
                None => Err(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND),
            },
            Command::List(filter) => {
                let all = self.entries.iter();
                Ok(Reply::Listed(
                    all.filter_map(|(id, it)| filter.list(id, &it.transaction, now.wall)).collect(),
                ))
            }
        };
        effects.replies.push((ticket, reply));
        effects
    }

    /// Whoever waits for that id waits for a step that was not taken.
    fn on_refused(&mut self, records: &[Record], now: Now) -> Vec<Ticket> {
        self.refusing_until = Some(now.instant + RETRY_PAUSE * 2);
        let waiting = records.iter().filter_map(|record| self.waiting.remove(&record.id));
        waiting.flatten().map(|asked| asked.ticket).collect()
    }

    fn next_deadline(&self) -> Option<Instant> {
        if self.has_news_for_courier() || !self.released.is_empty() {
            return self.now.map(|now| now.instant);
        }
        self.timers.first().map(|(deadline, _)| *deadline)
    }

    fn on_deadline(&mut self, Context { now, .. }: Context<'_>) -> Effects<Self> {
        self.now = Some(now);
        let mut effects = Effects::default();
        if self.has_news_for_courier() {
            self.answer_courier(&mut effects);
        } else if let Some(asked) = self.released.pop_front() {
            self.step(asked, now, &mut effects);
        } else if let Some((_, id)) = self.timers.first().filter(|(due, _)| *due <= now.instant).cloned() {
            self.on_timer(id, now, &mut effects);
        }
        effects
    }

    /// A deleted topic stays in its transactions. It just gets no markers.
    fn on_topics_changed(&mut self, _: Context<'_>) {}
}
