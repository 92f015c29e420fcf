//! Elections that nothing forces: a preferred leader's return, and the ones that an administrator asks for.

use std::time::Instant;

use klamm_protocol::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResponse, TopicRequest, TopicResponse,
};
use klamm_protocol::{ErrorCode, PartitionId, PartitionIndex};

use crate::decide::refusals::unknown_partition;
use crate::{Command, Decider, Partition, Refusal};

/// Spreads a returning broker's leaderships over several ticks, so that clients are not all redirected at once.
const MAX_MOVES_PER_TICK: usize = 500;

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

impl Command for ElectLeadersRequest {
    type Reply = ElectLeadersResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        if ![PREFERRED, UNCLEAN].contains(&self.election_type) {
            return ElectLeadersResponse { error_code: ErrorCode::INVALID_REQUEST, ..Default::default() };
        }
        let topics = self.topic_partitions.unwrap_or_else(|| {
            let all = decider.image.topics().map(|topic| {
                let in_need = topic.partitions().filter(|(_, it)| needs_election(it, self.election_type));
                TopicRequest {
                    topic: topic.name.to_string(),
                    partitions: in_need.map(|(index, _)| index).collect(),
                }
            });
            all.collect()
        });
        let mut response = ElectLeadersResponse::default();
        for TopicRequest { topic, partitions } in topics {
            let mut partition_result = Vec::new();
            for partition_id in partitions {
                let outcome = decider.elect_on_request(&topic, partition_id, self.election_type);
                let (error_code, error_message) = Refusal::fields(outcome);
                partition_result.push(PartitionResponse { partition_id, error_code, error_message });
            }
            response.replica_election_results.push(TopicResponse { topic, partition_result });
        }
        response
    }
}

impl Decider {
    pub(in crate::decide) fn balance_leaders(&mut self, now: Instant) {
        let (last, offset) = self.balanced;
        let due =
            self.policy.preferred_leader_interval.is_some_and(|every| now.duration_since(last) >= every);
        if !due {
            return;
        }
        if offset != self.offset() {
            let waiting = self.image.partitions().filter(|(_, partition)| partition.preferred_leader_waits());
            let moves: Vec<_> = waiting.map(|(id, _)| id).take(MAX_MOVES_PER_TICK).collect();
            moves.iter().for_each(|id| self.revise(*id, |draft| draft.prefer_first_replica()));
            if moves.len() == MAX_MOVES_PER_TICK {
                return;
            }
        }
        self.balanced = (now, self.offset());
    }

    fn elect_on_request(&mut self, name: &str, index: PartitionIndex, kind: i8) -> Result<(), Refusal> {
        let found = self.image.topic_named(name).and_then(|topic| Some((topic.id, topic.partition(index)?)));
        let (topic, partition) = found.ok_or_else(unknown_partition)?;
        let id = PartitionId { topic, index };
        if !needs_election(partition, kind) {
            return Err(Refusal::new(ErrorCode::ELECTION_NOT_NEEDED, "The partition needs no election."));
        }
        if kind == PREFERRED {
            if !partition.preferred_leader_waits() {
                let reason = "The preferred leader is not in sync.";
                return Err(Refusal::new(ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE, reason));
            }
            self.revise(id, |draft| draft.prefer_first_replica());
            return Ok(());
        }
        let present = partition.replicas.iter().copied().filter(|replica| self.image.is_active(*replica));
        let Some(leader) = self.best(id, partition, present) else {
            return Err(Refusal::new(ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE, "No replica is running."));
        };
        self.revise(id, |draft| {
            draft.forget_eligible();
            draft.elect_uncleanly(leader);
        });
        Ok(())
    }
}

fn needs_election(partition: &Partition, kind: i8) -> bool {
    partition.leader != partition.replicas.first().copied()
        && (kind == PREFERRED || partition.leader.is_none())
}
