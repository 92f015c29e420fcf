//! A cluster of real processes, and the faults that a test can give it.

mod builder;
mod groups;
mod node;
mod topics;
mod transactions;

use std::path::Path;
use std::{fs, thread};

use anyhow::{Result, bail, ensure};
use klamm_protocol::NodeId;
use tempfile::TempDir;

pub use builder::ClusterBuilder;
pub use node::Node;

use crate::raw::Connection;
use crate::{Process, Program, eventually};

/// Dropping it ends the nodes and deletes their data. It fails the test if a node has panicked
/// or has ended unasked, and shows the nodes' output if the test is failing.
pub struct Cluster {
    nodes: Vec<Node>,
    folder: TempDir,
}

impl Cluster {
    #[track_caller]
    pub fn node(&self, id: NodeId) -> &Node {
        self.nodes.iter().find(|node| node.id == id).expect("a node of this cluster")
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes.iter_mut().find(|node| node.id == id).expect("a node of this cluster")
    }

    /// The brokers that are running and not paused.
    pub fn live_brokers(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.roles.broker() && node.is_up())
    }

    /// A connection to some live broker.
    #[track_caller]
    pub fn connect(&self) -> Connection {
        self.live_brokers().next().expect("a live broker").connect()
    }

    /// The live brokers, as `bootstrap.servers` wants them.
    pub fn bootstrap(&self) -> String {
        self.live_brokers().map(|node| node.address().to_string()).collect::<Vec<_>>().join(",")
    }

    /// A folder for the test's own files.
    pub fn scratch(&self) -> &Path {
        self.folder.path()
    }

    /// Like [`eventually`], but gives up at once if a node ends unasked.
    #[track_caller]
    pub fn eventually<T>(&self, what: &str, mut check: impl FnMut() -> Result<T>) -> T {
        eventually(what, || {
            self.assert_none_ended();
            check()
        })
    }

    #[track_caller]
    pub fn wait_for_log(&self, id: NodeId, words: &str) {
        self.eventually(&format!("node {id} logs {words:?}"), || {
            ensure!(self.node(id).output().contains(words), "not yet");
            Ok(())
        });
    }

    fn assert_none_ended(&self) {
        for node in &self.nodes {
            assert!(!node.process.as_ref().is_some_and(Process::has_ended), "node {} ended unasked", node.id);
        }
    }

    /// The one live node whose metrics say that it is the active controller.
    #[track_caller]
    pub fn active_controller(&self) -> NodeId {
        self.eventually("one controller is active", || {
            let mut active = Vec::new();
            for node in self.nodes.iter().filter(|node| node.roles.controller() && node.is_up()) {
                if node.metric("kafka_controller_kafkacontroller_activecontrollercount")? == 1.0 {
                    active.push(node.id);
                }
            }
            match active[..] {
                [id] => Ok(id),
                _ => bail!("these are: {active:?}"),
            }
        })
    }

    /// Starts a node's process, and does not wait for it.
    pub fn launch(&mut self, id: NodeId) {
        self.node_mut(id).launch();
    }

    #[track_caller]
    pub fn start(&mut self, id: NodeId) {
        self.launch(id);
        self.wait_until_ready();
    }

    /// Starts every node that is not running.
    #[track_caller]
    pub fn start_all(&mut self) {
        self.nodes.iter_mut().filter(|node| node.process.is_none()).for_each(Node::launch);
        self.wait_until_ready();
    }

    /// Waits until every live node says that it is ready, and every live broker knows the others.
    #[track_caller]
    pub fn wait_until_ready(&self) {
        self.eventually("the nodes are ready", || {
            self.nodes.iter().filter(|node| node.is_up()).try_for_each(Node::check_ready)?;
            for witness in self.live_brokers() {
                let listed = witness.try_connect()?.metadata(&[])?.brokers;
                let missing = self.live_brokers().find(|node| !listed.iter().any(|b| b.node_id == node.id));
                ensure!(missing.is_none(), "node {} lists only {listed:?}", witness.id);
            }
            Ok(())
        });
    }

    /// SIGTERM; the node must exit with success.
    #[track_caller]
    pub fn stop(&mut self, id: NodeId) {
        self.node_mut(id).process().terminate();
        self.reap_stopped(id);
    }

    /// SIGTERM to all nodes at once.
    #[track_caller]
    pub fn stop_all(&mut self) {
        let running = self.running();
        running.iter().for_each(|&id| self.node_mut(id).process().terminate());
        running.iter().for_each(|&id| self.reap_stopped(id));
    }

    #[track_caller]
    fn reap_stopped(&mut self, id: NodeId) {
        const JAVA_AFTER_SIGTERM: i32 = 143;
        let node = self.node_mut(id);
        let status = node.process().wait();
        let expected = if node.program == Program::Klamm { 0 } else { JAVA_AFTER_SIGTERM };
        assert_eq!(status.code(), Some(expected), "node {id} answered SIGTERM with {status}");
        node.process = None;
    }

    /// SIGKILL.
    #[track_caller]
    pub fn kill(&mut self, id: NodeId) {
        let node = self.node_mut(id);
        node.process().kill();
        node.process = None;
        node.paused = false;
    }

    /// SIGKILL to all nodes, frozen first so that none sees another die.
    #[track_caller]
    pub fn kill_all(&mut self) {
        let running = self.running();
        running.iter().for_each(|&id| self.pause(id));
        running.iter().for_each(|&id| self.kill(id));
    }

    /// SIGSTOP.
    #[track_caller]
    pub fn pause(&mut self, id: NodeId) {
        let node = self.node_mut(id);
        node.process().pause();
        node.paused = true;
    }

    /// SIGCONT.
    #[track_caller]
    pub fn resume(&mut self, id: NodeId) {
        let node = self.node_mut(id);
        node.process().resume();
        node.paused = false;
    }

    /// Deletes a stopped node's data folder.
    #[track_caller]
    pub fn wipe(&mut self, id: NodeId) {
        let node = self.node(id);
        assert!(node.process.is_none(), "node {id} is running");
        fs::remove_dir_all(node.data()).expect("deleting a data folder");
    }

    fn running(&self) -> Vec<NodeId> {
        self.nodes.iter().filter(|node| node.process.is_some()).map(|node| node.id).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.assert_none_ended();
            for node in &self.nodes {
                let output = node.output();
                let panic = output.lines().find(|line| line.contains("panicked at"));
                assert_eq!(panic, None, "node {} panicked", node.id);
            }
        }
    }
}
