//! Pulls records from leaders: one task and one connection for each.

mod exchange;

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::{BrokerEpoch, NodeId, PartitionId};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::network::Budget;
use crate::partition::{Partition, Surroundings};
use exchange::Fetcher;

/// Apart from the clients' budget, so that producers cannot starve the fetches that they wait for.
const REPLY_BUDGET: usize = 64 << 20;

/// Changes that a fetcher has yet to take up. `None` removes a partition.
#[derive(Default)]
struct Orders {
    partitions: Mutex<BTreeMap<PartitionId, Option<Arc<Partition>>>>,
    given: Notify,
}

impl Orders {
    fn give(&self, id: PartitionId, partition: Option<Arc<Partition>>) {
        self.partitions.lock().insert(id, partition);
        self.given.notify_one();
    }
}

/// Dropping this stops all fetching.
pub struct Fetchers {
    surroundings: Arc<Surroundings>,
    broker_epoch: BrokerEpoch,
    budget: Arc<Budget>,
    orders: BTreeMap<NodeId, Arc<Orders>>,
    leaders: BTreeMap<PartitionId, NodeId>,
    tasks: JoinSet<()>,
}

impl Fetchers {
    pub fn new(surroundings: Arc<Surroundings>, broker_epoch: BrokerEpoch) -> Fetchers {
        Fetchers {
            surroundings,
            broker_epoch,
            budget: Arc::new(Budget::new(REPLY_BUDGET)),
            orders: BTreeMap::new(),
            leaders: BTreeMap::new(),
            tasks: JoinSet::new(),
        }
    }

    pub fn follow(&mut self, partition: &Arc<Partition>, leader: NodeId) {
        self.unfollow(partition.id);
        self.leaders.insert(partition.id, leader);
        let orders = self.orders.entry(leader).or_insert_with(|| {
            let orders = Arc::<Orders>::default();
            let (surroundings, budget) = (Arc::clone(&self.surroundings), Arc::clone(&self.budget));
            self.tasks.spawn(
                Fetcher::new(surroundings, self.broker_epoch, leader, Arc::clone(&orders), budget).run(),
            );
            orders
        });
        orders.give(partition.id, Some(Arc::clone(partition)));
    }

    pub fn unfollow(&mut self, id: PartitionId) {
        if let Some(orders) = self.leaders.remove(&id).and_then(|leader| self.orders.get(&leader)) {
            orders.give(id, None);
        }
    }
}
