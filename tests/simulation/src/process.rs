//! A process: a runtime of its own, whose clock moves only when it is run. Dropping it is a crash.

use std::cell::{Cell, RefCell};
use std::sync::Once;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::network::{Millis, Place};

/// Without `--cfg tokio_unstable`, tokio wakes the tasks that watch one value in an unseeded order.
#[allow(unexpected_cfgs)]
pub const REPLAYS_EXACTLY: bool = cfg!(tokio_unstable);

thread_local! {
    /// The time, and whose code is running.
    pub static RUNNING: Cell<(Millis, Option<Place>)> = const { Cell::new((0, None)) };
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub struct Process {
    runtime: Runtime,
    place: Place,
    ran_until: Millis,
}

impl Process {
    #[allow(unexpected_cfgs, unused_variables)]
    pub fn new(place: Place, now: Millis, seed: u64) -> Process {
        note_panics();
        let mut builder = Builder::new_current_thread();
        #[cfg(tokio_unstable)]
        builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&seed.to_le_bytes()));
        let runtime =
            builder.enable_time().start_paused(true).build().expect("it needs nothing of the system");
        Process { runtime, place, ran_until: now }
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.runtime.spawn(task)
    }

    /// Moves the clock to `now` in one jump, and runs until every task waits. Gives a task's panic.
    pub fn run(&mut self, now: Millis) -> Result<(), String> {
        let skipped = now - std::mem::replace(&mut self.ran_until, now) - 1;
        RUNNING.set((now, Some(self.place)));
        self.runtime.block_on(async {
            if skipped > 0 {
                tokio::time::advance(Duration::from_millis(skipped)).await;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        });
        RUNNING.set((now, None));
        take_panic().map_or(Ok(()), Err)
    }
}

pub fn take_panic() -> Option<String> {
    PANIC.take()
}

/// The runtime swallows a task's panic, which would end a real node.
fn note_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANIC.with_borrow_mut(|noted| _ = noted.get_or_insert_with(|| panic.to_string()));
            print(panic);
        }));
    });
}
