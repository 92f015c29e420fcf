//! One node: its ports, its folder and its process.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use klamm_protocol::NodeId;

use crate::process::show_end;
use crate::raw::{Connection, Partition};
use crate::{Page, Port, Process, Program};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Roles {
    Broker,
    Controller,
    Both,
}

impl Roles {
    pub fn broker(self) -> bool {
        self != Self::Controller
    }

    pub fn controller(self) -> bool {
        self != Self::Broker
    }
}

pub struct Node {
    pub id: NodeId,
    pub(super) roles: Roles,
    /// Present from a start until the test ends the process.
    pub(super) process: Option<Process>,
    pub(super) paused: bool,
    client: Port,
    pub(super) replication: Port,
    pub(super) controller: Port,
    pub(super) http: Port,
    pub(super) more_ports: BTreeMap<String, Port>,
    pub(super) program: Program,
    address_space_kib: Option<u64>,
    folder: PathBuf,
}

impl Node {
    pub(super) fn new(
        id: NodeId,
        roles: Roles,
        program: Program,
        address_space_kib: Option<u64>,
        parent: &Path,
    ) -> Self {
        let folder = parent.join(format!("node-{id}"));
        fs::create_dir(&folder).expect("making a node's folder");
        let [client, replication, controller, http] = std::array::from_fn(|_| Port::reserve());
        Self {
            id,
            roles,
            process: None,
            paused: false,
            client,
            replication,
            controller,
            http,
            more_ports: BTreeMap::new(),
            program,
            address_space_kib,
            folder,
        }
    }

    pub(super) fn configure(&self, properties: &BTreeMap<String, String>) {
        let text: String = properties.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
        fs::write(self.folder.join("server.properties"), text).expect("writing a node's properties");
    }

    /// Changes this node's properties alone, from its next start.
    pub fn set(&self, key: &str, value: impl std::fmt::Display) {
        let path = self.folder.join("server.properties");
        let text = fs::read_to_string(&path).expect("reading a node's properties");
        fs::write(path, format!("{text}{key}={value}\n")).expect("writing a node's properties");
    }

    /// The command that starts this node.
    pub fn command(&self) -> Command {
        let mut command = match self.address_space_kib {
            None => Command::new(self.program.path()),
            Some(limit) => {
                let mut shell = Command::new("sh");
                shell
                    .args(["-c", &format!("ulimit -v {limit} && exec \"$@\""), "sh"])
                    .arg(self.program.path());
                shell
            }
        };
        // A broker takes these as settings.
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("KAFKA_")) {
            command.env_remove(name);
        }
        command.arg("serve").arg(self.folder.join("server.properties")).stdin(Stdio::null());
        command
    }

    pub(super) fn launch(&mut self) {
        assert!(self.process.is_none(), "node {} is already running", self.id);
        self.process = Some(Process::start(&mut self.command(), &self.output_file()));
    }

    #[track_caller]
    pub(super) fn process(&mut self) -> &mut Process {
        self.process.as_mut().unwrap_or_else(|| panic!("node {} is not running", self.id))
    }

    /// Whether the test expects it to answer.
    pub(super) fn is_up(&self) -> bool {
        self.process.is_some() && !self.paused
    }

    pub(super) fn check_ready(&self) -> Result<()> {
        if self.program == Program::Klamm {
            let page = self.get("/readyz")?;
            ensure!(page.status == 200, "node {} answers {page:?}", self.id);
        } else if self.roles.broker() {
            let brokers = self.try_connect()?.metadata(&[])?.brokers;
            ensure!(brokers.iter().any(|broker| broker.node_id == self.id), "node {} is fenced", self.id);
        }
        Ok(())
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.client.address()
    }

    /// Of `REPLICATION`, or of a listener that the test added.
    pub fn address_of(&self, listener: &str) -> SocketAddr {
        if listener == "REPLICATION" {
            self.replication.address()
        } else {
            self.more_ports[listener].address()
        }
    }

    pub fn http_address(&self) -> SocketAddr {
        self.http.address()
    }

    pub fn controller_address(&self) -> SocketAddr {
        self.controller.address()
    }

    pub fn try_connect(&self) -> Result<Connection> {
        Connection::open(self.address()).with_context(|| format!("connecting to node {}", self.id))
    }

    #[track_caller]
    pub fn connect(&self) -> Connection {
        self.try_connect().expect("a node that listens")
    }

    pub fn get(&self, path: &str) -> Result<Page> {
        Page::get(self.http.address(), path).with_context(|| format!("{path} of node {}", self.id))
    }

    /// The value of one series, named as the page prints it.
    pub fn metric(&self, name: &str) -> Result<f64> {
        let page = self.get("/metrics")?;
        let value = page.body.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("node {} has no metric {name}", self.id))?.parse()?)
    }

    /// Its `log.dirs`.
    pub fn data(&self) -> PathBuf {
        self.folder.join("data")
    }

    pub fn folder_of(&self, partition: &Partition) -> PathBuf {
        self.data().join(partition.to_string())
    }

    /// A replica's `.log` files, oldest first.
    pub fn segments(&self, partition: &Partition) -> Result<Vec<PathBuf>> {
        let files = fs::read_dir(self.folder_of(partition))?.map(|entry| Ok(entry?.path()));
        let mut segments = files.collect::<Result<Vec<_>>>()?;
        segments.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
        segments.sort();
        Ok(segments)
    }

    /// A replica's `.log` files, end to end.
    pub fn stored(&self, partition: &Partition) -> Result<Vec<u8>> {
        Ok(self.segments(partition)?.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// What it has printed, over all its runs.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output_file()).unwrap_or_default()).into_owned()
    }

    pub fn private_memory(&self) -> u64 {
        self.process.as_ref().expect("the node runs").private_memory()
    }

    fn output_file(&self) -> PathBuf {
        self.folder.join("output")
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // A running node's process shows its own output.
        if thread::panicking() && self.process.is_none() {
            show_end(&self.output_file());
        }
    }
}
