use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, Bytes};
use klamm_host::Host;
use klamm_host::disk::MemoryDisk;
use klamm_protocol::{DiskId, MetadataOffset, NodeId};
use klamm_quorum::{
    DeferredSnapshot, MachineError, Quorum, QuorumConfig, QuorumError, StateMachine, Status, Term,
};
use klamm_rpc::Address;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tonic::service::Routes;

use crate::machine_room::{Gate, Gated, Names};

pub const POISON: &str = "poison";
pub const FOLDER: &str = "/quorum";

/// Keeps every entry, in order.
#[derive(Clone, Default)]
pub struct Journal(pub Arc<Mutex<Pages>>);

#[derive(Default)]
pub struct Pages {
    pub entries: Vec<Bytes>,
    pub restores: usize,
    next: i64,
}

impl StateMachine for Journal {
    fn apply(&mut self, offset: MetadataOffset, entry: Option<Bytes>) -> Result<(), MachineError> {
        let mut pages = self.0.lock();
        assert_eq!(offset.0, pages.next);
        if entry.as_ref().is_some_and(|entry| entry == POISON) {
            return Err("unknown record".into());
        }
        pages.next += 1;
        pages.entries.extend(entry);
        Ok(())
    }

    fn snapshot(&self) -> DeferredSnapshot {
        let entries = self.0.lock().entries.clone();
        Box::new(move || {
            let mut snapshot = Vec::new();
            for entry in &entries {
                snapshot.put_u32(entry.len().try_into()?);
                snapshot.put_slice(entry);
            }
            Ok(snapshot.into())
        })
    }

    fn restore(&mut self, offset: MetadataOffset, mut snapshot: Bytes) -> Result<(), MachineError> {
        let mut pages = self.0.lock();
        *pages = Pages { entries: Vec::new(), restores: pages.restores + 1, next: offset.0 + 1 };
        while let Ok(len) = snapshot.try_get_u32() {
            pages.entries.push(snapshot.split_to(len as usize));
        }
        Ok(())
    }
}

pub struct Machine {
    pub config: QuorumConfig,
    pub name: String,
    pub disk: MemoryDisk,
    pub writes: Gate,
    pub journal: Journal,
    cpu: Gate,
    process: Option<Process>,
}

struct Process {
    quorum: Quorum,
    runtime: tokio::runtime::Handle,
    kill: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

pub struct Cluster {
    pub names: Arc<Names>,
    pub machines: BTreeMap<i32, Machine>,
}

impl Cluster {
    /// Voters 1 to `voters` and one spare node, none of them started.
    pub fn new(voters: i32) -> Cluster {
        let addresses: BTreeMap<_, _> =
            (1..=voters).map(|id| (NodeId(id), Address::new(format!("n{id}"), 9))).collect();
        let machine = |id| Machine {
            config: QuorumConfig::new(NodeId(id), new_disk_id(), FOLDER.into(), addresses.clone()),
            name: format!("n{id}"),
            disk: MemoryDisk::new(),
            writes: Gate::default(),
            journal: Journal::default(),
            cpu: Gate::default(),
            process: None,
        };
        Cluster { names: Arc::default(), machines: (1..=voters + 1).map(|id| (id, machine(id))).collect() }
    }

    pub async fn of_three(configure: impl Fn(&mut QuorumConfig)) -> Cluster {
        let mut cluster = Cluster::new(3);
        cluster.machines.values_mut().for_each(|machine| configure(&mut machine.config));
        cluster.start(&[1, 2, 3]).await;
        cluster.write("first").await;
        cluster.agree().await;
        cluster
    }

    pub fn machine(&mut self, id: i32) -> &mut Machine {
        self.machines.get_mut(&id).unwrap()
    }

    pub async fn start(&mut self, ids: &[i32]) {
        for id in ids {
            self.try_start(*id).await.unwrap();
        }
    }

    pub async fn try_start(&mut self, id: i32) -> Result<(), QuorumError> {
        let network = Arc::clone(&self.names);
        let machine = self.machine(id);
        machine.journal = Journal::default();
        let disk = Arc::new(Gated(machine.disk.clone(), machine.writes.clone()));
        let host = Host { network, disk, ..Host::real() };
        let (config, name, journal) = (machine.config.clone(), machine.name.clone(), machine.journal.clone());
        let ((started, starting), (kill, killed)) = (oneshot::channel(), oneshot::channel());
        let serving = async move {
            let quorum = match Quorum::start(config, host.clone(), journal).await {
                Ok(quorum) => quorum,
                Err(error) => return drop(started.send(Err(error))),
            };
            let listener = host.network.listen(&name, 9).await.unwrap();
            tokio::spawn(klamm_rpc::serve(listener, Routes::new(quorum.service()), std::future::pending()));
            drop(started.send(Ok(quorum)));
            let _ = killed.await;
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let handle = runtime.handle().clone();
        let thread = std::thread::spawn(move || runtime.block_on(serving));
        machine.process = Some(Process { quorum: starting.await.unwrap()?, runtime: handle, kill, thread });
        Ok(())
    }

    /// Cuts the node's power.
    pub fn kill(&mut self, id: i32) {
        self.kill_with_seed(id, 0);
    }

    pub fn kill_with_seed(&mut self, id: i32, seed: u64) {
        let machine = self.machines.get_mut(&id).unwrap();
        let Some(process) = machine.process.take() else { return };
        self.names.ports.lock().remove(&machine.name);
        let _ = process.kill.send(());
        machine.disk.cut_power(seed);
        machine.cpu.open();
        machine.writes.open();
        process.thread.join().unwrap();
    }

    pub fn wipe(&mut self, id: i32) {
        self.kill(id);
        let machine = self.machine(id);
        (machine.disk, machine.config.disk_id) = (MemoryDisk::new(), new_disk_id());
    }

    /// Stops the node's thread, and leaves its connections open.
    pub async fn freeze(&self, id: i32) {
        let machine = &self.machines[&id];
        let (cpu, (frozen, freezing)) = (machine.cpu.clone(), oneshot::channel());
        cpu.shut();
        machine.process.as_ref().unwrap().runtime.spawn(async move {
            frozen.send(()).unwrap();
            cpu.pass();
        });
        freezing.await.unwrap();
    }

    pub fn thaw(&self, id: i32) {
        self.machines[&id].cpu.open();
    }

    pub fn quorum(&self, id: i32) -> &Quorum {
        &self.machines[&id].process.as_ref().unwrap().quorum
    }

    pub fn status(&self, id: i32) -> Status {
        self.quorum(id).status().borrow().clone()
    }

    pub fn entries(&self, id: i32) -> Vec<Bytes> {
        self.machines[&id].journal.0.lock().entries.clone()
    }

    pub fn running(&self) -> Vec<i32> {
        self.machines.iter().filter(|(_, machine)| machine.process.is_some()).map(|(id, _)| *id).collect()
    }

    pub fn others(&self, id: i32) -> Vec<i32> {
        self.running().into_iter().filter(|other| *other != id).collect()
    }

    pub async fn leader(&self) -> (i32, Term) {
        self.leader_after(Term(0)).await
    }

    pub async fn leader_after(&self, earlier: Term) -> (i32, Term) {
        let active =
            || self.running().into_iter().filter_map(|id| Some((id, self.status(id).active_term()?)));
        let newest = || active().filter(|(_, term)| *term > earlier).max_by_key(|(_, term)| *term);
        self.find("a leader", newest).await
    }

    pub async fn write(&self, entry: impl Into<Bytes>) {
        let entry = entry.into();
        let (mut leader, mut term) = self.leader().await;
        while let Err(error) = self.quorum(leader).propose(term, entry.clone()).await {
            assert_eq!(error, QuorumError::NotLeader);
            (leader, term) = self.leader().await;
            // What a deposed leader has appended may commit in the next term.
            if self.entries(leader).last() == Some(&entry) {
                return;
            }
        }
    }

    /// Proposes in the background, after all that was submitted before.
    pub fn submit(
        &self,
        id: i32,
        term: Term,
        entry: Bytes,
    ) -> tokio::task::JoinHandle<Result<MetadataOffset, QuorumError>> {
        let quorum = self.quorum(id).clone();
        tokio::spawn(async move { quorum.propose(term, entry).await })
    }

    /// Waits until every running node has applied what the leader has, and gives those entries.
    pub async fn agree(&self) -> Vec<Bytes> {
        let (leader, _) = self.leader().await;
        let has_it_all = |id| {
            self.status(id).applied == self.status(leader).applied && self.entries(id) == self.entries(leader)
        };
        self.until("every node has the leader's entries", || self.running().into_iter().all(has_it_all))
            .await;
        self.entries(leader)
    }

    pub async fn until(&self, what: &str, holds: impl Fn() -> bool) {
        self.find(what, || holds().then_some(())).await;
    }

    /// Waits until running nodes have been turned away from stopped ones several times more.
    pub async fn after_some_retries(&self) {
        let enough = *self.names.refusals.lock() + 10;
        self.until("some retries", || *self.names.refusals.lock() >= enough).await;
    }

    async fn find<T>(&self, what: &str, look: impl Fn() -> Option<T>) -> T {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            if let Some(found) = look() {
                return found;
            }
            let statuses = || self.running().into_iter().map(|id| (id, self.status(id))).collect::<Vec<_>>();
            assert!(Instant::now() < deadline, "gave up waiting for {what}: {:?}", statuses());
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.running().into_iter().for_each(|id| self.kill(id));
    }
}

pub fn new_disk_id() -> DiskId {
    DiskId::from_random(Host::real().random.id_bytes())
}
