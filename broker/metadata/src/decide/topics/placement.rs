//! Choosing brokers for new partitions.
//!
//! A partition's replicas go to different racks while there are any. Within that, each topic is spread evenly,
//! since its partitions tend to be equally busy, and what does not divide evenly goes where the cluster has least.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use klamm_protocol::NodeId;
use rand::RngExt;
use rand::rngs::StdRng;

use crate::image::Load;
use crate::{Image, Topic};

struct Candidate {
    id: NodeId,
    rack: usize,
    inactive: bool,
    /// The last of the new partitions that it has been given.
    holds: Option<usize>,
    in_topic: Load,
    in_cluster: Load,
}

impl Candidate {
    fn take(&mut self, leads: bool) -> NodeId {
        for load in [&mut self.in_topic, &mut self.in_cluster] {
            load.replicas += 1;
            load.preferred_leaders += usize::from(leads);
        }
        self.id
    }
}

/// The replicas of `count` new partitions of a topic, preferred leader first.
/// The cluster must have at least `replication_factor` brokers that are not draining.
pub(super) fn place(
    image: &Image,
    topic: Option<&Topic>,
    count: usize,
    replication_factor: usize,
    random: &mut StdRng,
) -> Vec<Vec<NodeId>> {
    let mut brokers = candidates(image, topic);
    // Leaders go first, so that the followers can even out what they leave.
    let leaders: Vec<usize> = (0..count)
        .filter_map(|_| {
            let key = |it: &Candidate| {
                let leaders = (it.in_topic.preferred_leaders, it.in_cluster.preferred_leaders);
                Some((it.inactive, leaders, it.in_cluster.replicas))
            };
            let leader = least(&brokers, random, key)?;
            brokers[leader].take(true);
            Some(leader)
        })
        .collect();

    let mut in_rack = vec![0usize; brokers.len()];
    let mut place_followers = |(number, leader): (usize, usize)| {
        brokers[leader].holds = Some(number);
        let mut replicas = vec![brokers[leader].id];
        in_rack.fill(0);
        in_rack[brokers[leader].rack] = 1;
        while replicas.len() < replication_factor {
            let key = |it: &Candidate| {
                // A broker that leads fewer gets its next replica as a leader.
                let in_cluster = (it.in_cluster.replicas, Reverse(it.in_cluster.preferred_leaders));
                let key = (in_rack[it.rack], it.inactive, it.in_topic.replicas, in_cluster);
                (it.holds != Some(number)).then_some(key)
            };
            let Some(follower) = least(&brokers, random, key) else { break };
            in_rack[brokers[follower].rack] += 1;
            brokers[follower].holds = Some(number);
            replicas.push(brokers[follower].take(false));
        }
        replicas
    };
    leaders.into_iter().enumerate().map(&mut place_followers).collect()
}

fn candidates(image: &Image, topic: Option<&Topic>) -> Vec<Candidate> {
    let mut in_topic = BTreeMap::<NodeId, Load>::new();
    for (_, partition) in topic.into_iter().flat_map(Topic::partitions) {
        for (position, id) in partition.target().iter().enumerate() {
            let load = in_topic.entry(*id).or_default();
            load.replicas += 1;
            load.preferred_leaders += usize::from(position == 0);
        }
    }
    let mut racks = BTreeMap::new();
    let candidates = image.brokers().filter(|broker| !image.is_draining(broker.id())).map(|broker| {
        let (id, unused) = (broker.id(), racks.len());
        Candidate {
            id,
            rack: *racks.entry(broker.rack()).or_insert(unused),
            inactive: !broker.is_active(),
            holds: None,
            in_topic: in_topic.get(&id).copied().unwrap_or_default(),
            in_cluster: image.load(id),
        }
    });
    candidates.collect()
}

/// Chance breaks a tie, so that a lost broker's partitions fail over to many others and not to one.
fn least<K: Ord>(
    brokers: &[Candidate],
    random: &mut StdRng,
    key: impl Fn(&Candidate) -> Option<K>,
) -> Option<usize> {
    if brokers.is_empty() {
        return None;
    }
    let start = random.random_range(0..brokers.len());
    let keyed =
        (start..brokers.len()).chain(0..start).filter_map(|index| Some((index, key(&brokers[index])?)));
    keyed.min_by(|(_, one), (_, other)| one.cmp(other)).map(|(index, _)| index)
}
