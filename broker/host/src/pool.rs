use std::sync::Arc;

use tokio::sync::Semaphore;

/// Runs work that may wait for the disk, away from the threads that serve connections.
#[derive(Clone)]
pub struct DiskPool {
    /// `None` runs each job in place.
    threads: Option<Arc<Semaphore>>,
}

impl DiskPool {
    pub fn with_threads(threads: usize) -> DiskPool {
        DiskPool { threads: Some(Arc::new(Semaphore::new(threads))) }
    }

    /// For a simulated disk, which never waits and must not be raced by threads.
    pub fn inline() -> DiskPool {
        DiskPool { threads: None }
    }

    pub(crate) fn is_inline(&self) -> bool {
        self.threads.is_none()
    }

    pub(crate) fn sibling(&self, threads: usize) -> DiskPool {
        if self.is_inline() { DiskPool::inline() } else { DiskPool::with_threads(threads) }
    }

    /// Waits for a free thread, then runs `job` to its end even if the caller stops waiting.
    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let Some(threads) = &self.threads else { return job() };
        let thread = Arc::clone(threads).acquire_owned().await.expect("the pool is never closed");
        let running = tokio::task::spawn_blocking(move || {
            let _thread = thread;
            job()
        });
        match running.await {
            Ok(output) => output,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and is about to drop the caller too.
            Err(_) => std::future::pending().await,
        }
    }
}
