use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

/// Runs work that may wait for the disk, away from the threads that serve connections.
#[derive(Clone)]
pub struct DiskPool(Runner);

#[derive(Clone)]
enum Runner {
    Threads(Arc<Semaphore>),
    /// Runs each job on the caller's runtime, after the delay that this gives.
    Inline(Arc<dyn Fn() -> Duration + Send + Sync>),
}

impl DiskPool {
    pub fn with_threads(threads: usize) -> DiskPool {
        DiskPool(Runner::Threads(Arc::new(Semaphore::new(threads))))
    }

    /// For a simulated disk, which never waits and must not be raced by threads.
    pub fn inline() -> DiskPool {
        DiskPool::delayed(|| Duration::ZERO)
    }

    /// As [`DiskPool::inline`], but each job is put off by `delay()`, so that other work overtakes it.
    pub fn delayed(delay: impl Fn() -> Duration + Send + Sync + 'static) -> DiskPool {
        DiskPool(Runner::Inline(Arc::new(delay)))
    }

    pub(crate) fn is_inline(&self) -> bool {
        matches!(self.0, Runner::Inline(_))
    }

    pub(crate) fn sibling(&self, threads: usize) -> DiskPool {
        if self.is_inline() { self.clone() } else { DiskPool::with_threads(threads) }
    }

    /// Waits for a free thread, then runs `job` to its end even if the caller stops waiting.
    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let running = match &self.0 {
            Runner::Threads(threads) => {
                let thread = Arc::clone(threads).acquire_owned().await.expect("the pool is never closed");
                tokio::task::spawn_blocking(move || {
                    let _thread = thread;
                    job()
                })
            }
            Runner::Inline(delay) => match delay() {
                Duration::ZERO => return job(),
                delay => tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    job()
                }),
            },
        };
        match running.await {
            Ok(output) => output,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and is about to drop the caller too.
            Err(_) => std::future::pending().await,
        }
    }
}
