//! What an fsync promises, tested on whole nodes whose disks are in memory and can lose power.
#![cfg(test)]

use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::ensure;
use klamm_host::disk::MemoryDisk;
use klamm_host::{DiskPool, Host};
use klamm_protocol::messages::create_topics::TopicRequest;
use klamm_protocol::{ErrorCode, NodeId, Offset};
use klamm_server::{Node, NodeError};
use klamm_settings::NodeSettings;
use klamm_tests::raw::{Acks, Batch, Connection, LATEST, NewTopic, Partition, succeeded, topic_on};
use klamm_tests::{Page, Port, eventually};
use tokio::runtime::Builder;
use tokio_util::sync::{CancellationToken, DropGuard};

/// Ends with `None` if the power was cut.
type Life = JoinHandle<Option<Result<(), NodeError>>>;

/// Node 0 is the only voter.
struct Machine {
    id: NodeId,
    disk: MemoryDisk,
    /// One thread, so that a test can hold up the disk.
    pool: DiskPool,
    voters: String,
    client: Port,
    controller: Port,
    http: Port,
    running: Option<(DropGuard, Life)>,
}

impl Machine {
    fn start(id: i32, voter: Option<&Machine>) -> Machine {
        let [client, controller, http] = std::array::from_fn(|_| Port::reserve());
        let voters =
            voter.map_or_else(|| format!("0@{}", controller.address()), |voter| voter.voters.clone());
        let (disk, pool) = (MemoryDisk::new(), DiskPool::with_threads(1));
        let mut machine =
            Machine { id: NodeId(id), disk, pool, voters, client, controller, http, running: None };
        machine.boot();
        machine
    }

    fn boot(&mut self) {
        let listeners =
            format!("PLAINTEXT://{},CONTROLLER://{}", self.client.address(), self.controller.address());
        let settings = NodeSettings::from_pairs([
            ("node.id", &*self.id.to_string()),
            ("process.roles", "broker,controller"),
            ("log.dirs", "/data"),
            ("listeners", &listeners),
            ("controller.listener.names", "CONTROLLER"),
            ("controller.quorum.voters", &self.voters),
            ("http.listener", &self.http.address().to_string()),
        ]);
        let host = Host { disk: Arc::new(self.disk.clone()), pool: self.pool.clone(), ..Host::real() };
        let (node, power) = (Node::new(settings.unwrap(), host), CancellationToken::new());
        let plug = power.clone().drop_guard();
        let life = thread::spawn(move || {
            let runtime = Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(power.run_until_cancelled(node.run(CancellationToken::new())))
        });
        self.running = Some((plug, life));
        eventually("the node is ready", || {
            let page = Page::get(self.http.address(), "/readyz")?;
            ensure!(page.status == 200, "{page:?}");
            Ok(())
        });
    }

    fn cut_power(&mut self, seed: u64) {
        let (plug, life) = self.running.take().unwrap();
        drop(plug);
        assert!(life.join().unwrap().is_none(), "the node had stopped by itself");
        eventually("the controller's thread has ended", || {
            ensure!(TcpStream::connect(self.controller.address()).is_err());
            Ok(())
        });
        self.disk.cut_power(seed);
    }

    fn connect(&self) -> Connection {
        Connection::open(self.client.address()).unwrap()
    }

    fn create(&self, topic: TopicRequest) -> Partition {
        let created = self.connect().create_topic(topic).unwrap();
        succeeded(created.error_code).unwrap();
        Partition::all_of(&created).remove(0)
    }

    /// Waits until this node leads the partition.
    fn end(&self, partition: &Partition) -> Offset {
        eventually("the node leads", || {
            let latest = self.connect().list_offset(partition, LATEST)?;
            succeeded(latest.error_code).map(|()| latest.offset)
        })
    }

    fn write(&self, partition: &Partition, acks: Acks) {
        let answer = self.connect().produce(partition, acks, Batch::of(&["value"]).bytes()).unwrap();
        assert_eq!(answer.error_code, ErrorCode::NONE);
    }
}

fn synced(replicas: &[NodeId]) -> TopicRequest {
    topic_on("synced", replicas).with("flush.messages", 1)
}

#[test]
fn a_power_cut_takes_acknowledged_records_unless_the_topic_flushes_each() {
    const RECORDS: i64 = 20;
    let mut machine = Machine::start(0, None);
    let (synced, lazy) =
        (machine.create(synced(&[machine.id])), machine.create(topic_on("lazy", &[machine.id])));
    for cuts in 1..=20 {
        _ = [&synced, &lazy].map(|partition| machine.end(partition));
        for _ in 0..RECORDS {
            machine.write(&lazy, Acks::Leader);
            machine.write(&synced, Acks::Leader);
        }
        machine.cut_power(cuts as u64);
        machine.boot();
        assert_eq!(machine.end(&synced), Offset(cuts * RECORDS));
        if cuts >= 3 && machine.end(&lazy) < Offset(cuts * RECORDS) {
            return;
        }
    }
    panic!("no power cut took anything, so this proves nothing");
}

#[test]
fn concurrent_writers_wait_for_an_fsync_and_share_it() {
    const WRITERS: u64 = 64;
    let machine = Machine::start(0, None);
    let partition = machine.create(synced(&[machine.id]));
    machine.end(&partition);

    let (runtime, pool) =
        (Builder::new_multi_thread().worker_threads(1).build().unwrap(), machine.pool.clone());
    let ((release, released), (hold, held)) = (mpsc::channel::<()>(), mpsc::channel());
    runtime.spawn(async move { pool.run(move || _ = (hold.send(()), released.recv())).await });
    held.recv().unwrap();
    let send = |_| {
        let mut writer = machine.connect();
        (writer.send(13, &partition.produce(Acks::All, Batch::of(&["value"]).bytes())).unwrap(), writer)
    };
    let writers: Vec<_> = (0..WRITERS).map(send).collect();
    eventually("the node has every request", || {
        let page = Page::get(machine.http.address(), "/metrics")?;
        ensure!(page.body.contains(&format!("klamm_requests_total{{api=\"Produce\"}} {WRITERS}\n")));
        Ok(())
    });
    assert!(writers.iter().all(|(_, writer)| writer.is_silent().unwrap()));

    let before = machine.disk.usage().syncs;
    drop(release);
    for (pending, mut writer) in writers {
        let response = writer.receive(pending).unwrap();
        assert_eq!(response.responses[0].partition_responses[0].error_code, ErrorCode::NONE);
    }
    // The node's other files account for a few.
    let syncs = machine.disk.usage().syncs - before;
    assert!((1..WRITERS / 4).contains(&syncs), "{syncs} fsyncs");
}

#[test]
fn a_failed_fsync_is_not_acknowledged_and_stops_the_node_and_its_follower_takes_over() {
    let follower = Machine::start(0, None);
    let mut leader = Machine::start(1, Some(&follower));
    let partition = leader.create(synced(&[leader.id, follower.id]));
    leader.end(&partition);
    leader.write(&partition, Acks::All);

    leader.disk.fail_syncs(true);
    // The node may close the connection before it answers.
    if let Ok(answer) = leader.connect().produce(&partition, Acks::All, Batch::of(&["doubtful"]).bytes()) {
        assert_eq!(answer.error_code, ErrorCode::KAFKA_STORAGE_ERROR);
    }
    let (_plug, life) = leader.running.take().unwrap();
    eventually("the node has stopped", || {
        ensure!(life.is_finished());
        Ok(())
    });
    let outcome = life.join().unwrap();
    assert!(matches!(outcome, Some(Err(NodeError::LogFailed(_)))), "{outcome:?}");
    assert!(follower.end(&partition) >= Offset(1));
    follower.write(&partition, Acks::All);
}
