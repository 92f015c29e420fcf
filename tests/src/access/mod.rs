//! A cluster with users of many different rights, and a request of every kind for them to try.
//!
//! Users have rights on names that begin with `mine`. The requests also name things that begin with `theirs`.

mod cluster_probes;
mod group_probes;
mod topic_probes;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, ensure};
use klamm_protocol::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_protocol::{ApiKey, NodeId, Request, TopicId};

use crate::raw::{Connection, Partition, consumer_join, describe_acls_of, succeeded, topic};
use crate::{Cluster, ClusterBuilder};

/// The SASL listener. The harness stays on its own, as the super user `ANONYMOUS`.
pub const LOGIN: &str = "LOGIN";
pub const PASSWORD: &str = "hunter2-secret";
const LONG: Duration = Duration::from_secs(600);

/// Each right alone makes a user of its own.
const RIGHTS: [(&str, &str); 4] = [
    ("Topic mine..", "Read Write Create Delete Alter Describe DescribeConfigs AlterConfigs"),
    ("Group mine..", "Read Delete Describe DescribeConfigs AlterConfigs"),
    ("TransactionalId mine..", "Write Describe"),
    ("Cluster", "Create Delete Alter Describe ClusterAction DescribeConfigs AlterConfigs IdempotentWrite"),
];

const EVERYTHING: &str = "allow All Topic *,allow All Group *,allow All TransactionalId *,allow All Cluster";
const COMBINATIONS: [(&str, &[&str]); 10] = [
    ("nobody", &[]),
    ("everything", &[EVERYTHING]),
    ("tenant", &["allow All Topic mine..,allow All Group mine..,allow All TransactionalId mine.."]),
    ("consumer", &["allow Read Topic mine,allow Read Group mine..,allow Delete Group mine"]),
    ("watcher", &["allow Describe Topic mine..,allow All Group mine..,allow All TransactionalId mine.."]),
    ("producer", &["allow Write Topic mine,allow Write TransactionalId mine..,allow Read Group mine"]),
    ("creator", &["allow Create Topic mine..,allow Describe Topic *"]),
    (
        "blind",
        &[
            EVERYTHING,
            "deny Describe Topic *,deny Describe Group *,deny Describe Cluster,deny Delete Cluster",
        ],
    ),
    ("banned", &[EVERYTHING, "deny All Topic mine..,deny All Group mine.. 127.0.0.0/8,deny All Cluster"]),
    (
        "elsewhere",
        &["allow All Topic * 192.0.2.1,allow All Group * 192.0.2.0/24,allow Read Topic theirs 127.0.0.1"],
    ),
];

pub struct User {
    pub name: String,
    /// Whether it holds one right alone.
    pub is_simple: bool,
    acls: Vec<String>,
}

pub fn users() -> Vec<User> {
    let simple = RIGHTS.into_iter().flat_map(|(resource, operations)| {
        operations.split(' ').map(move |operation| User {
            name: format!("{}{operation}", resource.trim_end_matches(" mine..")),
            is_simple: true,
            acls: vec![format!("allow {operation} {resource}")],
        })
    });
    let combined = COMBINATIONS.into_iter().map(|(name, lists)| User {
        name: name.to_owned(),
        is_simple: false,
        acls: lists.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect(),
    });
    simple.chain(combined).collect()
}

impl ClusterBuilder {
    /// Adds the listener [`LOGIN`] with every mechanism, where `users` have [`PASSWORD`] for PLAIN.
    pub fn logins<'a>(self, users: impl IntoIterator<Item = &'a str>) -> Self {
        let users: String = users.into_iter().map(|name| format!(" user_{name}=\"{PASSWORD}\"")).collect();
        let entry = |module: &str, options: &str| {
            format!("org.apache.kafka.common.security.{module}LoginModule required{options};")
        };
        self.listener(LOGIN, "SASL_PLAINTEXT")
            .set("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512")
            .set("listener.name.login.plain.sasl.jaas.config", entry("plain.Plain", &users))
            .set("listener.name.login.scram-sha-256.sasl.jaas.config", entry("scram.Scram", ""))
            .set("listener.name.login.scram-sha-512.sasl.jaas.config", entry("scram.Scram", ""))
    }

    pub fn authorizer(self) -> Self {
        self.set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
            .set("super.users", "User:ANONYMOUS")
    }

    /// For a [`Scene`].
    pub fn with_all_users(self) -> Self {
        self.logins(users().iter().map(|user| user.name.as_str()))
            .authorizer()
            .set("group.consumer.max.session.timeout.ms", LONG.as_millis())
            .set("group.consumer.session.timeout.ms", LONG.as_millis())
    }
}

impl Cluster {
    /// A connection to the first broker's [`LOGIN`] listener, before any login.
    #[track_caller]
    pub fn knock(&self) -> Connection {
        Connection::open(self.node(NodeId(0)).address_of(LOGIN)).expect("a node that listens")
    }

    #[track_caller]
    pub fn connect_as(&self, user: &str) -> Connection {
        let mut connection = self.knock();
        connection.log_in(user, PASSWORD).expect("a user who may log in");
        connection
    }
}

/// What a client without any right gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    Open,
    /// An answer that leaves things out.
    Censored,
    Refused,
    /// Refused even with every right.
    BrokersOnly,
}

type Ask = dyn Fn(&mut Connection, i16, &str) -> Result<Box<dyn Debug>>;

pub struct Probe {
    pub key: ApiKey,
    pub api: &'static str,
    pub case: &'static str,
    pub versions: RangeInclusive<i16>,
    pub exposure: Exposure,
    /// Takes the version and the user's name.
    pub ask: Box<Ask>,
}

impl Probe {
    fn of<R: Request + Clone>(case: &'static str, request: R) -> Probe {
        Probe::per_user(case, move |_| request.clone())
    }

    fn per_user<R: Request>(case: &'static str, request: impl Fn(&str) -> R + 'static) -> Probe {
        let ask = move |connection: &mut Connection, version, user: &str| -> Result<Box<dyn Debug>> {
            Ok(Box::new(connection.call(version, &request(user))?))
        };
        Probe {
            key: R::KEY,
            api: R::NAME,
            case,
            versions: R::VERSIONS,
            exposure: Exposure::Refused,
            ask: Box::new(ask),
        }
    }

    fn at(self, versions: RangeInclusive<i16>) -> Probe {
        Probe { versions, ..self }
    }

    fn is(self, exposure: Exposure) -> Probe {
        Probe { exposure, ..self }
    }
}

/// Two topics, and for each prefix a group with offsets, a group with a member and an open transaction.
pub struct Scene {
    /// `mine` and `theirs`, then a topic of each prefix that does not exist.
    partitions: [Partition; 4],
    /// Two topics for each user to delete.
    doomed: BTreeMap<String, [Partition; 2]>,
    address: std::net::SocketAddr,
}

impl Scene {
    pub fn set_up(cluster: &Cluster) -> Scene {
        let mut admin = cluster.connect();
        let users = users();
        for user in users.iter().filter(|user| !user.acls.is_empty()) {
            let acls: Vec<_> = user.acls.iter().map(String::as_str).collect();
            admin.add_acls(&user.name, &acls).expect("storing ACLs");
        }
        cluster.eventually("the ACLs hold", || {
            let resources = admin.call(3, &describe_acls_of(None))?.resources;
            let held: usize = resources.iter().map(|resource| resource.acls.len()).sum();
            ensure!(held == users.iter().map(|user| user.acls.len()).sum::<usize>(), "only {held} do");
            Ok(())
        });
        let create = |name: &str| cluster.create_one(topic(name, 1, 1));
        let [mine, theirs] = ["mine", "theirs"].map(create);
        for name in ["mine", "theirs"] {
            cluster.coordinator(name);
            let committed = admin.call(9, &group_probes::commit(name, &[mine.clone(), theirs.clone()]));
            let committed = committed.expect("an answer to OffsetCommit").topics;
            assert!(
                committed.iter().all(|topic| !topic.partitions[0].error_code.is_error()),
                "{committed:?}"
            );
            join(cluster, name);
            let transactor = cluster.transactor(name, LONG);
            [&mine, &theirs].into_iter().for_each(|it| cluster.write_as(&transactor, it, 0, &["open"]));
        }
        let absent = |name: &str, id| Partition {
            topic: name.to_owned(),
            topic_id: TopicId([id; 16]),
            ..mine.clone()
        };
        let doomed = |user: &User| {
            (user.name.clone(), ["name", "id"].map(|by| create(&format!("mine-{by}-{}", user.name))))
        };
        Scene {
            doomed: users.iter().map(doomed).collect(),
            partitions: [mine.clone(), theirs, absent("mine-absent", 7), absent("theirs-absent", 8)],
            address: cluster.node(NodeId(0)).controller_address(),
        }
    }

    pub fn topics(&self) -> impl Iterator<Item = &Partition> {
        self.partitions[..2].iter().chain(self.doomed.values().flatten())
    }

    /// Those that make or delete topics come last, so that every list before them is certain.
    pub fn probes(&self) -> Vec<Probe> {
        let families = [cluster_probes::all, group_probes::all, topic_probes::all];
        families.into_iter().flat_map(|family| family(self)).collect()
    }
}

/// Makes the group `TOPIC-readers`, of the consumer protocol.
fn join(cluster: &Cluster, topic: &str) {
    let (group_id, mut admin) = (format!("{topic}-readers"), cluster.connect());
    cluster.coordinator(&group_id);
    let mut heartbeat = consumer_join(&group_id, "member", &[topic]);
    let describe = ConsumerGroupDescribeRequest { group_ids: vec![group_id], ..Default::default() };
    cluster.eventually("the member has its partition", || {
        let answer = admin.call(1, &heartbeat)?;
        succeeded(answer.error_code)?;
        heartbeat.member_epoch = answer.member_epoch;
        let members = admin.call(1, &describe)?.groups.remove(0).members;
        ensure!(members.iter().any(|it| !it.assignment.topic_partitions.is_empty()), "{members:?}");
        Ok(())
    });
}
