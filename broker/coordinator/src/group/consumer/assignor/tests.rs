use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

type Targets = Vec<Vec<PartitionId>>;

/// Each pool has one topic for each size, and they are numbered through.
fn pools(shapes: &[(&[usize], Vec<usize>)]) -> Vec<Pool> {
    let mut ids = (0u128..).map(|number| TopicId(number.to_be_bytes()));
    let pool = |(sizes, members): &(&[usize], Vec<usize>)| Pool {
        topics: sizes.iter().zip(&mut ids).map(|(size, id)| (id, *size)).collect(),
        members: members.clone(),
    };
    shapes.iter().map(pool).collect()
}

fn assign(assignor: Assignor, pools: &[Pool], previous: &Targets, members: usize) -> Targets {
    let previous: Vec<_> =
        (0..members).map(|member| previous.get(member).map_or(&[][..], Vec::as_slice)).collect();
    assignor.assign(pools, &previous)
}

fn show(targets: &Targets) -> String {
    let name = |it: &PartitionId| format!("{}{}", char::from(b'a' + it.topic.0[15]), it.index);
    Vec::from_iter(targets.iter().map(|target| Vec::from_iter(target.iter().map(name)).join(" "))).join(" | ")
}

fn owners(targets: &Targets) -> BTreeMap<PartitionId, usize> {
    targets
        .iter()
        .enumerate()
        .flat_map(|(member, target)| target.iter().map(move |it| (*it, member)))
        .collect()
}

fn moves(before: &Targets, after: &Targets) -> usize {
    let after = owners(after);
    owners(before).into_iter().filter(|(partition, owner)| after.get(partition) != Some(owner)).count()
}

#[track_caller]
fn check(pools: &[Pool], targets: &Targets, balanced: bool) {
    let (owners, mut count) = (owners(targets), 0);
    for pool in pools {
        let least = pool.members.iter().map(|member| targets[*member].len()).min().unwrap();
        for partition in pool.topics.iter().flat_map(|&(topic, size)| partitions(topic, size)) {
            assert!(pool.members.binary_search(&owners[&partition]).is_ok());
            assert!(!balanced || targets[owners[&partition]].len() <= least + 1, "{}", show(targets));
            count += 1;
        }
    }
    assert_eq!(targets.iter().map(Vec::len).sum::<usize>(), count);
}

#[test]
fn each_assignor_splits_as_it_promises() {
    let (equal, unequal) =
        (pools(&[(&[3, 3], vec![0, 1])]), pools(&[(&[4], vec![0, 1, 2]), (&[2], vec![0])]));
    for (assignor, pools, members, want) in [
        (Assignor::Uniform, &equal, 2, "a0 a2 b1 | a1 b0 b2"),
        (Assignor::Range, &equal, 2, "a0 a1 b0 b1 | a2 b2"),
        (Assignor::Uniform, &unequal, 4, "b0 b1 | a0 a2 | a1 a3 | "),
        (Assignor::Range, &unequal, 4, "a0 a1 b0 b1 | a2 | a3 | "),
    ] {
        assert_eq!(show(&assign(assignor, pools, &Vec::new(), members)), want);
    }
}

#[test]
fn a_newcomer_gets_some_of_every_topic() {
    let alone = assign(Assignor::Uniform, &pools(&[(&[2, 2], vec![0])]), &Vec::new(), 1);
    assert_eq!(
        show(&assign(Assignor::Uniform, &pools(&[(&[2, 2], vec![0, 1])]), &alone, 2)),
        "a0 b0 | a1 b1"
    );
}

#[test]
fn in_a_large_group_only_the_share_of_who_comes_or_goes_moves() {
    let of = |members: usize| pools(&[(&[500; 100], (0..members).collect())]);
    let before = assign(Assignor::Uniform, &of(5000), &Vec::new(), 5000);
    for (members, fewest) in [(5001, 9), (4999, 10), (5000, 0)] {
        let after = assign(Assignor::Uniform, &of(members), &before, members);
        check(&of(members), &after, true);
        assert_eq!(moves(&before, &after), fewest);
    }
}

#[test]
fn any_subscriptions_after_any_assignment_are_served_whole_evenly_and_for_good() {
    let mut random = StdRng::seed_from_u64(0);
    let mut previous = Targets::new();
    for _ in 0..3000 {
        let members = random.random_range(1..9);
        let sizes: Vec<_> = (0..random.random_range(1..6)).map(|_| [random.random_range(1..20)]).collect();
        let mut readers = || Vec::from_iter((0..members).filter(|_| random.random()));
        let shapes =
            sizes.iter().map(|size| (&size[..], readers())).filter(|(_, readers)| !readers.is_empty());
        let pools = pools(&shapes.collect::<Vec<_>>());
        // A log that took only a part of an assignment leaves partitions with two members.
        previous.extend(previous.first().cloned());

        check(&pools, &assign(Assignor::Range, &pools, &previous, members), false);
        previous = assign(Assignor::Uniform, &pools, &previous, members);
        check(&pools, &previous, true);
        assert_eq!(assign(Assignor::Uniform, &pools, &previous, members), previous);
    }
}
