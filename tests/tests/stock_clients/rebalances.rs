//! Scenarios about who reads what.

use anyhow::ensure;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::create_partitions::{CreatePartitionsRequest, TopicRequest};
use klamm_tests::Cluster;
use klamm_tests::raw::{Partition, topic};

use crate::brisk_cluster;
use crate::driver::Library;
use crate::group::{Shares, settle, wait_for_type};

pub const CLASSIC_ASSIGNORS: [&str; 4] = ["range", "roundrobin", "sticky", "cooperative-sticky"];
pub const BROKER_ASSIGNORS: [&str; 2] = ["broker-uniform", "broker-range"];

pub fn partitions_follow_members(library: Library, assignors: &[&str]) {
    let cluster = brisk_cluster(1);
    let mut driver = library.start(&cluster);
    for &assignor in assignors {
        let (group, name) = (assignor, assignor);
        let mut partitions = cluster.create(topic(name, 6, 1));
        let mut members = Vec::new();
        let mut before = Shares::new();
        for joining in ["a", "b", "c"] {
            let earlier_events = driver.events().len();
            driver.order(&format!("consumer {joining} {group} {name} {assignor}"));
            members.push(joining);
            let after = settle(&cluster, &*driver, group, &members, &partitions);
            if ["sticky", "cooperative-sticky", "broker-uniform"].contains(&assignor) {
                let stuck = before.iter().all(|(member, held)| held.is_superset(&after[member]));
                assert!(stuck, "{assignor} went from {before:?} to {after:?}");
            }
            if assignor == "cooperative-sticky" || BROKER_ASSIGNORS.contains(&assignor) {
                let events = &driver.events()[earlier_events..];
                for (member, partition) in after.iter().flat_map(|(m, held)| held.iter().map(move |p| (m, p)))
                {
                    let revoked = format!("revoked {member} {partition}");
                    assert!(!events.contains(&revoked), "{assignor} took {partition} and gave it back");
                }
            }
            before = after;
        }
        if BROKER_ASSIGNORS.contains(&assignor) {
            wait_for_type(&cluster, group, "consumer");
        } else {
            cluster.eventually("the group is described with its assignor", || {
                let described = cluster.describe_group(group)?;
                ensure!(described.protocol_data == assignor && described.members.len() == 3, "{described:?}");
                Ok(())
            });
        }

        partitions = grow(&cluster, name, 9);
        settle(&cluster, &*driver, group, &members, &partitions);
        // The first to join is the leader.
        driver.order("close a");
        settle(&cluster, &*driver, group, &["b", "c"], &partitions);
        driver.order("close b");
        settle(&cluster, &*driver, group, &["c"], &partitions);
        driver.order("close c");
    }
}

fn grow(cluster: &Cluster, name: &str, count: i32) -> Vec<Partition> {
    let topics = vec![TopicRequest { name: name.to_owned(), count, assignments: None }];
    let request = CreatePartitionsRequest { topics, timeout_ms: 30_000, validate_only: false };
    assert_eq!(cluster.connect().call(3, &request).unwrap().results[0].error_code, ErrorCode::NONE);
    cluster.eventually("the new partitions are listed", || {
        let partitions = Partition::listed_in(&cluster.connect().describe(name)?);
        ensure!(partitions.len() == count as usize);
        Ok(partitions)
    })
}

pub fn static_members_return_unnoticed(library: Library, assignor: &str) {
    let cluster = brisk_cluster(1);
    let partitions = cluster.create(topic("work", 4, 1));
    let mut driver = library.start(&cluster);
    let join = |name| format!("consumer {name} steady work {assignor} instance-{name}");
    driver.order(&join("a"));
    settle(&cluster, &*driver, "steady", &["a"], &partitions);
    driver.order(&join("b"));
    let shares = settle(&cluster, &*driver, "steady", &["a", "b"], &partitions);

    // A follower, and then the leader.
    for (returning, other) in [("b", "a"), ("a", "b")] {
        let earlier_events = driver.events().len();
        driver.order(&format!("close {returning}"));
        driver.order(&join(returning));
        assert_eq!(settle(&cluster, &*driver, "steady", &["a", "b"], &partitions), shares);
        for event in &driver.events()[earlier_events..] {
            let noticed =
                ["assigned", "revoked"].iter().any(|what| event.starts_with(&format!("{what} {other} ")));
            assert!(!noticed, "the return of {returning} caused {event:?}");
        }
    }
}

pub fn a_pattern_follows_topics(library: Library, assignor: &str) {
    let cluster = brisk_cluster(1);
    let first = cluster.create(topic("news-1", 2, 1));
    cluster.create(topic("old-news-1", 2, 1));
    let mut driver = library.start(&cluster);
    // One at a time. Until Java has the names of its assigned topics, it reports that it owns nothing, and
    // may take the partitions up before the reply comes. Kafka too has by then freed the other's share.
    for (name, members) in [("a", &["a"][..]), ("b", &["a", "b"])] {
        driver.order(&format!("consumer {name} readers ^news-[0-9]+$ {assignor}"));
        settle(&cluster, &*driver, "readers", members, &first);
    }

    cluster.create(topic("news-flash", 2, 1));
    let second = cluster.create(topic("news-22", 4, 1));
    settle(&cluster, &*driver, "readers", &["a", "b"], &[first, second.clone()].concat());

    // The others first try for minutes to commit their offsets in the deleted topic, on Kafka too.
    if let Library::Librdkafka = library {
        assert_eq!(cluster.connect().delete_topic("news-1").unwrap(), ErrorCode::NONE);
        settle(&cluster, &*driver, "readers", &["a", "b"], &second);
    }
}

/// A rolling upgrade of the members and a rolling downgrade, during which the group is never empty.
pub fn a_live_group_changes_its_protocol_and_back(library: Library, classic_assignors: &[&str]) {
    let cluster = brisk_cluster(1);
    let mut driver = library.start(&cluster);
    for &classic in classic_assignors {
        let (group, name) = (classic, classic);
        let partitions = cluster.create(topic(name, 6, 1));
        let join = |member, assignor| format!("consumer {member} {group} {name} {assignor}");
        for (order, members, group_type) in [
            (join("a", classic), &["a"][..], "classic"),
            (join("b", classic), &["a", "b"], "classic"),
            (join("c", "broker-uniform"), &["a", "b", "c"], "consumer"),
            ("close a".to_owned(), &["b", "c"], "consumer"),
            (join("d", "broker-uniform"), &["b", "c", "d"], "consumer"),
            ("close b".to_owned(), &["c", "d"], "consumer"),
            (join("e", classic), &["c", "d", "e"], "consumer"),
            ("close c".to_owned(), &["d", "e"], "consumer"),
            ("close d".to_owned(), &["e"], "classic"),
            (join("f", classic), &["e", "f"], "classic"),
            ("close e".to_owned(), &["f"], "classic"),
        ] {
            driver.order(&order);
            settle(&cluster, &*driver, group, members, &partitions);
            wait_for_type(&cluster, group, group_type);
        }
        // Closed in the middle of a rebalance, librdkafka may announce partitions that it never revokes.
        driver.order("close f");
    }
}
