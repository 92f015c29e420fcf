//! A transactional producer that writes to both topics, and commits, aborts or just vanishes.

use std::convert::Infallible;

use klamm_protocol::messages::add_partitions_to_txn::{AddPartitionsToTxnRequest, TopicRequest};
use klamm_protocol::messages::end_txn::EndTxnRequest;
use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::record::{BatchBuilder, Codec, Outcome};
use klamm_protocol::{ErrorCode, ProducerEpoch, ProducerId, Request};
use rand::RngExt;

use super::connection::Connection;
use super::{Client, PARTITION};
use crate::checks::{SERIALS_PER_TRANSACTION, Source};
use crate::shape::{STATE, pick};

const MOST_ATTEMPTS: usize = 25;

pub(super) struct Transactor {
    /// Whether each transaction has its own epoch, as with Java, or many share one, as with librdkafka.
    own_epochs: bool,
    coordinator: Line,
    leaders: Vec<Line>,
}

/// To the leader of one topic.
struct Line {
    client: Client,
    connection: Option<Connection>,
    /// An unanswered request may still arrive at any time.
    has_stray_request: bool,
}

struct Session {
    name: String,
    id: ProducerId,
    epoch: ProducerEpoch,
    sequences: [i32; STATE],
    /// Otherwise a partition may take a batch for a retry by the epoch's first holder, and not store it.
    has_new_epoch: bool,
}

impl Line {
    /// `None` once the producer is fenced, or tired of trying.
    async fn insist<R: Request>(
        &mut self,
        version: i16,
        request: &R,
        code_of: fn(&R::Response) -> ErrorCode,
    ) -> Option<R::Response> {
        for _ in 0..MOST_ATTEMPTS {
            // Asking the way again now and then leads to deposed leaders too.
            if self.connection.is_none() || self.client.random.random_ratio(1, 10) {
                self.connection = self.client.connect_to_leader().await;
            }
            if let Some(connection) = &mut self.connection {
                let response = connection.call(version, request).await;
                match response.as_ref().map(code_of) {
                    None => self.has_stray_request = true,
                    Some(ErrorCode::NONE) => return response,
                    Some(ErrorCode::PRODUCER_FENCED | ErrorCode::INVALID_PRODUCER_EPOCH) => return None,
                    Some(
                        code @ (ErrorCode::INVALID_TXN_STATE
                        | ErrorCode::TRANSACTION_ABORTABLE
                        | ErrorCode::INVALID_PRODUCER_ID_MAPPING),
                    ) => {
                        let (mut ledger, account) = (self.client.ledger.lock(), self.client.account);
                        if ledger.covers_transactions_of(account) {
                            ledger.accounts[account].report(format!("a sound {} got {code}", R::NAME));
                        }
                        return None;
                    }
                    Some(_) => {}
                }
            }
            self.connection = None;
            self.client.rest(10..200).await;
        }
        None
    }
}

impl Transactor {
    /// It takes one client for each topic, in the ledger's order.
    pub fn new(clients: Vec<Client>, own_epochs: bool) -> Transactor {
        let line = |client| Line { client, connection: None, has_stray_request: false };
        let mut leaders: Vec<_> = clients.into_iter().map(line).collect();
        Transactor { own_epochs, coordinator: leaders.remove(STATE), leaders }
    }

    /// What it leaves open is ended by its next life, or under a new name by the timeout.
    pub async fn run(mut self) {
        let mut names = 0;
        loop {
            self.live(format!("{}-{names}", self.own_epochs)).await;
            names += u32::from(self.coordinator.client.random.random_ratio(1, 4));
        }
    }

    async fn live(&mut self, name: String) -> Option<Infallible> {
        self.lines().for_each(|line| line.has_stray_request = false);
        let request = InitProducerIdRequest {
            transactional_id: Some(name.clone()),
            transaction_timeout_ms: pick(&mut self.coordinator.client.random, &[1000, 3000, 10_000]),
            ..Default::default()
        };
        let grant = self.coordinator.insist(4, &request, |it| it.error_code).await?;
        let mut session = self.open_session(name, grant.producer_id, grant.producer_epoch);
        loop {
            self.transact(&mut session).await?;
            // Within one epoch, no broker can tell a stray request from one of the next transaction.
            if !self.own_epochs && self.lines().any(|line| line.has_stray_request) {
                return None;
            }
            if self.coordinator.client.random.random() {
                self.coordinator.client.rest(1..600).await;
            }
        }
    }

    fn open_session(&self, name: String, id: ProducerId, epoch: ProducerEpoch) -> Session {
        let has_new_epoch = self.coordinator.client.ledger.lock().grant(id, epoch);
        Session { name, id, epoch, sequences: [0; STATE], has_new_epoch }
    }

    fn lines(&mut self) -> impl Iterator<Item = &mut Line> {
        self.leaders.iter_mut().chain([&mut self.coordinator])
    }

    async fn transact(&mut self, session: &mut Session) -> Option<()> {
        let number = self.coordinator.client.ledger.lock().begin_transaction();
        let (mut serial, mut added) = (number * SERIALS_PER_TRANSACTION, [self.own_epochs; STATE]);
        for _ in 0..self.coordinator.client.random.random_range(1..=4) {
            let topic = self.coordinator.client.random.random_range(0..STATE);
            if !std::mem::replace(&mut added[topic], true) {
                self.add(session, topic).await?;
            }
            self.write(session, topic, &mut serial).await?;
            self.coordinator.client.rest(0..200).await;
        }
        let outcome = match self.coordinator.client.random.random_range(0..20) {
            0 => return None,
            1..7 => Outcome::Abort,
            _ => Outcome::Commit,
        };
        self.end(session, number, outcome).await
    }

    async fn add(&mut self, session: &Session, topic: usize) -> Option<()> {
        let name = self.leaders[topic].client.topic.clone();
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: session.name.clone(),
            v3_and_below_producer_id: session.id,
            v3_and_below_producer_epoch: session.epoch,
            v3_and_below_topics: vec![TopicRequest {
                name,
                partitions: vec![PARTITION],
                ..Default::default()
            }],
            ..Default::default()
        };
        let added = self.coordinator.insist(3, &request, |it| {
            it.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
        });
        added.await.map(drop)
    }

    async fn write(&mut self, session: &mut Session, topic: usize, serial: &mut u32) -> Option<()> {
        let (line, sequence) = (&mut self.leaders[topic], &mut session.sequences[topic]);
        let batch =
            BatchBuilder::new(Codec::None).producer(session.id, session.epoch, *sequence).transactional();
        let mut write = line.client.write(batch, Source::Transactional, -1, serial);
        write.request.transactional_id = Some(session.name.clone());
        *sequence += write.ids().count() as i32;
        let version = if self.own_epochs { 12 } else { 11 };
        let taken = line
            .insist(version, &write.request, |it| it.responses[0].partition_responses[0].error_code)
            .await?;
        if session.has_new_epoch {
            let offset = taken.responses[0].partition_responses[0].base_offset;
            line.client.account(|account| write.commit(account, offset));
        }
        Some(())
    }

    async fn end(&mut self, session: &mut Session, number: u32, outcome: Outcome) -> Option<()> {
        let committed = outcome == Outcome::Commit;
        self.coordinator.client.ledger.lock().transactions[number as usize].may_commit = committed;
        let request = EndTxnRequest {
            transactional_id: session.name.clone(),
            producer_id: session.id,
            producer_epoch: session.epoch,
            committed,
        };
        let version = if self.own_epochs { 5 } else { 4 };
        let ended = self.coordinator.insist(version, &request, |it| it.error_code).await?;
        if self.own_epochs {
            *session = self.open_session(request.transactional_id, ended.producer_id, ended.producer_epoch);
        }
        let mut ledger = self.coordinator.client.ledger.lock();
        ledger.witness(STATE, number, outcome, "the coordinator");
        ledger.accounts[STATE].acknowledged += u64::from(committed);
        Some(())
    }
}
