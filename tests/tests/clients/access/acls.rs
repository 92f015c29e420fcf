use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::ensure;
use klamm_metadata::requests::{MayStopRequest, PlanChange, PlanRequest, RaiseVersionRequest};
use klamm_protocol::messages::api_versions::ApiVersionsRequest;
use klamm_protocol::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_protocol::messages::fetch::FetchRequest;
use klamm_protocol::messages::metadata::{self, MetadataRequest};
use klamm_protocol::record::Outcome;
use klamm_protocol::{ApiKey, ErrorCode, Offset};
use klamm_tests::access::{Exposure, LOGIN, PASSWORD, Scene};
use klamm_tests::raw::{Acks, Batch, Connection, delete_acls_of, succeeded, topic};
use klamm_tests::{Cluster, kcat};

use super::sasl;
use crate::A;

#[test]
fn every_advertised_api_has_a_rule_at_every_version() {
    let cluster = Cluster::of(1).with_all_users().start();
    let probes = Scene::set_up(&cluster).probes();
    let (mut nobody, mut everything) = (cluster.connect_as("nobody"), cluster.connect_as("everything"));
    // Produce lists three versions that it refuses, and a second handshake of version 1 begins a new login.
    let mut tried = BTreeSet::from([0, 1, 2].map(|version| (ApiKey::PRODUCE, version)));
    tried.insert((ApiKey::SASL_HANDSHAKE, 1));
    let mut faults = Vec::new();
    for probe in &probes {
        for version in probe.versions.clone() {
            let ask = |connection: &mut Connection, user| {
                format!("{:?}", (probe.ask)(connection, version, user).unwrap())
            };
            let (without, with) = (ask(&mut nobody, "nobody"), ask(&mut everything, "everything"));
            let [is_refused, is_always_refused] =
                [&without, &with].map(|it| it.contains("AUTHORIZATION_FAILED"));
            let shows = |answer: &str| answer.contains("mine") || answer.contains("theirs");
            let holds = match probe.exposure {
                Exposure::Open => !is_refused && !shows(&without),
                Exposure::Censored => shows(&with) && !shows(&without),
                Exposure::Refused => is_refused && !is_always_refused,
                Exposure::BrokersOnly => is_refused && is_always_refused,
            };
            if !holds {
                faults.push(format!(
                    "{} v{version} {} must be {:?}:\n{without}\n{with}",
                    probe.api, probe.case, probe.exposure
                ));
            }
            tried.insert((probe.key, version));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for api in nobody.call(0, &ApiVersionsRequest::default()).unwrap().api_keys {
        for version in api.min_version..=api.max_version {
            assert!(tried.contains(&(api.api_key, version)), "{:?} v{version} needs a probe", api.api_key);
        }
    }
}

#[test]
fn klamms_own_requests_need_rights_on_the_cluster() {
    let cluster = Cluster::of(1).logins(["alice"]).authorizer().start();
    let mut alice = cluster.connect_as("alice");
    let mut allowed = || {
        let codes = [
            alice.call(0, &PlanRequest::default()).unwrap().error_code,
            alice.call(0, &MayStopRequest { node: A }).unwrap().error_code,
            alice
                .call(0, &PlanRequest { change: PlanChange::Rebalance, ..Default::default() })
                .unwrap()
                .error_code,
            alice.call(0, &PlanRequest { max_moves: Some(1), ..Default::default() }).unwrap().error_code,
            alice.call(0, &RaiseVersionRequest { version: 1 }).unwrap().error_code,
        ];
        codes.map(|code| code != ErrorCode::CLUSTER_AUTHORIZATION_FAILED)
    };
    assert_eq!(allowed(), [false; 5]);
    cluster.connect().add_acls("alice", &["allow Describe Cluster"]).unwrap();
    assert_eq!(allowed(), [true, true, false, false, false]);
    cluster.connect().add_acls("alice", &["allow Alter Cluster"]).unwrap();
    assert_eq!(allowed(), [true; 5]);
}

/// With no listener protected, it is the ACLs alone that keep a client from a broker's work.
#[test]
fn brokers_need_no_acl_and_their_work_needs_cluster_action() {
    let builder =
        Cluster::of(2).authorizer().set("super.users", "").set("allow.everyone.if.no.acl.found", true);
    let cluster = builder.start();
    let partition = cluster.create_one(topic("orders", 1, 2));
    cluster.connect().add_acls("someone", &["allow All Cluster"]).unwrap();
    let transactor = cluster.transactor("shop", Duration::from_secs(600));
    cluster.write_as(&transactor, &partition, 0, &["kept"]);

    let mut client = cluster.connect_to_leader(&partition);
    let follower = cluster.state(&partition).unwrap().replica_nodes[1];
    let fetched =
        client.call(12, &FetchRequest { replica_id: follower, ..partition.fetch(Offset(0)) }).unwrap();
    assert_eq!(fetched.responses[0].partitions[0].error_code, ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    let added = client.call(4, &transactor.add(&[&partition])).unwrap();
    assert_eq!(added.error_code, ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
    let marked = client.call(1, &transactor.marker(&partition, Outcome::Abort, 9)).unwrap();
    assert_eq!(marked.markers[0].topics[0].partitions[0].error_code, ErrorCode::CLUSTER_AUTHORIZATION_FAILED);

    cluster.end_as(&transactor, 3, Outcome::Commit);
    assert_eq!(cluster.settled_values(&partition), ["kept"]);
    cluster.wait_for_equal_replicas(&partition);
}

#[test]
fn a_denied_request_changes_nothing() {
    let cluster = Cluster::of(1).logins(["alice"]).authorizer().start();
    let [own, other] = ["own", "other"].map(|name| cluster.create_one(topic(name, 1, 1)));
    cluster.connect().add_acls("alice", &["allow All Topic own..", "allow Describe Topic *"]).unwrap();
    let mut alice = cluster.connect_as("alice");
    assert_eq!(alice.delete_topic("other").unwrap(), ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    assert_eq!(
        alice.create_topic(topic("made", 1, 1)).unwrap().error_code,
        ErrorCode::TOPIC_AUTHORIZATION_FAILED
    );
    let named = |name: &str| metadata::TopicRequest { name: Some(name.to_owned()), ..Default::default() };
    let topics = Some(vec![named("asked"), named("own-asked")]);
    alice.call(13, &MetadataRequest { topics, ..Default::default() }).unwrap();

    let mut both = other.produce(Acks::None, Batch::of(&["denied"]).bytes());
    both.topic_data.extend(own.produce(Acks::None, Batch::of(&["allowed"]).bytes()).topic_data);
    alice.send(13, &both).unwrap();
    alice.expect_close().unwrap();
    assert_eq!((cluster.values(&own), cluster.values(&other)), (vec!["allowed".to_owned()], vec![]));
    cluster.eventually("the allowed topic is made", || cluster.connect().describe("own-asked"));
    assert!(cluster.connect().describe("asked").is_err() && cluster.connect().describe("made").is_err());
    cluster.wait_for_log(A, "denied by the ACLs");
}

#[test]
fn a_withdrawn_right_ends_a_fetch_that_is_already_waiting() {
    let cluster = Cluster::of(1).logins(["alice"]).authorizer().start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    let grant = || cluster.connect().add_acls("alice", &["allow Read Topic orders"]).unwrap();
    grant();
    let mut alice = cluster.connect_as("alice");
    let opened = alice.call(18, &FetchRequest { session_epoch: 0, ..partition.fetch(Offset(0)) }).unwrap();
    assert_eq!(opened.responses[0].partitions[0].error_code, ErrorCode::NONE);
    let next = |session_epoch| FetchRequest {
        session_id: opened.session_id,
        session_epoch,
        max_wait_ms: 60_000,
        min_bytes: 1,
        ..Default::default()
    };
    let waiting = alice.send(18, &next(1)).unwrap();
    cluster.connect().call(3, &delete_acls_of("alice")).unwrap();
    cluster.append(&partition, Batch::of(&["secret"]).bytes()).unwrap();
    let denied = alice.receive(waiting).unwrap().responses.remove(0).partitions.remove(0);
    assert_eq!(
        (denied.error_code, denied.records.into_bytes().len()),
        (ErrorCode::TOPIC_AUTHORIZATION_FAILED, 0)
    );

    grant();
    let served = alice.call(18, &next(2)).unwrap().responses.remove(0).partitions.remove(0);
    assert!(!served.records.into_bytes().is_empty());
}

#[test]
fn a_pattern_matches_only_the_topics_that_its_member_may_describe() {
    let builder =
        Cluster::of(1).logins(["alice"]).authorizer().set("group.consumer.assignment.interval.ms", 0);
    let cluster = builder.start();
    let [open, later, _] =
        ["t-open", "t-later", "t-hidden"].map(|name| cluster.create_one(topic(name, 1, 1)).topic_id);
    cluster.coordinator("readers");
    cluster.connect().add_acls("alice", &["allow Read Group readers", "allow Read Topic t-open"]).unwrap();
    let mut alice = cluster.connect_as("alice");
    let mut heartbeat = ConsumerGroupHeartbeatRequest {
        group_id: "readers".to_owned(),
        member_id: "alice".to_owned(),
        rebalance_timeout_ms: 600_000,
        subscribed_topic_regex: Some("t-.*".to_owned()),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    };
    let mut wait_for = |want: BTreeSet<_>| {
        cluster.eventually("the assignment is complete", || {
            let answer = alice.call(1, &heartbeat)?;
            succeeded(answer.error_code)?;
            heartbeat.member_epoch = answer.member_epoch;
            let assigned = answer.assignment.into_iter().flat_map(|it| it.topic_partitions);
            let assigned: BTreeSet<_> = assigned.map(|it| it.topic_id).collect();
            assert!(assigned.is_subset(&want), "{assigned:?}");
            ensure!(assigned == want, "{assigned:?}");
            Ok(())
        });
    };
    wait_for([open].into());
    cluster.connect().add_acls("alice", &["allow Describe Topic t-later"]).unwrap();
    wait_for([open, later].into());
}

#[test]
fn librdkafka_works_within_a_prefix_and_sees_nothing_beyond_it() {
    let cluster = Cluster::of(1).logins(["shop"]).authorizer().start();
    for name in ["shop.orders", "bank.accounts"] {
        cluster.create_one(topic(name, 1, 1));
    }
    let rights = ["Write Topic", "Read Topic", "Read Group", "Write TransactionalId"]
        .map(|it| format!("allow {it} shop..."));
    cluster.connect().add_acls("shop", &rights.each_ref().map(String::as_str)).unwrap();
    let run = |line: &str, input| {
        kcat(cluster.node(A).address_of(LOGIN), &sasl("PLAIN", "shop", PASSWORD), line, input)
    };

    run("-P -t shop.orders -X enable.idempotence=true", "one").unwrap();
    run("-P -t shop.orders -X transactional.id=shop.till", "two").unwrap();
    assert_eq!(
        run("-q -c 2 -X auto.offset.reset=earliest -G shop.readers shop.orders", "").unwrap(),
        "one\ntwo\n"
    );
    let listed = run("-L", "").unwrap();
    assert!(
        listed.contains("shop.orders") && !listed.contains("bank") && !listed.contains("__consumer"),
        "{listed}"
    );
    for line in
        ["-P -t bank.accounts", "-C -t bank.accounts", "-P -t shop.orders -X transactional.id=bank.till"]
    {
        let refusal = run(line, "x").unwrap_err().to_string();
        assert!(refusal.contains("authorization failed"), "{refusal}");
    }
}
