//! The APIs that describe and change the cluster and its topics.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::create_partitions::{self, CreatePartitionsRequest};
use klamm_protocol::messages::create_topics::CreateTopicsRequest;
use klamm_protocol::messages::delete_topics::{self, DeleteTopicsRequest};
use klamm_protocol::messages::describe_cluster::DescribeClusterRequest;
use klamm_protocol::messages::describe_configs::{DescribeConfigsRequest, ResourceRequest};
use klamm_protocol::messages::describe_topic_partitions::{self, DescribeTopicPartitionsRequest};
use klamm_protocol::messages::list_config_resources::ListConfigResourcesRequest;
use klamm_protocol::messages::metadata::{self, MetadataRequest};
use klamm_tests::Cluster;
use klamm_tests::raw::{Partition, topic};

use crate::A;

fn wait_for_partitions(cluster: &Cluster, name: &str, count: Option<usize>) {
    cluster.eventually("the broker shows the change", || {
        let seen = cluster.connect().describe(name).ok().map(|topic| topic.partitions.len());
        anyhow::ensure!(seen == count, "it shows {seen:?} partitions");
        Ok(())
    });
}

pub fn metadata(cluster: &Cluster, partition: &Partition, version: i16) {
    let named = metadata::TopicRequest { name: Some(partition.topic.clone()), ..Default::default() };
    let everything = (version == 0).then(Vec::new);
    for topics in [Some(vec![named]), everything] {
        let response =
            cluster.connect().call(version, &MetadataRequest { topics, ..Default::default() }).unwrap();
        let broker = &response.brokers[0];
        assert_eq!(format!("{}:{}", broker.host, broker.port), cluster.bootstrap());
        let topic =
            response.topics.iter().find(|topic| topic.name.as_ref() == Some(&partition.topic)).unwrap();
        let state = &topic.partitions[0];
        assert_eq!((topic.error_code, state.leader_id, &state.isr_nodes[..]), (ErrorCode::NONE, A, &[A][..]));
    }
}

pub fn describe_cluster(cluster: &Cluster, _: &Partition, version: i16) {
    let response = cluster.connect().call(version, &DescribeClusterRequest::default()).unwrap();
    assert_eq!((response.error_code, response.controller_id), (ErrorCode::NONE, A));
    assert_eq!(Some(response.cluster_id), cluster.connect().metadata(&[]).unwrap().cluster_id);
    assert_eq!(format!("{}:{}", response.brokers[0].host, response.brokers[0].port), cluster.bootstrap());
}

pub fn describe_topic_partitions(cluster: &Cluster, partition: &Partition, version: i16) {
    let topics = vec![describe_topic_partitions::TopicRequest { name: partition.topic.clone() }];
    let request = DescribeTopicPartitionsRequest { topics, ..Default::default() };
    let topic = &cluster.connect().call(version, &request).unwrap().topics[0];
    assert_eq!((topic.error_code, topic.topic_id), (ErrorCode::NONE, partition.topic_id));
    assert_eq!(topic.partitions[0].leader_id, A);
}

pub fn describe_configs(cluster: &Cluster, partition: &Partition, version: i16) {
    const TOPIC: i8 = 2;
    const BROKER: i8 = 4;
    for (resource_type, name, key, value) in [
        (TOPIC, &*partition.topic, "segment.bytes", "1073741824"),
        (BROKER, "0", "offsets.topic.num.partitions", "3"),
    ] {
        let resource = ResourceRequest {
            resource_type,
            resource_name: name.to_owned(),
            configuration_keys: Some(vec![key.to_owned()]),
        };
        let request = DescribeConfigsRequest { resources: vec![resource], ..Default::default() };
        let result = &cluster.connect().call(version, &request).unwrap().results[0];
        let settings: Vec<_> =
            result.configs.iter().map(|config| (&*config.name, config.value.as_deref())).collect();
        assert_eq!(settings, [(key, Some(value))], "{result:?}");
    }
}

pub fn list_config_resources(cluster: &Cluster, partition: &Partition, version: i16) {
    let response = cluster.connect().call(version, &ListConfigResourcesRequest::default()).unwrap();
    assert_eq!(response.error_code, ErrorCode::NONE);
    let listed = |kind, name: &str| {
        response.config_resources.iter().any(|it| it.resource_type == kind && it.resource_name == name)
    };
    // Version 0 lists client metrics alone.
    assert_eq!([listed(2, &partition.topic), listed(4, "0")], [version > 0; 2]);
}

pub fn create_topics(cluster: &Cluster, partition: &Partition, version: i16) {
    let name = format!("{}-another", partition.topic);
    let request = CreateTopicsRequest { topics: vec![topic(&name, 2, 1)], ..Default::default() };
    let created = &cluster.connect().call(version, &request).unwrap().topics[0];
    assert_eq!((&created.name, created.error_code), (&name, ErrorCode::NONE));
    wait_for_partitions(cluster, &name, Some(2));
}

pub fn create_partitions(cluster: &Cluster, partition: &Partition, version: i16) {
    let grown =
        create_partitions::TopicRequest { name: partition.topic.clone(), count: 2, assignments: None };
    let request = CreatePartitionsRequest { topics: vec![grown], timeout_ms: 30_000, validate_only: false };
    for code in [ErrorCode::NONE, ErrorCode::INVALID_PARTITIONS] {
        assert_eq!(cluster.connect().call(version, &request).unwrap().results[0].error_code, code);
    }
    wait_for_partitions(cluster, &partition.topic, Some(2));
}

pub fn delete_topics(cluster: &Cluster, partition: &Partition, version: i16) {
    let by_id = delete_topics::TopicRequest { name: None, topic_id: partition.topic_id };
    let request = DeleteTopicsRequest {
        topics: vec![by_id],
        topic_names: vec![partition.topic.clone()],
        timeout_ms: 30_000,
    };
    let deleted = &cluster.connect().call(version, &request).unwrap().responses[0];
    assert_eq!((deleted.name.as_ref(), deleted.error_code), (Some(&partition.topic), ErrorCode::NONE));
    wait_for_partitions(cluster, &partition.topic, None);
}
