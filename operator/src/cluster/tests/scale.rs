use klamm_rpc::admin::{DiskState, Topic, TopicFactor};
use serde_json::json;

use super::{World, expect};
use crate::cluster::placement_hold;
use crate::cluster::plan::settings::sized_defaults;
use crate::cluster::plan::volumes::voters_text;

const GIB: u64 = 1 << 30;

fn shrinking(from: i32, to: i32) -> World {
    World::running(json!({"replicas": from})).edit(json!({"replicas": to}))
}

fn growing(from: i32, to: i32) -> World {
    shrinking(from, to).applied()
}

impl World {
    fn disks(self, ids: std::ops::Range<i32>, free_bytes: u64) -> World {
        self.with(|observed| {
            observed.disks = Some(ids.map(|id| (id, DiskState { log_bytes: GIB, free_bytes })).collect())
        })
    }

    fn widest(self, topic: &str, factor: i32) -> World {
        self.with_shape(|shape| shape.widest = Some(TopicFactor { topic: topic.into(), factor }))
    }

    fn configured(self) -> World {
        let brokers = self.cluster.spec.replicas;
        self.with_shape(|shape| (shape.brokers, shape.settings) = (brokers, sized_defaults(brokers)))
    }

    /// The brokers beyond the spec's are marked, and each holds this many replicas.
    fn draining(self, held: u32) -> World {
        let departing = self.cluster.spec.replicas..self.observed.pods.len() as i32;
        let world = self.with_report(|report| {
            report.moves.draining = departing.clone().map(|id| (id, held as i32)).collect()
        });
        world
            .configured()
            .with_shape(|shape| shape.replicas.retain(|id, _| held > 0 || !departing.contains(id)))
    }

    fn voters(self, voters: &[i32]) -> World {
        let text = voters_text(voters);
        self.with_report(|report| report.cluster.voters = voters.to_vec()).with(|observed| {
            for claim in &mut observed.claims {
                claim.metadata.annotations.as_mut().unwrap().insert("klamm.io/voters".into(), text.clone());
            }
        })
    }

    fn fenced(self, id: usize) -> World {
        self.with_report(|report| report.cluster.brokers[id].fenced = true)
    }

    fn internal(self, name: &str, replication_factor: u32, minimum: Option<&str>) -> World {
        let settings =
            minimum.map(|count| ("min.insync.replicas".into(), count.into())).into_iter().collect();
        let topic = Topic { name: name.into(), replication_factor, settings, ..Default::default() };
        self.with_report(|report| report.topics = vec![topic])
    }
}

#[test]
fn replicas_and_defaults_follow_only_brokers_that_are_there() {
    let unplaced = || growing(3, 4).joined(3).with_report(|report| report.cluster.brokers[3].zone = None);
    expect([
        (
            "one is missing",
            growing(3, 5).joined(3),
            "wait Pods: growing to 5 brokers: pod main-kafka-4 does not exist..",
        ),
        ("one is down", growing(3, 4).joined(3).fenced(3), "wait Pods.."),
        (
            "no zone yet",
            unplaced().with(|observed| observed.zones = [(3, "a".into())].into()),
            "SetZone..| wait Pods..",
        ),
        ("all there", growing(3, 4).joined(3), "Rebalance..then configure 4"),
        (
            "not wanted",
            growing(3, 4).joined(3).edit(json!({"rebalance": {"onScaleUp": false}})),
            "configure 4",
        ),
        ("a new cluster", World::running(json!({})).with_shape(|shape| shape.brokers = 0), "configure 3"),
        ("done", growing(3, 4).joined(3).configured(), ""),
    ]);
    let hold = |world: World| placement_hold(&world.cluster, &world.observed.report.unwrap().cluster);
    assert_eq!(hold(growing(3, 4)).unwrap(), "broker 3 has not joined yet");
    assert_eq!(hold(unplaced()).unwrap(), "the zone of broker 3 is not known yet");
    assert!(hold(growing(3, 4).joined(3)).is_some());
    assert_eq!(hold(growing(3, 4).joined(3).configured()), None);
}

#[test]
fn a_drain_begins_only_where_it_can_end() {
    let lowering = json!({"topics": [{"name": "orders", "partitions": 1, "replicationFactor": 3}]});
    expect([
        ("unmeasured", shrinking(5, 3), "wait Pods..| ask Disks"),
        ("room", shrinking(5, 3).disks(0..5, GIB), "Drain(Brokers { ids: [3, 4] }))"),
        (
            "no room",
            shrinking(5, 3).disks(0..5, GIB / 2),
            "ScaleDownRefused..about 2000 MiB must move..1500 MiB free..",
        ),
        ("no room for the dead", shrinking(5, 3).disks(0..3, GIB / 2), "ScaleDownRefused..about 2000 MiB.."),
        ("a remaining one is silent", shrinking(5, 3).disks(1..5, GIB), "wait Pods..broker 0 does not say.."),
        (
            "a wide topic",
            shrinking(5, 3).widest("orders", 4),
            "ScaleDownRefused..orders has a replication factor of 4..",
        ),
        ("about to be narrowed", shrinking(5, 3).widest("orders", 4).edit(lowering), "wait Replicas.."),
        (
            "an internal one",
            shrinking(3, 1).widest("__consumer_offsets", 3),
            "ScaleDownRefused..offsets.topic.repl..replicas",
        ),
        ("no controller", shrinking(5, 3).silent(), "wait Quorum.."),
        (
            "taken back",
            shrinking(5, 3).draining(2).edit(json!({"replicas": 5})),
            "Undrain(Brokers { ids: [3, 4] }))..",
        ),
    ]);
}

#[test]
fn a_pod_goes_only_when_its_broker_holds_nothing_and_has_no_vote() {
    let empty = || shrinking(5, 3).draining(0);
    let set_size = |world: World, size| {
        world.with(|observed| {
            observed.stateful_set.as_mut().unwrap().spec.as_mut().unwrap().replicas = Some(size)
        })
    };
    for (case, world, want) in [
        ("not marked", shrinking(5, 3).with_shape(|shape| shape.replicas.clear()), 5),
        ("holding", shrinking(5, 3).draining(1), 5),
        ("dead and holding", shrinking(5, 3).draining(1).fenced(4), 5),
        ("voting", empty().voters(&[0, 1, 2, 4]), 5),
        ("no controller", empty().silent(), 5),
        ("empty", empty(), 4),
        ("the last one is still stopping", empty().applied(), 4),
        ("it has stopped", empty().applied().with(|observed| drop(observed.pods.pop())), 3),
        ("it never joined", growing(3, 4).edit(json!({"replicas": 3})), 3),
        ("the StatefulSet was shrunk by hand", set_size(shrinking(5, 3), 1), 5),
        (
            "the StatefulSet is being replaced",
            empty().silent().with(|observed| observed.stateful_set = None),
            5,
        ),
    ] {
        assert_eq!(world.plan().replicas, want, "{case}");
    }
}

#[test]
fn a_broker_is_unregistered_after_its_pod_has_gone() {
    let stopping = || shrinking(4, 3).draining(0).applied();
    let gone = || stopping().with(|observed| drop(observed.pods.pop())).fenced(3);
    let delete = json!({"storage": {"size": "1Gi", "deletionPolicy": "Delete"}});
    expect([
        ("stopping", stopping().fenced(3), "wait Pods.."),
        ("gone", gone(), "Retire(3)"),
        ("its claim goes first", gone().edit(delete.clone()), "delete data-main-kafka-3"),
        (
            "nobody vouches for the claim",
            gone().edit(delete).with_report(|report| {
                report.cluster.brokers.pop();
                report.moves.draining.clear();
            }),
            "",
        ),
    ]);
}

#[test]
fn voters_change_one_at_a_time_and_are_added_before_others_go() {
    let three = || growing(1, 3).joined(1).joined(2).configured();
    let crowded = || {
        World::running(json!({"replicas": 6}))
            .with_report(|report| report.cluster.brokers[1].zone = Some("zone-0".into()))
    };
    expect([
        ("the third is missing", growing(1, 3).joined(1), "wait Pods: changing to 3 voter(s).."),
        ("the third is down", three().fenced(2), "wait Pods..broker 2 is not up"),
        (
            "taken back to two",
            three()
                .with_shape(|shape| _ = shape.replicas.insert(2, 1))
                .edit(json!({"replicas": 2}))
                .draining(1),
            "",
        ),
        ("the second", three(), "AddVoter(1)"),
        ("the third", three().voters(&[0, 1]), "AddVoter(2)"),
        (
            "the claims learn of it",
            three().with_report(|report| report.cluster.voters = vec![0, 1, 2]),
            "record 0,1,2",
        ),
        ("two share a zone", crowded(), "AddVoter(4)"),
        ("then one of them goes", crowded().voters(&[0, 1, 2, 4]), "RemoveVoter(1)"),
        ("spread", crowded().voters(&[0, 2, 4]), ""),
        ("a voter that is only down", World::running(json!({"replicas": 6})).fenced(1), ""),
        ("still draining", shrinking(5, 3).voters(&[0, 2, 4]).draining(1), ""),
        ("drained", shrinking(5, 3).voters(&[0, 2, 4]).draining(0), "AddVoter(1) | wait Voters.."),
        ("down to one", shrinking(3, 1).draining(0), "RemoveVoter(2) | wait Voters.."),
    ]);
}

#[test]
fn internal_topics_widen_by_themselves_and_narrow_on_request() {
    const OFFSETS: &str = "__consumer_offsets";
    const TRANSACTIONS: &str = "__transaction_state";
    let three = || World::running(json!({}));
    let narrow = || World::running(json!({"config": {"offsets.topic.replication.factor": 1}}));
    let moving = |world: World| {
        world.with_report(|report| {
            report.moves.factors = vec![TopicFactor { topic: TRANSACTIONS.into(), factor: 3 }]
        })
    };
    expect([
        ("replicas first", three().internal(TRANSACTIONS, 1, Some("1")), "SetReplicationFactor..factor: 3.."),
        ("while they are copied", moving(three().internal(TRANSACTIONS, 3, Some("1"))), ""),
        ("then the minimum", three().internal(TRANSACTIONS, 3, Some("1")), "SetMinInSync..Some(2).."),
        ("wider by hand", World::running(json!({"replicas": 5})).internal(OFFSETS, 5, None), ""),
        ("the minimum first", narrow().internal(OFFSETS, 3, None), "SetMinInSync..Some(1).."),
        ("then the replicas", narrow().internal(OFFSETS, 3, Some("1")), "SetReplicationFactor..factor: 1.."),
        ("back to the cluster's minimum", three().internal(OFFSETS, 3, Some("1")), "SetMinInSync..None.."),
    ]);
}
