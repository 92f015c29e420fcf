use super::*;
use crate::Revision;
use crate::decide::declared::{ChangeKind::*, Standing::*, *};

const RETENTION: &str = "retention.ms";

fn shape(partitions: i32, factor: i16, settings: &[(&str, &str)]) -> Wish {
    let settings = settings.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Wish::Be(Shape { partitions, replication_factor: Some(factor).filter(|factor| *factor > 0), settings })
}

fn claim(owner: &str, wish: Wish) -> Declaration {
    Declaration { owner: owner.into(), name: "t".into(), delete_when_dropped: false, wish }
}

fn list(declarations: impl IntoIterator<Item = Declaration>) -> DeclareTopics {
    let declarations = declarations.into_iter().collect();
    DeclareTopics { kind: "KafkaTopic".into(), declarations, brokers: 3, ..Default::default() }
}

fn revision(uid: &str, generation: i64, entry: Option<(bool, Wish)>) -> DeclareTopics {
    let entry =
        entry.map(|(delete_when_dropped, wish)| Declaration { delete_when_dropped, ..claim("a", wish) });
    let revision = Revision { uid: uid.into(), generation };
    DeclareTopics { kind: "KafkaCluster".into(), revision, ..list(entry) }
}

impl Cluster {
    /// Also checks that saying the same again writes nothing.
    fn declare(&mut self, request: DeclareTopics) -> (Vec<Standing>, Vec<ChangeKind>) {
        let Declared { outcomes, changes } = self.decide(request.clone());
        let offset = self.image.offset();
        assert_eq!((self.decide(request).changes, self.image.offset()), (Vec::new(), offset));
        (outcomes.unwrap().iter().map(|it| it.standing).collect(), changes.iter().map(|it| it.kind).collect())
    }

    fn wish(&mut self, wish: Wish) -> (Standing, Vec<ChangeKind>) {
        let (standings, changes) = self.declare(list([claim("a", wish)]));
        (standings[0], changes)
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.image.topic_named("t")?.settings.get(key).map(String::as_str)
    }

    fn replica_counts(&self) -> Vec<usize> {
        self.image.partitions().map(|(_, partition)| partition.replicas.len()).collect()
    }

    fn finish_moves(&mut self) {
        for _ in 0..3 {
            self.pass(TICK);
            for (id, partition) in self.image.clone().partitions().filter(|(_, it)| it.moving.is_some()) {
                self.set_isr(id, &sorted(&partition.replicas)).unwrap();
            }
        }
    }
}

#[test]
fn an_existing_topic_is_changed_as_far_as_it_can_be() {
    for (case, wish, standing, changes) in [
        ("as it is", shape(2, 2, &[]), Done, &[Adopted][..]),
        ("any factor", shape(2, 0, &[]), Done, &[Adopted]),
        (
            "more of all",
            shape(3, 3, &[(RETENTION, "5")]),
            Standing::Moving,
            &[Adopted, Configured, Grown, ChangeKind::Moving],
        ),
        ("fewer partitions", shape(1, 2, &[(RETENTION, "5")]), CannotShrink, &[Adopted, Configured]),
        ("too many replicas", shape(3, 4, &[]), TooFewBrokers, &[Adopted, Grown]),
        ("a bad value", shape(3, 2, &[(RETENTION, "soon")]), Invalid, &[]),
        ("a minimum above the live factor", shape(2, 0, &[(MIN_ISR, "3")]), Invalid, &[]),
        ("a factor below a minimum set by hand", shape(2, 1, &[]), Invalid, &[]),
        ("a deletion by a stranger", Wish::Delete, Done, &[]),
    ] {
        let mut cluster = Cluster::of(3);
        let id = cluster.create(with(counted("t", 2, 2), MIN_ISR, "2")).topic_id;
        assert_eq!(cluster.wish(wish), (standing, changes.to_vec()), "{case}");
        assert!(cluster.image.topic(id).is_some(), "{case}");
    }
}

#[test]
fn a_topic_is_created_only_when_it_can_be_placed_as_declared() {
    let plain = || list([claim("a", shape(2, 3, &[]))]);
    let named = |name: &str| list([Declaration { name: name.into(), ..claim("a", shape(1, 1, &[])) }]);
    for (case, request, standing) in [
        ("plain", plain(), Done),
        ("held", DeclareTopics { hold: Some("a zone is unknown".into()), ..plain() }, Waiting),
        ("paused", DeclareTopics { paused: true, ..plain() }, Paused),
        ("brokers are coming", DeclareTopics { brokers: 5, ..list([claim("a", shape(1, 5, &[]))]) }, Waiting),
        ("brokers are leaving", DeclareTopics { brokers: 2, ..plain() }, TooFewBrokers),
        ("a minimum above the default factor", list([claim("a", shape(1, 0, &[(MIN_ISR, "2")]))]), Invalid),
        ("too large", list([claim("a", shape(10_001, 1, &[]))]), Invalid),
        ("internal", named("__consumer_offsets"), Invalid),
        ("illegal", named("a/b"), Invalid),
    ] {
        let mut cluster = Cluster::of(3);
        assert_eq!(cluster.declare(request).0, [standing], "{case}");
        assert_eq!(cluster.image.topic_count(), usize::from(standing == Done), "{case}");
    }
}

#[test]
fn only_managed_settings_are_reverted_and_reset() {
    let mut cluster = Cluster::of(3);
    cluster.wish(shape(1, 3, &[(RETENTION, "5")]));
    cluster.alter((2, "t"), 0, RETENTION, "6");
    cluster.alter((2, "t"), 0, UNCLEAN, "true");
    cluster.replace_controller(None);
    assert_eq!(cluster.wish(shape(1, 3, &[(RETENTION, "5")])), (Done, vec![Configured]));
    assert_eq!([cluster.setting(RETENTION), cluster.setting(UNCLEAN)], [Some("5"), Some("true")]);
    cluster.wish(shape(1, 3, &[]));
    assert_eq!([cluster.setting(RETENTION), cluster.setting(UNCLEAN)], [None, Some("true")]);
    cluster.alter((2, "t"), 0, RETENTION, "7");
    assert_eq!(cluster.wish(shape(1, 3, &[])), (Done, vec![]));
}

#[test]
fn a_topic_has_one_owner_until_that_one_is_gone() {
    let mut cluster = Cluster::of(3);
    let [a, b] = [claim("a", shape(1, 3, &[])), claim("b", shape(2, 3, &[]))];
    assert_eq!(cluster.declare(list([a.clone(), b.clone()])), (vec![Done, Conflict], vec![Created]));
    assert_eq!(cluster.declare(list([b.clone(), a.clone()])), (vec![Conflict, Done], vec![]));
    assert_eq!(cluster.declare(revision("x", 1, Some((true, shape(1, 3, &[]))))), (vec![Conflict], vec![]));
    assert_eq!(cluster.declare(revision("x", 2, None)).1, []);
    assert_eq!(cluster.declare(list([claim("b", Wish::Delete), a])).1, []);
    assert_eq!(cluster.declare(list([b.clone(), claim("a", Wish::Keep)])).0[0], Conflict);
    assert_eq!(cluster.declare(list([b])), (vec![Done], vec![Released, Adopted, Grown]));
    assert_eq!(cluster.declare(list([claim("b", Wish::Delete)])), (vec![Done], vec![Deleted]));
    assert_eq!(cluster.image.topic_count(), 0);
}

#[test]
fn a_dropped_entry_is_deleted_only_if_the_same_resource_asked_for_that_earlier() {
    let (good, bad) = (|| shape(1, 3, &[]), || shape(1, 3, &[(RETENTION, "soon")]));
    for (case, between, last, want) in [
        ("dropped", None, revision("x", 7, None), &[Deleted][..]),
        ("retained first", Some((false, good())), revision("x", 7, None), &[Released]),
        ("retained beside a mistake", Some((false, bad())), revision("x", 7, None), &[Released]),
        ("retained, and not understood", Some((false, Wish::Keep)), revision("x", 7, None), &[Released]),
        ("re-created without it", None, revision("y", 7, None), &[Released]),
        ("overtaken", None, revision("x", 4, None), &[]),
        ("paused", None, DeclareTopics { paused: true, ..revision("x", 7, None) }, &[]),
        ("another kind's list", None, list([]), &[]),
    ] {
        let mut cluster = Cluster::of(3);
        cluster.declare(revision("x", 5, Some((true, good()))));
        between.map(|entry| cluster.declare(revision("x", 6, Some(entry))));
        assert_eq!(cluster.declare(last).1, want, "{case}");
        assert_eq!(cluster.image.topic_count(), usize::from(want != [Deleted]), "{case}");
    }
}

#[test]
fn a_cluster_that_deletes_nothing_lets_the_owner_go() {
    let mut cluster = Cluster::of(3);
    cluster.decider.policy.delete_topics = false;
    cluster.wish(shape(1, 3, &[]));
    assert_eq!(cluster.wish(Wish::Delete), (Done, vec![NotDeleted]));
    assert_eq!(cluster.image.topic_named("t").unwrap().ownership, None);
}

#[test]
fn the_minimum_rises_after_the_replicas_and_falls_before_them() {
    let mut cluster = Cluster::of(3);
    let both = |factor, minimum| shape(2, factor, &[(MIN_ISR, minimum)]);
    cluster.wish(both(1, "1"));
    assert_eq!(cluster.wish(both(3, "3")).0, Standing::Moving);
    cluster.pass(TICK);
    assert_eq!((cluster.wish(both(3, "3")).0, cluster.setting(MIN_ISR)), (Standing::Moving, Some("1")));
    cluster.finish_moves();
    assert_eq!((cluster.wish(both(3, "3")).0, cluster.setting(MIN_ISR)), (Done, Some("3")));

    assert_eq!((cluster.wish(both(2, "2")).0, cluster.setting(MIN_ISR)), (Standing::Moving, Some("2")));
    assert_eq!(cluster.replica_counts(), [3, 3]);
    cluster.finish_moves();
    assert_eq!((cluster.wish(both(2, "2")).0, cluster.replica_counts()), (Done, vec![2, 2]));
}

#[test]
fn a_change_of_factor_can_be_taken_back_at_any_point() {
    for progress in [|_: &mut Cluster| {}, |it: &mut Cluster| it.pass(TICK), Cluster::finish_moves] {
        let mut cluster = Cluster::of(3);
        cluster.alter((4, ""), 0, MIN_ISR, "2");
        cluster.wish(shape(2, 1, &[]));
        cluster.wish(shape(2, 3, &[]));
        progress(&mut cluster);
        cluster.wish(shape(2, 1, &[]));
        cluster.finish_moves();
        assert_eq!((cluster.wish(shape(2, 1, &[])), cluster.replica_counts()), ((Done, vec![]), vec![1, 1]));
    }
}

#[test]
fn a_move_that_cannot_go_on_names_the_broker() {
    let mut cluster = Cluster::of(3);
    cluster.create(assigned("t", &[&[1]]));
    cluster.kill(3);
    cluster.wish(shape(1, 3, &[]));
    let outcome = cluster.decide(list([claim("a", shape(1, 3, &[]))])).outcomes.unwrap().remove(0);
    assert_eq!(outcome.message, "0 of 1 partitions have 3 replica(s); t-0 waits for broker 3, which is down");
}

#[test]
fn a_long_list_is_done_in_bounded_rounds() {
    let mut cluster = Cluster::of(3);
    let request =
        list((0..450).map(|n| Declaration { name: format!("t{n}"), ..claim("a", shape(1, 3, &[])) }));
    let rounds = [(); 3].map(|()| cluster.decide(request.clone()));
    assert_eq!(
        rounds.map(|it| (it.changes.len(), it.outcomes.is_some())),
        [(200, false), (200, false), (50, true)]
    );
}
