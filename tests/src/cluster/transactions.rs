//! Running transactions on a cluster, and asking about them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use klamm_protocol::messages::describe_transactions::{DescribeTransactionsRequest, DescribedTransaction};
use klamm_protocol::messages::find_coordinator::FindCoordinatorRequest;
use klamm_protocol::messages::produce::ProduceRequest;
use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, NodeId, Offset, TRANSACTIONS_TOPIC};

use super::Cluster;
use crate::raw::{Connection, Partition, StoredBatch, Transactor, committed_batches, only, succeeded};

impl Cluster {
    /// Waits until a live broker coordinates the transactional id, and has loaded it.
    #[track_caller]
    pub fn transaction_coordinator(&self, name: &str) -> NodeId {
        self.eventually("the transactional id has a coordinator", || Ok(self.ask_coordinator(name)?.0))
    }

    #[track_caller]
    pub fn connect_to_coordinator(&self, transactor: &Transactor) -> Connection {
        self.node(self.transaction_coordinator(&transactor.name)).connect()
    }

    fn ask_coordinator(&self, name: &str) -> Result<(NodeId, DescribedTransaction)> {
        let request = FindCoordinatorRequest { key: name.to_owned(), key_type: 1, ..Default::default() };
        let found = self.connect().call(3, &request)?;
        succeeded(found.error_code)?;
        let node = self.live_brokers().find(|node| node.id == found.node_id).context("it is down")?;
        let request = DescribeTransactionsRequest { transactional_ids: vec![name.to_owned()] };
        let described = only(node.try_connect()?.call(0, &request)?.transaction_states)?;
        if described.error_code != ErrorCode::TRANSACTIONAL_ID_NOT_FOUND {
            succeeded(described.error_code)?;
        }
        Ok((node.id, described))
    }

    /// `state` is Kafka's name for it, or empty for an id that the coordinator does not know.
    #[track_caller]
    pub fn wait_for_transaction(&self, transactor: &Transactor, state: &str) -> DescribedTransaction {
        self.eventually(&format!("{} is in the state {state:?}", transactor.name), || {
            let (_, described) = self.ask_coordinator(&transactor.name)?;
            ensure!(described.transaction_state == state, "{described:?}");
            Ok(described)
        })
    }

    /// A new producer under that name, which fences any before it.
    #[track_caller]
    pub fn transactor(&self, name: &str, timeout: Duration) -> Transactor {
        let blank = Transactor::named(name);
        self.transaction_coordinator(name);
        // Until it does, a leader cannot verify a transaction, and has the client try again.
        self.eventually("every broker knows the coordinators", || {
            self.live_brokers()
                .try_for_each(|node| node.try_connect()?.describe(TRANSACTIONS_TOPIC).map(drop))
        });
        self.eventually("the coordinator grants an epoch", || {
            let granted = self.connect_to_coordinator(&blank).call(4, &blank.init(timeout))?;
            succeeded(granted.error_code)?;
            Ok(Transactor { id: granted.producer_id, epoch: granted.producer_epoch, ..blank.clone() })
        })
    }

    /// Adds the partition to the producer's transaction as older clients do, and writes to it.
    #[track_caller]
    pub fn write_as(&self, transactor: &Transactor, partition: &Partition, sequence: i32, values: &[&str]) {
        self.send_as(transactor, partition, &transactor.write(partition, sequence, values));
    }

    /// The same, for any request.
    #[track_caller]
    pub fn send_as(&self, transactor: &Transactor, partition: &Partition, request: &ProduceRequest) {
        self.eventually("the partition takes the transaction's batch", || {
            let add = transactor.add(&[partition]);
            succeeded(only(self.connect_to_coordinator(transactor).add_partitions(3, &add)?)?)?;
            succeeded(self.connect_to_leader(partition).write(11, request)?)
        });
    }

    /// Returns once the outcome is decided, with what the producer calls itself from then on.
    #[track_caller]
    pub fn end_as(&self, transactor: &Transactor, version: i16, outcome: Outcome) -> Transactor {
        self.eventually("the coordinator takes the outcome", || {
            let ended = self.connect_to_coordinator(transactor).call(version, &transactor.end(outcome))?;
            succeeded(ended.error_code)?;
            let id = ended.producer_id.known().unwrap_or(transactor.id);
            Ok(Transactor {
                id,
                epoch: ended.producer_epoch.known().unwrap_or(transactor.epoch),
                ..transactor.clone()
            })
        })
    }

    /// The last stable offset, from a live leader.
    #[track_caller]
    pub fn stable_end(&self, partition: &Partition) -> Offset {
        self.eventually("the leader tells its stable offset", || {
            let response = self.connect_to_leader(partition).call(11, &partition.stable_end())?;
            let answer = only(only(response.topics)?.partitions)?;
            succeeded(answer.error_code).map(|()| answer.offset)
        })
    }

    /// Every value that a `read_committed` consumer can see now.
    #[track_caller]
    pub fn committed_values(&self, partition: &Partition) -> Vec<String> {
        let (mut connection, mut next, mut values) =
            (self.connect_to_leader(partition), Offset(0), Vec::new());
        loop {
            let response = connection.call(18, &partition.fetch_committed(next)).expect("an answer to Fetch");
            let fetched = response.responses[0].partitions[0].clone();
            assert_eq!(fetched.error_code, ErrorCode::NONE);
            let Some(last) = StoredBatch::split(&fetched.records.clone().into_bytes()).pop() else {
                return values;
            };
            next = last.next_offset;
            values.extend(committed_batches(fetched).iter().flat_map(StoredBatch::values));
        }
    }

    /// Waits until no transaction is open on the partition, and then reads it likewise.
    #[track_caller]
    pub fn settled_values(&self, partition: &Partition) -> Vec<String> {
        self.eventually(&format!("no transaction is open on {partition}"), || {
            let (end, stable) = (self.end(partition), self.stable_end(partition));
            ensure!(stable >= end, "it is stable up to {stable} of {end}");
            Ok(())
        });
        self.committed_values(partition)
    }
}
