//! Where the controller puts replicas.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::NodeId;
use klamm_tests::Cluster;
use klamm_tests::raw::topic;

fn tally(nodes: impl Iterator<Item = NodeId>) -> Vec<usize> {
    let mut counts = BTreeMap::new();
    nodes.for_each(|node| *counts.entry(node).or_default() += 1);
    counts.into_values().collect()
}

#[test]
fn replicas_are_spread_evenly_and_never_share_a_rack() {
    let racks = ["east", "east", "west", "west"];
    let cluster = Cluster::with_controllers(1, 4).racks(&racks).start();
    cluster.create(topic("spread", 12, 2));

    let mut connection = cluster.connect();
    for broker in connection.metadata(&[]).unwrap().brokers {
        assert_eq!(broker.rack.as_deref(), Some(racks[broker.node_id.0 as usize]));
    }
    let partitions = connection.describe("spread").unwrap().partitions;
    for partition in &partitions {
        let used: BTreeSet<_> = partition.replica_nodes.iter().map(|node| racks[node.0 as usize]).collect();
        assert_eq!(used.len(), 2, "{partition:?}");
        assert_eq!(partition.leader_id, partition.replica_nodes[0]);
    }
    assert_eq!(tally(partitions.iter().map(|partition| partition.leader_id)), [3; 4]);
    assert_eq!(tally(partitions.into_iter().flat_map(|partition| partition.replica_nodes)), [6; 4]);
}

#[test]
fn many_small_topics_are_spread_as_evenly_as_one_large_one() {
    let cluster = Cluster::of(3).start();
    let partitions: Vec<_> =
        (0..9).map(|number| cluster.create_one(topic(&format!("small-{number}"), 1, 2))).collect();

    let states: Vec<_> = partitions.iter().map(|partition| cluster.state(partition).unwrap()).collect();
    assert_eq!(tally(states.iter().map(|state| state.leader_id)), [3; 3]);
    assert_eq!(tally(states.into_iter().flat_map(|state| state.replica_nodes)), [6; 3]);
}
