//! Members of both protocols come, go and lose replies, while topics change, the log refuses records and
//! the coordinator fails over.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_protocol::PartitionId;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::rig::*;

const TOPICS: [&str; 4] = ["orders", "refunds", "returns", "users"];

struct World {
    rig: Rig,
    random: StdRng,
    readers: Vec<Reader>,
    veterans: Vec<Veteran>,
    started: usize,
    /// Whether the group has been classic, mixed and purely of the consumer protocol.
    shapes: BTreeSet<(bool, bool)>,
}

impl World {
    fn subscribe(&mut self, reader: Reader) -> Reader {
        let names = TOPICS.into_iter().filter(|_| self.random.random_bool(0.6)).map(str::to_owned).collect();
        let regex = ["", "", "re.*"].choose(&mut self.random).map(|it| it.to_string());
        let assignor = ["uniform", "uniform", "range"].choose(&mut self.random).map(|it| it.to_string());
        reader.with(|it| {
            (it.subscribed_topic_names, it.subscribed_topic_regex, it.server_assignor) =
                (Some(names), regex, assignor)
        })
    }

    fn start_reader(&mut self) {
        self.started += 1;
        let mut reader = self.subscribe(Reader::of(&format!("m{}", self.started), &[]));
        reader.timing.assignment_interval = Duration::from_secs(1);
        let instance = format!("i{}", self.random.random_range(0..6));
        let is_free = self.readers.iter().all(|it| it.request.instance_id.as_ref() != Some(&instance));
        self.readers.push(if is_free && self.random.random() { reader.instance(&instance) } else { reader });
    }

    fn beat(&mut self, at: usize, is_heard: bool) {
        let reader = &mut self.readers[at];
        let response = self.rig.call(reader, reader.full());
        if is_heard
            && [E::FENCED_MEMBER_EPOCH, E::UNKNOWN_MEMBER_ID, E::GROUP_ID_NOT_FOUND]
                .contains(&reader.learn(&response))
        {
            (reader.request.member_epoch, reader.told, reader.reading) = Default::default();
        }
    }

    fn step(&mut self) {
        let reader = (!self.readers.is_empty()).then(|| self.random.random_range(0..self.readers.len()));
        let veteran = (!self.veterans.is_empty()).then(|| self.random.random_range(0..self.veterans.len()));
        let topic = TOPICS[self.random.random_range(0..TOPICS.len())];
        self.rig.log_refuses = self.random.random_ratio(1, 20);
        self.rig.log_takes = self.random.random_range(0..6);
        match (self.random.random_range(0..100), reader, veteran) {
            (0..30, Some(at), _) => self.beat(at, true),
            (30..34, Some(at), _) => self.beat(at, false),
            (34..46, Some(at), _) => self.readers[at].let_go(),
            (46..48, Some(at), _) => self.readers[at] = self.subscribe(self.readers[at].clone()),
            (48..52, Some(at), _) => {
                let gone = self.readers.remove(at);
                let epoch = if gone.request.instance_id.is_some() { -2 } else { -1 };
                if self.random.random_ratio(3, 4) {
                    self.rig.beat(&mut gone.at(epoch));
                }
            }
            (52..56, ..) if self.readers.len() < 6 => self.start_reader(),
            (56..78, _, Some(at)) => self.veterans[at].act(&mut self.rig),
            (78..80, _, Some(at)) => _ = self.rig.leave(&self.veterans.remove(at).who),
            (80..82, ..) if self.veterans.len() < 3 => self.veterans.push(Veteran::new(Who::nobody())),
            (82, ..) => self.rig.topics.grow(topic, 1),
            (83, ..) if topic != "orders" => _ = self.rig.create_topic(topic),
            (84, ..) if topic != "orders" => self.rig.delete_topic(topic),
            (85..87, ..) => {
                self.rig.fail_over();
                self.veterans.iter_mut().for_each(Veteran::lose_connection);
            }
            (87.., ..) => self.rig.pass(self.random.random_range(0..5)),
            _ => {}
        }
        self.rig.log_refuses = false;
    }

    /// Returns who reads each partition, by position: readers first. Whoever has been removed from the
    /// group is fenced by its commits, and counts as having stopped.
    fn owners(&mut self) -> BTreeMap<PartitionId, usize> {
        self.veterans.iter_mut().for_each(|veteran| veteran.listen(&mut self.rig));
        let consumers = self.rig.consumers().map(|group| group.members).unwrap_or_default();
        let classic = self.rig.describe().map(|group| group.members).unwrap_or_default();
        let has_type = |kind| consumers.iter().any(|member| member.member_type == kind);
        self.shapes.insert((has_type(0) || !classic.is_empty(), has_type(1)));
        let ids = consumers.iter().map(|it| &it.member_id).chain(classic.iter().map(|it| &it.member_id));
        let ids: BTreeSet<_> = ids.collect();
        let readers = self.readers.iter_mut().map(|it| (&it.request.member_id, &mut it.reading));
        let clients = readers.chain(self.veterans.iter_mut().map(|it| (&it.who.id, &mut it.reading)));
        let mut owners = BTreeMap::new();
        for (position, (id, reading)) in clients.enumerate() {
            reading.retain(|_| ids.contains(id));
            for partition in reading.iter() {
                assert_eq!(owners.insert(*partition, position), None, "{partition:?} has two owners");
            }
        }
        owners
    }

    fn check_replay(&self) {
        let memory = &self.rig.shard;
        assert_eq!(
            memory.member_bytes,
            memory.groups.values().map(|group| group.member_bytes()).sum::<usize>()
        );
        for compacted in [false, true] {
            let replayed = self.rig.replay(compacted);
            let [ours, theirs] = [memory, &replayed].map(|shard| {
                let group = shard.groups.get(GROUP);
                (
                    group.and_then(|it| it.stored.as_ref()),
                    group.and_then(|it| Some(&it.consumer.as_ref()?.ledger)),
                )
            });
            assert_eq!(ours, theirs, "compacted: {compacted}");
        }
    }

    fn check_convergence(&mut self) {
        for _ in 0..(SESSION + REBALANCE) / 3 {
            for at in 0..self.readers.len() {
                self.beat(at, true);
                self.readers[at].let_go();
            }
            self.veterans.iter_mut().for_each(|veteran| veteran.act(&mut self.rig));
            self.rig.pass(3);
            self.owners();
        }
        let owners = self.owners();
        let wants =
            |position: usize, topic: &str| match self.readers.get(position).map(|reader| &reader.request) {
                Some(it) => {
                    it.subscribed_topic_names.iter().flatten().any(|name| name == topic)
                        || it.subscribed_topic_regex.as_deref() == Some("re.*") && topic.starts_with("re")
                }
                None => topic == "orders",
            };
        let clients = self.readers.len() + self.veterans.len();
        let mut wanted = 0;
        for topic in TOPICS.into_iter().filter_map(|name| self.rig.topics.by_name(name)) {
            // This classic leader does not watch for new partitions.
            if (0..clients).any(|position| wants(position, topic.name)) && !self.readers.is_empty() {
                wanted += topic.partitions;
            }
        }
        assert!(
            owners.iter().all(|(it, owner)| wants(*owner, self.rig.topics.by_id(it.topic).unwrap().name))
        );
        if self.readers.is_empty() {
            let state = self.rig.state();
            assert!(clients == 0 || state == format!("Stable {clients}") && owners.len() >= 4, "{state}");
        } else {
            let group = self.rig.consumers().unwrap();
            assert_eq!((&*group.group_state, group.members.len(), owners.len()), ("Stable", clients, wanted));
        }
    }
}

#[test]
fn no_partition_has_two_owners_the_log_holds_everything_and_groups_settle() {
    let mut shapes = BTreeSet::new();
    for seed in 0..200 {
        // Shown when a check fails.
        println!("seed {seed}");
        let (rig, random) = (Rig::new(), StdRng::seed_from_u64(seed));
        let mut world = World { rig, random, readers: Vec::new(), veterans: Vec::new(), started: 0, shapes };
        for step in 1..=400 {
            world.step();
            world.owners();
            if step % 100 == 0 {
                world.check_replay();
            }
        }
        world.check_convergence();
        world.check_replay();
        shapes = world.shapes;
    }
    assert_eq!(shapes.len(), 4);
}
