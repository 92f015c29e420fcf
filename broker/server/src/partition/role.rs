//! Changing role as metadata says, and the leader's side of ISR changes.

use std::sync::Arc;

use klamm_controller::LogEnd;
use klamm_log::{LogConfig, LogError};
use klamm_metadata as metadata;
use klamm_protocol::{LeaderEpoch, NodeId};
use klamm_replication::{Assignment, BytesPerSecond, IsrProposal, Leader};
use klamm_settings::{NodeSettings, TopicSettings};
use tracing::debug;

use super::{News, Partition, Role, State};

/// What a change of role leaves for the broker to do.
pub enum Duty {
    Lead,
    FetchFrom(NodeId),
    /// The controller may need to know whose log is longest.
    Report(LogEnd),
}

/// What the settings in force ask of one replica.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub settings: TopicSettings,
    pub min_in_sync: usize,
    /// For followers that are catching up, while this broker leads.
    pub send_rate: Option<BytesPerSecond>,
    /// For this broker, while it is catching up.
    pub fetch_rate: Option<BytesPerSecond>,
}

pub fn log_config(topic: &TopicSettings, node: &NodeSettings) -> LogConfig {
    LogConfig {
        segment_bytes: topic.segment_bytes.into(),
        segment_age: topic.segment_age,
        index_interval_bytes: topic.index_interval_bytes.into(),
        index_max_bytes: topic.segment_index_bytes.into(),
        producer_expiry: node.producers.id_expiration,
        ..LogConfig::default()
    }
}

impl Partition {
    /// Takes the latest metadata. Returns a duty if the role has changed.
    pub fn assign(self: &Arc<Self>, partition: &metadata::Partition, terms: Terms) -> Option<Duty> {
        let node = &self.surroundings.settings;
        let (now, epoch) = (self.now(), partition.leader_epoch);
        let assignment = Assignment {
            leader: node.node_id,
            leader_epoch: epoch,
            partition_epoch: partition.partition_epoch,
            replicas: &partition.replicas,
            isr: &partition.isr,
            min_in_sync: terms.min_in_sync,
        };
        let state = &mut *self.state.lock();
        // Following anew ends a pause that the old rate called for.
        let same_rate = state.terms.fetch_rate == terms.fetch_rate;
        state.terms = terms;
        state.in_sync = partition.isr.contains(&node.node_id);
        state.under_replicated = partition.is_under_replicated();
        let mut config = log_config(&terms.settings, node);
        config.segment_age -= terms.settings.segment_jitter.min(config.segment_age).mul_f64(self.jitter);
        state.log.set_config(config);
        let duty = match (partition.leader, &mut state.role) {
            (_, Role::Retired) => None,
            (Some(_), Role::Leader(leader)) if leader.epoch() == epoch => {
                leader.on_metadata(assignment, now);
                None
            }
            (Some(_), Role::Follower(current)) if *current == epoch && same_rate => None,
            (Some(leader), _) if leader == node.node_id => {
                state.log.start_epoch(epoch);
                let (end, max_lag) = (state.log.end_offset(), node.replication.max_lag);
                state.take_role(Role::Leader(Leader::new(
                    assignment,
                    end,
                    state.high_watermark,
                    max_lag,
                    now,
                )));
                Some(Duty::Lead)
            }
            (Some(leader), _) => {
                state.take_role(Role::Follower(epoch));
                Some(Duty::FetchFrom(leader))
            }
            (None, _) => {
                state.take_role(Role::Waiting);
                let (last_epoch, end) = (state.log.last_batch_epoch(), state.log.end_offset());
                Some(Duty::Report(LogEnd { partition: self.id, leader_epoch: epoch, last_epoch, end }))
            }
        };
        if duty.is_some() {
            let leader = partition.leader.unwrap_or(NodeId::NONE);
            debug!(topic = &*self.topic, partition = self.id.index.0, %leader, %epoch, "new leadership");
        }
        self.settle(state, now);
        duty
    }

    /// Stops serving for good, so that the log's folder may be moved.
    pub fn retire(&self) {
        let mut state = self.state.lock();
        state.take_role(Role::Retired);
        state.log.retire();
    }

    /// Stops serving for good, and makes the log durable. It waits for the disk.
    pub fn close(&self) -> Result<(), LogError> {
        let mut state = self.state.lock();
        state.take_role(Role::Retired);
        state.log.close()
    }

    /// Notices followers that have fallen behind, which no fetch would.
    pub fn review_followers(self: &Arc<Self>) {
        self.settle(&mut self.state.lock(), self.now());
    }

    pub fn pending_isr_change(&self) -> Option<IsrProposal> {
        self.state.lock().leader(LeaderEpoch::NONE).ok()?.pending().cloned()
    }

    pub fn withdraw_isr_change(self: &Arc<Self>, proposal: &IsrProposal) {
        let state = &mut *self.state.lock();
        if let Role::Leader(leader) = &mut state.role {
            leader.withdraw(proposal);
        }
        self.settle(state, self.now());
    }
}

impl State {
    fn take_role(&mut self, role: Role) {
        self.role = role;
        self.commits.abandon();
        self.peers.holdings.clear();
        self.watchers.tell(News::RoleChanged);
    }
}
