//! One broker's run through the script.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use klamm_protocol::messages::create_topics::TopicRequest;
use klamm_protocol::{ApiKey, NodeId, PartitionIndex, Request, TopicId};
use klamm_tests::Cluster;
use klamm_tests::raw::{Connection, Partition};

use crate::fields::{self, Fields};

#[derive(Default)]
pub struct Transcript {
    /// By `API vN case`.
    pub answers: BTreeMap<String, Fields>,
    pub sent: BTreeSet<(ApiKey, i16)>,
}

pub struct Session<'a> {
    pub cluster: &'a Cluster,
    connection: Connection,
    aliases: Vec<(String, String)>,
    transcript: Transcript,
}

impl<'a> Session<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let mut connection = cluster.connect();
        let id = connection.metadata(&[]).unwrap().cluster_id.unwrap();
        let folder = cluster.node(NodeId(0)).data().display().to_string();
        let aliases = vec![(id, "CLUSTER".to_owned()), (folder, "FOLDER".to_owned())];
        Self { cluster, connection, aliases, transcript: Transcript::default() }
    }

    pub fn alias(&mut self, id: impl ToString, alias: &str) {
        self.aliases.push((id.to_string(), alias.to_owned()));
    }

    /// Returns the new topic's first partition.
    pub fn create(&mut self, topic: TopicRequest) -> Partition {
        let partition = self.cluster.create(topic).remove(0);
        self.alias(partition.topic_id, &partition.topic);
        partition
    }

    pub fn ask<R: Request>(&mut self, case: &str, version: i16, request: &R) {
        self.ask_then(case, version, request, |_, _| {});
    }

    pub fn ask_every_version<R: Request>(&mut self, case: &str, request: &R) {
        R::VERSIONS.for_each(|version| self.ask(case, version, request));
    }

    /// `learn` sees the answer before it is noted. A closed connection counts as an answer.
    pub fn ask_then<R: Request>(
        &mut self,
        case: &str,
        version: i16,
        request: &R,
        learn: impl FnOnce(&mut Self, &mut R::Response),
    ) {
        self.transcript.sent.insert((R::KEY, version));
        let step = format!("{} v{version} {case}", R::NAME);
        let pending = self.connection.send(version, request).unwrap();
        match self.connection.receive(pending) {
            Ok(mut answer) => {
                learn(self, &mut answer);
                self.note(step, &answer);
            }
            Err(error) => {
                assert!(error.root_cause().is::<std::io::Error>(), "{step}: {error:#}");
                self.connection = self.cluster.connect();
                self.note(step, &["no answer"]);
            }
        }
    }

    pub fn note(&mut self, step: String, answer: &impl Debug) {
        self.note_only(step, answer, |_, _| true);
    }

    /// `keep` takes a field's path and value.
    pub fn note_only(&mut self, step: String, answer: &impl Debug, keep: impl Fn(&str, &str) -> bool) {
        let mut fields = fields::of(answer, &self.aliases);
        fields.retain(|path, value| keep(path, value));
        let earlier = self.transcript.answers.insert(step.clone(), fields);
        assert!(earlier.is_none(), "two steps are named {step}");
    }

    pub fn finish(self) -> Transcript {
        self.transcript
    }
}

/// The partition itself, and two that do not exist.
pub fn with_strangers(partition: &Partition) -> [(&'static str, Partition); 3] {
    let no_topic = Partition { topic: "unknown".into(), topic_id: TopicId([7; 16]), ..partition.clone() };
    let no_partition = Partition { index: PartitionIndex(99), ..partition.clone() };
    [("good", partition.clone()), ("unknown topic", no_topic), ("unknown partition", no_partition)]
}
