//! The seams to the machine. Everything that a node does to the outside goes through a [`Host`],
//! so that tests can run the code that ships on a faulty disk, network and clock.

mod clock;
pub mod disk;
pub mod net;
mod pool;
mod process;
mod random;
mod thread;

use std::sync::Arc;

pub use clock::{Clock, SystemClock};
pub use pool::DiskPool;
pub use process::ProcessUsage;
pub use random::Random;
pub use thread::OwnThread;

#[derive(Clone)]
pub struct Host {
    pub clock: Arc<dyn Clock>,
    pub disk: Arc<dyn disk::Disk>,
    pub network: Arc<dyn net::Network>,
    pub pool: DiskPool,
    pub random: Random,
}

impl Host {
    /// The machine that this process runs on.
    pub fn real() -> Host {
        Host {
            clock: Arc::new(SystemClock),
            disk: Arc::new(disk::OsDisk),
            network: Arc::new(net::OsNetwork),
            pool: DiskPool::with_threads(8),
            random: Random::from_entropy(),
        }
    }

    /// A runtime for tasks that must never wait behind others.
    pub fn own_thread(&self, name: &str) -> std::io::Result<OwnThread> {
        if self.pool.is_inline() { Ok(OwnThread::simulated()) } else { OwnThread::spawn(name) }
    }

    /// This host with a disk pool of its own, for work that must never queue behind other work.
    pub fn with_own_pool(&self, threads: usize) -> Host {
        Host { pool: self.pool.sibling(threads), ..self.clone() }
    }
}
