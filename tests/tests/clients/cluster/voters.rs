//! Voters come and go, and the quorum is rebuilt from a survivor.

use std::fs;

use anyhow::{Result, ensure};
use klamm_protocol::messages::add_raft_voter::{AddRaftVoterRequest, Listener};
use klamm_protocol::messages::describe_quorum::{self, DescribeQuorumRequest};
use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::messages::remove_raft_voter::RemoveRaftVoterRequest;
use klamm_protocol::{ErrorCode, NodeId, ProducerId};
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, NewTopic, succeeded, topic, topic_on};

use crate::load::Load;
use crate::{A, B, C};

const D: NodeId = NodeId(3);

pub fn add_request(cluster: &Cluster, voter_id: NodeId) -> AddRaftVoterRequest {
    let address = cluster.node(voter_id).controller_address();
    let listener =
        Listener { name: "CONTROLLER".into(), host: address.ip().to_string(), port: address.port() };
    AddRaftVoterRequest { timeout_ms: 50_000, voter_id, listeners: vec![listener], ..Default::default() }
}

fn add(cluster: &Cluster, id: NodeId) {
    let response = cluster.connect().call(1, &add_request(cluster, id)).unwrap();
    assert_eq!(response.error_code, ErrorCode::NONE, "{:?}", response.error_message);
}

fn remove(cluster: &Cluster, voter_id: NodeId) -> ErrorCode {
    cluster.connect().call(0, &RemoveRaftVoterRequest { voter_id, ..Default::default() }).unwrap().error_code
}

fn voters(cluster: &Cluster) -> Vec<NodeId> {
    let partitions = vec![describe_quorum::PartitionRequest::default()];
    let topics = vec![describe_quorum::TopicRequest { topic_name: "__cluster_metadata".into(), partitions }];
    let response = cluster.connect().call(2, &DescribeQuorumRequest { topics }).unwrap();
    response.topics[0].partitions[0].current_voters.iter().map(|voter| voter.replica_id).collect()
}

fn rebuild(cluster: &Cluster, id: NodeId, flags: &[&str]) -> Result<String> {
    let serve = cluster.node(id).command();
    let mut command = std::process::Command::new(serve.get_program());
    let output = command.args(["quorum", "rebuild"]).args(serve.get_args().last()).args(flags).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn producer_id(cluster: &Cluster, id: NodeId) -> ProducerId {
    cluster.eventually("a producer id is given", || {
        let response = cluster.node(id).try_connect()?.call(4, &InitProducerIdRequest::default())?;
        succeeded(response.error_code).map(|()| response.producer_id)
    })
}

#[test]
fn one_voter_grows_to_three_under_load_and_the_others_outlive_it_with_stale_settings() {
    let mut cluster = Cluster::of(4).listing_voters(1).start();
    let partitions = cluster.create(topic("load", 2, 3).with("min.insync.replicas", 2));
    let load = Load::start(&cluster, &partitions);
    add(&cluster, B);
    add(&cluster, C);
    assert_eq!(voters(&cluster), [A, B, C]);
    cluster.eventually("the node that does not vote has noted the voters", || {
        ensure!(fs::read_to_string(cluster.node(D).data().join(".quorum-voters"))?.contains("\n2@"));
        Ok(())
    });
    cluster.kill(A);
    load.wait_for_progress(&cluster);
    load.finish(&cluster);

    cluster.stop(D);
    cluster.start(D);
    cluster.wipe(A);
    cluster.start(A);
    assert_eq!(voters(&cluster), [A, B, C]);
    partitions.iter().for_each(|partition| cluster.wait_for_equal_replicas(partition));
}

#[test]
fn a_removed_leader_goes_on_as_a_broker_down_to_the_last_voter() {
    let mut cluster = Cluster::of(3).start();
    let partitions = cluster.create(topic("load", 3, 3).with("min.insync.replicas", 2));
    let load = Load::start(&cluster, &partitions);
    let mut removed = Vec::new();
    for _ in 0..2 {
        let leader = cluster.active_controller();
        assert_eq!(remove(&cluster, leader), ErrorCode::NONE);
        removed.push(leader);
        load.wait_for_progress(&cluster);
    }
    let last = cluster.active_controller();
    assert_eq!(voters(&cluster), [last]);
    assert_eq!(remove(&cluster, last), ErrorCode::INVALID_REQUEST);
    cluster.stop(removed[0]);
    cluster.start(removed[0]);
    load.finish(&cluster);
    partitions.iter().for_each(|partition| cluster.wait_for_equal_replicas(partition));
}

#[test]
fn a_wiped_voter_is_ready_only_when_the_next_may_be_wiped() {
    let mut cluster = Cluster::of(3).start();
    for id in [A, B, C] {
        cluster.kill(id);
        cluster.wipe(id);
        cluster.start(id);
    }
    cluster.create_one(topic("after", 1, 3));
}

#[test]
fn a_quorum_rebuilt_from_a_stale_survivor_keeps_the_records_and_reuses_no_number() {
    let mut cluster = Cluster::of(4).listing_voters(3).start();
    let kept = cluster.create_one(topic_on("kept", &[C, D, A]));
    cluster.append(&kept, Batch::of(&["known"]).bytes()).unwrap();
    assert!(rebuild(&cluster, C, &[]).unwrap_err().to_string().contains("in use"));

    // The survivor misses all this, and still takes itself for in sync.
    cluster.kill(C);
    cluster.wait_for_isr(&kept, &[D, A]);
    cluster.append(&kept, Batch::of(&["missed"]).bytes()).unwrap();
    let unknown = cluster.create_one(topic_on("unknown", &[D]));
    cluster.append(&unknown, Batch::of(&["aside"]).bytes()).unwrap();
    let (epoch, producer) = (cluster.state(&kept).unwrap().leader_epoch, producer_id(&cluster, D));
    cluster.kill_all();
    cluster.wipe(A);

    assert!(rebuild(&cluster, A, &["--execute"]).unwrap_err().to_string().contains("holds no node's data"));
    for flags in [&[][..], &["--execute"]] {
        let report = rebuild(&cluster, C, flags).unwrap();
        assert!(report.contains("Voters: [0, 1, 2]") && report.contains("are lost"), "{report}");
    }
    cluster.launch(C);
    cluster.active_controller();
    let old_voter = cluster.node(B).command().output().unwrap();
    assert!(String::from_utf8_lossy(&old_voter.stderr).contains("rebuilt without this node"));
    cluster.start_all();

    assert_eq!(cluster.values(&kept), ["known", "missed"]);
    cluster.wait_for_equal_replicas(&kept);
    assert!(cluster.state(&kept).unwrap().leader_epoch > epoch);
    assert!(producer_id(&cluster, C) > producer);
    let aside = fs::read_dir(cluster.node(D).data().join(".set-aside")).unwrap().next().unwrap().unwrap();
    assert!(aside.path().join(unknown.to_string()).is_dir());

    add(&cluster, A);
    add(&cluster, B);
    cluster.kill(C);
    cluster.create_one(topic("after", 1, 3));
}
