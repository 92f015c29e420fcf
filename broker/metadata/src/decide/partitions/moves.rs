//! AlterPartitionReassignments and ListPartitionReassignments.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use klamm_protocol::messages::alter_partition_reassignments::{
    self as alter, AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
};
use klamm_protocol::messages::list_partition_reassignments::{
    self as list, ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};
use klamm_protocol::{ErrorCode, NodeId, PartitionId};

use super::draft::is_only_on_new_replicas;
use crate::decide::refusals::{bad_assignment, unknown_partition};
use crate::{Command, Decider, Refusal};

impl Command for AlterPartitionReassignmentsRequest {
    type Reply = AlterPartitionReassignmentsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let allow_replication_factor_change = self.allow_replication_factor_change;
        let responses = self.topics.into_iter().map(|alter::TopicRequest { name, partitions }| {
            let partitions = partitions.into_iter().map(|request| {
                let partition_index = request.partition_index;
                let outcome = decider.reassign(&name, request, allow_replication_factor_change);
                let (error_code, error_message) = Refusal::fields(outcome);
                alter::PartitionResponse { partition_index, error_code, error_message }
            });
            alter::TopicResponse { partitions: partitions.collect(), name }
        });
        AlterPartitionReassignmentsResponse {
            allow_replication_factor_change,
            responses: responses.collect(),
            ..Default::default()
        }
    }
}

impl Command for ListPartitionReassignmentsRequest {
    type Reply = ListPartitionReassignmentsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let image = &decider.image;
        let asked: Option<BTreeSet<_>> = self.topics.map(|topics| {
            let known = topics.iter().filter_map(|it| Some((image.topic_named(&it.name)?.id, it)));
            let ids = known.flat_map(|(topic, it)| {
                it.partition_indexes.iter().map(move |index| PartitionId { topic, index: *index })
            });
            ids.collect()
        });
        let mut by_name = BTreeMap::<&str, Vec<_>>::new();
        for (id, partition) in image.moving_partitions() {
            if let Some(topic) = image.topic(id.topic)
                && asked.as_ref().is_none_or(|asked| asked.contains(&id))
            {
                by_name.entry(&topic.name).or_default().push(list::PartitionResponse {
                    partition_index: id.index,
                    replicas: partition.replicas.clone(),
                    adding_replicas: in_order(partition.adding()),
                    removing_replicas: in_order(partition.removing()),
                });
            }
        }
        let topics = by_name
            .into_iter()
            .map(|(name, partitions)| list::TopicResponse { name: name.to_owned(), partitions });
        ListPartitionReassignmentsResponse { topics: topics.collect(), ..Default::default() }
    }
}

impl Decider {
    fn reassign(
        &mut self,
        name: &str,
        request: alter::PartitionRequest,
        allow_factor_change: bool,
    ) -> Result<(), Refusal> {
        let index = request.partition_index;
        let found = self.image.topic_named(name).and_then(|topic| Some((topic, topic.partition(index)?)));
        let (topic, partition) = found.ok_or_else(unknown_partition)?;
        let id = PartitionId { topic: topic.id, index };
        if let Some(target) = request.replicas {
            self.check_replicas(&target, partition.original())?;
            let (from, to) = (partition.original().len(), target.len());
            if !allow_factor_change && from != to {
                let reason = format!("The replication factor would change from {from} to {to}.");
                return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, reason));
            }
            tracing::debug!(topic = name, partition = index.0, ?target, "moving a partition");
            self.revise(id, |draft| draft.begin_move(target, false));
        } else if partition.moving.is_none() {
            return Err(Refusal::new(ErrorCode::NO_REASSIGNMENT_IN_PROGRESS, "The partition is not moving."));
        } else if !is_only_on_new_replicas(partition) {
            self.revise(id, |draft| draft.turn_back());
        } else if self.allows_unclean_election(topic) {
            self.revise(id, |draft| draft.abandon_move());
        } else {
            return Err(bad_assignment(
                "Only the new replicas hold every record, so a cancel would need an unclean election.",
            ));
        }
        Ok(())
    }

    /// A draining broker may keep a replica that it has, and gets no other.
    pub(in crate::decide) fn check_replicas(
        &self,
        replicas: &[NodeId],
        present: &[NodeId],
    ) -> Result<(), Refusal> {
        let names =
            |id, fault| bad_assignment(format!("The assignment names broker {id}, which is {fault}."));
        if replicas.is_empty() {
            return Err(bad_assignment("The assignment names no broker."));
        }
        if let Some(id) = replicas.iter().find(|id| self.image.broker(**id).is_none()) {
            return Err(names(id, "not registered"));
        }
        if BTreeSet::from_iter(replicas).len() != replicas.len() {
            return Err(bad_assignment("The assignment names a broker twice for one partition."));
        }
        match replicas.iter().find(|id| self.image.is_draining(**id) && !present.contains(id)) {
            Some(id) => Err(names(id, "draining")),
            None => Ok(()),
        }
    }
}

fn in_order(ids: impl Iterator<Item = NodeId>) -> Vec<NodeId> {
    BTreeSet::from_iter(ids).into_iter().collect()
}
