//! Nodes fail and restart under load, and no acknowledged record is lost or doubled.

use klamm_protocol::{ErrorCode, NodeId, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, NewTopic, Partition, topic, topic_on};

use crate::librdkafka::{numbered, write};
use crate::load::Load;
use crate::{A, B, C};

/// One partition led by each broker.
fn replicated(cluster: &Cluster) -> Vec<Partition> {
    cluster.create(topic("load", 3, 3).with("min.insync.replicas", 2))
}

fn wait_until_whole(cluster: &Cluster, partitions: &[Partition]) {
    partitions.iter().for_each(|partition| _ = cluster.wait_for_isr(partition, &[A, B, C]));
}

fn finish(load: Load, cluster: &Cluster, partitions: &[Partition]) {
    load.wait_for_progress(cluster);
    load.finish(cluster);
    partitions.iter().for_each(|partition| cluster.wait_for_equal_replicas(partition));
}

#[test]
fn killing_a_leader_and_then_the_active_controller_loses_and_doubles_nothing() {
    let mut cluster = Cluster::of(3).start();
    let partitions = replicated(&cluster);
    let load = Load::start(&cluster, &partitions);

    let controller = cluster.active_controller();
    let leader =
        partitions.iter().map(|partition| cluster.leader(partition)).find(|&id| id != controller).unwrap();
    cluster.kill(leader);
    load.wait_for_progress(&cluster);
    cluster.start(leader);
    wait_until_whole(&cluster, &partitions);

    for _ in 0..2 {
        let controller = cluster.active_controller();
        cluster.kill(controller);
        load.wait_for_progress(&cluster);
        cluster.start(controller);
        wait_until_whole(&cluster, &partitions);
    }
    finish(load, &cluster, &partitions);
}

#[test]
fn a_frozen_node_that_led_everything_is_replaced_and_does_no_harm_when_it_thaws() {
    let mut cluster = Cluster::of(3).start();
    let frozen = cluster.active_controller();
    let replicas = [0, 1, 2].map(|step| NodeId((frozen.0 + step) % 3));
    let partitions = cluster.create(topic_on("load", &replicas).with("min.insync.replicas", 2));
    let load = Load::start(&cluster, &partitions);

    cluster.pause(frozen);
    load.wait_for_progress(&cluster);
    assert_eq!(cluster.leader(&partitions[0]), replicas[1], "the next in the assignment leads");
    cluster.resume(frozen);
    wait_until_whole(&cluster, &partitions);
    finish(load, &cluster, &partitions);
}

#[test]
fn a_rolling_restart_loses_and_doubles_nothing() {
    let mut cluster = Cluster::of(3).start();
    let partitions = replicated(&cluster);
    let load = Load::start(&cluster, &partitions);
    for id in [A, B, C] {
        cluster.stop(id);
        load.wait_for_progress(&cluster);
        cluster.start(id);
        wait_until_whole(&cluster, &partitions);
    }
    finish(load, &cluster, &partitions);
}

#[test]
fn killing_every_node_at_once_under_load_loses_and_doubles_nothing() {
    let mut cluster = Cluster::of(3).start();
    let partitions = replicated(&cluster);
    let load = Load::start(&cluster, &partitions);
    cluster.kill_all();
    cluster.start_all();
    finish(load, &cluster, &partitions);
}

#[test]
fn separate_controllers_and_brokers_fail_over_on_their_own() {
    let mut cluster = Cluster::with_controllers(3, 3).start();
    let mut listed: Vec<_> =
        cluster.connect().metadata(&[]).unwrap().brokers.iter().map(|b| b.node_id).collect();
    listed.sort();
    assert_eq!(listed, [A, B, C], "clients must see brokers only");
    let partitions = replicated(&cluster);
    let load = Load::start(&cluster, &partitions);

    let first = cluster.active_controller();
    cluster.kill(first);
    assert_ne!(cluster.active_controller(), first);
    let later = cluster.create_one(topic("later", 1, 3));
    assert_eq!(cluster.append(&later, Batch::of(&["made by the second controller"]).bytes()), Ok(Offset(0)));

    cluster.kill(A);
    load.wait_for_progress(&cluster);
    cluster.start_all();
    finish(load, &cluster, &partitions);
}

#[test]
fn brokers_go_on_serving_while_there_is_no_controller() {
    let mut cluster = Cluster::with_controllers(1, 3).start();
    let partitions = replicated(&cluster);
    let load = Load::start(&cluster, &partitions);
    cluster.kill(cluster.active_controller());
    load.wait_for_progress(&cluster);
    cluster.start_all();
    cluster.create(topic("later", 1, 3));
    finish(load, &cluster, &partitions);
}

fn everything_survives(end_all: fn(&mut Cluster)) {
    let mut cluster = Cluster::of(3).start();
    let mut partitions =
        cluster.create(topic("kept", 3, 3).with("min.insync.replicas", 2).with("max.message.bytes", 5000));
    partitions.push(cluster.create_one(topic("unreplicated", 1, 1)));
    cluster.create(topic("deleted", 1, 3));
    cluster.connect().delete_topic("deleted").unwrap();
    for partition in &partitions {
        write(&cluster, partition, &numbered(&partition.to_string(), 100), &[]);
        cluster.commit("readers", partition, 40 + i64::from(partition.index.0));
    }
    let cluster_id = cluster.connect().metadata(&[]).unwrap().cluster_id;

    end_all(&mut cluster);
    cluster.start_all();

    assert_eq!(cluster.connect().metadata(&[]).unwrap().cluster_id, cluster_id);
    let deleted = &cluster.connect().metadata(&["deleted"]).unwrap().topics[0];
    assert_eq!(deleted.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    for partition in &partitions {
        let replicas = cluster.eventually("the brokers agree", || cluster.state(partition)).replica_nodes;
        cluster.wait_for_isr(partition, &replicas);
        assert_eq!(
            cluster.append(partition, Batch::of(&[format!("{partition}-100")]).bytes()),
            Ok(Offset(100))
        );
        assert_eq!(cluster.values(partition), numbered(&partition.to_string(), 101));
        assert_eq!(cluster.committed("readers", partition), Offset(40) + partition.index.0.into());
    }
    let too_large = Batch::of(&["x".repeat(5000)]).bytes();
    assert_eq!(cluster.append(&partitions[0], too_large), Err(ErrorCode::MESSAGE_TOO_LARGE));
}

#[test]
fn stopping_every_node_keeps_topics_settings_records_and_offsets() {
    everything_survives(Cluster::stop_all);
}

#[test]
fn killing_every_node_keeps_topics_settings_records_and_offsets() {
    everything_survives(Cluster::kill_all);
}
