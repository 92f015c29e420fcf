//! The cluster, its quorum and the places of its replicas.

use klamm_protocol::messages::*;
use klamm_protocol::{DiskId, LeaderEpoch, MetadataOffset, NodeId, PartitionIndex, Request};
use klamm_tests::raw::{Batch, topic};

use crate::session::{Session, with_strangers};

pub fn script(s: &mut Session) {
    for (case, name) in [("good", "raw"), ("bad name", "a b")] {
        let request = api_versions::ApiVersionsRequest {
            client_software_name: name.into(),
            client_software_version: "1".into(),
            ..Default::default()
        };
        (if case == "good" { 0..=5 } else { 3..=5 }).for_each(|version| s.ask(case, version, &request));
    }
    for (case, endpoint_type) in [("brokers", 1), ("controllers", 2), ("bad type", 9)] {
        let request = describe_cluster::DescribeClusterRequest { endpoint_type, ..Default::default() };
        s.ask_every_version(case, &request);
    }
    s.ask("unknown", 0, &unregister_broker::UnregisterBrokerRequest { broker_id: NodeId(7) });
    quorum(s);
    replicas(s);
}

fn quorum(s: &mut Session) {
    let partitions = vec![describe_quorum::PartitionRequest { partition_index: PartitionIndex(0) }];
    for (case, name) in [("good", "__cluster_metadata"), ("unknown topic", "unknown")] {
        let topic = describe_quorum::TopicRequest { topic_name: name.into(), partitions: partitions.clone() };
        let request = describe_quorum::DescribeQuorumRequest { topics: vec![topic] };
        for version in describe_quorum::DescribeQuorumRequest::VERSIONS {
            s.ask_then(case, version, &request, |_, answer| {
                // Each has a Raft log of its own.
                for quorum in answer.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
                    quorum.high_watermark = quorum.high_watermark.min(MetadataOffset(1));
                    quorum.leader_epoch = quorum.leader_epoch.min(LeaderEpoch(1));
                }
            });
        }
    }
    let (cluster_id, voter_id, voter_directory_id) = (Some("other".to_owned()), NodeId(7), DiskId([7; 16]));
    let listener = add_raft_voter::Listener { name: "CONTROLLER".into(), host: "127.0.0.1".into(), port: 1 };
    let add = add_raft_voter::AddRaftVoterRequest {
        cluster_id: cluster_id.clone(),
        timeout_ms: 30_000,
        voter_id,
        voter_directory_id,
        listeners: vec![listener],
        ack_when_committed: true,
    };
    s.ask_every_version("other cluster", &add);
    let remove = remove_raft_voter::RemoveRaftVoterRequest { cluster_id, voter_id, voter_directory_id };
    s.ask_every_version("other cluster", &remove);
}

fn replicas(s: &mut Session) {
    use alter_partition_reassignments as alter;
    use list_partition_reassignments as list;

    let placed = s.create(topic("placed", 1, 1));
    s.cluster.append(&placed, Batch::of(&["a"]).bytes()).unwrap();
    for (case, partition) in with_strangers(&placed) {
        let (name, index) = (partition.topic, partition.index);
        let topic = describe_log_dirs::TopicRequest { topic: name.clone(), partitions: vec![index] };
        s.ask_every_version(case, &describe_log_dirs::DescribeLogDirsRequest { topics: Some(vec![topic]) });
        for election_type in [0, 1] {
            let topic = elect_leaders::TopicRequest { topic: name.clone(), partitions: vec![index] };
            let topic_partitions = Some(vec![topic]);
            let request =
                elect_leaders::ElectLeadersRequest { election_type, topic_partitions, timeout_ms: 30_000 };
            s.ask_every_version(&format!("{case}, type {election_type}"), &request);
        }
        for ids in [None, Some(vec![0]), Some(vec![]), Some(vec![0, 0]), Some(vec![9])] {
            let case = format!("{case} to {ids:?}");
            let replicas = ids.map(|ids| ids.into_iter().map(NodeId).collect());
            let partitions = vec![alter::PartitionRequest { partition_index: index, replicas }];
            let topics = vec![alter::TopicRequest { name: name.clone(), partitions }];
            let request = alter::AlterPartitionReassignmentsRequest { topics, ..Default::default() };
            s.ask_every_version(&case, &request);
        }
        let topics = Some(vec![list::TopicRequest { name, partition_indexes: vec![index] }]);
        s.ask(case, 0, &list::ListPartitionReassignmentsRequest { topics, timeout_ms: 30_000 });
    }
}
