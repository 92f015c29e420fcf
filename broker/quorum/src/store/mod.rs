//! The log, vote and snapshot on disk.
//!
//! One task writes, in order, and gives all the changes that are waiting one sync. openraft's core
//! does not wait for an append, so a slow disk delays commits but not heartbeats. A full disk is only
//! a very slow one: the file is opened again and the write repeated until there is room.

mod applier;
mod backend;
mod file;
mod log;
mod survivor;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use klamm_host::Host;
use klamm_protocol::ClusterId;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub use self::applier::Applier;
use self::backend::Faults;
use self::file::{Change, FileError, QuorumFile};
pub use self::survivor::Survivor;
use crate::QuorumConfig;
use crate::membership::roster::Lineage;
use crate::types::{Entry, MemberId};

const QUEUED_CHANGES: usize = 4096;
const ROOM_RETRY: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("it was written by {stored}, and this is {configured}")]
    OtherMember { stored: MemberId, configured: MemberId },
    #[error("it belongs to cluster {stored}, and this node to cluster {configured}")]
    OtherCluster { stored: ClusterId, configured: ClusterId },
}

type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

enum Job {
    Write(Change, Done),
    /// Done once all that came before it is.
    Barrier(Done),
    Close(Done),
}

#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    jobs: mpsc::Sender<Job>,
}

struct Shared {
    member: MemberId,
    lineage: OnceLock<Lineage>,
    config: QuorumConfig,
    host: Host,
    faults: Arc<Faults>,
    stop_waiting: CancellationToken,
    /// `None` once closed, and while there is no room to open it.
    file: RwLock<Option<QuorumFile>>,
    ahead: Mutex<Ahead>,
}

/// What readers must see though the file may not have it yet.
#[derive(Default)]
struct Ahead {
    /// The end of the log.
    entries: BTreeMap<u64, Entry>,
    first_unpurged: u64,
}

/// Opens or creates the file, and checks that it is this node's. It blocks.
fn open_file(
    config: &QuorumConfig,
    host: &Host,
    faults: &Arc<Faults>,
) -> Result<(QuorumFile, MemberId, Option<Lineage>), OpenError> {
    let configured = MemberId { node: config.node_id, disk: config.disk_id, file: host.random.number() };
    faults.forget_full();
    let file = QuorumFile::open(&*host.disk, &config.folder, configured, faults)?;
    let (member, lineage) = (file.member()?, file.lineage()?);
    if (member.node, member.disk) != (configured.node, configured.disk) {
        return Err(OpenError::OtherMember { stored: member, configured });
    }
    match lineage.map(|lineage| lineage.cluster_id).zip(config.cluster_id) {
        Some((stored, configured)) if stored != configured => {
            Err(OpenError::OtherCluster { stored, configured })
        }
        _ => Ok((file, member, lineage)),
    }
}

impl Store {
    pub async fn open(config: &QuorumConfig, host: &Host) -> Result<Store, OpenError> {
        let (faults, mut has_warned) = (Arc::<Faults>::default(), false);
        let (file, member, lineage) = loop {
            let (config, opener, noted) = (config.clone(), host.clone(), Arc::clone(&faults));
            match host.pool.run(move || open_file(&config, &opener, &noted)).await {
                Err(_) if faults.is_only_full() => warn_once(&mut has_warned),
                opened => break opened?,
            }
            tokio::time::sleep(ROOM_RETRY).await;
        };
        let shared = Arc::new(Shared {
            member,
            lineage: lineage.map(OnceLock::from).unwrap_or_default(),
            config: config.clone(),
            host: host.clone(),
            faults,
            stop_waiting: CancellationToken::new(),
            file: RwLock::new(Some(file)),
            ahead: Mutex::default(),
        });
        let (jobs, queue) = mpsc::channel(QUEUED_CHANGES);
        tokio::spawn(write_in_order(Arc::clone(&shared), queue));
        Ok(Store { shared, jobs })
    }

    pub fn member(&self) -> MemberId {
        self.shared.member
    }

    /// `None` while this node is blank.
    pub fn lineage(&self) -> Option<Lineage> {
        self.shared.lineage.get().copied()
    }

    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.lineage().map(|lineage| lineage.cluster_id)
    }

    /// Ties a blank node to a lineage, and tells whether the node now belongs to that one.
    pub fn join(&self, lineage: Lineage) -> bool {
        *self.shared.lineage.get_or_init(|| lineage) == lineage
    }

    /// From now on a full disk is an error, so that it cannot hold up a stop.
    pub fn stop_waiting_for_room(&self) {
        self.shared.stop_waiting.cancel();
    }

    /// Only for a store that is closed.
    pub async fn set_aside(&self) -> io::Result<()> {
        let shared = Arc::clone(&self.shared);
        let rename = move || QuorumFile::set_aside(&*shared.host.disk, &shared.config.folder, shared.member);
        self.shared.host.pool.run(rename).await
    }

    /// Finishes the writes that are waiting. Nothing touches the file afterwards.
    pub async fn close(&self) {
        self.stop_waiting_for_room();
        // An error means that it is closed already.
        let _ = self.finish(Job::Close).await;
    }

    async fn enqueue(&self, job: Job) -> io::Result<()> {
        self.jobs.send(job).await.map_err(|_| closed())
    }

    async fn finish(&self, job: impl FnOnce(Done) -> Job) -> io::Result<()> {
        let (done, outcome) = oneshot::channel();
        self.enqueue(job(Box::new(|result| drop(done.send(result))))).await?;
        outcome.await.map_err(|_| closed())?
    }

    async fn write(&self, change: Change) -> io::Result<()> {
        self.finish(|done| Job::Write(change, done)).await
    }
}

impl Shared {
    /// Reads, if need be after the writer has opened the file again.
    async fn with_file<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Fn(&QuorumFile) -> Result<T, FileError> + Clone + Send + 'static,
    ) -> io::Result<T> {
        loop {
            let work = work.clone();
            match self.on_pool(move |shared| shared.using_file(work)).await {
                Some(outcome) => return outcome,
                None => self.wait_for_room().await?,
            }
        }
    }

    async fn on_pool<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Shared) -> Option<io::Result<T>> + Send + 'static,
    ) -> Option<io::Result<T>> {
        let shared = Arc::clone(self);
        self.host.pool.run(move || job(&shared)).await
    }

    /// `None` means that the disk is full.
    fn using_file<T>(&self, work: impl FnOnce(&QuorumFile) -> Result<T, FileError>) -> Option<io::Result<T>> {
        let file = self.file.read();
        let outcome = file.as_ref().ok_or_else(closed).and_then(|file| work(file).map_err(io::Error::other));
        (outcome.is_ok() || !self.faults.is_only_full()).then_some(outcome)
    }

    /// redb refuses all work after a failed write, and finds its last commit when it is opened.
    fn reopen_if_full(&self) -> io::Result<()> {
        if !self.faults.is_only_full() {
            return Ok(());
        }
        let mut file = self.file.write();
        drop(file.take());
        if !self.faults.is_only_full() {
            return Err(io::Error::other("cannot sync the quorum's file"));
        }
        match open_file(&self.config, &self.host, &self.faults) {
            Ok((_, member, _)) if member != self.member => {
                return Err(io::Error::other("the quorum's file is gone"));
            }
            Ok((opened, ..)) => *file = Some(opened),
            Err(_) if self.faults.is_only_full() => {}
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }

    async fn wait_for_room(&self) -> io::Result<()> {
        let waited = self.stop_waiting.run_until_cancelled(tokio::time::sleep(ROOM_RETRY)).await;
        waited.ok_or_else(|| io::ErrorKind::StorageFull.into())
    }

    async fn write(self: &Arc<Self>, changes: Vec<Change>) -> io::Result<()> {
        let appended = changes.iter().rev().find_map(|change| match change {
            Change::Append(entries) => entries.last().map(|entry| entry.log_id.index),
            _ => None,
        });
        let (changes, lineage, mut has_warned) = (Arc::new(changes), self.lineage.get().copied(), false);
        loop {
            // Should a write that failed have been committed after all, repeating it changes nothing.
            let changes = Arc::clone(&changes);
            let attempt = move |shared: &Shared| match shared.reopen_if_full() {
                Ok(()) => shared.using_file(|file| file.write(&changes, lineage)),
                Err(error) => Some(Err(error)),
            };
            if let Some(outcome) = self.on_pool(attempt).await {
                break outcome?;
            }
            warn_once(&mut has_warned);
            self.wait_for_room().await?;
        }
        if has_warned {
            tracing::info!("the metadata quorum has room again");
        }
        if let Some(last) = appended {
            let mut ahead = self.ahead.lock();
            ahead.entries = ahead.entries.split_off(&(last + 1));
        }
        Ok(())
    }
}

async fn write_in_order(shared: Arc<Shared>, mut queue: mpsc::Receiver<Job>) {
    // After one failure nothing more is written, or the log could get a hole.
    let mut failure = None;
    let mut closers = Vec::new();
    let mut jobs = Vec::new();
    while closers.is_empty() && queue.recv_many(&mut jobs, QUEUED_CHANGES).await > 0 {
        let (mut changes, mut waiters) = (Vec::new(), Vec::new());
        for job in jobs.drain(..) {
            match job {
                Job::Write(change, done) => {
                    changes.push(change);
                    waiters.push(done);
                }
                Job::Barrier(done) => waiters.push(done),
                Job::Close(done) => closers.push(done),
            }
        }
        if failure.is_none() && !changes.is_empty() {
            failure = shared.write(changes).await.err().map(|error| error.to_string());
        }
        for done in waiters {
            done(failure.clone().map_or(Ok(()), |cause| Err(io::Error::other(cause))));
        }
    }
    shared.host.pool.clone().run(move || drop(shared.file.write().take())).await;
    closers.into_iter().for_each(|done| done(Ok(())));
}

fn warn_once(has_warned: &mut bool) {
    if !std::mem::replace(has_warned, true) {
        tracing::warn!("the disk is full; the metadata quorum waits for room on this node");
    }
}

fn closed() -> io::Error {
    io::Error::other("the quorum's file is closed")
}
