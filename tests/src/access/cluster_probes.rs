//! Requests about the cluster and about settings. None changes anything that another would see.

use klamm_protocol::messages::*;
use klamm_protocol::{DiskId, NodeId, PartitionIndex};
use klamm_security::ScramHash;

use super::Exposure::{Censored, Open};
use super::{Probe, Scene};
use crate::raw::{acl, delete_acls_of, describe_acls_of, plain_message, set_password, set_quota};

/// Each as its type, its name and one of its settings with a value.
const RESOURCES: [(i8, &str, &str, &str); 7] = [
    (2, "mine", "segment.ms", "60000"),
    (2, "theirs", "segment.ms", "60000"),
    (2, "mine-absent", "segment.ms", "60000"),
    (2, "theirs-absent", "segment.ms", "60000"),
    (32, "mine-readers", "consumer.heartbeat.interval.ms", "6000"),
    (32, "theirs-readers", "consumer.heartbeat.interval.ms", "6000"),
    (4, "0", "message.max.bytes", "2000000"),
];

pub fn all(scene: &Scene) -> Vec<Probe> {
    let hello = api_versions::ApiVersionsRequest {
        client_software_name: "raw".to_owned(),
        client_software_version: "1".to_owned(),
        ..Default::default()
    };
    let cluster = describe_cluster::DescribeClusterRequest {
        include_cluster_authorized_operations: true,
        ..Default::default()
    };
    let topics = list_config_resources::ListConfigResourcesRequest { resource_types: vec![4] };
    let mine =
        describe_log_dirs::TopicRequest { topic: "mine".to_owned(), partitions: vec![PartitionIndex(0)] };
    let logs = describe_log_dirs::DescribeLogDirsRequest { topics: Some(vec![mine]) };
    // Kafka gives no answer when it refuses a request for all users.
    let users = Some(vec![describe_user_scram_credentials::UserRequest { name: "ghost".to_owned() }]);
    let creations = vec![acl("stranger", "allow Read Topic other")];
    let mut probes = vec![
        Probe::of("hello", hello).is(Open),
        Probe::of("again", sasl_handshake::SaslHandshakeRequest { mechanism: "PLAIN".to_owned() })
            .at(0..=0)
            .is(Open),
        Probe::of("again", plain_message("nobody", "x")).is(Open),
        Probe::of("operations", cluster).is(Open),
        Probe::of("brokers", topics),
        Probe::of("without a code", logs.clone()).at(1..=2).is(Censored),
        Probe::of("mine", logs).at(3..=5),
        Probe::of("unknown", unregister_broker::UnregisterBrokerRequest { broker_id: NodeId(77) }),
        Probe::of("all", list_partition_reassignments::ListPartitionReassignmentsRequest::default()),
        Probe::of("tenant", describe_acls_of(Some("tenant"))),
        Probe::of("stranger", create_acls::CreateAclsRequest { creations }),
        Probe::of("ghost", delete_acls_of("ghost")),
        Probe::of("all", describe_client_quotas::DescribeClientQuotasRequest::default()),
        Probe::of("ghost", set_quota("user=ghost", "producer_byte_rate", None)),
        Probe::of("ghost", describe_user_scram_credentials::DescribeUserScramCredentialsRequest { users }),
        Probe::of("ghost", set_password("ghost", ScramHash::Sha256, None)),
    ];
    probes.extend(quorum(scene).into_iter().chain(replicas()).chain(settings()));
    probes
}

fn quorum(scene: &Scene) -> [Probe; 3] {
    let partitions = vec![describe_quorum::PartitionRequest { partition_index: PartitionIndex(0) }];
    let topics =
        vec![describe_quorum::TopicRequest { topic_name: "__cluster_metadata".to_owned(), partitions }];
    let (cluster_id, voter_id) = (Some("another".to_owned()), NodeId(77));
    let (voter_directory_id, host, port) =
        (DiskId([7; 16]), scene.address.ip().to_string(), scene.address.port());
    let add = add_raft_voter::AddRaftVoterRequest {
        cluster_id: cluster_id.clone(),
        timeout_ms: 30_000,
        voter_id,
        voter_directory_id,
        listeners: vec![add_raft_voter::Listener { name: "CONTROLLER".to_owned(), host, port }],
        ack_when_committed: true,
    };
    [
        Probe::of("log", describe_quorum::DescribeQuorumRequest { topics }),
        Probe::of("other cluster", add),
        Probe::of(
            "other cluster",
            remove_raft_voter::RemoveRaftVoterRequest { cluster_id, voter_id, voter_directory_id },
        ),
    ]
}

fn replicas() -> [Probe; 2] {
    use alter_partition_reassignments::{AlterPartitionReassignmentsRequest, PartitionRequest, TopicRequest};
    let partitions = vec![PartitionRequest { partition_index: PartitionIndex(0), replicas: None }];
    let topics = vec![TopicRequest { name: "mine".to_owned(), partitions }];
    let elect = elect_leaders::TopicRequest { topic: "mine".to_owned(), partitions: vec![PartitionIndex(0)] };
    [
        Probe::of("cancel", AlterPartitionReassignmentsRequest { topics, ..Default::default() }),
        Probe::of(
            "mine",
            elect_leaders::ElectLeadersRequest { topic_partitions: Some(vec![elect]), ..Default::default() },
        ),
    ]
}

fn settings() -> [Probe; 3] {
    use incremental_alter_configs as incremental;
    let described = RESOURCES.map(|(resource_type, name, key, _)| describe_configs::ResourceRequest {
        resource_type,
        resource_name: name.to_owned(),
        configuration_keys: Some(vec![key.to_owned()]),
    });
    let replaced = RESOURCES.map(|(resource_type, name, key, value)| alter_configs::ResourceRequest {
        resource_type,
        resource_name: name.to_owned(),
        configs: vec![alter_configs::Config { name: key.to_owned(), value: Some(value.to_owned()) }],
    });
    let changed = RESOURCES.map(|(resource_type, name, key, value)| incremental::ResourceRequest {
        resource_type,
        resource_name: name.to_owned(),
        configs: vec![incremental::ConfigChange {
            name: key.into(),
            config_operation: 0,
            value: Some(value.into()),
        }],
    });
    let validate_only = true;
    [
        Probe::of(
            "each",
            describe_configs::DescribeConfigsRequest { resources: described.into(), ..Default::default() },
        ),
        Probe::of("each", alter_configs::AlterConfigsRequest { resources: replaced.into(), validate_only }),
        Probe::of(
            "each",
            incremental::IncrementalAlterConfigsRequest { resources: changed.into(), validate_only },
        ),
    ]
}
