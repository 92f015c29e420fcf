use klamm_protocol::messages::alter_configs::{self, AlterConfigsRequest};

use super::*;
use crate::SettingMap;

#[test]
fn a_change_is_checked_before_it_is_kept() {
    let (topic, broker, everyone) = ((2, "t"), (4, "1"), (4, ""));
    for (resource, operation, key, value, want) in [
        (topic, 0, "segment.ms", "60000", Ok(Some("60000"))),
        (topic, 1, MIN_ISR, "", Ok(None)),
        (topic, 2, "cleanup.policy", "compact", Ok(Some("delete,compact"))),
        (topic, 3, "cleanup.policy", "compact", Ok(Some("delete"))),
        (everyone, 0, MIN_ISR, "2", Ok(Some("2"))),
        (broker, 0, "message.max.bytes", "2000", Ok(Some("2000"))),
        (broker, 0, MIN_ISR, "2", Err(ErrorCode::INVALID_CONFIG)),
        (broker, 0, "node.id", "2", Err(ErrorCode::INVALID_REQUEST)),
        (topic, 0, "segment.ms", "soon", Err(ErrorCode::INVALID_CONFIG)),
        (topic, 2, "segment.ms", "1", Err(ErrorCode::INVALID_CONFIG)),
        (topic, 9, "segment.ms", "1", Err(ErrorCode::INVALID_REQUEST)),
        ((2, "other"), 0, "segment.ms", "1", Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)),
        ((4, "9"), 0, "message.max.bytes", "1", Err(ErrorCode::INVALID_REQUEST)),
    ] {
        let (mut cluster, id) = Cluster::with_partition(2);
        let (before, code) = (cluster.image.offset(), cluster.alter(resource, operation, key, value));
        let image = &cluster.image;
        let all = [
            &*image.topic(id.topic).unwrap().settings,
            image.broker_settings(NodeId(1)),
            image.cluster_settings(),
        ];
        let position = [topic, broker, everyone].iter().position(|known| *known == resource).unwrap_or(0);
        let kept = all[position].get(key).map(String::as_str);
        assert_eq!(
            if code.is_error() { Err(code) } else { Ok(kept) },
            want,
            "{resource:?} {operation} {key}"
        );
        assert_eq!(image.offset() == before, code.is_error());
    }
}

#[test]
fn a_groups_settings_stay_within_the_nodes_bounds() {
    let (session, long) = ("consumer.session.timeout.ms", "g".repeat(1024));
    for (group, key, value, want) in [
        ("g", session, " 50000", ErrorCode::NONE),
        ("g", session, "44999", ErrorCode::INVALID_CONFIG),
        ("g", session, "60001", ErrorCode::INVALID_CONFIG),
        ("g", session, "soon", ErrorCode::INVALID_CONFIG),
        ("g", "share.isolation.level", "read_committed", ErrorCode::INVALID_CONFIG),
        ("", session, "50000", ErrorCode::INVALID_REQUEST),
        (&long, session, "50000", ErrorCode::INVALID_CONFIG),
    ] {
        let (mut cluster, _) = Cluster::with_partition(2);
        assert_eq!(cluster.alter((32, group), 0, key, value), want, "{key}={value}");
        let restored = Image::from_snapshot(&cluster.image.snapshot().unwrap()).unwrap();
        assert_eq!(restored.group_settings(group).contains_key(key), want == ErrorCode::NONE);
        cluster.alter((32, group), 1, key, "");
        assert_eq!(cluster.image.groups_with_settings().len(), 0);
    }
}

#[test]
fn alter_configs_replaces_every_setting() {
    let (mut cluster, id) = Cluster::with_partition(2);
    let configs = vec![alter_configs::Config { name: "segment.ms".into(), value: Some("5000".into()) }];
    let resources =
        vec![alter_configs::ResourceRequest { resource_type: 2, resource_name: "t".into(), configs }];
    for (validate_only, (key, value)) in [(true, (MIN_ISR, "2")), (false, ("segment.ms", "5000"))] {
        cluster.decide(AlterConfigsRequest { resources: resources.clone(), validate_only });
        assert_eq!(
            *cluster.image.topic(id.topic).unwrap().settings,
            SettingMap::from([(key.into(), value.into())])
        );
    }
}

#[test]
fn a_lower_minimum_ends_eligibility_and_outdates_proposals() {
    let (mut cluster, id) = Cluster::with_partition(3);
    cluster.kill(3);
    assert_eq!(cluster.state(id), "leader 1 isr [1, 2] elr [3] last []");
    let outdated = cluster.proposal(id, &[1]);
    cluster.alter((2, "t"), 0, MIN_ISR, "2");
    assert_eq!(cluster.state(id), "leader 1 isr [1, 2] elr [] last []");
    assert_eq!(cluster.decide(outdated), [Err(ErrorCode::INVALID_UPDATE_VERSION)]);
}

#[test]
fn the_minimum_isr_is_the_topics_else_the_clusters_else_the_highest_registered() {
    let (mut cluster, id) = Cluster::with_partition(9);
    let minimum = |cluster: &Cluster| {
        cluster.image.min_isr(cluster.image.topic(id.topic).unwrap(), cluster.partition(id))
    };
    let mut register = cluster.new_process(4, Restart::Killed);
    register.registration.min_insync_replicas = 2;
    cluster.connect(register);
    assert_eq!(minimum(&cluster), 3, "never more than the replicas");
    cluster.alter((2, "t"), 1, MIN_ISR, "");
    assert_eq!(minimum(&cluster), 2);
    cluster.alter((4, ""), 0, MIN_ISR, " 1");
    assert_eq!(minimum(&cluster), 1);
}
