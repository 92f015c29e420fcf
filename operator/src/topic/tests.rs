use k8s_openapi::jiff::Timestamp;
use klamm_rpc::admin::TopicOutcome;
use klamm_rpc::admin::topic_declaration::Wish;
use klamm_rpc::admin::topic_outcome::{Live, Standing};
use serde_json::{Value, json};

use super::status::ending;
use super::{inline, pass};
use crate::attached::write::Ending;
use crate::attached::{Attached, Course, Presence, Scene, course};
use crate::resource::{KafkaCluster, KafkaClusterStatus, KafkaTopic, TopicState};

const DELETED: &str = "2030-01-01T00:00:00Z";

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn cluster(spec: Value) -> Box<KafkaCluster> {
    let tenants = json!([
        {"namespace": "shop", "prefix": "shop."},
        {"namespace": "shop", "prefix": "till."},
        {"namespace": "admin"},
    ]);
    let spec = with(json!({"replicas": 3, "storage": {"size": "1Gi"}, "tenants": tenants}), spec);
    let metadata = json!({"name": "main", "namespace": "kafka", "uid": "u", "generation": 2});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

fn topic(metadata: Value, spec: Value) -> KafkaTopic {
    let metadata = with(json!({"name": "shop.a", "namespace": "shop", "generation": 1}), metadata);
    let spec = with(json!({"clusterRef": {"name": "main", "namespace": "kafka"}, "partitions": 2}), spec);
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

fn doomed(policy: &str) -> KafkaTopic {
    let metadata = json!({"deletionTimestamp": DELETED, "finalizers": [KafkaTopic::FINALIZER]});
    topic(metadata, json!({"deletionPolicy": policy}))
}

fn scene(presence: Presence) -> Scene {
    let (key, now) = (doomed("Retain").cluster(), DELETED.parse().unwrap());
    Scene { key, presence, kind_is_leaving: false, leaving_namespaces: Default::default(), now }
}

fn answering() -> Scene {
    scene(Presence::Answers(cluster(json!({}))))
}

fn silent() -> Scene {
    scene(Presence::Silent(cluster(json!({}))))
}

fn outcome(standing: Standing) -> TopicOutcome {
    let live = Live { id: "id".into(), partitions: 2, replication_factor: 3, moving: 0 };
    TopicOutcome { standing: standing.into(), message: "why".into(), live: Some(live) }
}

/// What is asked of the controller, and what becomes of the finalizer before that.
fn effects(topic: &KafkaTopic, scene: &Scene) -> (&'static str, Option<bool>) {
    let course = course(topic, scene);
    let asked = match pass::declare(topic, &course, true).map(|declaration| declaration.wish) {
        None => "nothing",
        Some(None) => "keep",
        Some(Some(Wish::Shape(_))) => "shape",
        Some(Some(Wish::Delete(_))) => "delete",
    };
    (asked, course.finalizer(topic))
}

#[test]
fn a_namespace_may_use_only_the_names_that_the_cluster_allows_it() {
    for (namespace, name, allowed) in [
        ("kafka", "anything", true),
        ("shop", "shop.a", true),
        ("shop", "till.a", true),
        ("shop", "shopa", false),
        ("shop", "bank.shop.a", false),
        ("admin", "anything", true),
        ("bank", "shop.a", false),
    ] {
        let topic = topic(json!({"namespace": namespace}), json!({"topicName": name}));
        assert_eq!(course(&topic, &answering()) == Course::Converge, allowed, "{name} from {namespace}");
    }
}

#[test]
fn a_living_resource_has_a_finalizer_only_while_it_may_have_a_topic_to_delete() {
    let spec = |spec| topic(json!({}), spec);
    let deleting = || spec(json!({"deletionPolicy": "Delete"}));
    for (case, topic, scene, want) in [
        ("by default", spec(json!({})), answering(), ("shape", Some(false))),
        ("with Delete", deleting(), answering(), ("shape", Some(true))),
        ("a silent cluster", deleting(), silent(), ("nothing", None)),
        ("no cluster", deleting(), scene(Presence::Missing), ("nothing", Some(false))),
        (
            "huge",
            spec(json!({"config": {"cleanup.policy": "delete,".repeat(5000) + "delete"}})),
            answering(),
            ("keep", Some(false)),
        ),
        ("a bad value", spec(json!({"config": {"retention.ms": []}})), answering(), ("keep", Some(false))),
    ] {
        assert_eq!(effects(&topic, &scene), want, "{case}");
    }
    assert_eq!(pass::declare(&deleting(), &Course::Converge, false).unwrap().wish, None);
}

#[test]
fn a_deletion_goes_ahead_waits_or_lets_go() {
    let (deletes, waits, lets_go) = (("delete", None), ("nothing", None), ("nothing", Some(false)));
    let later = |seconds, scene: Scene| Scene {
        now: Timestamp::from_second(scene.now.as_second() + seconds).unwrap(),
        ..scene
    };
    let leaving = |scene| Scene { leaving_namespaces: ["shop".to_owned()].into(), ..scene };
    let paused = || scene(Presence::Answers(cluster(json!({"paused": true}))));
    for (case, policy, scene, want) in [
        ("plain", "Delete", answering(), deletes),
        ("switched to Retain", "Retain", silent(), lets_go),
        ("the cluster is gone", "Delete", scene(Presence::Missing), lets_go),
        ("the cluster is not watched", "Delete", scene(Presence::Unwatched), lets_go),
        ("no longer a tenant", "Delete", scene(Presence::Answers(cluster(json!({"tenants": []})))), lets_go),
        ("the definition is going", "Delete", Scene { kind_is_leaving: true, ..answering() }, lets_go),
        ("silent for a day", "Delete", later(86_400, silent()), waits),
        ("silent, the namespace has just begun to go", "Delete", leaving(later(59, silent())), waits),
        ("silent, the namespace has waited", "Delete", leaving(later(60, silent())), lets_go),
        ("paused, the namespace has waited", "Delete", leaving(later(60, paused())), lets_go),
        ("back, the namespace has waited", "Delete", leaving(later(60, answering())), deletes),
    ] {
        assert_eq!(effects(&doomed(policy), &scene), want, "{case}");
    }
    let unguarded = topic(json!({"deletionTimestamp": DELETED}), json!({"deletionPolicy": "Delete"}));
    assert_eq!(effects(&unguarded, &answering()), lets_go);
}

#[test]
fn the_finalizer_outlasts_every_answer_but_done() {
    let (done, paused) = (outcome(Standing::Done), outcome(Standing::Paused));
    for (answer, want) in [(Ok(&done), true), (Ok(&paused), false), (Err(Some("timed out")), false)] {
        let ending = ending(&doomed("Delete"), &Course::CleanUp, &answering(), answer);
        assert_eq!(ending == Ending::RemoveFinalizer, want, "{answer:?}");
    }
}

#[test]
fn a_status_is_written_only_when_there_is_news() {
    let mut topic = topic(json!({}), json!({}));
    for (case, generation, scene, standing, want) in [
        ("no cluster yet", 1, scene(Presence::Missing), None, "Reconciling ClusterNotFound"),
        ("it starts", 1, silent(), None, "Reconciling ClusterUnreachable"),
        ("it still starts", 1, silent(), None, ""),
        ("created", 1, answering(), Some(Standing::Done), "Ready AsDeclared"),
        ("idle", 1, answering(), Some(Standing::Done), ""),
        ("an election", 1, silent(), None, ""),
        ("edited during one", 2, silent(), None, "Reconciling ClusterUnreachable"),
        ("moving", 2, answering(), Some(Standing::Moving), "Reconciling MovingReplicas"),
        ("moved", 2, answering(), Some(Standing::Done), "Ready AsDeclared, Event ReplicasMoved"),
        (
            "shrunk",
            3,
            answering(),
            Some(Standing::CannotShrink),
            "Stalled PartitionsCannotDecrease, Event PartitionsCannotDecrease",
        ),
        (
            "edited, with the same fault",
            4,
            answering(),
            Some(Standing::CannotShrink),
            "Stalled PartitionsCannotDecrease",
        ),
    ] {
        topic.metadata.generation = Some(generation);
        let answer = standing.map(outcome);
        let mut said = Vec::new();
        if let Ending::Report(status, note) =
            ending(&topic, &course(&topic, &scene), &scene, answer.as_ref().ok_or(None))
        {
            let holding = status.conditions.iter().filter(|it| it.status == "True");
            said.extend(holding.map(|it| format!("{} {}", it.type_, it.reason)));
            said.extend(note.map(|note| format!("Event {}", note.reason)));
            topic.status = Some(*status);
        }
        assert_eq!(said.join(", "), want, "{case}");
    }
}

#[test]
fn an_entry_and_a_resource_with_the_same_fields_ask_for_the_same() {
    let fields = json!({
        "partitions": 2,
        "replicationFactor": 3,
        "minInSyncReplicas": 2,
        "config": {"retention.ms": 6.048e8, "min.cleanable.dirty.ratio": 0.5, " preallocate": false},
        "deletionPolicy": "Delete",
    });
    let listed =
        inline::request(&cluster(json!({"topics": [with(json!({"name": "shop.a"}), fields.clone())]})), None);
    let resource = pass::declare(&topic(json!({}), fields), &Course::Converge, true).unwrap();
    assert_eq!(listed.topics[0].wish, resource.wish);
    assert_eq!([listed.topics[0].delete_when_dropped, resource.delete_when_dropped], [true, false]);
    let Some(Wish::Shape(shape)) = resource.wish else { panic!("{resource:?}") };
    assert_eq!(Vec::from_iter(shape.settings.into_values()), ["0.5", "2", "false", "604800000"]);
}

#[test]
fn entries_outlast_an_election_but_not_an_edit() {
    let bad = json!({"name": "b", "partitions": 1, "config": {"retention.mss": 1}});
    let mut cluster = cluster(json!({"topics": [{"name": "a", "partitions": 1}, bad]}));
    let first = inline::report(&cluster, Ok(&[outcome(Standing::Done), outcome(Standing::Done)]));
    assert_eq!(
        Vec::from_iter(first.statuses.iter().map(|it| it.state)),
        [TopicState::Ready, TopicState::Stalled]
    );
    assert!(first.stalled[0].message.starts_with("topic b: config: "), "{:?}", first.stalled);
    let topics = first.statuses.clone();
    cluster.status = Some(KafkaClusterStatus { observed_generation: 2, topics, ..Default::default() });
    assert_eq!(inline::report(&cluster, Err("silence")).statuses, first.statuses);
    cluster.metadata.generation = Some(3);
    assert_eq!(inline::report(&cluster, Err("silence")).pending.unwrap().message, "topic a: silence");
}
