//! The broker's few timers. Each sweeps all partitions, so that an idle partition needs none of its own.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::sleep;
use tracing::warn;

use super::watermarks::{self, Watermarks};
use super::{Replicas, cleaner, folders};
use crate::NodeError;
use crate::broker::Broker;
use crate::partition::{Partition, Surroundings};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
const CLOSES_AT_ONCE: usize = 8;

/// The chores run side by side, so that a slow disk delays no ISR change.
pub async fn run(broker: Arc<Broker>) {
    let replicas = &broker.replicas;
    tokio::join!(
        review_followers(replicas),
        tend_logs(replicas),
        expire_producers(replicas),
        checkpoint_watermarks(replicas),
        remove_deleted_logs(replicas),
        cleaner::enforce_retention(replicas),
        cleaner::compact(&broker),
    );
}

async fn review_followers(replicas: &Replicas) {
    let max_lag = replicas.surroundings.settings.replication.max_lag;
    loop {
        sleep((max_lag / 8).max(Duration::from_millis(10))).await;
        replicas.all().iter().for_each(|partition| partition.review_followers());
    }
}

async fn tend_logs(replicas: &Replicas) {
    loop {
        sleep(UPKEEP_INTERVAL).await;
        let now = replicas.surroundings.host.clock.now();
        for partition in replicas.all() {
            partition.tend(now).await;
        }
    }
}

async fn expire_producers(replicas: &Replicas) {
    loop {
        sleep(replicas.surroundings.settings.producers.id_expiration_check_interval).await;
        let now = replicas.surroundings.host.clock.wall();
        replicas.all().iter().for_each(|partition| partition.expire_producers(now));
    }
}

async fn checkpoint_watermarks(replicas: &Replicas) {
    let mut written = None;
    loop {
        sleep(CHECKPOINT_INTERVAL).await;
        let current = watermarks_of(replicas);
        if written.as_ref() != Some(&current) {
            match save(replicas, current.clone()).await {
                Ok(()) => written = Some(current),
                Err(error) => warn!(%error, "cannot save the high watermarks"),
            }
        }
    }
}

async fn remove_deleted_logs(replicas: &Replicas) {
    let Surroundings { host, settings, .. } = &*replicas.surroundings;
    loop {
        let (disk, log_dir) = (Arc::clone(&host.disk), settings.log_dir.clone());
        host.pool.run(move || folders::empty_bin(&*disk, &log_dir)).await;
        replicas.binned.notified().await;
    }
}

/// Makes every log durable. Success is what makes a shutdown clean.
pub async fn close_all(replicas: &Replicas) -> Result<(), NodeError> {
    let surroundings = &replicas.surroundings;
    let close = |partition: Arc<Partition>| {
        surroundings.host.pool.run(move || {
            let folder = klamm_log::folder_name(&partition.topic, partition.id.index);
            partition.close().map_err(|error| NodeError::Log { folder, error })
        })
    };
    let jobs: Vec<_> = replicas.all().into_iter().map(close).collect();
    let outcomes: Vec<_> = stream::iter(jobs).buffer_unordered(CLOSES_AT_ONCE).collect().await;
    outcomes.into_iter().collect::<Result<(), _>>()?;
    save(replicas, watermarks_of(replicas)).await.map_err(NodeError::at(&surroundings.settings.log_dir))
}

fn watermarks_of(replicas: &Replicas) -> Watermarks {
    replicas.all().iter().map(|partition| (partition.id, partition.status().high_watermark)).collect()
}

async fn save(replicas: &Replicas, watermarks: Watermarks) -> io::Result<()> {
    let surroundings = Arc::clone(&replicas.surroundings);
    // A save that was begun runs to its end even if its caller is gone, and must not overlap the next.
    let turn = Arc::clone(&replicas.saving_watermarks).lock_owned().await;
    let save = move || {
        let _turn = turn;
        watermarks::write(&*surroundings.host.disk, &surroundings.settings.log_dir, &watermarks)
    };
    replicas.surroundings.host.pool.run(save).await
}
