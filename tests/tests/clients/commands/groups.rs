use std::time::UNIX_EPOCH;

use anyhow::ensure;
use klamm_protocol::Offset;
use klamm_protocol::messages::leave_group::{LeaveGroupRequest, MemberRequest};
use klamm_protocol::record::Outcome;
use klamm_tests::raw::{Batch, NewTopic, succeeded, topic};
use klamm_tests::{Cluster, PATIENCE};
use rdkafka::consumer::{CommitMode, Consumer};
use serde_json::json;

use super::{column, json, klamm, lines, produce, start};
use crate::librdkafka::{consumer, take};
use crate::subscriber::Subscriber;

#[test]
fn a_group_goes_on_where_it_stopped_and_is_reset_and_deleted() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1).with("retention.ms", -1));
    cluster
        .append(&partition, Batch::of(&["a", "b", "c", "d", "e"]).at(&[10, 20, 30, 40, 50]).bytes())
        .unwrap();
    let next =
        |count| klamm(&cluster, &format!("consume -t orders --group audit --from-beginning -n {count}")).ok();
    assert_eq!([next(2), next(1)], ["a\nb\n", "c\n"]);
    let described = &json(&cluster, "groups --describe --group audit")[0];
    assert_eq!((&described["lag"], column(&described["offsets"], "current_offset")), (&json!(2), json!([3])));

    klamm(&cluster, "groups --reset-offsets --group audit --all-topics --to-earliest").ok();
    assert_eq!(cluster.committed("audit", &partition), Offset(3));
    for (destination, offset) in [
        ("--shift-by -2", 1),
        ("--to-latest", 5),
        ("--to-datetime 25", 2),
        ("--to-offset 99", 5),
        ("--to-earliest", 0),
    ] {
        klamm(
            &cluster,
            &format!("groups --reset-offsets --group audit --topic orders:0 {destination} --execute"),
        )
        .ok();
        assert_eq!(cluster.committed("audit", &partition), Offset(offset), "{destination}");
    }
    klamm(&cluster, "groups --reset-offsets --group audit --topic orders:7 --to-latest")
        .fails(1, &["orders-7"]);
    assert_eq!(column(&json(&cluster, "groups --list"), "group"), json!(["audit"]));
    klamm(&cluster, "groups --delete --group audit").ok();
    klamm(&cluster, "groups --describe --group audit").fails(1, &["\"audit\"", "klamm groups --list"]);
}

#[test]
fn a_live_classic_group_is_described_and_left_alone() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    cluster.append(&partition, Batch::of(&["a", "b", "c"]).bytes()).unwrap();
    let member =
        Subscriber::new(consumer(&cluster.bootstrap(), "billing", &[("client.id", "till")]), &["orders"]);
    take(&cluster, &member, 1);
    member.commit_consumer_state(CommitMode::Sync).unwrap();

    let described = klamm(&cluster, "groups --describe").ok();
    let row = described.lines().last().unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!(row, ["orders", "0", "1", "3", "2", "till", "/127.0.0.1"], "{described}");
    for change in ["--delete", "--reset-offsets --all-topics --to-latest --execute"] {
        klamm(&cluster, &format!("groups --group billing {change}"))
            .fails(1, &["stop the group's consumers"]);
    }
}

#[test]
fn the_members_and_the_state_of_both_kinds_of_group_are_described() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("orders", 2, 1));
    cluster.append(&partitions[0], Batch::of(&["a"]).bytes()).unwrap();
    let _members = [("classic", "range"), ("consumer", "uniform")].map(|(kind, strategy)| {
        let settings = [("group.protocol", kind), ("client.id", "till"), ("group.instance.id", "one")];
        let member = Subscriber::new(consumer(&cluster.bootstrap(), kind, &settings), &["orders"]);
        take(&cluster, &member, 1);
        let describe = |view| format!("groups --describe --group {kind} {view}");

        let offsets = json(&cluster, &describe("--offsets"));
        assert_eq!(offsets, json(&cluster, &format!("groups --describe --group {kind}")));
        let id = offsets[0]["offsets"][0]["member_id"].as_str().unwrap();
        assert_eq!(
            json(&cluster, &describe("--members")),
            json!([{
                "group": kind, "member_id": id, "instance_id": "one", "host": "/127.0.0.1",
                "client_id": "till", "partitions": 2, "assignment": {"orders": [0, 1]},
            }])
        );
        assert_eq!(
            lines(&klamm(&cluster, &describe("--members")).ok()),
            [
                "GROUP MEMBER-ID INSTANCE-ID HOST CLIENT-ID PARTITIONS ASSIGNMENT",
                &format!("{kind} {id} one /127.0.0.1 till 2 orders=0,1")
            ]
        );
        assert_eq!(
            json(&cluster, &describe("--state")),
            json!([{
                "group": kind, "type": kind, "coordinator": 0, "assignment_strategy": strategy,
                "state": "Stable", "members": 1,
            }])
        );
        member
    });

    cluster.commit("idle", &partitions[0], 1);
    assert_eq!(
        lines(&klamm(&cluster, "groups --describe --all-groups --state").ok()),
        [
            "GROUP TYPE COORDINATOR ASSIGNMENT-STRATEGY STATE MEMBERS",
            "classic classic 0 range Stable 1",
            "consumer consumer 0 uniform Stable 1",
            "idle classic 0 - Empty 0",
        ]
    );
    let idle = klamm(&cluster, "groups --describe --group idle --members -o json");
    assert!(idle.errors.contains("no members"), "{idle:?}");
    assert_eq!(idle.ok(), "[]\n");
    klamm(&cluster, "groups --describe --group nobody --state").fails(1, &["\"nobody\""]);
}

#[test]
fn a_group_is_reset_by_a_duration() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let times = [72, 30, 10, 2].map(|hours| now - hours * 3_600_000);
    cluster.append(&partition, Batch::of(&["a", "b", "c", "d"]).at(&times).bytes()).unwrap();
    let reset =
        |duration| format!("groups --reset-offsets --group audit --topic orders --by-duration {duration}");
    for (duration, offset) in
        [("PT30M", 4), ("PT180M", 3), ("P1D", 2), ("P1DT11H59M59.5S", 1), ("P99999D", 0)]
    {
        klamm(&cluster, &format!("{} --execute", reset(duration))).ok();
        assert_eq!(cluster.committed("audit", &partition), Offset(offset), "{duration}");
    }
    assert_eq!(column(&json(&cluster, &reset("P1D")), "new_offset"), json!([2]));
    assert_eq!(cluster.committed("audit", &partition), Offset(0));
}

#[test]
fn two_consumers_share_a_topic_and_the_one_that_stays_takes_over() {
    let brisk = ["group.consumer.min.heartbeat.interval.ms", "group.consumer.heartbeat.interval.ms"];
    let cluster = Cluster::of(1).set(brisk[0], 100).set(brisk[1], 100).start();
    cluster.create(topic("shared", 2, 1));
    let mut pair =
        ["first", "second"].map(|name| start(&cluster, name, "consume -t shared -g pair --from-beginning"));
    let write =
        |value: &str| [0, 1].map(|index| produce(&cluster, &format!("-t shared -p {index}"), value).ok());
    cluster.eventually("each owns a partition", || {
        let described =
            serde_json::from_str::<serde_json::Value>(&klamm(&cluster, "groups --describe -o json").out)?;
        let owners = [0, 1].map(|index| described[0]["offsets"][index]["member_id"].as_str());
        ensure!(owners[0] != owners[1] && !owners.contains(&None), "{described}");
        Ok(())
    });
    write("early");
    pair.iter().for_each(|consumer| consumer.wait_for_output("early"));
    pair[0].terminate();
    assert!(pair[0].wait().success());
    write("late");
    pair[1].wait_for_output("late\nlate");
    assert_eq!(pair.each_ref().map(|consumer| consumer.output()), ["early\n", "early\nlate\nlate\n"]);
}

#[test]
fn a_consumer_does_not_repeat_what_an_open_transaction_has_consumed() {
    let cluster = Cluster::of(1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    cluster.append(&partition, Batch::of(&["a", "b", "c"]).bytes()).unwrap();
    let producer = cluster.transactor("writer", 5 * PATIENCE);
    cluster.eventually("the transaction holds the offset", || {
        let request = producer.commit_offset("audit", &partition, 2);
        let response = cluster.node(cluster.coordinator("audit")).connect().call(5, &request)?;
        succeeded(response.topics[0].partitions[0].error_code)
    });
    let next = "consume -t orders -g audit --from-beginning -n 1";
    assert_eq!(klamm(&cluster, &format!("{next} --retry-for 0")).fails(1, &["orders-0", "transaction"]), "");
    cluster.end_as(&producer, 5, Outcome::Commit);
    assert_eq!(klamm(&cluster, next).ok(), "c\n");
}

#[test]
fn a_consumer_joins_again_when_its_group_has_gone() {
    let brisk = ["group.consumer.min.heartbeat.interval.ms", "group.consumer.heartbeat.interval.ms"];
    let cluster = Cluster::of(1).set(brisk[0], 100).set(brisk[1], 100).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    cluster.append(&partition, Batch::of(&["before"]).bytes()).unwrap();
    let reader = start(&cluster, "reader", "consume -t orders -g audit --from-beginning");
    reader.wait_for_output("before");
    reader.pause();
    let member_id = cluster.describe_consumers("audit").unwrap().members.remove(0).member_id;
    let members = vec![MemberRequest { member_id, ..Default::default() }];
    let removal = LeaveGroupRequest { group_id: "audit".into(), members, ..Default::default() };
    cluster.connect().call(4, &removal).unwrap();
    klamm(&cluster, "groups --delete --group audit").ok();
    reader.resume();
    cluster.eventually("it is a member again", || {
        ensure!(cluster.describe_consumers("audit")?.members.len() == 1);
        Ok(())
    });
    cluster.append(&partition, Batch::of(&["after"]).bytes()).unwrap();
    reader.wait_for_output("after");
}

#[test]
fn a_group_is_described_whatever_it_has_committed() {
    let cluster = Cluster::of(1).start();
    for partition in cluster.create(topic("orders", 2, 1)) {
        cluster.commit("wild", &partition, i64::MAX);
    }
    assert_eq!(json(&cluster, "groups --describe --group wild")[0]["lag"], json!(i64::MIN));
}
