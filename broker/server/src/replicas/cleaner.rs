//! The loops of retention and compaction. Each works on one partition at a time.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use tokio::time::sleep;

use super::Replicas;
use crate::broker::Broker;

/// A log that could not be compacted is left alone for this many pauses.
const PAUSES_AFTER_FAILURE: u32 = 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

pub async fn enforce_retention(replicas: &Replicas) {
    loop {
        sleep(replicas.surroundings.settings.cleaning.retention_check_interval).await;
        for partition in replicas.all() {
            partition.enforce_retention(replicas.surroundings.host.clock.wall()).await;
        }
    }
}

pub async fn compact(broker: &Broker) {
    if !broker.settings.cleaning.compaction_enabled {
        return;
    }
    let (replicas, clock, mut failed) = (&broker.replicas, &broker.host.clock, BTreeMap::new());
    loop {
        let pause = broker.layers(&broker.image()).compaction_backoff().max(SHORTEST_PAUSE);
        failed.retain(|_, at| clock.now() - *at < pause * PAUSES_AFTER_FAILURE);
        let mut worked = false;
        for partition in replicas.all() {
            let Entry::Vacant(failure) = failed.entry(partition.id) else { continue };
            match partition.compact().await {
                Ok(compacted) => worked |= compacted,
                Err(_) => _ = failure.insert(clock.now()),
            }
        }
        sleep(if worked { SHORTEST_PAUSE } else { pause }).await;
    }
}
