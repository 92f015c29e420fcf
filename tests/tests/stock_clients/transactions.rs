//! Scenarios about what is written, and what of it a `read_committed` member sees.

use std::collections::BTreeSet;

use anyhow::ensure;
use klamm_protocol::{NodeId, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{NewTopic, Partition, topic};

use crate::brisk_cluster;
use crate::driver::{Driver, Library};

pub fn only_committed_records_are_read(library: Library, assignor: &str) {
    let cluster = brisk_cluster(1);
    cluster.create(topic("out", 2, 1));
    let source = cluster.create_one(topic("in", 1, 1));
    let mut driver = library.start(&cluster);
    let driver = &mut *driver;
    driver.order(&format!("consumer reader copiers out {assignor}"));
    orders(driver, "producer plain; send plain out 0 plain-0; send plain out 1 plain-1");
    let mut visible = vec!["plain-0", "plain-1"];
    wait_for_records(&cluster, driver, &visible);

    orders(driver, "producer first copier; begin first; send first out 0 kept-0; send first out 1 kept-1");
    orders(driver, "offset first reader in 0 10; commit first");
    visible.extend(["kept-0", "kept-1"]);
    wait_for_records(&cluster, driver, &visible);
    wait_for_offset(&cluster, &source, 10);

    orders(driver, "begin first; send first out 0 aborted-0; send first out 1 aborted-1");
    orders(driver, "offset first reader in 0 20; abort first");
    // The next transaction cannot start before the last one's markers are all written.
    orders(driver, "begin first; send first out 0 fenced; offset first reader in 0 30");
    assert_eq!(cluster.committed("copiers", &source), Offset(10));

    // An open transaction holds back what follows it in its own partition, and nothing else.
    orders(driver, "send plain out 0 behind; send plain out 1 beside");
    visible.push("beside");
    wait_for_records(&cluster, driver, &visible);

    driver.order("producer second copier");
    visible.push("behind");
    wait_for_records(&cluster, driver, &visible);
    let refusal = driver.try_order("commit first").expect_err("a fenced producer committed").to_string();
    assert!(["fence", "epoch"].iter().any(|word| refusal.to_lowercase().contains(word)), "{refusal}");
    assert_eq!(cluster.committed("copiers", &source), Offset(10));

    orders(driver, "begin second; send second out 0 last-0; send second out 1 last-1");
    orders(driver, "offset second reader in 0 40; commit second");
    visible.extend(["last-0", "last-1"]);
    wait_for_records(&cluster, driver, &visible);
    wait_for_offset(&cluster, &source, 40);
    assert_eq!(driver.records().len(), visible.len(), "a record was read twice");
}

/// How much a client does while a broker dies.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Work {
    Plain,
    Transactions,
    TransactionsWithOffsets,
}

/// Each broker is killed in turn, so both coordinators and every leader are lost once.
pub fn work_outlives_every_broker(library: Library, assignor: &str, work: Work) {
    let mut cluster = brisk_cluster(3);
    let partitions = cluster.create(topic("out", 3, 3).with("min.insync.replicas", 2));
    let source = cluster.create_one(topic("in", 1, 3));
    let mut driver = library.start(&cluster);
    let driver = &mut *driver;
    driver.order(&format!("consumer reader copiers out {assignor}"));
    match work {
        Work::Plain => orders(driver, "producer writer; send writer out 0 first"),
        _ => orders(driver, "producer writer copier; begin writer; send writer out 0 first; commit writer"),
    }
    let mut visible = vec!["first".to_owned()];
    wait_for_records(&cluster, driver, &visible);

    for (victim, offset) in [0, 1, 2].map(NodeId).into_iter().zip(1..) {
        let mut send_everywhere = |driver: &mut dyn Driver, when: &str| {
            for Partition { index, .. } in &partitions {
                let value = format!("{when}-{victim}-{index}");
                driver.order(&format!("send writer out {index} {value}"));
                visible.push(value);
            }
        };
        if work >= Work::Transactions {
            driver.order("begin writer");
        }
        send_everywhere(driver, "before");
        if work == Work::TransactionsWithOffsets {
            driver.order(&format!("offset writer reader in 0 {offset}"));
        }
        cluster.kill(victim);
        send_everywhere(driver, "after");
        if work >= Work::Transactions {
            driver.order("commit writer");
        }
        wait_for_records(&cluster, driver, &visible);
        if work == Work::TransactionsWithOffsets {
            wait_for_offset(&cluster, &source, offset);
        }
        cluster.start(victim);
        cluster.wait_until_whole();
    }
    let mut stored: Vec<_> =
        partitions.iter().flat_map(|partition| cluster.settled_values(partition)).collect();
    stored.sort();
    visible.sort();
    assert_eq!(stored, visible, "each record must be stored once");
}

#[track_caller]
fn orders(driver: &mut dyn Driver, orders: &str) {
    for order in orders.split("; ") {
        driver.order(order);
    }
}

/// Panics at once on any other record.
#[track_caller]
fn wait_for_records(cluster: &Cluster, driver: &dyn Driver, visible: &[impl AsRef<str>]) {
    let visible: BTreeSet<_> = visible.iter().map(|value| value.as_ref().to_owned()).collect();
    cluster.eventually(&format!("the member has read {visible:?}"), || {
        let read = BTreeSet::from_iter(driver.records());
        assert!(read.is_subset(&visible), "it has read {read:?}, and may see only {visible:?}");
        ensure!(read == visible, "it has read {read:?}");
        Ok(())
    });
}

#[track_caller]
fn wait_for_offset(cluster: &Cluster, partition: &Partition, offset: i64) {
    cluster.eventually(&format!("the offset {offset} is committed"), || {
        let committed = cluster.committed("copiers", partition);
        ensure!(committed == Offset(offset), "it is {committed}");
        Ok(())
    });
}
