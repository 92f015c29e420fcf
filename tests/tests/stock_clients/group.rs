//! Watching a group from the side of its members.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use klamm_protocol::messages::list_groups::ListGroupsRequest;
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, Partition};

use crate::driver::Driver;

/// The partitions that each member holds.
pub type Shares = BTreeMap<String, BTreeSet<String>>;

/// Replays the events. Panics if a partition ever had two owners.
pub fn shares(events: &[String]) -> Shares {
    let mut shares = Shares::new();
    for event in events {
        match event.split(' ').collect::<Vec<_>>()[..] {
            ["assigned", member, partition] => {
                // Some libraries repeat what a member keeps.
                let rival = shares.iter().find(|(other, held)| *other != member && held.contains(partition));
                assert_eq!(rival, None, "{member} was given {partition}");
                shares.entry(member.into()).or_default().insert(partition.into());
            }
            ["revoked", member, partition] => _ = shares.entry(member.into()).or_default().remove(partition),
            _ => {}
        }
    }
    shares.retain(|_, held| !held.is_empty());
    shares
}

/// Waits until just these members hold just these partitions, as evenly as can be. Then it deals
/// a record to each partition, and waits until they are read and committed. Nothing that was
/// committed earlier may be read again.
#[track_caller]
pub fn settle(
    cluster: &Cluster,
    driver: &dyn Driver,
    group: &str,
    members: &[&str],
    partitions: &[Partition],
) -> Shares {
    let all: BTreeSet<_> = partitions.iter().map(Partition::to_string).collect();
    let even_shares = || {
        cluster.eventually(&format!("{members:?} have even shares in {group}"), || {
            let shares = shares(&driver.events());
            ensure!(shares.keys().eq(members), "they have {shares:?}");
            ensure!(
                shares.values().flatten().cloned().collect::<BTreeSet<_>>() == all,
                "they have {shares:?}"
            );
            let even = all.len() / members.len()..=all.len().div_ceil(members.len());
            ensure!(shares.values().all(|held| even.contains(&held.len())), "they have {shares:?}");
            Ok(shares)
        })
    };
    even_shares();

    let round = driver.records().len();
    let dealt: BTreeSet<_> = all.iter().map(|partition| format!("{round}@{partition}")).collect();
    for partition in partitions {
        cluster.append(partition, Batch::of(&[format!("{round}@{partition}")]).bytes()).unwrap();
    }
    for partition in partitions {
        let end = cluster.end(partition);
        cluster.eventually(&format!("{group} has committed the end of {partition}"), || {
            ensure!(cluster.committed(group, partition) == end, "it has read {:?}", driver.records());
            Ok(())
        });
    }
    cluster.eventually("the members have told of every record", || {
        let read: BTreeSet<_> = driver.records().into_iter().skip(round).collect();
        ensure!(read.is_superset(&dealt), "they have read {read:?}");
        Ok(())
    });
    // A value starts with the number of records that were read before it was written.
    let mut newest = 0;
    for value in driver.records() {
        let round = value.split_once('@').unwrap().0.parse().unwrap();
        assert!(round >= newest, "{value} was read again after it was committed");
        newest = round;
    }
    even_shares()
}

/// Waits until the group is listed as stable and of this type.
#[track_caller]
pub fn wait_for_type(cluster: &Cluster, group: &str, group_type: &str) {
    cluster.eventually(&format!("{group} is a stable {group_type} group"), || {
        let mut connection = cluster.node(cluster.coordinator(group)).try_connect()?;
        let groups = connection.call(5, &ListGroupsRequest::default())?.groups;
        let listed = groups.iter().find(|listed| listed.group_id == group).context("it is not listed")?;
        ensure!(listed.group_type.eq_ignore_ascii_case(group_type), "{listed:?}");
        ensure!(listed.group_state == "Stable", "{listed:?}");
        Ok(())
    });
}
