//! The same scenarios with five stock clients, and whole applications on Kafka Streams and Kafka
//! Connect. Plain `cargo test` runs librdkafka's share. See `tests/stock-clients/README.md`.
#![cfg(test)]

mod driver;
mod group;
mod librdkafka;
mod program;
#[path = "../shared/subscriber.rs"]
mod subscriber;
mod tail;

mod connect;
mod rebalances;
mod streams;
mod transactions;

use klamm_tests::Cluster;

/// Members of the consumer protocol take their pace from the broker.
fn brisk_cluster(nodes: i32) -> Cluster {
    Cluster::of(nodes)
        .set("group.consumer.min.heartbeat.interval.ms", 100)
        .set("group.consumer.heartbeat.interval.ms", 100)
        .set("group.consumer.assignment.interval.ms", 0)
        .start()
}

/// Makes a module of tests for one client, from functions that take its library and the arguments.
macro_rules! client {
    ($module:ident, $library:ident, $attribute:meta, { $($name:ident => $scenario:ident($($argument:expr),*);)* }) => {
        mod $module {
            use crate::driver::Library;
            use crate::rebalances::*;
            use crate::transactions::*;
            $(
                #[test]
                #[$attribute]
                fn $name() {
                    $scenario(Library::$library, $($argument),*);
                }
            )*
        }
    };
}

client!(java, Java, ignore = "needs Java", {
    classic_assignors => partitions_follow_members(&CLASSIC_ASSIGNORS);
    classic_static_members => static_members_return_unnoticed("range");
    classic_patterns => a_pattern_follows_topics("cooperative-sticky");
    classic_transactions => only_committed_records_are_read("range");
    classic_failover => work_outlives_every_broker("range", Work::TransactionsWithOffsets);
    broker_assignors => partitions_follow_members(&BROKER_ASSIGNORS);
    broker_static_members => static_members_return_unnoticed("broker-uniform");
    broker_patterns => a_pattern_follows_topics("broker-uniform");
    broker_transactions => only_committed_records_are_read("broker-uniform");
    broker_failover => work_outlives_every_broker("broker-uniform", Work::TransactionsWithOffsets);
    migration => a_live_group_changes_its_protocol_and_back(&["range", "cooperative-sticky"]);
});

client!(old_java, OldJava, ignore = "needs Java", {
    assignors => partitions_follow_members(&CLASSIC_ASSIGNORS);
    static_members => static_members_return_unnoticed("range");
    patterns => a_pattern_follows_topics("range");
    transactions => only_committed_records_are_read("range");
    failover => work_outlives_every_broker("cooperative-sticky", Work::TransactionsWithOffsets);
});

// It has no eager sticky assignor.
client!(rdkafka, Librdkafka, cfg(test), {
    classic_assignors => partitions_follow_members(&["range", "roundrobin", "cooperative-sticky"]);
    classic_static_members => static_members_return_unnoticed("range");
    classic_patterns => a_pattern_follows_topics("range");
    classic_transactions => only_committed_records_are_read("range");
    broker_assignors => partitions_follow_members(&BROKER_ASSIGNORS);
    broker_static_members => static_members_return_unnoticed("broker-range");
    broker_patterns => a_pattern_follows_topics("broker-range");
    broker_transactions => only_committed_records_are_read("broker-uniform");
    // Its producer may wait for ever for a group coordinator that it has dropped from its brokers.
    broker_failover => work_outlives_every_broker("broker-uniform", Work::Transactions);
    migration => a_live_group_changes_its_protocol_and_back(&["range", "cooperative-sticky"]);
});

client!(kafka_python, KafkaPython, ignore = "needs Python", {
    assignors => partitions_follow_members(&CLASSIC_ASSIGNORS);
    static_members => static_members_return_unnoticed("range");
    patterns => a_pattern_follows_topics("range");
    transactions => only_committed_records_are_read("range");
    // It forgets a request whose transaction coordinator refuses the connection, and waits for ever.
    failover => work_outlives_every_broker("range", Work::Plain);
});

// It has no patterns.
client!(sarama, Sarama, ignore = "needs Go", {
    assignors => partitions_follow_members(&CLASSIC_ASSIGNORS);
    static_members => static_members_return_unnoticed("range");
    transactions => only_committed_records_are_read("range");
    // It sends offsets only at the commit, when their generation is rightly refused as too old.
    failover => work_outlives_every_broker("range", Work::Transactions);
});
