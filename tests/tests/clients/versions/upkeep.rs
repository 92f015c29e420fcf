//! The APIs with which an operator tunes and repairs a cluster.

use klamm_protocol::messages::alter_configs::{self, AlterConfigsRequest};
use klamm_protocol::messages::describe_log_dirs::{self, DescribeLogDirsRequest};
use klamm_protocol::messages::describe_quorum::{self, DescribeQuorumRequest};
use klamm_protocol::messages::elect_leaders::{self, ElectLeadersRequest};
use klamm_protocol::messages::incremental_alter_configs::{
    self, ConfigChange, IncrementalAlterConfigsRequest,
};
use klamm_protocol::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_protocol::messages::remove_raft_voter::RemoveRaftVoterRequest;
use klamm_protocol::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_protocol::{ErrorCode, NodeId};
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, Partition};

use crate::A;
use crate::cluster::moves::reassign;

const TOPIC: i8 = 2;
const LIMIT: &str = "max.message.bytes";

fn wait_for_limit(cluster: &Cluster, partition: &Partition) {
    cluster.eventually("the new limit holds", || {
        let outcome = cluster.append(partition, Batch::of(&["x".repeat(100)]).bytes());
        anyhow::ensure!(outcome == Err(ErrorCode::MESSAGE_TOO_LARGE), "{outcome:?}");
        Ok(())
    });
}

pub fn alter_configs(cluster: &Cluster, partition: &Partition, version: i16) {
    let configs = vec![alter_configs::Config { name: LIMIT.to_owned(), value: Some("100".to_owned()) }];
    let resource = alter_configs::ResourceRequest {
        resource_type: TOPIC,
        resource_name: partition.topic.clone(),
        configs,
    };
    let request = AlterConfigsRequest { resources: vec![resource], validate_only: false };
    assert_eq!(cluster.connect().call(version, &request).unwrap().responses[0].error_code, ErrorCode::NONE);
    wait_for_limit(cluster, partition);
}

pub fn incremental_alter_configs(cluster: &Cluster, partition: &Partition, version: i16) {
    let configs =
        vec![ConfigChange { name: LIMIT.to_owned(), config_operation: 0, value: Some("100".to_owned()) }];
    let resource = incremental_alter_configs::ResourceRequest {
        resource_type: TOPIC,
        resource_name: partition.topic.clone(),
        configs,
    };
    let request = IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false };
    assert_eq!(cluster.connect().call(version, &request).unwrap().responses[0].error_code, ErrorCode::NONE);
    wait_for_limit(cluster, partition);
}

pub fn elect_leaders(cluster: &Cluster, partition: &Partition, version: i16) {
    let topic =
        elect_leaders::TopicRequest { topic: partition.topic.clone(), partitions: vec![partition.index] };
    let request = ElectLeadersRequest { topic_partitions: Some(vec![topic]), ..Default::default() };
    let result = &cluster.connect().call(version, &request).unwrap().replica_election_results[0];
    assert_eq!(
        (&result.topic, result.partition_result[0].error_code),
        (&partition.topic, ErrorCode::ELECTION_NOT_NEEDED)
    );
}

pub fn unregister_broker(cluster: &Cluster, _: &Partition, version: i16) {
    let response =
        cluster.connect().call(version, &UnregisterBrokerRequest { broker_id: NodeId(7) }).unwrap();
    assert_eq!(response.error_code, ErrorCode::BROKER_ID_NOT_REGISTERED);
}

pub fn describe_quorum(cluster: &Cluster, _: &Partition, version: i16) {
    let partitions = vec![describe_quorum::PartitionRequest::default()];
    let topics =
        vec![describe_quorum::TopicRequest { topic_name: "__cluster_metadata".to_owned(), partitions }];
    let quorum =
        &cluster.connect().call(version, &DescribeQuorumRequest { topics }).unwrap().topics[0].partitions[0];
    assert_eq!((quorum.error_code, quorum.leader_id), (ErrorCode::NONE, A));
    assert_eq!(quorum.current_voters.iter().map(|voter| voter.replica_id).collect::<Vec<_>>(), [A]);
    assert!(quorum.high_watermark.0 > 0);
}

pub fn add_raft_voter(cluster: &Cluster, _: &Partition, version: i16) {
    let response = cluster.connect().call(version, &crate::cluster::voters::add_request(cluster, A)).unwrap();
    assert_eq!(response.error_code, ErrorCode::DUPLICATE_VOTER);
}

pub fn remove_raft_voter(cluster: &Cluster, _: &Partition, version: i16) {
    let request = RemoveRaftVoterRequest { voter_id: NodeId(7), ..Default::default() };
    assert_eq!(cluster.connect().call(version, &request).unwrap().error_code, ErrorCode::VOTER_NOT_FOUND);
}

pub fn describe_log_dirs(cluster: &Cluster, partition: &Partition, version: i16) {
    let batch = Batch::of(&["measured"]).bytes();
    cluster.append(partition, batch.clone()).unwrap();
    let topic =
        describe_log_dirs::TopicRequest { topic: partition.topic.clone(), partitions: vec![partition.index] };
    let request = DescribeLogDirsRequest { topics: Some(vec![topic]) };
    let folder = &cluster.connect().call(version, &request).unwrap().results[0];
    assert_eq!(
        (folder.error_code, Some(&*folder.log_dir)),
        (ErrorCode::NONE, cluster.node(A).data().to_str())
    );
    let sizes: Vec<_> =
        folder.topics.iter().map(|topic| (&topic.name, topic.partitions[0].partition_size)).collect();
    assert_eq!(sizes, [(&partition.topic, batch.len() as i64)]);
}

pub fn alter_partition_reassignments(cluster: &Cluster, partition: &Partition, version: i16) {
    assert_eq!(reassign(cluster, partition, Some(&[A]), version), ErrorCode::NONE);
    assert_eq!(reassign(cluster, partition, None, version), ErrorCode::NO_REASSIGNMENT_IN_PROGRESS);
}

pub fn list_partition_reassignments(cluster: &Cluster, _: &Partition, version: i16) {
    let listed = cluster.connect().call(version, &ListPartitionReassignmentsRequest::default()).unwrap();
    assert_eq!((listed.error_code, listed.topics), (ErrorCode::NONE, vec![]));
}
