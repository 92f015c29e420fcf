//! As much of a Kafka client as the commands need: finding brokers, and trying again.

mod connection;
mod offsets;
mod target;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use klamm_host::Host;
use klamm_protocol::messages::find_coordinator::FindCoordinatorRequest;
use klamm_protocol::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_protocol::messages::metadata::{self, MetadataRequest, MetadataResponse};
use klamm_protocol::{ErrorCode, IncarnationId, NodeId, PartitionIndex, Request};
use klamm_settings::Address;
use tokio::time::{Instant, sleep};

use self::connection::Connection;
pub use self::offsets::{Committer, EARLIEST, Isolation, LATEST, Offsets};
use self::target::Access;
pub use self::target::Target;
use crate::failure::{Unreachable, check, check_told, is_passing};

/// What a request gives the broker to finish in.
pub const BROKER_TIMEOUT_MS: i32 = 15_000;
pub const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicPartition {
    pub topic: String,
    pub index: PartitionIndex,
}

impl TopicPartition {
    pub fn new(topic: &str, index: PartitionIndex) -> TopicPartition {
        TopicPartition { topic: topic.to_owned(), index }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}

/// The replicas that moves are adding. They are not missed while they catch up.
pub type Arriving = BTreeMap<TopicPartition, Vec<NodeId>>;

pub struct Client {
    pub host: Host,
    pub patience: Duration,
    access: Access,
    /// As of the last metadata.
    brokers: RefCell<BTreeMap<NodeId, (Address, IncarnationId)>>,
    /// A call takes its connection out, so one that is cancelled or fails leaves none behind.
    idle: RefCell<BTreeMap<Address, Connection>>,
}

impl Client {
    /// A wrong address or a wrong kind of listener fails at once.
    pub async fn connect(target: &Target) -> Result<Client> {
        let host = Host::real();
        let (access, patience) = (target.access(&host)?, Duration::from_secs(target.retry_for.into()));
        let client = Client { host, patience, access, brokers: RefCell::default(), idle: RefCell::default() };
        client.metadata(Some(&[]), false).await.map_err(|error| match error.downcast::<Unreachable>() {
            Ok(Unreachable(cause)) => {
                let advice = "check --bootstrap-server, that the broker has started, and that --command-config suits its listener";
                Unreachable(format!("{cause}; {advice}")).into()
            }
            Err(other) => other,
        })?;
        Ok(client)
    }

    /// Repeats `attempt` while it fails for a reason that may pass.
    pub async fn retrying<T>(&self, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + self.patience;
        loop {
            match attempt().await {
                Err(error) if is_passing(&error) && Instant::now() < deadline => sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    pub async fn call<R: Request>(&self, node: NodeId, request: &R) -> Result<R::Response> {
        self.with(self.door_of(node)?, async |connection| connection.call(request).await).await
    }

    /// For a request that gets no answer.
    pub async fn tell<R: Request>(&self, node: NodeId, request: &R) -> Result<()> {
        self.with(self.door_of(node)?, async |connection| connection.tell(request).await).await
    }

    /// Asks the first broker that answers, starting with those that have.
    pub async fn call_any<R: Request>(&self, request: &R) -> Result<R::Response> {
        let bootstrap = self.access.bootstrap.iter().map(|address| (address.clone(), self.access.pass));
        let mut doors: Vec<_> = bootstrap.chain(self.brokers.borrow().values().cloned()).collect();
        doors.sort_by_key(|(address, _)| !self.idle.borrow().contains_key(address));
        let mut failure = anyhow!("no broker is known");
        for door in doors {
            match self.with(door, async |connection| connection.call(request).await).await {
                Err(error) if error.is::<Unreachable>() => failure = error,
                outcome => return outcome,
            }
        }
        Err(failure)
    }

    fn door_of(&self, node: NodeId) -> Result<(Address, IncarnationId)> {
        let door = self.brokers.borrow().get(&node).cloned();
        Ok(door.ok_or_else(|| Unreachable(format!("broker {node} is down")))?)
    }

    async fn with<T>(
        &self,
        (address, pass): (Address, IncarnationId),
        work: impl AsyncFnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let idle = self.idle.borrow_mut().remove(&address);
        let mut connection = match idle {
            Some(connection) => connection,
            None => Connection::open(&self.host, &self.access, &address, pass).await?,
        };
        let outcome = work(&mut connection).await?;
        self.idle.borrow_mut().insert(address, connection);
        Ok(outcome)
    }

    /// Of these topics, or of all. Topics and partitions are in order.
    pub async fn metadata(&self, topics: Option<&[&str]>, may_create: bool) -> Result<MetadataResponse> {
        let named =
            |name: &&str| metadata::TopicRequest { name: Some((*name).to_owned()), ..Default::default() };
        let topics = topics.map(|names| names.iter().map(named).collect());
        let request = MetadataRequest { topics, allow_auto_topic_creation: may_create, ..Default::default() };
        let mut response = self.call_any(&request).await?;
        let door = |broker: &metadata::Broker| {
            let address = Address { host: broker.host.clone(), port: broker.port.try_into().ok()? };
            Some((broker.node_id, (address, broker.broker_pass)))
        };
        *self.brokers.borrow_mut() = response.brokers.iter().filter_map(door).collect();
        response.topics.sort_by(|a, b| a.name.cmp(&b.name));
        response.topics.iter_mut().for_each(|topic| topic.partitions.sort_by_key(|it| it.partition_index));
        Ok(response)
    }

    pub async fn topic(&self, name: &str) -> Result<metadata::TopicResponse> {
        let topic = only(self.metadata(Some(&[name]), false).await?.topics)?;
        check(topic.error_code).with_context(|| format!("cannot find the topic {name:?}"))?;
        Ok(topic)
    }

    pub async fn arriving(&self) -> Result<Arriving> {
        let request = ListPartitionReassignmentsRequest { timeout_ms: BROKER_TIMEOUT_MS, topics: None };
        let listed = self.call_any(&request).await?;
        check_told(listed.error_code, listed.error_message)?;
        let mut arriving = Arriving::new();
        for topic in listed.topics {
            for moving in topic.partitions {
                arriving
                    .insert(TopicPartition::new(&topic.name, moving.partition_index), moving.adding_replicas);
            }
        }
        Ok(arriving)
    }

    pub async fn coordinator(&self, group: &str) -> Result<NodeId> {
        let found =
            self.call_any(&FindCoordinatorRequest { key: group.to_owned(), ..Default::default() }).await?;
        check_told(found.error_code, found.error_message)?;
        // It may have come back since, with another address or pass.
        self.metadata(Some(&[]), false).await?;
        Ok(found.node_id)
    }
}

pub fn leader_of(partition: &metadata::PartitionResponse) -> Result<NodeId> {
    let leader = partition.leader_id.known();
    check(if leader.is_some() { ErrorCode::NONE } else { ErrorCode::LEADER_NOT_AVAILABLE })
        .with_context(|| format!("partition {} has no leader", partition.partition_index))?;
    Ok(partition.leader_id)
}

/// The answer to a request about one thing.
pub fn only<T: Debug>(items: Vec<T>) -> Result<T> {
    let [item] = items.try_into().map_err(|items| anyhow!("expected one answer, and got {items:?}"))?;
    Ok(item)
}
