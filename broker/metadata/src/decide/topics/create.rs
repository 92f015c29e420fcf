//! CreateTopics and CreatePartitions.

use std::collections::BTreeMap;
use std::time::Instant;

use klamm_protocol::messages::create_partitions::{self, CreatePartitionsRequest, CreatePartitionsResponse};
use klamm_protocol::messages::create_topics::{
    self, ConfigResponse, CreateTopicsRequest, CreateTopicsResponse,
};
use klamm_protocol::{ErrorCode, NodeId, PartitionId, PartitionIndex, TopicId, check_topic_name};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::check_timeout;
use super::placement::place;
use crate::decide::refusals::{bad_assignment, once_each, unknown_topic};
use crate::decide::settings::setting_map;
use crate::record::TopicRecord;
use crate::{Command, Decider, Partition, RAFT_LOG_NAME, Record, Refusal, SettingMap, Topic};

/// The most partitions that a cluster holds.
pub const MAX_PARTITIONS: usize = 200_000;
/// The most partitions that one request adds.
pub const MAX_PARTITIONS_PER_REQUEST: usize = 10_000;
/// Keeps a topic's record well within one Raft entry.
const MAX_REPLICAS_PER_TOPIC_REQUEST: usize = 100_000;

/// The new topics' ids follow from `token`. A request that is sent again with the same one, as after a failover,
/// so knows its own topics from those that existed already.
pub struct CreateTopics {
    pub request: CreateTopicsRequest,
    pub token: [u8; 16],
}

impl Command for CreateTopicsRequest {
    type Reply = CreateTopicsResponse;

    fn run(self, decider: &mut Decider, now: Instant) -> Self::Reply {
        CreateTopics { request: self, token: decider.random.random() }.run(decider, now)
    }
}

impl Command for CreateTopics {
    type Reply = CreateTopicsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let CreateTopics { request, token } = self;
        let mut ids = StdRng::from_seed(std::array::from_fn(|position| token[position % token.len()]));
        let wanted = request.topics.iter().map(|topic| match topic.num_partitions {
            _ if !topic.assignments.is_empty() => topic.assignments.len(),
            -1 => at_least_zero(decider.policy.default_partitions),
            count => at_least_zero(count).max(1),
        });
        let admitted = check_timeout(request.timeout_ms).and(check_request_size(wanted));
        let topics = once_each(&request.topics, |topic| &topic.name).map(|(topic, unique)| {
            let id = TopicId::from_random(ids.random());
            let created = admitted
                .clone()
                .and(unique)
                .and_then(|()| decider.create_topic(topic, id, request.validate_only));
            created.unwrap_or_else(|refusal| create_topics::TopicResponse {
                name: topic.name.clone(),
                error_code: refusal.code,
                error_message: Some(refusal.reason),
                configs: Some(Vec::new()),
                ..Default::default()
            })
        });
        CreateTopicsResponse { topics: topics.collect(), ..Default::default() }
    }
}

impl Command for CreatePartitionsRequest {
    type Reply = CreatePartitionsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let wanted = self.topics.iter().filter_map(|topic| {
            let present = decider.image.topic_named(&topic.name)?.partition_count();
            Some(at_least_zero(topic.count).saturating_sub(present))
        });
        let admitted = check_timeout(self.timeout_ms).and(check_request_size(wanted));
        let results = once_each(&self.topics, |topic| &topic.name).map(|(topic, unique)| {
            let grown =
                admitted.clone().and(unique).and_then(|()| decider.grow_topic(topic, self.validate_only));
            let (error_code, error_message) = Refusal::fields(grown);
            create_partitions::TopicResponse { name: topic.name.clone(), error_code, error_message }
        });
        CreatePartitionsResponse { results: results.collect(), ..Default::default() }
    }
}

impl Decider {
    fn create_topic(
        &mut self,
        request: &create_topics::TopicRequest,
        id: TopicId,
        validate_only: bool,
    ) -> Result<create_topics::TopicResponse, Refusal> {
        let name = &request.name;
        if let Some(topic) = self.image.topic_named(name).filter(|topic| topic.id == id) {
            return Ok(create_topics::TopicResponse {
                name: name.clone(),
                topic_id: id,
                num_partitions: i32::try_from(topic.partition_count()).unwrap_or(-1),
                replication_factor: self.image.replication_factor(topic).try_into().unwrap_or(-1),
                configs: Some(self.describe_settings(&topic.settings)),
                ..Default::default()
            });
        }
        self.check_new_name(name)?;
        let settings = setting_map(request.configs.iter().map(|config| (&config.name, &config.value)))?;
        self.check_topic_settings(&settings)?;
        let assignments = self.assign_topic(request)?;
        let mut response = create_topics::TopicResponse {
            name: name.clone(),
            num_partitions: i32::try_from(assignments.len()).unwrap_or(-1),
            replication_factor: assignments
                .first()
                .and_then(|first| first.len().try_into().ok())
                .unwrap_or(-1),
            configs: Some(self.describe_settings(&settings)),
            ..Default::default()
        };
        let partitions = self.new_partitions(assignments)?;
        if !validate_only {
            let is_used = self.image.was_deleted(id) || self.image.topic(id).is_some();
            let id = if is_used { TopicId::from_random(self.random.random()) } else { id };
            tracing::info!(topic = name, %id, partitions = partitions.len(), "created a topic");
            let partitions = partitions.into_iter().map(Into::into).collect();
            self.emit(Record::Topic(TopicRecord { id, name: name.clone(), settings, partitions }));
            response.topic_id = id;
        }
        Ok(response)
    }

    fn check_new_name(&self, name: &str) -> Result<(), Refusal> {
        let invalid = |reason| Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, reason);
        check_topic_name(name).map_err(|problem| invalid(format!("Topic name is invalid: {problem}.")))?;
        if name == RAFT_LOG_NAME {
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, format!("The name '{name}' is reserved.")));
        }
        if self.image.topic_named(name).is_some() {
            return Err(Refusal::new(
                ErrorCode::TOPIC_ALREADY_EXISTS,
                format!("Topic '{name}' already exists."),
            ));
        }
        match self.image.topic_colliding_with(name) {
            Some(other) => {
                Err(invalid(format!("Topic '{name}' collides with existing topic '{}'.", other.name)))
            }
            None => Ok(()),
        }
    }

    fn assign_topic(&mut self, request: &create_topics::TopicRequest) -> Result<Vec<Vec<NodeId>>, Refusal> {
        let (count, factor) = (request.num_partitions, request.replication_factor);
        if !request.assignments.is_empty() {
            if (count, factor) != (-1, -1) {
                let reason =
                    "With an assignment, the number of partitions and the replication factor must be -1.";
                return Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason));
            }
            let by_index: BTreeMap<_, _> =
                request.assignments.iter().map(|it| (it.partition_index, it)).collect();
            if !by_index.keys().copied().eq((0..).map(PartitionIndex).take(request.assignments.len())) {
                return Err(bad_assignment(
                    "Partitions must be numbered from 0, with no gap and none twice.",
                ));
            }
            let assignments: Vec<_> = by_index.values().map(|it| it.broker_ids.clone()).collect();
            return self.check_assignments(assignments.first().map_or(0, Vec::len), assignments);
        }
        let count = if count == -1 { self.policy.default_partitions } else { count };
        let factor = if factor == -1 { self.layers().factors().topics } else { factor };
        if factor < 1 {
            let reason = "The replication factor must be at least 1, or -1 for the default.";
            return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, reason));
        }
        if count < 1 {
            let reason = "The number of partitions must be at least 1, or -1 for the default.";
            return Err(Refusal::new(ErrorCode::INVALID_PARTITIONS, reason));
        }
        self.place(None, at_least_zero(count), at_least_zero(factor.into()))
    }

    fn grow_topic(
        &mut self,
        request: &create_partitions::TopicRequest,
        validate_only: bool,
    ) -> Result<(), Refusal> {
        let topic = self.image.topic_named(&request.name).ok_or_else(unknown_topic)?.clone();
        let (present, factor) = (topic.partition_count(), self.image.replication_factor(&topic));
        let added = at_least_zero(request.count).saturating_sub(present);
        if added == 0 {
            let reason =
                format!("The topic has {present} partition(s); {} would not be an increase.", request.count);
            return Err(Refusal::new(ErrorCode::INVALID_PARTITIONS, reason));
        }
        let assignments = match &request.assignments {
            None => self.place(Some(&topic), added, factor)?,
            Some(given) if given.len() == added => {
                self.check_assignments(factor, given.iter().map(|it| it.broker_ids.clone()).collect())?
            }
            Some(given) => {
                return Err(bad_assignment(format!(
                    "{added} partition(s) are added, but {} assigned.",
                    given.len()
                )));
            }
        };
        let partitions = self.new_partitions(assignments)?;
        if !validate_only {
            tracing::info!(topic = request.name, partitions = request.count, "added partitions to a topic");
            for (index, partition) in (0..).map(PartitionIndex).skip(present).zip(partitions) {
                self.emit_partition(PartitionId { topic: topic.id, index }, partition);
            }
        }
        Ok(())
    }

    fn place(
        &mut self,
        topic: Option<&Topic>,
        count: usize,
        factor: usize,
    ) -> Result<Vec<Vec<NodeId>>, Refusal> {
        let open = || self.image.brokers().filter(|broker| !self.image.is_draining(broker.id()));
        let registered = self.image.brokers().count();
        let problem = if factor > registered {
            format!("only {registered} broker(s) are registered")
        } else if factor > open().count() {
            format!("only {} broker(s) are not draining", open().count())
        } else if !open().any(|broker| broker.is_active()) {
            "every broker is fenced or shutting down".to_owned()
        } else {
            self.check_room(count, factor)?;
            return Ok(place(&self.image, topic, count, factor, &mut self.random));
        };
        let reason = format!("The replication factor of {factor} cannot be reached, because {problem}.");
        Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, reason))
    }

    fn check_assignments(
        &self,
        factor: usize,
        assignments: Vec<Vec<NodeId>>,
    ) -> Result<Vec<Vec<NodeId>>, Refusal> {
        self.check_room(assignments.len(), factor)?;
        for replicas in &assignments {
            if replicas.is_empty() || replicas.len() != factor {
                return Err(bad_assignment(
                    "Every partition must have the same number of replicas, and not 0.",
                ));
            }
            self.check_replicas(replicas, &[])?;
        }
        Ok(assignments)
    }

    fn check_room(&self, count: usize, factor: usize) -> Result<(), Refusal> {
        let present = self.image.partition_count();
        let reason = if present.saturating_add(count) > MAX_PARTITIONS {
            format!("A cluster holds at most {MAX_PARTITIONS} partitions, and this one has {present}.")
        } else if count.saturating_mul(factor) > MAX_REPLICAS_PER_TOPIC_REQUEST {
            format!("One request adds at most {MAX_REPLICAS_PER_TOPIC_REQUEST} replicas to a topic.")
        } else {
            return Ok(());
        };
        Err(Refusal::new(ErrorCode::POLICY_VIOLATION, reason))
    }

    fn new_partitions(&self, assignments: Vec<Vec<NodeId>>) -> Result<Vec<Partition>, Refusal> {
        let new_partition = |replicas: Vec<NodeId>| {
            let isr: Vec<_> = replicas.iter().copied().filter(|id| self.image.is_active(*id)).collect();
            let all_down = || bad_assignment("Every broker of one partition is fenced or shutting down.");
            let leader = *isr.first().ok_or_else(all_down)?;
            Ok(Partition { replicas, isr, leader: Some(leader), ..Partition::default() })
        };
        assignments.into_iter().map(new_partition).collect()
    }

    fn describe_settings(&self, settings: &SettingMap) -> Vec<ConfigResponse> {
        let described = self.layers().describe_topic(settings).into_iter().map(|setting| ConfigResponse {
            name: setting.name.to_owned(),
            value: setting.value,
            read_only: setting.read_only,
            config_source: setting.source as i8,
            is_sensitive: setting.sensitive,
        });
        described.collect()
    }
}

fn check_request_size(partitions: impl Iterator<Item = usize>) -> Result<(), Refusal> {
    if partitions.fold(0, usize::saturating_add) <= MAX_PARTITIONS_PER_REQUEST {
        return Ok(());
    }
    let reason = format!("One request adds at most {MAX_PARTITIONS_PER_REQUEST} partitions.");
    Err(Refusal::new(ErrorCode::POLICY_VIOLATION, reason))
}

fn at_least_zero(number: i32) -> usize {
    usize::try_from(number).unwrap_or(0)
}
