use super::*;
use crate::SettingMap;

fn map(pairs: &[(&str, &str)]) -> SettingMap {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn code(outcome: Result<(), crate::Refusal>) -> ErrorCode {
    crate::Refusal::fields(outcome).0
}

#[test]
fn only_settings_that_were_configured_are_reset() {
    let mut cluster = Cluster::of(3);
    let by_hand =
        ConfigChange { name: "log.retention.ms".into(), config_operation: 0, value: Some("5".into()) };
    let resource = ResourceRequest { resource_type: 4, resource_name: String::new(), configs: vec![by_hand] };
    cluster.decide(IncrementalAlterConfigsRequest { resources: vec![resource], ..Default::default() });
    let configure = |pairs| Configure { settings: map(pairs), brokers: 3 };

    cluster.decide(configure(&[("default.replication.factor", "3"), (MIN_ISR, "2")])).unwrap();
    assert_eq!(cluster.create(counted("wide", 1, -1)).replication_factor, 3);
    cluster.replace_controller(None);
    cluster.decide(configure(&[(MIN_ISR, "2")])).unwrap();
    assert_eq!(*cluster.image.cluster_settings(), map(&[("log.retention.ms", "5"), (MIN_ISR, "2")]));

    let offset = cluster.image.offset();
    cluster.decide(configure(&[(MIN_ISR, "2")])).unwrap();
    assert_eq!(code(cluster.decide(configure(&[("num.partitions", "2")]))), ErrorCode::INVALID_REQUEST);
    assert_eq!((cluster.image.offset(), cluster.image.setup().brokers), (offset, 3));
}

#[test]
fn a_zone_is_the_rack_and_outlives_restarts() {
    let mut cluster = Cluster::of(4);
    for (id, zone) in [(1, "a"), (2, "a"), (3, "a"), (4, "b")] {
        cluster.decide(SetZone(NodeId(id), zone.into())).unwrap();
    }
    cluster.kill(4);
    cluster.start(4, Restart::Wiped);
    cluster.create(counted("t", 8, 2));
    assert!(cluster.image.partitions().all(|(_, partition)| partition.replicas.contains(&NodeId(4))));
    cluster.replace_controller(None);
    cluster.decide(SetZone(NodeId(4), String::new())).unwrap();
    assert_eq!(cluster.image.broker(NodeId(4)).unwrap().rack(), None);
    assert_eq!(code(cluster.decide(SetZone(NodeId(9), "a".into()))), ErrorCode::BROKER_ID_NOT_REGISTERED);
}

#[test]
fn a_told_address_outlives_restarts_and_an_unknown_one_is_never_shown() {
    let endpoint = |listener: &str, host: &str| crate::Endpoint {
        listener: listener.into(),
        host: host.into(),
        port: 1,
    };
    let start = |cluster: &mut Cluster| {
        cluster.kill(1);
        let mut register = cluster.new_process(1, Restart::Clean);
        register.registration.endpoints = vec![endpoint("IN", "pod"), endpoint("OUT", "unknown.invalid")];
        cluster.connect(register);
    };
    let hosts = |cluster: &Cluster| {
        let broker = cluster.image.broker(NodeId(1)).unwrap();
        ["IN", "OUT", "GONE"].map(|name| broker.endpoint(name).map_or("", |it| &it.host)).join(",")
    };
    let tell = |cluster: &mut Cluster, addresses| {
        code(cluster.decide(crate::decide::SetAddresses(NodeId(1), addresses)))
    };
    let mut cluster = Cluster::of(1);
    start(&mut cluster);
    assert_eq!(hosts(&cluster), "pod,,");
    assert_eq!(tell(&mut cluster, vec![endpoint("OUT", "node"), endpoint("GONE", "node")]), ErrorCode::NONE);
    start(&mut cluster);
    cluster.replace_controller(None);
    assert_eq!(tell(&mut cluster, vec![endpoint("OUT", "")]), ErrorCode::INVALID_REQUEST);
    assert_eq!(hosts(&cluster), "pod,node,");
}

#[test]
fn only_a_stopped_and_empty_broker_retires() {
    let mut cluster = Cluster::of(3);
    cluster.create(assigned("t", &[&[1, 2]]));
    assert_eq!(code(cluster.decide(Retire(NodeId(3)))), ErrorCode::REASSIGNMENT_IN_PROGRESS);
    cluster.kill(2);
    cluster.kill(3);
    assert_eq!(code(cluster.decide(Retire(NodeId(2)))), ErrorCode::REASSIGNMENT_IN_PROGRESS);
    assert_eq!(code(cluster.decide(Retire(NodeId(3)))), ErrorCode::NONE);
    assert_eq!(cluster.image.brokers().count(), 2);
}
