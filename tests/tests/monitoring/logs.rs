//! One line tells each event, with its cause.

use anyhow::ensure;
use klamm_protocol::NodeId;
use klamm_tests::Cluster;
use klamm_tests::raw::topic_on;

use crate::page::expect;
use crate::{A, B, C};

#[track_caller]
fn expect_line(cluster: &Cluster, node: NodeId, parts: &[&str]) {
    cluster.eventually(&format!("node {node} logs {parts:?}"), || {
        ensure!(cluster.node(node).output().lines().any(|line| parts.iter().all(|part| line.contains(part))));
        Ok(())
    });
}

#[test]
fn elections_and_changes_of_the_isr_are_told_with_their_causes() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let controller = cluster.active_controller();
    let partitions = ["one", "two"].map(|name| cluster.create_one(topic_on(name, &[A, B])));
    cluster.create_one(topic_on("lonely", &[C]));

    cluster.stop(A);
    let stopping = r#"broker=0 cause="the broker is shutting down""#;
    expect_line(&cluster, controller, &["elected partition leaders", "partitions=2", stopping]);
    expect_line(&cluster, controller, &["the ISR shrank", "partitions=2", stopping]);
    expect(&cluster, controller, &[("klamm_leader_elections_total", Some(2))]);
    cluster.start(A);
    expect_line(&cluster, B, &["the ISR grew: a follower has caught up", "topic=\"one\"", "joined=[0]"]);

    partitions.iter().for_each(|partition| _ = cluster.wait_for_isr(partition, &[A, B]));
    cluster.kill(B);
    expect_line(
        &cluster,
        controller,
        &["elected partition leaders", r#"broker=1 cause="the broker has failed"#],
    );
    cluster.stop(C);
    expect_line(
        &cluster,
        controller,
        &["WARN", "partitions are offline", "lonely-0", "broker=2", "shutting down"],
    );
    cluster.start(C);
    expect_line(&cluster, controller, &["elected partition leaders", "lonely-0", "had no leader"]);
}

#[test]
fn a_lost_quorum_leader_and_a_refused_client_are_told_with_their_causes() {
    let mut cluster = Cluster::of(3).start();
    let leader = cluster.active_controller();
    let witness = if leader == A { B } else { A };
    let mut connection = cluster.node(witness).connect();
    connection.send_bytes(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    expect_line(
        &cluster,
        witness,
        &["closing a connection", "address=127.0.0.1:", "cause=malformed request"],
    );

    cluster.pause(leader);
    cluster.eventually("a voter tells why it gave up on the leader", || {
        let gone = format!("the metadata quorum's leader is gone leader={leader}");
        let tells = |line: &str| line.contains(&gone) && line.contains(r#"cause="it has gone silent""#);
        ensure!(cluster.live_brokers().any(|node| node.output().lines().any(tells)));
        Ok(())
    });
}
