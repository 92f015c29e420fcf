//! A machine: a disk that lasts, and the node that runs on it from time to time.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use klamm_host::disk::{Disk, MemoryDisk, Open};
use klamm_host::{Clock, DiskPool, Host, Random};
use klamm_protocol::{MetadataOffset, NodeId, Timestamp};
use klamm_server::{Node, NodeError};
use klamm_settings::NodeSettings;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::disk::{DATA_FOLDER, SmallDisk};
use crate::fuse::Fuse;
use crate::network::{Interface, Millis};
use crate::process::Process;

pub const START_OF_TIME: Timestamp = Timestamp(1_800_000_000_000);
const STOP_LIMIT: Millis = 45_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Crash {
    /// The page cache survives.
    Kill,
    PowerCut,
    /// A power cut, after which the disk is a new one.
    Wipe,
}

pub struct Machine {
    interface: Interface,
    settings: NodeSettings,
    disks_lag: bool,
    pub disk: MemoryDisk,
    pub life: Option<Life>,
    /// How long the machine stays down when its node next ends.
    pub downtime: Millis,
    pub boots_at: Millis,
    slow_disk_until: Arc<AtomicU64>,
}

/// One run of the node.
pub struct Life {
    pub node: Arc<Node>,
    pub process: Process,
    outcome: JoinHandle<Result<(), NodeError>>,
    shutdown: CancellationToken,
    stops_by: Option<Millis>,
    pub paused_until: Millis,
    /// When it next runs, unless something arrives sooner.
    pub due_at: Millis,
    pub doom: Option<Doom>,
    /// The offsets of the controller's and the broker's images, as they were last checked.
    pub checked: [MetadataOffset; 2],
}

/// A crash that comes at a chosen call to the disk, or else at a deadline.
pub struct Doom {
    pub crash: Crash,
    pub fuse: Fuse,
    pub deadline: Millis,
}

struct WallClock {
    interface: Interface,
    skew: Millis,
}

impl Clock for WallClock {
    fn wall(&self) -> Timestamp {
        START_OF_TIME + Duration::from_millis(self.interface.wires.lock().now() + self.skew)
    }
}

impl Machine {
    pub fn new(interface: Interface, settings: NodeSettings, disks_lag: bool) -> Machine {
        let (disk, slow_disk_until) = Default::default();
        Machine {
            interface,
            settings,
            disks_lag,
            disk,
            life: None,
            downtime: 0,
            boots_at: 0,
            slow_disk_until,
        }
    }

    pub fn id(&self) -> NodeId {
        self.settings.node_id
    }

    /// Whether the controller knows of the running process, and so of anything that the last one lost.
    pub fn is_registered(&self) -> bool {
        self.life.as_ref().is_some_and(|life| life.node.image().is_some())
    }

    pub fn has_stopped_cleanly(&self) -> bool {
        let mark = Path::new(DATA_FOLDER).join(".clean-shutdown");
        self.life.is_none() && self.disk.open(&mark, Open::Existing).is_ok()
    }

    pub fn boot(&mut self, now: Millis, random: &mut StdRng) {
        self.interface.wires.lock().power_on(self.interface.place);
        let host = Host {
            clock: Arc::new(WallClock {
                interface: self.interface.clone(),
                skew: random.random_range(0..2000),
            }),
            disk: Arc::new(SmallDisk(self.disk.clone())),
            network: Arc::new(self.interface.clone()),
            pool: self.disk_pool(Random::from_seed(random.random())),
            random: Random::from_seed(random.random()),
        };
        let (node, shutdown) = (Node::new(self.settings.clone(), host), CancellationToken::new());
        let process = Process::new(self.interface.place, now, random.random());
        let (running, stop) = (Arc::clone(&node), shutdown.clone());
        let outcome = process.spawn(async move { running.run(stop).await });
        self.life = Some(Life {
            node,
            process,
            outcome,
            shutdown,
            stops_by: None,
            paused_until: 0,
            due_at: now + 1,
            doom: None,
            checked: Default::default(),
        });
    }

    fn disk_pool(&self, random: Random) -> DiskPool {
        let (interface, lags) = (self.interface.clone(), self.disks_lag);
        let slow_until = Arc::clone(&self.slow_disk_until);
        DiskPool::delayed(move || {
            let mut wires = interface.wires.lock();
            let delay = match random.number() {
                number if wires.now() < slow_until.load(Relaxed) => number % 400,
                number if lags => (number % 16).saturating_sub(7),
                _ => 0,
            };
            if delay > 0 {
                wires.set_alarm(interface.place, delay);
            }
            Duration::from_millis(delay)
        })
    }

    pub fn slow_disk(&self, until: Millis) {
        self.slow_disk_until.fetch_max(until, Relaxed);
    }

    /// Sends the signal to stop.
    pub fn stop(&mut self, now: Millis) {
        if let Some(life) = &mut self.life {
            life.shutdown.cancel();
            life.stops_by.get_or_insert(now + STOP_LIMIT);
        }
    }

    pub fn doom(&mut self, crash: Crash, calls: u64, deadline: Millis) {
        let Some(life) = &mut self.life else { return };
        let fuse = Fuse::after(calls, &self.disk);
        self.interface.wires.lock().fit_fuse(self.interface.place, fuse.clone());
        life.doom = Some(Doom { crash, fuse, deadline });
    }

    /// Ends the node if it runs. The machine boots again after its downtime.
    pub fn crash(&mut self, crash: Crash, now: Millis, random: &mut StdRng) {
        match crash {
            Crash::Kill => self.interface.wires.lock().end_process(self.interface.place),
            Crash::PowerCut | Crash::Wipe => self.interface.wires.lock().power_off(self.interface.place),
        }
        // Destructors do not run in a crash, so here they must not reach the disk.
        self.disk.fail_after(0);
        self.life = None;
        match crash {
            Crash::Kill => self.disk.kill_process(),
            Crash::PowerCut => self.disk.cut_power(random.random()),
            Crash::Wipe => self.disk = MemoryDisk::new(),
        }
        self.boots_at = now + self.downtime;
    }
}

impl Life {
    pub fn is_stopping(&self) -> bool {
        self.stops_by.is_some()
    }

    /// Whether the node has stopped as it was asked to. Any other end is an error.
    pub fn has_stopped(&mut self, now: Millis) -> Result<bool, String> {
        let outcome = if self.outcome.is_finished() { (&mut self.outcome).now_or_never() } else { None };
        match (outcome, self.stops_by) {
            (None, Some(deadline)) if now > deadline => Err(format!("did not stop within {STOP_LIMIT} ms")),
            (None, _) => Ok(false),
            (Some(Ok(Ok(()))), Some(_)) => Ok(true),
            (Some(Ok(Ok(()))), None) => Err("stopped unasked".to_owned()),
            (Some(Ok(Err(error))), _) => Err(format!("ended with an error: {error}")),
            (Some(Err(error)), _) => Err(format!("ended: {error}")),
        }
    }
}
