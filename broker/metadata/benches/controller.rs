//! What the controller's decisions cost with 100 brokers in three racks, and topics of 100 partitions with three
//! replicas. Each row runs at the most partitions that a cluster holds, and at a tenth of that.
//!
//! A decision's time includes encoding its records, decoding them, and applying them to the committed image.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use divan::Bencher;
use klamm_metadata::decide::{
    ChangeIsrs, Configure, Disconnected, Heartbeat, IsrChange, MAX_PARTITIONS, MAX_PARTITIONS_PER_REQUEST,
    PortRefused, Pulse, Register, Session, TICK, TakeOver, Tick,
};
use klamm_metadata::requests::{PlanChange, PlanRequest};
use klamm_metadata::{Batch, Changes, Command, Decider, Image, Partition, Policy, Registration};
use klamm_protocol::messages::create_topics::{CreateTopicsRequest, TopicRequest};
use klamm_protocol::messages::delete_topics::DeleteTopicsRequest;
use klamm_protocol::messages::elect_leaders::ElectLeadersRequest;
use klamm_protocol::{BrokerEpoch, ClusterId, ErrorCode, NodeId, PartitionId};
use rand::SeedableRng;
use rand::rngs::StdRng;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIZES: [usize; 2] = [MAX_PARTITIONS / 10, MAX_PARTITIONS];
const BROKERS: i32 = 100;
const PER_TOPIC: usize = 100;
const SESSION_TIMEOUT: Duration = Duration::from_secs(3);
const LEADER_CHECK: Duration = Duration::from_secs(5);
const VICTIM: NodeId = NodeId(7);

static IMAGES: [OnceLock<Image>; SIZES.len()] = [const { OnceLock::new() }; SIZES.len()];

fn main() {
    divan::Divan::default().sample_size(1).sample_count(7).config_with_args().main();
    for image in IMAGES.iter().filter_map(OnceLock::get) {
        let bytes = image.snapshot().expect("a snapshot").len();
        println!("A snapshot of {} partitions has {bytes} bytes.", image.partition_count());
    }
}

/// In requests of the largest size.
#[divan::bench(args = SIZES)]
fn create_all_topics(bencher: Bencher, size: usize) {
    measure(
        bencher,
        Cluster::empty,
        |cluster| cluster.fill(size),
        |cluster, ()| assert_eq!(cluster.count(|it| it.isr.len() == 3), size),
    );
}

#[divan::bench(args = SIZES)]
fn create_one_topic(bencher: Bencher, size: usize) {
    let with_room = || {
        let mut cluster = Cluster::of(size);
        cluster.decide(DeleteTopicsRequest {
            topic_names: vec![name(0)],
            timeout_ms: 1,
            ..Default::default()
        });
        cluster
    };
    measure(
        bencher,
        with_room,
        |cluster| cluster.create(&[0]),
        |cluster, ()| assert_eq!(cluster.image.partition_count(), size),
    );
}

#[divan::bench(args = SIZES)]
fn change_one_isr(bencher: Bencher, size: usize) {
    let (id, partition) = image(size).partitions().nth(size / 2).expect("a partition");
    measure(
        bencher,
        || Cluster::of(size),
        |cluster| cluster.set_isr(id, &partition.isr[..2]),
        |cluster, ()| assert_eq!(cluster.count(Partition::is_under_replicated), 1),
    );
}

#[divan::bench(args = SIZES)]
fn idle_heartbeat(bencher: Bencher, size: usize) {
    measure(
        bencher,
        || Cluster::of(size),
        |cluster| cluster.heartbeat(VICTIM, false),
        |cluster, pulse| assert_eq!((pulse, cluster.image.offset()), (Pulse::CarryOn, image(size).offset())),
    );
}

#[divan::bench(args = SIZES)]
fn idle_tick(bencher: Bencher, size: usize) {
    measure(
        bencher,
        || Cluster::of(size),
        Cluster::tick,
        |cluster, ()| assert_eq!(cluster.image.offset(), image(size).offset()),
    );
}

/// One that holds nothing yet, from its registration until it is unfenced.
#[divan::bench(args = SIZES)]
fn add_broker(bencher: Bencher, size: usize) {
    measure(
        bencher,
        || Cluster::of(size),
        |cluster| cluster.connect(NodeId(BROKERS)),
        |cluster, ()| assert!(cluster.image.is_active(NodeId(BROKERS))),
    );
}

#[divan::bench(args = SIZES)]
fn fence_broker(bencher: Bencher, size: usize) {
    measure(
        bencher,
        || Cluster::of(size),
        |cluster| cluster.kill(VICTIM),
        |cluster, ()| cluster.check_left(VICTIM),
    );
}

/// The longest that losing every broker at once holds the controller's thread.
#[divan::bench(args = SIZES)]
fn tick_with_all_brokers_silent(bencher: Bencher, size: usize) {
    let on_the_brink = || {
        let mut cluster = Cluster::of(size);
        let last_tick = cluster.now + SESSION_TIMEOUT - TICK;
        while cluster.now < last_tick {
            cluster.tick();
        }
        cluster
    };
    measure(bencher, on_the_brink, Cluster::tick, |cluster, ()| {
        assert!(!cluster.image.is_active(NodeId(0)));
        assert_eq!(cluster.count(|it| it.isr.contains(&NodeId(0))), 0);
    });
}

/// From the broker's wish to its leave to stop, with every broker's heartbeat in between.
#[divan::bench(args = SIZES)]
fn shut_down_broker(bencher: Bencher, size: usize) {
    let shut_down = |cluster: &mut Cluster| {
        let first = cluster.heartbeat(VICTIM, true);
        cluster.hear_all_but(VICTIM);
        [first, cluster.heartbeat(VICTIM, true)]
    };
    measure(
        bencher,
        || Cluster::of(size),
        shut_down,
        |cluster, pulses| {
            assert_eq!(pulses, [Pulse::CarryOn, Pulse::MayStop]);
            cluster.check_left(VICTIM);
        },
    );
}

/// A request for all partitions, after one broker has come back.
#[divan::bench(args = SIZES)]
fn elect_preferred_leaders(bencher: Bencher, size: usize) {
    let returned = || {
        let mut cluster = Cluster::of(size);
        cluster.kill(VICTIM);
        cluster.connect(VICTIM);
        let held = image(size).partitions().filter(|(_, it)| it.replicas.contains(&VICTIM));
        held.for_each(|(id, partition)| cluster.set_isr(id, &partition.replicas));
        assert!(cluster.count(Partition::preferred_leader_waits) > 0);
        cluster
    };
    let request = ElectLeadersRequest { election_type: 0, topic_partitions: None, ..Default::default() };
    measure(
        bencher,
        returned,
        |cluster| cluster.decide(request.clone()),
        |cluster, _| assert_eq!(cluster.count(|it| it.leader == Some(it.replicas[0])), size),
    );
}

/// The largest decision there is: it rewrites every partition.
#[divan::bench(args = SIZES)]
fn change_cluster_minimum_isr(bencher: Bencher, size: usize) {
    let settings = BTreeMap::from([("min.insync.replicas".to_owned(), "3".to_owned())]);
    measure(
        bencher,
        || Cluster::of(size),
        |cluster| cluster.decide(Configure { settings: settings.clone(), brokers: BROKERS }),
        |cluster, outcome| {
            assert_eq!((outcome, cluster.count(|it| it.partition_epoch.0 == 1)), (Ok(()), size))
        },
    );
}

#[divan::bench(args = SIZES)]
fn plan_drain(bencher: Bencher, size: usize) {
    measure(
        bencher,
        || Cluster::of(size),
        |cluster| cluster.plan(PlanChange::Drain(vec![VICTIM])),
        |cluster, moves| assert_eq!(moves, cluster.count(|it| it.replicas.contains(&VICTIM))),
    );
}

/// Onto 11 new brokers, which makes 37 in each rack.
#[divan::bench(args = SIZES)]
fn plan_rebalance(bencher: Bencher, size: usize) {
    let grown = || {
        let mut cluster = Cluster::of(size);
        (BROKERS..BROKERS + 11).for_each(|id| cluster.connect(NodeId(id)));
        cluster
    };
    // They get 30% as many replicas as there are partitions, and one move may bring several.
    measure(
        bencher,
        grown,
        |cluster| cluster.plan(PlanChange::Rebalance),
        |_, moves| assert!((size / 10..size / 2).contains(&moves), "{moves} moves"),
    );
}

/// A new controller's first decision, and every broker's new session.
#[divan::bench(args = SIZES)]
fn take_over(bencher: Bencher, size: usize) {
    measure(
        bencher,
        || image(size),
        |image| Cluster::take_over(Image::clone(image)),
        |image, cluster| assert_eq!(cluster.decider.observers(cluster.now).len(), image.brokers().count()),
    );
}

#[divan::bench(args = SIZES)]
fn write_snapshot(bencher: Bencher, size: usize) {
    measure(
        bencher,
        || image(size),
        |image| image.snapshot().expect("a snapshot"),
        |image, bytes| assert!(Image::from_snapshot(&bytes).is_ok_and(|loaded| loaded == **image)),
    );
}

#[divan::bench(args = SIZES)]
fn load_snapshot(bencher: Bencher, size: usize) {
    let bytes = image(size).snapshot().expect("a snapshot");
    measure(
        bencher,
        || &bytes,
        |bytes| Image::from_snapshot(bytes),
        |_, loaded| assert!(loaded.is_ok_and(|loaded| loaded == *image(size))),
    );
}

/// Checks one run, and then times others. Only `run` is timed.
fn measure<I, O>(
    bencher: Bencher,
    prepare: impl Fn() -> I,
    run: impl Fn(&mut I) -> O,
    check: impl Fn(&I, O),
) {
    let mut input = prepare();
    let output = run(&mut input);
    check(&input, output);
    drop(input);
    bencher.with_inputs(prepare).bench_local_refs(run);
}

fn image(size: usize) -> &'static Image {
    IMAGES[usize::from(size == MAX_PARTITIONS)].get_or_init(|| {
        let mut cluster = Cluster::empty();
        cluster.fill(size);
        cluster.image
    })
}

fn name(topic: usize) -> String {
    format!("topic-{topic}")
}

struct Cluster {
    decider: Decider,
    /// The committed one.
    image: Image,
    sessions: BTreeMap<NodeId, Session>,
    now: Instant,
}

impl Cluster {
    fn empty() -> Cluster {
        Cluster::take_over(Image::default())
    }

    fn of(size: usize) -> Cluster {
        Cluster::take_over(image(size).clone())
    }

    fn take_over(image: Image) -> Cluster {
        let policy = Policy {
            session_timeout: SESSION_TIMEOUT,
            default_partitions: 1,
            delete_topics: true,
            preferred_leader_interval: Some(LEADER_CHECK),
            initial_credentials: Vec::new(),
            fixed: Default::default(),
        };
        let now = Instant::now();
        let decider = Decider::new(image.clone(), policy, StdRng::seed_from_u64(1), now);
        let mut cluster = Cluster { decider, image, sessions: BTreeMap::new(), now };
        cluster.decide(TakeOver { cluster_id: ClusterId([7; 16]), previous_controller: None });
        (0..BROKERS).for_each(|id| cluster.connect(NodeId(id)));
        cluster
    }

    fn decide<C: Command>(&mut self, command: C) -> C::Reply {
        let decision = self.decider.decide(command, self.now);
        let mut records = decision.records.into_iter();
        while records.len() > 0 {
            let entry = Batch::encode_next(self.image.offset(), &mut records).expect("an entry");
            // Readers still hold the image before, so what changes is copied.
            let mut next = self.image.clone();
            next.apply(Batch::decode(&entry).expect("a batch"), &mut Changes::default()).expect("an image");
            self.image = next;
        }
        decision.reply
    }

    fn connect(&mut self, id: NodeId) {
        let registration = Registration {
            id,
            rack: Some(format!("rack-{}", id.0 % 3)),
            min_insync_replicas: 2,
            min_metadata_version: 1,
            max_metadata_version: 1,
            ..Default::default()
        };
        let register = Register { registration, cluster_id: None, clean_epoch: None, current_epoch: None };
        let session = self.decide(register).expect("a session");
        self.sessions.insert(id, session);
        self.heartbeat(id, false);
    }

    fn heartbeat(&mut self, id: NodeId, wants_to_stop: bool) -> Pulse {
        self.decide(Heartbeat { session: self.sessions[&id], applied: self.image.offset(), wants_to_stop })
    }

    fn hear_all_but(&mut self, left_out: NodeId) {
        for id in (0..BROKERS).map(NodeId).filter(|id| *id != left_out) {
            self.heartbeat(id, false);
        }
    }

    fn tick(&mut self) {
        self.now += TICK;
        self.decide(Tick);
    }

    fn kill(&mut self, id: NodeId) {
        let session = self.sessions[&id];
        self.decide(Disconnected(session));
        self.decide(PortRefused(id, session.epoch));
    }

    fn fill(&mut self, size: usize) {
        let topics = Vec::from_iter(0..size / PER_TOPIC);
        topics.chunks(MAX_PARTITIONS_PER_REQUEST / PER_TOPIC).for_each(|topics| self.create(topics));
    }

    fn create(&mut self, topics: &[usize]) {
        let topic = |number: &usize| TopicRequest {
            name: name(*number),
            num_partitions: PER_TOPIC as i32,
            replication_factor: 3,
            ..Default::default()
        };
        let request =
            CreateTopicsRequest { topics: topics.iter().map(topic).collect(), ..Default::default() };
        assert!(self.decide(request).topics.iter().all(|topic| topic.error_code == ErrorCode::NONE));
    }

    fn set_isr(&mut self, id: PartitionId, members: &[NodeId]) {
        let Partition { leader, leader_epoch, partition_epoch, .. } =
            *self.image.partition(id).expect("a partition");
        let isr = members.iter().map(|member| (*member, self.epoch(*member))).collect();
        let sender = leader.expect("a leader");
        let changes = vec![IsrChange { partition: id, leader_epoch, partition_epoch, isr }];
        let outcomes = self.decide(ChangeIsrs { sender, sender_epoch: self.epoch(sender), changes });
        assert_eq!(outcomes, [Ok(partition_epoch.next())]);
    }

    /// Returns how many partitions are to move.
    fn plan(&mut self, change: PlanChange) -> usize {
        self.decide(PlanRequest { change, ..Default::default() }).waiting as usize
    }

    fn epoch(&self, id: NodeId) -> BrokerEpoch {
        self.sessions[&id].epoch
    }

    fn count(&self, counts: impl Fn(&Partition) -> bool) -> usize {
        self.image.partitions().filter(|(_, partition)| counts(partition)).count()
    }

    fn check_left(&self, id: NodeId) {
        assert!(self.image.broker(id).is_some_and(|broker| broker.fenced));
        assert!(self.count(|it| it.replicas.contains(&id)) > 0);
        assert_eq!(self.count(|it| it.isr.contains(&id) || it.leader.is_none_or(|leader| leader == id)), 0);
    }
}
