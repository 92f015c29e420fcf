//! The `klamm` command as a user runs it.

#![cfg(test)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::tempdir;

fn klamm(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
    command.args(arguments).current_dir(folder).env_clear().env("KLAMM_LOG", "error");
    command
}

/// The one line that a command ends with when it fails.
fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), errors.lines().count()), (Some(1), 1), "{errors}");
    errors
}

struct Running(Child);

impl Running {
    fn stop(mut self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        assert_eq!(self.0.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Waits until the cluster is ready, and gives its nodes' HTTP addresses.
fn dev(command: &mut Command) -> (Running, Vec<String>) {
    let mut running = Running(command.args(["--port", "0"]).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let urls = lines.find(|line| line.contains("Metrics:")).expect("the cluster ended before it was ready");
    (running, urls.split('/').filter(|part| part.starts_with("127.")).map(str::to_owned).collect())
}

fn get(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn serve_says_in_one_line_why_it_cannot_start() {
    let folder = tempdir().unwrap();
    let serve = |arguments: &[&str]| klamm(folder.path(), &[&["serve"], arguments].concat());
    std::fs::write(folder.path().join("huge"), vec![b'#'; 2 << 20]).unwrap();
    assert!(refusal(&mut serve(&[])).contains("klamm dev"));
    assert!(refusal(&mut serve(&["missing.properties"])).contains("missing.properties"));
    assert!(refusal(&mut serve(&["huge"])).contains("too large"));
    assert!(refusal(&mut serve(&["--override", "node.id=one"])).contains("node.id"));
    assert!(refusal(serve(&[]).env("KAFKA_AUTHORIZER_CLASS_NAME", "x")).contains("authorizer.class.name"));
    assert!(refusal(serve(&[]).env("KLAMM_LOG_FORMAT", "xml")).contains("KLAMM_LOG_FORMAT"));
}

#[test]
fn dev_names_a_port_that_is_taken_and_writes_nothing() {
    let folder = tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let message = refusal(&mut klamm(folder.path(), &["dev", "--port", &port]));
    assert!(message.contains(&port) && message.contains("--port"), "{message}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn dev_keeps_its_cluster_from_run_to_run() {
    let folder = tempdir().unwrap();
    let identity =
        || std::fs::read_to_string(folder.path().join("klamm-data/node-3/meta.properties")).unwrap();
    let (first, nodes) = dev(&mut klamm(folder.path(), &["dev", "--nodes", "3"]));
    assert_eq!(nodes.iter().filter(|node| get(node, "/readyz").starts_with("HTTP/1.1 200")).count(), 3);
    first.stop(Signal::TERM);
    let before = identity();

    let message = refusal(&mut klamm(folder.path(), &["dev", "--port", "0", "--nodes", "1"]));
    assert!(message.contains("--nodes 3"), "{message}");

    let (second, nodes) = dev(&mut klamm(folder.path(), &["dev"]));
    assert_eq!((nodes.len(), identity()), (3, before));
    second.stop(Signal::INT);
}

#[test]
fn only_the_active_controller_reports_on_the_whole_cluster() {
    let folder = tempdir().unwrap();
    let (_running, nodes) = dev(&mut klamm(folder.path(), &["dev", "--nodes", "4"]));
    let mut active = 0;
    // Meeting the active one twice takes in all the others.
    for node in nodes.iter().cycle().take(1000) {
        let page = get(node, "/metrics");
        let is_active = page.contains("\nkafka_controller_kafkacontroller_activecontrollercount 1\n");
        assert_eq!(page.contains("\nkafka_brokers "), is_active, "{page}");
        assert!(page.contains("\nkafka_server_replicamanager_leadercount 0\n"), "{page}");
        active += usize::from(is_active);
        if active == 2 {
            return;
        }
    }
    panic!("no controller is active");
}

#[test]
fn a_node_runs_on_when_nobody_reads_its_log() {
    let folder = tempdir().unwrap();
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let (running, nodes) =
        dev(klamm(folder.path(), &["dev", "--data", "a, b"]).env_remove("KLAMM_LOG").stderr(closed));
    assert!(get(&nodes[0], "/readyz").starts_with("HTTP/1.1 200"));
    assert!(folder.path().join("a, b/node-1/meta.properties").exists());
    running.stop(Signal::TERM);
}

#[test]
fn a_node_that_waits_for_its_peers_logs_json_and_stops_when_told() {
    let folder = tempdir().unwrap();
    let silent_peer = TcpListener::bind("127.0.0.1:0").unwrap();
    let file = format!(
        "process.roles=broker
         listeners=PLAINTEXT://127.0.0.1:0
         controller.listener.names=CONTROLLER
         controller.quorum.voters=1@{}
         log.dirs=data
         num.io.threads=8",
        silent_peer.local_addr().unwrap()
    );
    std::fs::write(folder.path().join("server.properties"), file).unwrap();
    let mut command = klamm(folder.path(), &["serve", "server.properties"]);
    command
        .env_remove("KLAMM_LOG")
        .env("KAFKA_NODE_ID", "2")
        .env("KLAMM_LOG_FORMAT", "json")
        .stderr(Stdio::piped());
    let mut running = Running(command.spawn().unwrap());
    let line = BufReader::new(running.0.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let entry: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!(entry["message"], "num.io.threads has no effect in Klamm");
    running.stop(Signal::TERM);
}
