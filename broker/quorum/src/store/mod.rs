//! The log, vote and snapshot on disk.
//!
//! One task writes, in order, and gives all the changes that are waiting one sync. openraft's core
//! does not wait for an append, so a slow disk delays commits but not heartbeats.

mod applier;
mod backend;
mod file;
mod log;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};

use klamm_host::{DiskPool, Host};
use klamm_protocol::ClusterId;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, oneshot};

pub use self::applier::Applier;
use self::file::{Change, FileError, QuorumFile};
use crate::QuorumConfig;
use crate::types::{Entry, MemberId};

const QUEUED_CHANGES: usize = 4096;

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
    cluster_id: OnceLock<ClusterId>,
    pool: DiskPool,
    /// `None` once closed.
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

impl Store {
    pub async fn open(config: &QuorumConfig, host: &Host) -> Result<Store, OpenError> {
        let configured = MemberId { node: config.node_id, disk: config.disk_id, file: host.random.number() };
        let (disk, folder, demanded) = (Arc::clone(&host.disk), config.folder.clone(), config.cluster_id);
        let opening = host.pool.run(move || {
            let file = QuorumFile::open(&*disk, &folder, configured)?;
            let (member, cluster_id) = (file.member()?, file.cluster_id()?);
            if (member.node, member.disk) != (configured.node, configured.disk) {
                return Err(OpenError::OtherMember { stored: member, configured });
            }
            match cluster_id.zip(demanded) {
                Some((stored, configured)) if stored != configured => {
                    Err(OpenError::OtherCluster { stored, configured })
                }
                _ => Ok((file, member, cluster_id)),
            }
        });
        let (file, member, cluster_id) = opening.await?;
        let shared = Arc::new(Shared {
            member,
            cluster_id: cluster_id.map(OnceLock::from).unwrap_or_default(),
            pool: host.pool.clone(),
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
    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.shared.cluster_id.get().copied()
    }

    /// Ties a blank node to a cluster, and tells whether the node now belongs to that one.
    pub fn join(&self, cluster_id: ClusterId) -> bool {
        *self.shared.cluster_id.get_or_init(|| cluster_id) == cluster_id
    }

    /// Finishes the writes that are waiting. Nothing touches the file afterwards.
    pub async fn close(&self) {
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
    async fn with_file<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&QuorumFile) -> Result<T, FileError> + Send + 'static,
    ) -> io::Result<T> {
        let shared = Arc::clone(self);
        let running = move || work(shared.file.read().as_ref().ok_or_else(closed)?).map_err(io::Error::other);
        self.pool.run(running).await
    }

    async fn write(self: &Arc<Self>, changes: Vec<Change>) -> io::Result<()> {
        let appended = changes.iter().rev().find_map(|change| match change {
            Change::Append(entries) => entries.last().map(|entry| entry.log_id.index),
            _ => None,
        });
        let cluster_id = self.cluster_id.get().copied();
        self.with_file(move |file| file.write(&changes, cluster_id)).await?;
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
    shared.pool.clone().run(move || drop(shared.file.write().take())).await;
    closers.into_iter().for_each(|done| done(Ok(())));
}

fn closed() -> io::Error {
    io::Error::other("the quorum's file is closed")
}
