//! Clients that speak Kafka's protocol, on a machine of their own, and enter what they are told in the ledger.

mod admin;
mod connection;
mod consumer;
mod producer;
mod transactor;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{NodeId, PartitionIndex};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio_util::sync::CancellationToken;

use crate::checks::{Account, Ledger};
use crate::network::{Interface, Millis};
use crate::process::Process;
use crate::shape::STATE;
use transactor::Transactor;

const PARTITION: PartitionIndex = PartitionIndex(0);

pub struct Clients {
    pub process: Process,
    pub due_at: Millis,
    interface: Interface,
    ledger: Arc<Mutex<Ledger>>,
    random: StdRng,
    writing: CancellationToken,
}

/// One task's means, for one topic.
struct Client {
    interface: Interface,
    ledger: Arc<Mutex<Ledger>>,
    random: StdRng,
    account: usize,
    topic: String,
}

impl Clients {
    pub fn new(interface: Interface, ledger: Arc<Mutex<Ledger>>, seed: u64) -> Clients {
        let (process, random) = (Process::new(interface.place, 0, seed), StdRng::seed_from_u64(seed));
        Clients { process, due_at: 0, interface, ledger, random, writing: CancellationToken::new() }
    }

    /// Creates the topics, and sets every client going.
    pub fn start(&mut self) {
        (0..STATE).for_each(|account| self.start_topic(account));
        let [shared, own] = [false, true].map(|own_epochs| {
            Transactor::new((0..=STATE).map(|account| self.client(account)).collect(), own_epochs)
        });
        let (admin, writing) = (self.client(STATE), self.writing.clone());
        self.process.spawn(async move {
            admin.create_topic().await;
            writing.run_until_cancelled(futures::future::join(shared.run(), own.run())).await
        });
    }

    fn start_topic(&mut self, account: usize) {
        let [admin, idempotent, plain, eager, careful] = std::array::from_fn(|_| self.client(account));
        let writing = self.writing.clone();
        self.process.spawn(async move {
            admin.create_topic().await;
            let producers = futures::future::join(idempotent.produce_idempotently(), plain.produce_plainly());
            let consumers = futures::future::join(eager.consume(false), careful.consume(true));
            futures::future::join(writing.run_until_cancelled(producers), consumers).await
        });
    }

    pub fn stop_writing(&self) {
        self.writing.cancel();
    }

    /// Asks for a move to other replicas, or with `None` for its cancellation.
    pub fn reassign(&mut self, account: usize, replicas: Option<Vec<NodeId>>) {
        let client = self.client(account);
        self.process.spawn(client.reassign(replicas));
    }

    fn client(&mut self, account: usize) -> Client {
        Client {
            interface: self.interface.clone(),
            ledger: Arc::clone(&self.ledger),
            random: StdRng::from_rng(&mut self.random),
            topic: self.ledger.lock().accounts[account].topic.name.clone(),
            account,
        }
    }
}

impl Client {
    fn account<T>(&self, use_it: impl FnOnce(&mut Account) -> T) -> T {
        use_it(&mut self.ledger.lock().accounts[self.account])
    }

    async fn rest(&mut self, span: Range<Millis>) {
        tokio::time::sleep(Duration::from_millis(self.random.random_range(span))).await;
    }
}
