use std::collections::BTreeSet;

use super::*;

fn in_racks(racks: &str) -> Cluster {
    let mut cluster = Cluster::of(0);
    for (id, rack) in (1..).zip(racks.chars()) {
        let mut register = cluster.new_process(id, Restart::Killed);
        register.registration.rack = (rack != '-').then(|| rack.to_string());
        cluster.connect(register);
    }
    cluster
}

/// How many more leaders, and replicas, the busiest broker has than the idlest.
fn spread(image: &Image) -> (usize, usize) {
    let spread = |counts: fn(&Partition, NodeId) -> bool| {
        let count =
            |broker: &crate::Broker| image.partitions().filter(|(_, it)| counts(it, broker.id())).count();
        image.brokers().map(count).max().unwrap() - image.brokers().map(count).min().unwrap()
    };
    (spread(|it, id| it.leader == Some(id)), spread(|it, id| it.replicas.contains(&id)))
}

#[test]
fn replicas_and_leaders_are_even_within_and_across_topics() {
    for racks in ["---", "-----", "abc", "aabbcc", "aabb", "aabbccdd"] {
        for (topics, partitions, factor) in [(1, 50, 3), (1, 7, 2), (31, 1, 1), (31, 1, 3), (10, 4, 3)] {
            let mut cluster = in_racks(racks);
            for topic in 0..topics {
                cluster.create(counted(&format!("t{topic}"), partitions, factor));
            }
            let (leaders, replicas) = spread(&cluster.image);
            assert!(
                leaders <= 1 && replicas <= 2,
                "{racks} {topics}x{partitions}x{factor}: {leaders} {replicas}"
            );
        }
    }
}

#[test]
fn small_topics_come_out_even_after_each_round_of_leaders() {
    let mut cluster = Cluster::of(3);
    for topic in 1..=60 {
        cluster.create(counted(&format!("t{topic}"), 1, 2));
        assert!(topic % 3 != 0 || spread(&cluster.image) == (0, 0), "after {topic} topics");
    }
}

#[test]
fn a_partition_spans_as_many_racks_as_it_can() {
    for (racks, factor, want) in
        [("aabbcc", 3, 3), ("aaaab", 2, 2), ("aaabbb", 3, 2), ("ab-", 3, 3), ("abbbccc", 5, 3)]
    {
        let mut cluster = in_racks(racks);
        cluster.create(counted("t", 40, factor));
        assert_eq!(cluster.image.partition_count(), 40);
        for (_, partition) in cluster.image.partitions() {
            let rack = |id: &NodeId| cluster.image.broker(*id).unwrap().rack();
            assert_eq!(BTreeSet::from_iter(partition.replicas.iter().map(rack)).len(), want, "{racks}");
            assert_eq!(BTreeSet::from_iter(&partition.replicas).len(), usize::try_from(factor).unwrap());
        }
    }
}

#[test]
fn a_lost_brokers_partitions_go_to_all_the_others() {
    let mut cluster = Cluster::of(5);
    cluster.create(counted("t", 500, 3));
    cluster.kill(1);
    for id in 2..=5 {
        let led = cluster.image.partitions().filter(|(_, it)| it.leader == Some(NodeId(id))).count();
        assert!((110..=145).contains(&led), "broker {id} leads {led}");
    }
}

#[test]
#[ignore = "takes 20 seconds without optimisation"]
fn a_hundred_brokers_hold_the_most_partitions_evenly() {
    let mut cluster = in_racks(&"abcd".repeat(25));
    for topic in 0..MAX_PARTITIONS / 1000 {
        assert_eq!(cluster.create(counted(&format!("t{topic}"), 1000, 3)).error_code, ErrorCode::NONE);
    }
    assert_eq!(cluster.create(counted("more", 1, 1)).error_code, ErrorCode::POLICY_VIOLATION);
    let (leaders, replicas) = spread(&cluster.image);
    assert!(leaders == 0 && replicas <= 2, "{leaders} {replicas}");
}
