//! The cluster as a whole: its brokers, its quorum, and where replicas and leaders are.

pub mod add_raft_voter;
pub mod alter_partition_reassignments;
pub mod api_versions;
pub mod describe_cluster;
pub mod describe_log_dirs;
pub mod describe_quorum;
pub mod elect_leaders;
pub mod list_partition_reassignments;
pub mod remove_raft_voter;
pub mod unregister_broker;
