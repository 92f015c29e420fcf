use std::time::Duration;

use super::Assignor;

/// Settings, with Kafka's defaults, and the limits of one shard.
#[derive(Clone, Debug)]
pub struct GroupConfig {
    pub min_session_timeout: Duration,
    pub max_session_timeout: Duration,
    pub initial_rebalance_delay: Duration,
    pub offset_retention: Duration,
    /// How late expiry may be, so that offsets that expire close together go in one pass.
    pub retention_check_interval: Duration,
    pub max_offset_metadata_bytes: usize,
    /// Per group. A further member gets `GROUP_MAX_SIZE_REACHED`.
    pub max_members: usize,
    /// Per group: member ids that were handed out and not yet used. A further join is told to retry.
    pub max_pending_members: usize,
    /// Per shard. A further group gets `POLICY_VIOLATION`.
    pub max_groups: usize,
    /// Per shard: the ids and subscriptions of all members, and the assignments of consumer groups.
    /// A join that needs more is told to retry.
    pub max_member_bytes: usize,
    pub consumer: ConsumerConfig,
}

#[derive(Clone, Debug)]
pub struct ConsumerConfig {
    /// From a failover until a group's first heartbeat, which brings the group's own.
    pub session_timeout: Duration,
    pub max_members: usize,
    /// The default comes first.
    pub assignors: Vec<Assignor>,
    /// Whether a classic group with members may become a consumer group.
    pub upgrade: bool,
    /// Whether it goes back once only classic members are left.
    pub downgrade: bool,
}

impl Default for GroupConfig {
    fn default() -> GroupConfig {
        GroupConfig {
            min_session_timeout: Duration::from_secs(6),
            max_session_timeout: Duration::from_mins(30),
            initial_rebalance_delay: Duration::from_secs(3),
            offset_retention: Duration::from_hours(7 * 24),
            retention_check_interval: Duration::from_mins(10),
            max_offset_metadata_bytes: 4096,
            max_members: 10_000,
            max_pending_members: 1_000,
            max_groups: 50_000,
            max_member_bytes: 64 << 20,
            consumer: ConsumerConfig {
                session_timeout: Duration::from_secs(45),
                max_members: 10_000,
                assignors: Assignor::ALL.to_vec(),
                upgrade: true,
                downgrade: true,
            },
        }
    }
}
