//! Elections that nothing forces: a preferred leader's return, and the ones that an administrator asks for.

use std::time::Instant;

use klamm_protocol::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResponse, TopicRequest, TopicResponse,
};
use klamm_protocol::{ErrorCode, PartitionId, PartitionIndex};

use super::{Command, Decider};
use crate::Refusal;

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
        let everything = self.topic_partitions.is_none();
        let topics = self.topic_partitions.unwrap_or_else(|| {
            let all = decider.image.topics().map(|topic| TopicRequest {
                topic: topic.name.to_string(),
                partitions: topic.partitions().map(|(index, _)| index).collect(),
            });
            all.collect()
        });
        let mut response = ElectLeadersResponse::default();
        for TopicRequest { topic, partitions } in topics {
            let mut partition_result = Vec::new();
            for partition_id in partitions {
                let outcome = decider.elect_on_request(&topic, partition_id, self.election_type);
                let (error_code, error_message) = Refusal::fields(outcome);
                if !everything || error_code != ErrorCode::ELECTION_NOT_NEEDED {
                    partition_result.push(PartitionResponse { partition_id, error_code, error_message });
                }
            }
            response.replica_election_results.push(TopicResponse { topic, partition_result });
        }
        response
    }
}

impl Decider {
    pub(super) fn balance_leaders(&mut self, now: Instant) {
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
        let Some((topic, partition)) = found else {
            return Err(Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "There is no such partition."));
        };
        let id = PartitionId { topic, index };
        let preferred_leads = partition.leader == partition.replicas.first().copied();
        if preferred_leads || (kind == UNCLEAN && partition.leader.is_some()) {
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
