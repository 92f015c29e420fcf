//! Consumer lag.

use std::collections::BTreeMap;
use std::process::Command;
use std::thread;
use std::time::UNIX_EPOCH;

use anyhow::{Context, ensure};
use klamm_tests::raw::{topic, topic_on};
use klamm_tests::{Authority, Cluster, PATIENCE, Program};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::clients::{commit, config, write};
use crate::page::{expect, series_in, series_of};
use crate::subscriber::Subscriber;
use crate::{A, B};

#[test]
#[ignore = "needs Java"]
fn lag_equals_what_kafka_consumer_groups_describes() {
    let cluster = Cluster::of(3).start();
    let orders = cluster.create(topic("orders", 4, 3));
    orders.iter().zip([10, 20, 30, 40]).for_each(|(partition, records)| write(&cluster, partition, records));
    let all: Vec<_> = orders.iter().zip([3, 20, 0, 41]).collect();
    for group in ["empty", "classic", "consumer"] {
        commit(&cluster, group, &all);
    }
    let join = |protocol| {
        let mut config = config(&cluster);
        config.set("group.id", protocol).set("group.protocol", protocol).set("enable.auto.commit", "false");
        let consumer: Subscriber = Subscriber::new(config.create().unwrap(), &["orders"]);
        cluster.eventually("the consumer reads", || {
            Ok(consumer.poll(PATIENCE).context("nothing yet")?.map(drop)?)
        });
        consumer
    };
    let _members = ["classic", "consumer"].map(join);
    // Lag counts up to the high watermark, whatever is open.
    let producer: BaseProducer = config(&cluster).set("transactional.id", "open").create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<(), _>::to("orders").partition(0).payload("x")).unwrap();
    producer.flush(PATIENCE).unwrap();

    let mut tool = Command::new(Program::ApacheKafka.path());
    tool.args(["consumer-groups", "--describe", "--all-groups", "--bootstrap-server", &cluster.bootstrap()]);
    let output = tool.env("KAFKA_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC").output().unwrap();
    let mut described = BTreeMap::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let [group, "orders", partition, offset, _, lag, ..] =
            line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let labels = format!(r#"consumergroup="{group}",topic="orders""#);
        for (name, value) in [("current_offset", offset), ("lag", lag)] {
            let value: f64 = value.parse().unwrap();
            described.insert(
                format!(r#"kafka_consumergroup_{name}{{{labels},partition="{partition}"}}"#),
                vec![value],
            );
            described.entry(format!("kafka_consumergroup_{name}_sum{{{labels}}}")).or_insert(vec![0.0])[0] +=
                value;
        }
    }
    assert_eq!(described.len(), 3 * 2 * 5, "{output:?}");
    assert_eq!(
        described[r#"kafka_consumergroup_lag{consumergroup="empty",topic="orders",partition="0"}"#],
        [8.0]
    );
    for (group, members) in [("empty", 0.0), ("classic", 1.0), ("consumer", 1.0)] {
        described.insert(format!(r#"kafka_consumergroup_members{{consumergroup="{group}"}}"#), vec![members]);
    }
    cluster.eventually("the brokers export the same", || {
        let mut exported = series_in(&cluster)?;
        exported.retain(|name, _| name.starts_with("kafka_consumergroup_"));
        ensure!(exported == described, "{exported:#?} against {described:#?}");
        Ok(())
    });
}

#[test]
fn a_partition_without_a_commit_shows_minus_one_and_stays_out_of_the_sum() {
    let cluster = Cluster::of(1).start();
    let orders = cluster.create(topic("orders", 3, 1));
    orders.iter().for_each(|partition| write(&cluster, partition, 5));
    commit(&cluster, "g", &[(&orders[1], 2), (&orders[2], -1)]);
    commit(&cluster, "huge", &[(&orders[0], i64::MAX), (&orders[1], i64::MAX)]);
    cluster.eventually("the lag is there", || {
        let lag = |partition| {
            cluster.node(A).metric(&format!(
                r#"kafka_consumergroup_lag{{consumergroup="g",topic="orders",partition="{partition}"}}"#
            ))
        };
        let sum = |group| {
            cluster
                .node(A)
                .metric(&format!(r#"kafka_consumergroup_lag_sum{{consumergroup="{group}",topic="orders"}}"#))
        };
        let found = [lag(0)?, lag(1)?, lag(2)?, sum("g")?, sum("huge")?];
        ensure!(found == [-1.0, 3.0, -1.0, 3.0, -2.0 * i64::MAX as f64], "{found:?}");
        Ok(())
    });
}

#[test]
fn a_leader_that_hangs_costs_a_scrape_only_its_own_partitions_lag() {
    let mut cluster = Cluster::with_controllers(1, 2).set("broker.session.timeout.ms", 600_000).start();
    let coordinator = cluster.coordinator("g");
    let other = if coordinator == A { B } else { A };
    let [near, far] =
        [("near", coordinator), ("far", other)].map(|(name, on)| cluster.create_one(topic_on(name, &[on])));
    write(&cluster, &near, 3);
    write(&cluster, &far, 4);
    commit(&cluster, "g", &[(&near, 1), (&far, 1)]);
    let sum = |topic| format!(r#"kafka_consumergroup_lag_sum{{consumergroup="g",topic="{topic}"}}"#);
    let gaps = r#"klamm_consumergroup_lag_gaps{cause="leader_unavailable"}"#;
    expect(&cluster, coordinator, &[(&sum("near"), Some(2)), (&sum("far"), Some(3)), (gaps, Some(0))]);
    cluster.pause(other);
    expect(&cluster, coordinator, &[(&sum("near"), Some(2)), (&sum("far"), None), (gaps, Some(1))]);

    cluster.eventually("scrapes that pile up behind it are refused", || {
        let scrape = || cluster.node(coordinator).get("/metrics").unwrap().status;
        let statuses =
            thread::scope(|scope| [(); 9].map(|()| scope.spawn(scrape)).map(|it| it.join().unwrap()));
        ensure!(statuses.iter().filter(|status| **status == 503).count() == 1, "{statuses:?}");
        Ok(())
    });
    cluster.resume(other);
    expect(&cluster, coordinator, &[(&sum("far"), Some(3))]);
}

#[test]
fn lag_and_certificates_show_where_brokers_use_tls_and_acls() {
    let authority = Authority::named("ca");
    let cluster = Cluster::of(2)
        .protocol("REPLICATION", "SSL")
        .protocol("CONTROLLER", "SSL")
        .set("ssl.keystore.location", authority.issue("node"))
        .set("ssl.truststore.location", authority.trust())
        .set("ssl.client.auth", "required")
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("super.users", "User:ANONYMOUS")
        .start();
    let coordinator = cluster.coordinator("g");
    let far = cluster.create_one(topic_on("far", &[if coordinator == A { B } else { A }]));
    write(&cluster, &far, 4);
    commit(&cluster, "g", &[(&far, 1)]);
    let wanted = [
        (r#"kafka_consumergroup_lag_sum{consumergroup="g",topic="far"}"#, Some(3)),
        (r#"klamm_certificate_reload_failing{listener="REPLICATION"}"#, Some(0)),
    ];
    expect(&cluster, coordinator, &wanted);
    let [from, until] = ["before", "after"].map(|bound| {
        let name = format!(r#"klamm_certificate_not_{bound}_timestamp_seconds{{listener="REPLICATION"}}"#);
        cluster.node(A).metric(&name).unwrap()
    });
    assert!((from..until).contains(&UNIX_EPOCH.elapsed().unwrap().as_secs_f64()), "{from} to {until}");
}

#[test]
fn thousands_of_groups_all_show_but_not_one_whose_name_would_swell_the_page() {
    const GROUPS: usize = 2500;
    let cluster = Cluster::of(1).set("offsets.topic.num.partitions", 1).start();
    let partition = cluster.create_one(topic("orders", 1, 1));
    commit(&cluster, &"x".repeat(30_000), &[(&partition, 0)]);
    let mut connection = cluster.connect();
    (0..GROUPS).for_each(|number| connection.commit(&number.to_string(), &partition, 0).unwrap());
    cluster.eventually("every other group has its lag", || {
        let series = series_of(cluster.node(A))?;
        let shown = series.keys().filter(|name| name.starts_with("kafka_consumergroup_lag{")).count();
        let left_out = series.get(r#"klamm_consumergroup_lag_gaps{cause="too_large"}"#);
        ensure!((shown, left_out) == (GROUPS, Some(&1.0)), "{shown} and {left_out:?}");
        Ok(())
    });
}
