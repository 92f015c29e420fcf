use std::sync::Arc;

use klamm_host::Host;
use klamm_protocol::Timestamp;
use klamm_quorum::{QuorumError, StateMachine, Survivor};

use crate::harness::{Cluster, Journal};
use crate::voters::{add, newcomer};

fn rebuild(cluster: &Cluster, id: i32) -> Result<(), QuorumError> {
    let (machine, mut journal) = (&cluster.machines[&id], Journal::default());
    let host = Host { disk: Arc::new(machine.disk.clone()), ..Host::real() };
    let survivor = Survivor::open(&machine.config, &host, &mut journal)?;
    let encode = journal.snapshot();
    survivor.rebuild(newcomer(id).address, encode().unwrap(), Timestamp(1))
}

#[tokio::test]
async fn a_survivor_goes_on_alone_and_an_old_majority_that_returns_stands_down() {
    let mut cluster = Cluster::of_three(|config| config.snapshot_after_entries = 4).await;
    for entry in ["second", "third", "fourth"] {
        cluster.write(entry).await;
    }
    let kept = cluster.agree().await;
    let is_stored = |leader| {
        let status = cluster.status(leader);
        status.voters.iter().all(|voter| voter.matched == status.applied)
    };
    let (leader, _) = cluster.leader().await;
    cluster.until("every voter has stored it", || is_stored(leader)).await;
    cluster.kill(3);
    cluster.write("lost").await;
    [1, 2].into_iter().for_each(|id| cluster.kill(id));

    assert!(rebuild(&cluster, 4).unwrap_err().to_string().contains("holds no copy"));
    rebuild(&cluster, 3).unwrap();
    cluster.machine(3).disk.cut_power(0);
    cluster.start(&[3]).await;
    cluster.write("after").await;
    let expected = [kept, vec!["after".into()]].concat();
    assert_eq!(cluster.entries(3), expected);

    cluster.start(&[1, 2]).await;
    for id in [1, 2] {
        cluster.until("it stands down", || cluster.status(id).failure.is_some()).await;
        assert!(cluster.status(id).failure.unwrap().contains("rebuilt without this node"));
        cluster.quorum(id).shutdown().await;
        cluster.kill(id);
    }
    cluster.start(&[1, 2]).await;
    for id in [1, 2] {
        assert_eq!(add(&cluster, newcomer(id)).await, Ok(()));
    }
    assert_eq!(cluster.agree().await, expected);
    cluster.kill(3);
    assert_eq!(cluster.agree().await, expected);
}
