//! A bridge in the test's own network namespace, and a namespace for each node. None has a name, so
//! all end with their processes, and the machine's network is never touched.

use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use klamm_protocol::NodeId;
use klamm_tests::Process;

const INSIDE: &str = "CHAOS_INSIDE_NAMESPACE";
pub const CLIENTS: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);

pub fn address_of(node: NodeId) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, 10 + node.0 as u8)
}

/// Replaces this process with one that runs only `test`, in a new namespace. There it makes the bridge.
pub fn enter_own_namespace(test: &str) {
    // The variable names the namespace that was left, so that a stray value cannot skip the leaving.
    let (here, pid) = (fs::read_link("/proc/self/ns/net").unwrap(), std::process::id());
    let mark = format!("{pid} {}", here.display());
    if !env::var(INSIDE).is_ok_and(|left| left.starts_with(&format!("{pid} ")) && left != mark) {
        let error = Command::new("unshare")
            .arg("--net")
            .arg(env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "--exact", test])
            .env(INSIDE, mark)
            .exec();
        panic!("starting unshare: {error}");
    }
    ip(Command::new("ip"), "link set dev lo up");
    ip(Command::new("ip"), "link add name bridge0 up type bridge");
    ip(Command::new("ip"), &format!("address add {CLIENTS}/24 dev bridge0"));
    // No broker can tell a request of librdkafka's from an earlier transaction, if the kernel goes on
    // sending it long after its connection was closed. This setting is the namespace's own.
    fs::write("/proc/sys/net/ipv4/tcp_orphan_retries", "1").unwrap();
}

/// One node's network. It outlasts the node's restarts.
pub struct Namespace {
    holder_id: String,
    _holder: Process,
}

impl Namespace {
    pub fn new(node: NodeId, folder: &Path) -> Namespace {
        let mut hold = Command::new("unshare");
        hold.args(["--net", "sh", "-c", "echo $$; exec sleep infinity"]);
        let holder = Process::start(&mut hold, &folder.join("holder"));
        holder.wait_for_output("\n");
        let holder_id = holder.output().trim().to_owned();
        let cable = format!("name node{node} up master bridge0 type veth peer name eth0 netns {holder_id}");
        ip(Command::new("ip"), &format!("link add {cable}"));
        let namespace = Namespace { holder_id, _holder: holder };
        ip(namespace.command("ip"), "link set dev lo up");
        ip(namespace.command("ip"), "link set dev eth0 up");
        ip(namespace.command("ip"), &format!("address add {}/24 dev eth0", address_of(node)));
        namespace
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--net", "--target", &self.holder_id]).arg(program.as_ref());
        command
    }

    /// Silently drops the packets that match, in or out, until [`Self::unblock`].
    pub fn block(&self, name: &str, matches: &[String]) {
        let rules: String = matches.iter().map(|matching| format!("{matching} drop; ")).collect();
        let chain = |hook| format!("chain {hook} {{ type filter hook {hook} priority 0; {rules} }};");
        run(self.command("nft").arg(format!("table ip {name} {{ {} {} }}", chain("input"), chain("output"))));
    }

    pub fn unblock(&self, name: &str) {
        run(self.command("nft").args(["delete", "table", "ip", name]));
    }
}

fn ip(mut ip: Command, arguments: &str) {
    run(ip.args(arguments.split(' ')));
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("starting {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}
