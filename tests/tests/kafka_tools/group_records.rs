//! Kafka's decoders on the records of a consumer group.

use klamm_protocol::messages::join_group::{JoinGroupRequest, Protocol};
use klamm_protocol::{ErrorCode, NodeId};
use klamm_tests::Cluster;
use klamm_tests::raw::{Partition, consumer_join, topic};

use crate::tool::{finish, start};

#[test]
#[ignore = "needs Java"]
fn dump_log_decodes_every_record_of_a_consumer_group() {
    let cluster = Cluster::of(1).set("offsets.topic.num.partitions", 1).start();
    let orders = cluster.create(topic("orders", 2, 1)).remove(0).topic_id;
    cluster.coordinator("g");
    let mut connection = cluster.connect();
    let mut member = consumer_join("g", "new", &[]);
    member.subscribed_topic_regex = Some("ord.*".into());
    assert_eq!(connection.call(1, &member).unwrap().error_code, ErrorCode::NONE);
    let classic = JoinGroupRequest {
        group_id: "g".into(),
        session_timeout_ms: 77_000,
        protocol_type: "consumer".into(),
        protocols: vec![Protocol { name: "range".into(), metadata: vec![0; 10].into() }],
        ..Default::default()
    };
    assert_eq!(connection.call(3, &classic).unwrap().error_code, ErrorCode::NONE);

    let offsets = Partition::listed_in(&connection.describe("__consumer_offsets").unwrap()).remove(0);
    let file = cluster.node(NodeId(0)).segments(&offsets).unwrap().remove(0);
    let dump = finish(start(&cluster, &format!("dump-log --offsets-decoder --files {}", file.display()), ""));
    let both = format!(r#"[{{"topicId":"{orders}","partitions":[0,1]"#);
    for wanted in [
        r#"{"type":"3","data":{"groupId":"g"}} payload: {"version":"0","data":{"epoch":2,"metadataHash":"#,
        r#""subscribedTopicNames":[],"subscribedTopicRegex":"ord.*","rebalanceTimeoutMs":600000"#,
        r#""classicMemberMetadata":{"sessionTimeoutMs":77000,"supportedProtocols":[{"name":"range""#,
        r#""regularExpression":"ord.*"}} payload: {"version":"0","data":{"topics":["orders"]"#,
        r#"{"assignmentEpoch":2,"assignmentTimestamp":"#,
        &format!(r#"{{"topicPartitions":{both}}}]}}"#),
        r#""memberEpoch":2,"previousMemberEpoch":0,"state":0,"#,
        &format!(r#""assignedPartitions":{both},"assignmentEpochs":[2,2]"#),
    ] {
        assert!(dump.contains(wanted), "no {wanted} in {dump}");
    }
}
