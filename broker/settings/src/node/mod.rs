//! What a node starts with, typed and checked as a whole.

pub(crate) mod access;
pub(crate) mod listeners;
pub(crate) mod tls;
pub(crate) mod voters;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use klamm_protocol::{ClusterId, NodeId};

use crate::setting::Setting;
use crate::table::node as key;
use crate::{
    InvalidSetting, Layers, Listeners, Overrides, SettingsError, Sources, StaticSettings, Voter, Warning,
    fixed,
};

#[derive(Clone, Debug, PartialEq)]
pub struct NodeSettings {
    pub node_id: NodeId,
    pub roles: Roles,
    pub rack: Option<String>,
    /// The id that a new cluster takes.
    pub cluster_id: Option<ClusterId>,
    pub log_dir: PathBuf,
    pub listeners: Listeners,
    pub access: crate::AccessSettings,
    /// Never empty. A controller that is not among them does not vote.
    pub voters: Vec<Voter>,
    /// How long a blank sole voter waits for a living cluster to call, before it founds one.
    pub founding_wait: Duration,
    pub per_partition_metrics: bool,
    pub network: NetworkSettings,
    pub topics: TopicPolicy,
    pub fetch: FetchSettings,
    pub replication: ReplicationSettings,
    pub producers: ProducerSettings,
    pub cleaning: CleaningSettings,
    pub cluster: ClusterSettings,
    pub groups: GroupSettings,
    pub consumers: crate::ConsumerSettings,
    pub offsets: OffsetSettings,
    pub transactions: TransactionSettings,
    /// The lowest of the [`Layers`].
    pub fixed: StaticSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Roles {
    pub broker: bool,
    pub controller: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NetworkSettings {
    pub max_request_bytes: usize,
    /// The budget for all frames being read. It may be less than one request.
    pub max_queued_bytes: usize,
    pub max_idle: Duration,
    pub max_login: Duration,
    pub max_connections: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopicPolicy {
    pub auto_create: bool,
    pub allow_delete: bool,
    pub default_partitions: i32,
    pub max_described_partitions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FetchSettings {
    pub max_bytes: usize,
    pub session_slots: usize,
    /// Whether consumers are sent to a replica in their own rack.
    pub rack_aware: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicationSettings {
    pub max_lag: Duration,
    pub fetch_partition_max_bytes: i32,
    pub fetch_response_max_bytes: i32,
    pub fetch_max_wait: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleaningSettings {
    pub retention_check_interval: Duration,
    pub compaction_enabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerSettings {
    pub id_expiration: Duration,
    pub id_expiration_check_interval: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClusterSettings {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub controlled_shutdown: bool,
    /// None if leadership is never returned to the preferred replica.
    pub leader_rebalance_interval: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupSettings {
    pub min_session_timeout: Duration,
    pub max_session_timeout: Duration,
    pub initial_rebalance_delay: Duration,
    pub max_size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetSettings {
    pub topic_partitions: i32,
    pub topic_segment_bytes: i32,
    pub commit_timeout: Duration,
    pub retention: Duration,
    pub retention_check_interval: Duration,
    pub load_buffer_bytes: usize,
    pub max_metadata_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransactionSettings {
    pub max_timeout: Duration,
    pub id_expiration: Duration,
    pub topic_partitions: i32,
    pub topic_segment_bytes: i32,
    pub load_buffer_bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    pub settings: NodeSettings,
    pub warnings: Vec<Warning>,
}

impl NodeSettings {
    /// Settings made by a program, on a machine named `localhost`. A later pair beats an earlier one.
    pub fn from_pairs<K: Into<String>, V: Into<String>>(
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<NodeSettings, SettingsError> {
        let overrides = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let sources = Sources { overrides, host_name: "localhost".to_owned(), ..Sources::default() };
        Ok(NodeSettings::load(&sources)?.settings)
    }

    pub fn load(sources: &Sources) -> Result<Loaded, SettingsError> {
        let mut warnings = Vec::new();
        let pairs = sources.merge(&mut warnings)?;
        refuse_zookeeper(&pairs)?;
        let fixed = StaticSettings::check(pairs, &mut warnings)?;
        match NodeSettings::assemble(fixed, sources, &mut warnings) {
            Ok(settings) => Ok(Loaded { settings, warnings }),
            Err(error) => Err(blame_misspelling(error, warnings)),
        }
    }

    fn assemble(
        fixed: StaticSettings,
        sources: &Sources,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, SettingsError> {
        let roles = roles(&fixed)?;
        let node_id = node_id(&fixed)?;
        let voters = voters::read(&fixed)?;
        let voter_address = voters.iter().find(|voter| voter.id == Some(node_id)).map(|voter| &voter.address);
        if voter_address.is_some() && !roles.controller {
            let reason = format!("it lists this node, {node_id}, which lacks controller in process.roles");
            return Err(fixed.refuse(&key::VOTERS, reason));
        }
        let context =
            listeners::Context { fixed: &fixed, roles, host_name: &sources.host_name, voter_address };
        let listeners = context.listeners(warnings)?;
        check_order(&fixed)?;

        let read = |setting: &Setting| fixed.read(setting);
        Ok(NodeSettings {
            node_id,
            roles,
            rack: read(&key::BROKER_RACK).text(),
            cluster_id: cluster_id(sources)?,
            log_dir: log_dir(&fixed)?,
            access: crate::AccessSettings::read(&fixed, &listeners)?,
            listeners,
            voters,
            founding_wait: Duration::from_secs(1),
            per_partition_metrics: read(&key::METRICS_PER_PARTITION).flag(),
            network: network(&fixed),
            topics: TopicPolicy {
                auto_create: read(&key::AUTO_CREATE_TOPICS).flag(),
                allow_delete: read(&key::DELETE_TOPICS).flag(),
                default_partitions: read(&key::NUM_PARTITIONS).number(),
                max_described_partitions: read(&key::DESCRIBED_PARTITIONS).number(),
            },
            fetch: FetchSettings {
                max_bytes: read(&key::FETCH_MAX_BYTES).number(),
                session_slots: read(&key::FETCH_SESSION_SLOTS).number(),
                rack_aware: fixed.given(&key::REPLICA_SELECTOR).is_some(),
            },
            replication: ReplicationSettings {
                max_lag: read(&key::REPLICA_MAX_LAG).duration(),
                fetch_partition_max_bytes: read(&key::REPLICA_FETCH_MAX_BYTES).number(),
                fetch_response_max_bytes: read(&key::REPLICA_RESPONSE_MAX_BYTES).number(),
                fetch_max_wait: read(&key::REPLICA_FETCH_WAIT).duration(),
            },
            cleaning: CleaningSettings {
                retention_check_interval: read(&key::RETENTION_CHECK_INTERVAL).duration().min(FOREVER),
                compaction_enabled: read(&key::CLEANER_ENABLE).flag(),
            },
            producers: ProducerSettings {
                id_expiration: read(&key::PRODUCER_ID_EXPIRATION).duration(),
                id_expiration_check_interval: read(&key::PRODUCER_ID_CHECK_INTERVAL).duration(),
            },
            cluster: ClusterSettings {
                session_timeout: read(&key::SESSION_TIMEOUT).duration(),
                heartbeat_interval: read(&key::HEARTBEAT_INTERVAL).duration(),
                controlled_shutdown: read(&key::CONTROLLED_SHUTDOWN).flag(),
                leader_rebalance_interval: read(&key::LEADER_REBALANCE)
                    .flag()
                    .then(|| read(&key::LEADER_REBALANCE_INTERVAL).duration().min(FOREVER)),
            },
            consumers: crate::ConsumerSettings::read(&fixed)?,
            groups: GroupSettings {
                min_session_timeout: read(&key::GROUP_MIN_SESSION).duration(),
                max_session_timeout: read(&key::GROUP_MAX_SESSION).duration(),
                initial_rebalance_delay: read(&key::GROUP_INITIAL_DELAY).duration(),
                max_size: read(&key::GROUP_MAX_SIZE).number(),
            },
            transactions: TransactionSettings {
                max_timeout: read(&key::TRANSACTION_MAX_TIMEOUT).duration(),
                id_expiration: read(&key::TRANSACTIONAL_ID_EXPIRATION).duration(),
                topic_partitions: read(&key::TRANSACTIONS_PARTITIONS).number(),
                topic_segment_bytes: read(&key::TRANSACTIONS_SEGMENT_BYTES).number(),
                load_buffer_bytes: read(&key::TRANSACTIONS_LOAD_BUFFER).number(),
            },
            offsets: OffsetSettings {
                topic_partitions: read(&key::OFFSETS_PARTITIONS).number(),
                topic_segment_bytes: read(&key::OFFSETS_SEGMENT_BYTES).number(),
                commit_timeout: read(&key::OFFSETS_COMMIT_TIMEOUT).duration(),
                retention: read(&key::OFFSETS_RETENTION).duration(),
                retention_check_interval: read(&key::OFFSETS_CHECK_INTERVAL).duration().min(FOREVER),
                load_buffer_bytes: read(&key::OFFSETS_LOAD_BUFFER).number(),
                max_metadata_bytes: read(&key::OFFSET_METADATA_MAX_BYTES).number(),
            },
            fixed,
        })
    }
}

/// Longer than any process runs, and short enough to add to an instant.
pub(crate) const FOREVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

fn refuse_zookeeper(pairs: &BTreeMap<String, String>) -> Result<(), SettingsError> {
    match pairs.keys().find(|key| fixed::is_for_zookeeper(key)) {
        Some(found) if !pairs.contains_key(key::PROCESS_ROLES.name) => {
            Err(SettingsError::ZooKeeper { key: found.clone() })
        }
        _ => Ok(()),
    }
}

/// A setting that is missing or left at an unfit default was often meant to be set.
fn blame_misspelling(error: SettingsError, warnings: Vec<Warning>) -> SettingsError {
    let (SettingsError::Missing { key: wanted, .. }
    | SettingsError::Invalid(InvalidSetting::Value { key: wanted, .. })) = error
    else {
        return error;
    };
    let misspelling = warnings.into_iter().find_map(|warning| match warning {
        Warning::Unknown { key, suggestion } if suggestion == Some(wanted) => {
            Some(InvalidSetting::Unknown { scope: "broker", key, suggestion }.into())
        }
        _ => None,
    });
    misspelling.unwrap_or(error)
}

fn roles(fixed: &StaticSettings) -> Result<Roles, SettingsError> {
    let roles = fixed.read(&key::PROCESS_ROLES).list();
    if roles.is_empty() {
        let advice = "set it to broker, controller or broker,controller";
        return Err(SettingsError::Missing { key: key::PROCESS_ROLES.name, advice });
    }
    let has = |role: &str| roles.iter().any(|other| other == role);
    Ok(Roles { broker: has("broker"), controller: has("controller") })
}

fn node_id(fixed: &StaticSettings) -> Result<NodeId, SettingsError> {
    if fixed.read(&key::NODE_ID).value.is_none() {
        let advice = "give each node a number of its own, from 0 up";
        return Err(SettingsError::Missing { key: key::NODE_ID.name, advice });
    }
    let id = NodeId(fixed.read(&key::NODE_ID).number());
    if NodeId(fixed.read(&key::BROKER_ID).number()).known().is_some_and(|other| other != id) {
        return Err(fixed.refuse(&key::BROKER_ID, format!("it must equal node.id, which is {id}")));
    }
    Ok(id)
}

fn cluster_id(sources: &Sources) -> Result<Option<ClusterId>, InvalidSetting> {
    let key = "CLUSTER_ID";
    let parse = |text: &str| {
        text.parse().ok().and_then(ClusterId::known).ok_or_else(|| InvalidSetting::Value {
            key,
            value: text.to_owned(),
            reason: "expected 16 bytes in URL-safe base64, such as MkU3OEVBNTcwNTJENDM2Qg".to_owned(),
        })
    };
    sources.variable(key).map(parse).transpose()
}

fn log_dir(fixed: &StaticSettings) -> Result<PathBuf, SettingsError> {
    let setting = if fixed.given(&key::LOG_DIRS).is_some() { &key::LOG_DIRS } else { &key::LOG_DIR };
    match fixed.read(setting).list().as_slice() {
        [folder] => Ok(folder.into()),
        _ => {
            Err(fixed
                .refuse(setting, "Klamm takes exactly one data folder; join several disks into one volume"))
        }
    }
}

fn network(fixed: &StaticSettings) -> NetworkSettings {
    // Kafka reads "not positive" as "no limit", and Klamm has no unbounded queue.
    let max_queued_bytes = match fixed.read(&key::QUEUED_MAX_BYTES).number() {
        0 => StaticSettings::default().read(&key::QUEUED_MAX_BYTES).number(),
        bytes => bytes,
    };
    let never_idle = fixed.read(&key::MAX_IDLE).number::<i64>() < 0;
    NetworkSettings {
        max_request_bytes: fixed.read(&key::REQUEST_MAX_BYTES).number(),
        max_queued_bytes,
        max_idle: if never_idle { FOREVER } else { fixed.read(&key::MAX_IDLE).duration().min(FOREVER) },
        max_login: fixed.read(&key::MAX_LOGIN).duration(),
        max_connections: fixed.read(&key::MAX_CONNECTIONS).number(),
    }
}

/// Checks the pairs of which one may not exceed the other.
fn check_order(fixed: &StaticSettings) -> Result<(), SettingsError> {
    for (lesser, greater, may_equal) in [
        (&key::HEARTBEAT_INTERVAL, &key::SESSION_TIMEOUT, false),
        (&key::REPLICA_FETCH_WAIT, &key::REPLICA_MAX_LAG, true),
        (&key::GROUP_MIN_SESSION, &key::GROUP_MAX_SESSION, true),
    ] {
        let (low, high): (i64, i64) = (fixed.read(lesser).number(), fixed.read(greater).number());
        if low > high || low == high && !may_equal {
            let relation = if may_equal { "at most" } else { "less than" };
            return Err(
                fixed.refuse(lesser, format!("it must be {relation} {}, which is {high}", greater.name))
            );
        }
    }
    Ok(Layers::of(fixed).validate_topic(&Overrides::new())?)
}
