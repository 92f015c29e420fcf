//! Offsets that are committed inside a transaction.

use std::sync::Arc;

use klamm_protocol::ProducerId;
use klamm_protocol::messages::offset_delete::{self, OffsetDeleteRequest};
use klamm_protocol::messages::offset_fetch::{self, GroupRequest};
use klamm_protocol::messages::txn_offset_commit::{PartitionRequest, TopicRequest, TxnOffsetCommitRequest};
use klamm_protocol::record::Outcome::{self, Abort, Commit};

use super::rig::*;

const UNSTABLE: Result<i64, E> = Err(E::UNSTABLE_OFFSET_COMMIT);

impl Rig {
    /// For the first partition of `orders`.
    fn stage(&mut self, producer: i64, who: &Who, offset: i64, version: i16) -> E {
        let partitions = vec![PartitionRequest { committed_offset: Offset(offset), ..Default::default() }];
        let topic_id = self.topics.by_name("orders").unwrap().id;
        let request = TxnOffsetCommitRequest {
            group_id: GROUP.to_owned(),
            generation_id_or_member_epoch: Generation(who.generation),
            member_id: who.id.clone(),
            group_instance_id: who.instance.clone(),
            topics: vec![TopicRequest { name: "orders".to_owned(), topic_id, partitions }],
            ..Default::default()
        };
        self.transaction = Some(ProducerId(producer));
        let code = self.code(Command::CommitInTransaction { request: Arc::new(request), version });
        self.transaction = None;
        code
    }

    fn staged(&mut self, producer: i64, offset: i64) {
        assert_eq!(self.stage(producer, &Who::nobody(), offset, 3), E::NONE);
    }

    fn end(&mut self, producer: i64, outcome: Outcome) {
        self.markers.push((self.log.len(), ProducerId(producer), outcome));
        self.shard.apply_marker(ProducerId(producer), outcome);
    }

    /// Asked for by name, and as one of all, which must agree.
    fn stable_offset(&mut self) -> Result<i64, E> {
        let partition_indexes = vec![PartitionIndex(0)];
        let named =
            offset_fetch::TopicRequest { name: "orders".to_owned(), partition_indexes, ..Default::default() };
        let [named, all] = [Some(vec![named]), None].map(|topics| {
            let request = Arc::new(GroupRequest { group_id: GROUP.to_owned(), topics, ..Default::default() });
            let topics = self.ask(Command::FetchOffsets { request, require_stable: true, version: 9 });
            match topics.and_then(Reply::offsets).unwrap().first().map(|topic| &topic.partitions[0]) {
                Some(it) if it.error_code.is_error() => Err(it.error_code),
                found => Ok(found.map_or(-1, |it| it.committed_offset.0)),
            }
        });
        assert_eq!(named, all);
        named
    }
}

#[test]
fn an_offset_counts_from_its_commit_marker_even_across_a_failover() {
    for (outcome, want) in [(Commit, 9), (Abort, 5)] {
        let mut rig = Rig::new();
        rig.commit(Who::nobody().commit("orders", 0, 5));
        rig.staged(1, 9);
        assert_eq!((rig.offset("orders", 0), rig.stable_offset()), (5, UNSTABLE));
        rig.fail_over();
        rig.end(2, Commit);
        assert_eq!((rig.offset("orders", 0), rig.stable_offset()), (5, UNSTABLE));
        rig.end(1, outcome);
        assert_eq!(rig.stable_offset(), Ok(want));
        rig.fail_over();
        assert_eq!(rig.stable_offset(), Ok(want));
    }
}

#[test]
fn the_later_record_wins_whichever_marker_comes_first() {
    let mut rig = Rig::new();
    rig.staged(1, 10);
    rig.staged(2, 20);
    rig.end(2, Commit);
    assert_eq!((rig.offset("orders", 0), rig.stable_offset()), (20, UNSTABLE));
    rig.end(1, Commit);
    assert_eq!(rig.stable_offset(), Ok(20));

    rig.staged(1, 30);
    rig.commit(Who::nobody().commit("orders", 0, 3));
    rig.end(1, Commit);
    assert_eq!(rig.stable_offset(), Ok(3));
}

#[test]
fn a_producer_is_checked_only_for_the_member_that_it_names() {
    let (mut rig, [a, b]) = Rig::stable([Who::nobody(), Who::instance("b")]);
    for (case, who, want) in [
        ("nobody", Who::nobody(), E::NONE),
        ("a member", a.clone(), E::NONE),
        ("an old generation", a.at(0), E::ILLEGAL_GENERATION),
        ("no generation", a.at(-1), E::ILLEGAL_GENERATION),
        ("a stranger", Who { id: "x".to_owned(), ..a.clone() }, E::UNKNOWN_MEMBER_ID),
        ("a replaced member", Who { id: "x".to_owned(), ..b }, E::FENCED_INSTANCE_ID),
    ] {
        assert_eq!(rig.stage(1, &who, 1, 3), want, "{case}");
    }

    let mut rig = Rig::new();
    assert_eq!(rig.stage(1, &a, 1, 5), E::ILLEGAL_GENERATION);
    assert_eq!(rig.stage(1, &a, 1, 6), E::GROUP_ID_NOT_FOUND);
    let [a] = rig.enrol([Reader::of("a", &["orders"])]);
    for (who, version, want) in [
        (Who::nobody(), 3, E::NONE),
        (a.who(), 3, E::NONE),
        (a.who().at(1), 5, E::ILLEGAL_GENERATION),
        (a.who().at(1), 6, E::STALE_MEMBER_EPOCH),
    ] {
        assert_eq!(rig.stage(1, &who, 1, version), want, "{who:?} v{version}");
    }
}

#[test]
fn an_open_transaction_holds_off_expiry_until_it_ends() {
    for outcome in [Commit, Abort] {
        let mut rig = Rig::new();
        rig.commit(Who::nobody().commit("orders", 0, 5));
        rig.commit(Who::nobody().commit("orders", 1, 6));
        rig.staged(1, 9);
        rig.pass(8 * DAY);
        assert_eq!((rig.offset("orders", 0), rig.offset("orders", 1)), (5, -1));
        rig.end(1, outcome);
        rig.pass(DAY);
        assert_eq!((rig.state(), rig.live_keys(), rig.shard.next_deadline()), ("Dead".to_owned(), 0, None));
    }
}

#[test]
fn a_group_that_only_a_transaction_made_goes_with_its_abort() {
    let mut rig = Rig::new();
    rig.staged(1, 9);
    assert_eq!((rig.state(), rig.stable_offset()), ("Empty 0".to_owned(), UNSTABLE));
    rig.end(1, Abort);
    assert_eq!((rig.state(), rig.shard.next_deadline()), ("Dead".to_owned(), None));
    assert!(rig.shard.transactions.is_empty());
}

#[test]
fn what_is_deleted_does_not_come_back_with_the_marker() {
    let deletions: [fn(&mut Rig); 3] = [
        |rig| assert_eq!(rig.ask(Command::Delete(GROUP.to_owned())), Ok(Reply::Done)),
        |rig| {
            let partitions = vec![offset_delete::PartitionRequest { partition_index: PartitionIndex(0) }];
            let topics = vec![offset_delete::TopicRequest { name: "orders".to_owned(), partitions }];
            let request = OffsetDeleteRequest { group_id: GROUP.to_owned(), topics };
            assert_eq!(rig.code(Command::DeleteOffsets(Arc::new(request))), E::NONE);
        },
        |rig| _ = rig.create_topic("orders"),
    ];
    for delete in deletions {
        let mut rig = Rig::new();
        rig.staged(1, 9);
        delete(&mut rig);
        assert_eq!(rig.stable_offset(), Ok(-1));
        rig.end(1, Commit);
        assert_eq!(rig.stable_offset(), Ok(-1));
        rig.pass(3600);
        assert_eq!(rig.live_keys(), 0);
        rig.fail_over();
        assert_eq!(rig.stable_offset(), Ok(-1));
    }
}

#[test]
fn sweeping_up_a_deleted_topic_spares_what_is_pending_for_its_successor() {
    let mut rig = Rig::new();
    rig.commit(Who::nobody().commit("orders", 0, 5));
    rig.create_topic("orders");
    rig.staged(1, 9);
    rig.pass(1);
    rig.end(1, Commit);
    assert_eq!(rig.stable_offset(), Ok(9));
}
