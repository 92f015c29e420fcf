//! The driver on a real partition, with a coordinator that only keeps a list of notes.

use std::time::Instant;

use bytes::Bytes;
use klamm_coordinator::{Context, Effects, Now, RecordError, Stored, Ticket};
use klamm_host::DiskPool;
use klamm_host::disk::MemoryDisk;
use klamm_log::{Log, LogConfig};
use klamm_metadata::{Batch, Record, TopicRecord};
use klamm_protocol::record::{BatchBuilder, Codec};
use klamm_protocol::{BrokerEpoch, Offset, PartitionEpoch, Timestamp};
use klamm_replication::FetchPosition;
use klamm_settings::TopicSettings;
use tokio::task::{JoinHandle, yield_now};

use super::*;
use crate::api::fixture;
use crate::partition::{Acks, FetchAsk, Reader, Surroundings, Terms};

const US: NodeId = NodeId(1);
const PEER: NodeId = NodeId(2);
const INDEX: PartitionIndex = PartitionIndex(0);

struct Note(Bytes);

impl Stored for Note {
    fn encode(&self) -> Result<(Bytes, Option<Bytes>), RecordError> {
        Ok((self.0.clone(), None))
    }

    fn decode(key: &[u8], _: Option<&[u8]>) -> Result<Note, RecordError> {
        if key == b"newer" {
            Err(RecordError::UnknownType(99))
        } else {
            Ok(Note(Bytes::copy_from_slice(key)))
        }
    }
}

enum Order {
    Write {
        notes: usize,
        divisible: bool,
    },
    Count,
    /// Answered by its deadline, or by the deletion of `orders`.
    Park(Option<Instant>),
}

#[derive(Default)]
struct Notes {
    count: usize,
    parked: Option<(Ticket, Option<Instant>)>,
}

impl Coordinator for Notes {
    type Command = Order;
    type Reply = usize;
    type Record = Note;

    fn apply(&mut self, _: Note, _: klamm_coordinator::Origin) {
        self.count += 1;
    }

    fn activate(&mut self, _: Now) {}

    fn decide(&mut self, ticket: Ticket, order: Order, _: Context<'_>) -> Effects<Self> {
        let (notes, divisible) = match order {
            Order::Write { notes, divisible } => (notes, divisible),
            Order::Count => (0, false),
            Order::Park(deadline) => {
                self.parked = Some((ticket, deadline));
                return Effects::default();
            }
        };
        let records = (0..notes).map(|_| Note(vec![0; 100].into())).collect();
        Effects { records, divisible, replies: vec![(ticket, Ok(self.count + notes))] }
    }

    fn on_refused(&mut self, _: &[Note], _: Now) -> Vec<Ticket> {
        self.parked.take().map(|(ticket, _)| ticket).into_iter().collect()
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.parked?.1
    }

    fn on_deadline(&mut self, _: Context<'_>) -> Effects<Self> {
        let replies = self.parked.take().map(|(ticket, _)| (ticket, Ok(self.count))).into_iter().collect();
        Effects { replies, ..Effects::default() }
    }

    fn on_topics_changed(&mut self, cx: Context<'_>) {
        if let Some((_, deadline)) = self.parked.as_mut().filter(|_| cx.topics.by_name("orders").is_none()) {
            *deadline = Some(cx.now.instant);
        }
    }
}

const ONE: Order = Order::Write { notes: 1, divisible: false };

struct Rig {
    disk: MemoryDisk,
    partition: Arc<Partition>,
    shards: Arc<Shards<Notes>>,
    settings: TopicSettings,
    epoch: LeaderEpoch,
    changes: PartitionEpoch,
}

impl Rig {
    async fn new(isr: &[NodeId], commit_timeout: Duration) -> Rig {
        let disk = MemoryDisk::new();
        let host = Host { disk: Arc::new(disk.clone()), pool: DiskPool::inline(), ..Host::real() };
        let surroundings = Arc::new(Surroundings::new(host.clone(), Arc::new(fixture::settings(&[]))));
        let id = PartitionId { topic: TopicId([9; 16]), index: INDEX };
        let opened =
            Log::open(host.disk.clone(), "/notes-0".into(), id.topic, LogConfig::default(), Timestamp(0));
        let partition =
            Partition::new(id, "notes".into(), Arc::default(), surroundings, opened.unwrap().0, Offset(0));
        let blueprint = Blueprint {
            topic: "notes",
            node: US,
            host,
            commit_timeout,
            load_chunk_bytes: 400,
            blank: Box::new(Notes::default),
        };
        let mut rig = Rig {
            disk,
            partition: Arc::new(partition),
            shards: Arc::new(Shards::new(blueprint)),
            settings: TopicSettings { max_message_bytes: 1_000, ..TopicSettings::default() },
            epoch: LeaderEpoch(0),
            changes: PartitionEpoch(0),
        };
        rig.lead(isr);
        assert_eq!(rig.loaded().await, Ok(0));
        rig
    }

    async fn alone() -> Rig {
        Rig::new(&[US], Duration::MAX).await
    }

    async fn with_follower() -> Rig {
        Rig::new(&[US, PEER], Duration::MAX).await
    }

    fn assign(&mut self, leader: NodeId, isr: &[NodeId], min_in_sync: usize) {
        self.changes = self.changes.next();
        let state = klamm_metadata::Partition {
            replicas: vec![US, PEER],
            isr: isr.to_vec(),
            leader: Some(leader),
            leader_epoch: self.epoch,
            partition_epoch: self.changes,
            ..Default::default()
        };
        let terms = Terms { settings: self.settings, min_in_sync, send_rate: None, fetch_rate: None };
        self.partition.assign(&state, terms);
    }

    fn log_end(&self) -> Offset {
        self.partition.commit_of_log_end(self.epoch).unwrap().0
    }

    /// Starts a new leadership with a new shard.
    fn lead(&mut self, isr: &[NodeId]) {
        self.epoch = self.epoch.next();
        self.assign(US, isr, 1);
        self.publish(US, None);
    }

    /// Shows the shards a cluster in which `leader` has this partition, after `more` has happened.
    fn publish(&self, leader: NodeId, more: Option<Record>) {
        let state = klamm_metadata::Partition {
            leader: Some(leader),
            leader_epoch: self.epoch,
            ..Default::default()
        };
        let (id, partitions) = (self.partition.id.topic, vec![state.into()]);
        let notes =
            Record::Topic(TopicRecord { id, name: "notes".into(), settings: Default::default(), partitions });
        let (mut image, mut changes) = (fixture::image(), Changes::default());
        let records = [notes].into_iter().chain(more).collect();
        image.apply(Batch { after: image.offset(), records }, &mut changes).unwrap();
        self.shards.on_metadata(&Arc::new(image), &changes, |_| Some(Arc::clone(&self.partition)));
    }

    async fn follower_catches_up(&self) {
        let offset = self.log_end();
        let position = FetchPosition { leader_epoch: self.epoch, offset, last_epoch: LeaderEpoch::NONE };
        let reader = Reader::Follower(PEER, BrokerEpoch(1));
        self.partition
            .fetch(FetchAsk {
                reader,
                position,
                holdings: crate::partition::Holdings::UNKNOWN,
                max_bytes: 1,
                first_batch_whole: false,
            })
            .await
            .unwrap();
    }

    async fn ask(&self, order: Order) -> Result<usize, ErrorCode> {
        self.shards.ask("any key", order).await
    }

    async fn loaded(&self) -> Result<usize, ErrorCode> {
        // Nothing here waits for time or a thread, so a shard that can load does within a few turns.
        for _ in 0..1000 {
            match self.ask(Order::Count).await {
                Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) => yield_now().await,
                answer => return answer,
            }
        }
        Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
    }

    /// Sends an order, and lets it run as far as it can. Nothing here has another thread.
    async fn send(&self, order: Order) -> JoinHandle<Result<usize, ErrorCode>> {
        let shards = Arc::clone(&self.shards);
        let asking = tokio::spawn(async move { shards.ask_at(INDEX, order).await });
        for _ in 0..10 {
            yield_now().await;
        }
        asking
    }
}

#[tokio::test]
async fn a_write_and_a_read_that_saw_it_wait_for_the_follower() {
    let rig = Rig::with_follower().await;
    let (write, read) = (rig.send(ONE).await, rig.send(Order::Count).await);
    assert_eq!((rig.log_end(), write.is_finished(), read.is_finished()), (Offset(1), false, false));
    rig.follower_catches_up().await;
    assert_eq!((write.await.unwrap(), read.await.unwrap()), (Ok(1), Ok(1)));
}

#[tokio::test]
async fn a_write_that_timed_out_stays_in_memory_as_it_does_in_the_log() {
    let rig = Rig::new(&[US, PEER], Duration::from_millis(1)).await;
    assert_eq!(rig.ask(ONE).await, Err(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    rig.follower_catches_up().await;
    assert_eq!(rig.ask(Order::Count).await, Ok(1));
}

#[tokio::test]
async fn a_new_leader_replays_to_the_end_and_answers_once_that_is_committed() {
    let mut rig = Rig::with_follower().await;
    let mut writes = Vec::new();
    for _ in 0..10 {
        writes.push(rig.send(ONE).await);
    }
    let parked = rig.send(Order::Park(None)).await;
    rig.lead(&[US, PEER]);
    for abandoned in writes.into_iter().chain([parked]) {
        assert_eq!(abandoned.await.unwrap(), Err(ErrorCode::NOT_COORDINATOR));
    }
    for _ in 0..20 {
        assert_eq!(rig.ask(Order::Count).await, Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));
    }
    rig.follower_catches_up().await;
    assert_eq!(rig.loaded().await, Ok(10));
}

#[tokio::test]
async fn a_shard_that_has_not_heard_of_its_successor_neither_reads_nor_writes() {
    for order in [ONE, Order::Count] {
        let mut rig = Rig::alone().await;
        rig.epoch = rig.epoch.next();
        rig.assign(US, &[US], 1);
        assert_eq!(rig.ask(order).await, Err(ErrorCode::NOT_COORDINATOR));
        assert_eq!(rig.log_end(), Offset(0));
    }
}

#[tokio::test]
async fn too_few_replicas_refuse_writes_but_not_reads() {
    let mut rig = Rig::alone().await;
    assert_eq!(rig.ask(ONE).await, Ok(1));
    let parked = rig.send(Order::Park(None)).await;
    rig.assign(US, &[US], 2);
    assert_eq!(rig.ask(ONE).await, Err(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    assert_eq!(parked.await.unwrap(), Err(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    assert_eq!(rig.ask(Order::Count).await, Ok(1));
}

#[tokio::test]
async fn a_full_disk_leaves_memory_as_the_log_is() {
    let rig = Rig::alone().await;
    assert_eq!(rig.ask(ONE).await, Ok(1));
    rig.disk.set_capacity(Some(0));
    assert_eq!(rig.ask(ONE).await, Err(ErrorCode::NOT_COORDINATOR));
    rig.disk.set_capacity(None);
    assert_eq!((rig.ask(ONE).await, rig.log_end()), (Ok(2), Offset(2)));
}

#[tokio::test]
async fn an_append_that_failed_after_it_was_written_is_loaded() {
    let mut rig = Rig::alone().await;
    assert_eq!(rig.ask(ONE).await, Ok(1));
    rig.settings.flush_messages = 1;
    rig.assign(US, &[US], 1);
    rig.disk.fail_syncs(true);
    assert_eq!(rig.ask(ONE).await, Err(ErrorCode::NOT_COORDINATOR));
    assert_eq!(rig.loaded().await, Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS), "it is not committed");
    rig.settings.flush_messages = u64::MAX;
    rig.assign(US, &[US], 1);
    assert_eq!((rig.loaded().await, rig.log_end()), (Ok(2), Offset(2)));
}

#[tokio::test]
async fn records_over_the_batch_limit_are_split_only_if_they_may_be() {
    let mut rig = Rig::alone().await;
    assert_eq!(
        rig.ask(Order::Write { notes: 30, divisible: false }).await,
        Err(ErrorCode::MESSAGE_TOO_LARGE)
    );
    assert_eq!(rig.ask(Order::Write { notes: 30, divisible: true }).await, Ok(30));
    rig.lead(&[US]);
    assert_eq!(rig.loaded().await, Ok(30));
}

#[tokio::test]
async fn a_record_that_cannot_be_read_keeps_the_shard_closed() {
    let mut rig = Rig::alone().await;
    let mut batch = BatchBuilder::new(Codec::None);
    batch.push(Timestamp(0), Some(b"newer"), None);
    rig.partition.append(batch.finish().unwrap(), Acks::Leader, rig.epoch).await.unwrap();
    rig.lead(&[US]);
    assert_eq!(rig.loaded().await, Err(ErrorCode::COORDINATOR_NOT_AVAILABLE));
}

#[tokio::test]
async fn a_deadline_fires_without_any_request() {
    let rig = Rig::alone().await;
    assert_eq!(rig.ask(Order::Park(Some(Instant::now() + Duration::from_millis(2)))).await, Ok(0));
}

#[tokio::test]
async fn a_shard_outlives_other_metadata_and_hears_of_deleted_topics() {
    let rig = Rig::alone().await;
    let parked = rig.send(Order::Park(None)).await;
    rig.publish(US, None);
    assert_eq!((rig.ask(Order::Count).await, parked.is_finished()), (Ok(0), false));
    rig.publish(US, Some(Record::DeleteTopic(fixture::ORDERS)));
    assert_eq!(parked.await.unwrap(), Ok(0));
}

#[tokio::test]
async fn a_shard_goes_with_its_leadership() {
    let rig = Rig::alone().await;
    let parked = rig.send(Order::Park(None)).await;
    assert_eq!(rig.shards.partitions(), [INDEX]);
    rig.publish(PEER, None);
    assert_eq!(parked.await.unwrap(), Err(ErrorCode::NOT_COORDINATOR));
    assert_eq!(
        (rig.ask(Order::Count).await, rig.shards.partitions()),
        (Err(ErrorCode::NOT_COORDINATOR), Vec::new())
    );
}
