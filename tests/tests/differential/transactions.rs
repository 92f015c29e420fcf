//! Transactions: the coordinator, and what partitions and groups make of them.

use std::time::Duration;

use klamm_protocol::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use klamm_protocol::messages::add_partitions_to_txn::AddPartitionsToTxnRequest;
use klamm_protocol::messages::end_txn::EndTxnRequest;
use klamm_protocol::messages::init_producer_id::InitProducerIdRequest;
use klamm_protocol::messages::list_transactions::ListTransactionsRequest;
use klamm_protocol::messages::txn_offset_commit::TxnOffsetCommitRequest;
use klamm_protocol::messages::*;
use klamm_protocol::record::Outcome::{Abort, Commit};
use klamm_protocol::{Generation, Offset, ProducerId, Request};
use klamm_tests::raw::{Acks, Batch, Partition, StoredBatch, Transactor, succeeded, topic};

use crate::session::{Session, with_strangers};

const LONG: Duration = Duration::from_mins(15);
const GROUP: &str = "in-transaction";

pub fn script(s: &mut Session) {
    // These fall on each of the three partitions of the state topic.
    ["a", "b", "c"].into_iter().for_each(|name| _ = s.cluster.transaction_coordinator(name));
    let coordinator_keys = vec!["a".into(), "b".into()];
    let request = find_coordinator::FindCoordinatorRequest { key: "a".into(), key_type: 1, coordinator_keys };
    (1..=6).for_each(|version| s.ask("transaction", version, &request));
    listing(s);
    InitProducerIdRequest::VERSIONS.for_each(|version| init(s, version));
    adding(s);
    EndTxnRequest::VERSIONS.for_each(|version| ending(s, version));
    losing_an_open_transaction(s);
    (9..=13).for_each(|version| writing(s, version));
    reading(s);
    markers(s);
    TxnOffsetCommitRequest::VERSIONS.for_each(|version| offsets(s, version));
}

/// At epoch 1, so that there is one before it.
fn producer(s: &Session, name: &str) -> Transactor {
    s.cluster.transactor(name, LONG);
    s.cluster.transactor(name, LONG)
}

fn impostors(producer: &Transactor) -> [(&'static str, Transactor); 5] {
    [
        ("no name", Transactor { name: String::new(), ..producer.clone() }),
        ("unknown name", Transactor { name: "unknown".into(), ..producer.clone() }),
        ("other id", Transactor { id: ProducerId(1 << 40), ..producer.clone() }),
        ("old epoch", producer.at(producer.epoch.0 - 1)),
        ("future epoch", producer.at(producer.epoch.0 + 1)),
    ]
}

fn describe(s: &mut Session, case: &str, name: &str) {
    s.ask(
        case,
        0,
        &describe_transactions::DescribeTransactionsRequest { transactional_ids: vec![name.into()] },
    );
}

fn settle(s: &mut Session, case: &str, producer: &Transactor, state: &str) {
    s.cluster.wait_for_transaction(producer, state);
    describe(s, case, &producer.name);
}

fn listing(s: &mut Session) {
    let log = s.create(topic("listed", 1, 1));
    let [open, _] = ["open", "idle"].map(|name| producer(s, name));
    s.cluster.write_as(&open, &log, 0, &["a"]);
    ["open", "idle", "unknown", ""].into_iter().for_each(|name| describe(s, &format!("{name:?}"), name));
    let all = ListTransactionsRequest::default();
    let states = |names: &[&str]| ListTransactionsRequest {
        state_filters: names.iter().map(|name| name.to_string()).collect(),
        ..all.clone()
    };
    let pattern =
        |text: &str| ListTransactionsRequest { transactional_id_pattern: Some(text.into()), ..all.clone() };
    for (case, request) in [
        ("all", all.clone()),
        ("ongoing", states(&["Ongoing", "Dead", "PrepareEpochFence"])),
        ("nonsense", states(&["nonsense"])),
        ("one producer", ListTransactionsRequest { producer_id_filters: vec![open.id], ..all.clone() }),
        ("an hour old", ListTransactionsRequest { duration_filter: 3_600_000, ..all.clone() }),
        ("pattern", pattern("op.*|dle")),
        ("empty pattern", pattern("")),
        ("broken pattern", pattern("(")),
    ] {
        s.ask_every_version(case, &request);
    }
}

fn init(s: &mut Session, version: i16) {
    let blank = Transactor::named(&format!("init-{version}"));
    s.ask("no name", version, &Transactor::named("").init(LONG));
    s.ask("no timeout", version, &blank.init(Duration::ZERO));
    s.ask("long timeout", version, &blank.init(LONG + Duration::from_millis(1)));
    s.ask("first", version, &blank.init(LONG));
    let current = s.cluster.transactor(&blank.name, LONG);
    for (case, claim) in [
        ("other id", Transactor { id: ProducerId(1 << 40), ..current.clone() }),
        ("old epoch", current.at(0)),
        ("own epoch", current.clone()),
        ("own epoch again", current.clone()),
        ("future epoch", current.at(9)),
        ("forgotten", Transactor { name: format!("forgotten-{version}"), ..current.clone() }),
    ] {
        s.ask(case, version, &claim.init(LONG));
    }
}

fn verify(producer: &Transactor, partitions: &[&Partition]) -> AddPartitionsToTxnRequest {
    let mut request = producer.add(partitions);
    request.transactions[0].verify_only = true;
    request
}

fn adding(s: &mut Session) {
    let [log, other] = ["added", "not-added"].map(|name| s.create(topic(name, 1, 1)));
    for version in AddPartitionsToTxnRequest::VERSIONS {
        let producer = producer(s, &format!("add-{version}"));
        for (case, impostor) in impostors(&producer) {
            s.ask(case, version, &impostor.add(&[&log]));
        }
        for (case, stranger) in with_strangers(&log).iter().skip(1) {
            s.ask(case, version, &producer.add(&[&log, stranger]));
        }
        describe(s, &format!("refused at {version}"), &producer.name);
        ["good", "again"].into_iter().for_each(|case| s.ask(case, version, &producer.add(&[&log])));
        describe(s, &format!("added at {version}"), &producer.name);
        if version >= 4 {
            s.ask("verify", version, &verify(&producer, &[&log, &other]));
            for (case, impostor) in impostors(&producer) {
                s.ask(&format!("verify, {case}"), version, &verify(&impostor, &[&log]));
            }
        }
    }
    for version in AddOffsetsToTxnRequest::VERSIONS {
        let producer = producer(s, &format!("add-offsets-{version}"));
        for (case, asker) in impostors(&producer).into_iter().chain([("good", producer.clone())]) {
            s.ask(case, version, &asker.add_offsets(GROUP));
        }
        describe(s, &format!("offsets added at {version}"), &producer.name);
    }
}

fn ending(s: &mut Session, version: i16) {
    let log = s.create(topic(&format!("ended-{version}"), 1, 1));
    for (outcome, opposite) in [(Commit, Abort), (Abort, Commit)] {
        let case = |what: &str| format!("{outcome:?} at {version}, {what}");
        let idle = producer(s, &case("idle"));
        s.ask(&case("nothing open"), version, &idle.end(outcome));

        let producer = producer(s, &case("busy"));
        s.cluster.write_as(&producer, &log, 0, &["a"]);
        for (what, impostor) in impostors(&producer) {
            s.ask(&case(what), version, &impostor.end(outcome));
        }
        s.ask(&case("good"), version, &producer.end(outcome));
        settle(s, &case("done"), &producer, &format!("Complete{outcome:?}"));
        s.ask(&case("again"), version, &producer.end(outcome));
        s.ask(&case("opposite"), version, &producer.end(opposite));
        s.ask(&case("commit in the next epoch"), version, &producer.at(2).end(Commit));
        s.ask(&case("abort in the next epoch"), version, &producer.at(2).end(Abort));
    }
    let fetched = s.cluster.connect().fetch(&log, Offset(0)).unwrap().records.into_bytes();
    let batches = StoredBatch::split(&fetched);
    let shapes = batches.iter().map(|it| format!("{:?} in epoch {}", it.marker(), it.producer_epoch));
    s.note(format!("batches ended at {version}"), &shapes.collect::<Vec<_>>());
}

/// To a timeout, to a successor, and to the producer's own wish for a new epoch.
fn losing_an_open_transaction(s: &mut Session) {
    let log = s.create(topic("lost", 1, 1));
    let hasty = s.cluster.eventually("a write gets in before its timeout", || {
        let hasty = s.cluster.transactor(&format!("hasty-{}", s.cluster.end(&log)), Duration::from_secs(2));
        succeeded(s.cluster.connect().write(12, &hasty.write(&log, 0, &["a"]))?).map(|()| hasty)
    });
    settle(s, "timed out", &hasty, "CompleteAbort");
    s.ask("timed out", 3, &hasty.add(&[&log]));
    s.ask("timed out", 12, &hasty.write(&log, 1, &["b"]));
    for (version, outcome) in [(4, Commit), (4, Abort), (5, Commit), (5, Abort)] {
        s.ask(&format!("{outcome:?}, timed out"), version, &hasty.end(outcome));
    }
    s.ask("timed out", 5, &hasty.init(LONG));

    let [replaced, renewed] = ["replaced", "renewed"].map(|name| producer(s, name));
    [&replaced, &renewed].into_iter().for_each(|it| s.cluster.write_as(it, &log, 0, &["a"]));
    s.ask("over an open transaction", 5, &Transactor::named("replaced").init(LONG));
    s.cluster.eventually("the epoch is granted", || {
        succeeded(s.cluster.connect().call(5, &renewed.init(LONG))?.error_code)
    });
    describe(s, "renewed", "renewed");
    s.cluster.transactor("replaced", LONG);
    s.ask("replaced", 5, &replaced.init(LONG));
    s.ask("replaced", 5, &replaced.end(Abort));

    let current = producer(s, "haunted");
    s.cluster.write_as(&current, &log, 0, &["a"]);
    s.ask("old epoch over an open transaction", 5, &current.at(0).init(LONG));
}

fn writing(s: &mut Session, version: i16) {
    let log = s.create(topic(&format!("written-{version}"), 1, 1));
    let producer = producer(s, &format!("write-{version}"));
    for (case, impostor) in impostors(&producer).into_iter().take(4) {
        s.ask(&format!("transactional, {case}"), version, &impostor.write(&log, 0, &["a"]));
    }
    let anonymous = produce::ProduceRequest { transactional_id: None, ..producer.write(&log, 0, &["a"]) };
    s.ask("transactional, anonymous", version, &anonymous);
    if version < 12 {
        s.ask("transactional, not added", version, &producer.write(&log, 0, &["a"]));
        s.cluster.connect().add_partitions(3, &producer.add(&[&log])).unwrap();
    } else {
        s.ask("transactional, first at 5", version, &producer.write(&log, 5, &["a"]));
    }
    s.ask("transactional, first", version, &producer.write(&log, 0, &["a"]));
    s.ask("transactional, gap", version, &producer.write(&log, 5, &["a"]));
    s.ask("transactional, second", version, &producer.write(&log, 1, &["b"]));
    let plain = Batch::of(&["c"]).by(producer.id, producer.epoch.0, 2).bytes();
    s.ask("plain inside a transaction", version, &log.produce(Acks::All, plain));
    s.ask(&format!("open at {version}"), 0, &log.describe_producers());

    let next = s.cluster.end_as(&producer, if version < 12 { 4 } else { 5 }, Commit);
    s.cluster.wait_for_transaction(&producer, "CompleteCommit");
    s.ask(&format!("ended at {version}"), 0, &log.describe_producers());
    s.ask("transactional, late", version, &producer.write(&log, 2, &["c"]));
    if version >= 12 {
        s.ask("transactional, next at 2", version, &next.write(&log, 2, &["c"]));
        s.ask("transactional, next", version, &next.write(&log, 0, &["c"]));
    }
}

fn reading(s: &mut Session) {
    let log = s.create(topic("isolated", 1, 1));
    let [first, second] = ["first", "second"].map(|name| producer(s, name));
    let finish = |producer, outcome| {
        s.cluster.end_as(producer, 4, outcome);
        s.cluster.wait_for_transaction(producer, &format!("Complete{outcome:?}"));
    };
    s.cluster.write_as(&first, &log, 0, &["aborted", "too"]);
    s.cluster.write_as(&second, &log, 0, &["committed"]);
    finish(&first, Abort);
    s.cluster.write_as(&first, &log, 2, &["aborted"]);
    finish(&second, Commit);
    finish(&first, Abort);
    s.cluster.write_as(&second, &log, 1, &["open"]);
    s.cluster.append(&log, Batch::of(&["behind it"]).bytes()).unwrap();

    s.ask_every_version("stable end", &log.stable_end());
    // Batches carry each cluster's own producer ids and times, so only their offsets are compared.
    let mut fetch = |case: String, version, request: fetch::FetchRequest| {
        s.ask_then(&case.clone(), version, &request, |s, answer| {
            let records = std::mem::take(&mut answer.responses[0].partitions[0].records).into_bytes();
            let offsets: Vec<_> = StoredBatch::split(&records).iter().map(|it| it.base_offset.0).collect();
            s.note(format!("batches v{version} {case}"), &offsets);
        });
    };
    fetch::FetchRequest::VERSIONS
        .for_each(|it| fetch("read committed".into(), it, log.fetch_committed(Offset(0))));
    (1..=9)
        .for_each(|from| fetch(format!("read committed from {from}"), 18, log.fetch_committed(Offset(from))));
    fetch("read uncommitted".into(), 18, log.fetch(Offset(0)));
}

fn markers(s: &mut Session) {
    for version in write_txn_markers::WriteTxnMarkersRequest::VERSIONS {
        let log = s.create(topic(&format!("marked-{version}"), 1, 1));
        let producer = producer(s, &format!("marked-{version}"));
        s.cluster.write_as(&producer, &log, 0, &["a"]);
        s.ask("old epoch", version, &producer.at(0).marker(&log, Abort, 5));
        if version >= 2 {
            let mut request = producer.marker(&log, Abort, 5);
            request.markers[0].transaction_version = 2;
            s.ask("epoch not raised", version, &request);
        }
        for (case, partition) in with_strangers(&log) {
            s.ask(case, version, &producer.marker(&partition, Abort, 5));
            s.ask(&format!("{case} marked at {version}"), 0, &partition.describe_producers());
        }
        s.ask("old coordinator", version, &producer.marker(&log, Abort, 4));
        s.ask("nothing open", version, &producer.marker(&log, Commit, 5));
    }
}

fn offsets(s: &mut Session, version: i16) {
    let name = format!("offsets-{version}");
    let (log, producer) = (s.create(topic(&name, 1, 1)), producer(s, &name));
    let fetch = |s: &mut Session, what: &str| {
        for require_stable in [false, true] {
            let request = offset_fetch::OffsetFetchRequest { require_stable, ..log.committed(GROUP) };
            s.ask(&format!("{what} at {version}, stable {require_stable}"), 7, &request);
        }
    };
    for (case, impostor) in impostors(&producer).into_iter().take(4) {
        s.ask(case, version, &impostor.commit_offset(GROUP, &log, 1));
    }
    if version < 5 {
        s.ask("not added", version, &producer.commit_offset(GROUP, &log, 2));
        s.cluster.connect().call(3, &producer.add_offsets(GROUP)).unwrap();
    }
    for (case, partition) in with_strangers(&log) {
        s.ask(case, version, &producer.commit_offset(GROUP, &partition, 3));
    }
    let mut request = producer.commit_offset(GROUP, &log, 3);
    let (member_id, generation_id_or_member_epoch) = ("stranger".into(), Generation(3));
    s.ask(
        "stranger",
        version,
        &TxnOffsetCommitRequest { member_id, generation_id_or_member_epoch, ..request.clone() },
    );
    request.topics[0].partitions[0].committed_metadata = Some("n".repeat(5000));
    s.ask("long note", version, &request);
    fetch(s, "pending");
    s.cluster.end_as(&producer, version.clamp(4, 5), Commit);
    s.cluster.wait_for_transaction(&producer, "CompleteCommit");
    fetch(s, "committed");
    s.ask("late", version, &producer.commit_offset(GROUP, &log, 4));
}
