use std::io;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// A single-threaded runtime. Dropping this ends its tasks.
pub struct OwnThread {
    runtime: Handle,
    _running: Option<oneshot::Sender<()>>,
}

impl OwnThread {
    pub(crate) fn spawn(name: &str) -> io::Result<OwnThread> {
        let (running, dropped) = oneshot::channel();
        let (started, handle) = std::sync::mpsc::sync_channel(1);
        std::thread::Builder::new().name(name.to_owned()).spawn(
            move || match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    _ = started.send(Ok(runtime.handle().clone()));
                    _ = runtime.block_on(dropped);
                }
                Err(error) => _ = started.send(Err(error)),
            },
        )?;
        Ok(OwnThread { runtime: handle.recv().map_err(io::Error::other)??, _running: Some(running) })
    }

    /// A simulation runs every task on its one runtime, or it could not replay them.
    pub(crate) fn simulated() -> OwnThread {
        OwnThread { runtime: Handle::current(), _running: None }
    }

    /// Runs `task` on this thread, where the tasks that it spawns will stay.
    pub async fn run<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> T {
        match self.runtime.spawn(task).await {
            Ok(output) => output,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }
}
