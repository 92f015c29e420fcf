//! kafka-transactions, and the formatter of `__transaction_state`.

use klamm_protocol::Offset;
use klamm_protocol::record::Outcome;
use klamm_tests::raw::topic;
use klamm_tests::{Cluster, PATIENCE};
use serde_json::json;

use crate::tool::{finish, formatted, row, start};

/// This tool wants its server before its command.
#[track_caller]
fn transactions(cluster: &Cluster, command: &str) -> String {
    finish(start(cluster, &format!("transactions --bootstrap-server {} {command}", cluster.bootstrap()), ""))
}

#[test]
#[ignore = "needs Java"]
fn kafka_transactions_lists_describes_and_ends_transactions() {
    let cluster = Cluster::of(3).start();
    let partition = cluster.create_one(topic("ledger", 1, 3));
    let [done, open, stuck] = ["done", "open", "stuck"].map(|name| cluster.transactor(name, 10 * PATIENCE));
    for producer in [&done, &stuck, &open] {
        cluster.write_as(producer, &partition, 0, &[&producer.name]);
    }
    cluster.end_as(&done, 4, Outcome::Commit);
    cluster.wait_for_transaction(&done, "CompleteCommit");

    let listed = transactions(&cluster, "list");
    for (producer, state) in [(&done, "CompleteCommit"), (&open, "Ongoing"), (&stuck, "Ongoing")] {
        let coordinator = cluster.transaction_coordinator(&producer.name).to_string();
        assert_eq!(row(&listed, &producer.name)[1..], [&coordinator, &producer.id.to_string(), state]);
    }
    let listed = transactions(&cluster, "list --transactional-id-pattern o.*n");
    assert!(listed.contains("open") && !listed.contains("done") && !listed.contains("stuck"), "{listed}");

    let described = transactions(&cluster, "describe --transactional-id open");
    let columns = row(&described, &cluster.transaction_coordinator("open").to_string());
    assert_eq!(columns[1..6], ["open", &open.id.to_string(), "0", "Ongoing", "600000"]);
    assert_eq!(columns.last(), Some(&"ledger-0"));

    let producers = transactions(&cluster, "describe-producers --topic ledger --partition 0");
    for (producer, first_open_offset) in [(&done, "None"), (&stuck, "1"), (&open, "2")] {
        assert_eq!(row(&producers, &producer.id.to_string()).last(), Some(&first_open_offset));
    }

    // Both are overdue by this measure, but their coordinator knows of them.
    let hanging = transactions(&cluster, "find-hanging --topic ledger --max-transaction-timeout 0");
    assert!(hanging.contains("StartOffset") && !hanging.contains("ledger"), "{hanging}");

    assert_eq!(cluster.stable_end(&partition), Offset(1));
    transactions(&cluster, "abort --topic ledger --partition 0 --start-offset 1");
    assert_eq!(cluster.stable_end(&partition), Offset(2));
    transactions(&cluster, "forceTerminateTransaction --transactionalId open");
    assert_eq!(cluster.settled_values(&partition), ["done"]);
}

#[test]
#[ignore = "needs Java"]
fn kafkas_formatter_prints_our_transaction_log() {
    let cluster = Cluster::of(1).set("transaction.state.log.num.partitions", 1).start();
    let partition = cluster.create_one(topic("ledger", 1, 1));
    let producer = cluster.transactor("teller", 10 * PATIENCE);
    cluster.write_as(&producer, &partition, 0, &["paid"]);
    cluster.end_as(&producer, 4, Outcome::Commit);
    cluster.wait_for_transaction(&producer, "CompleteCommit");

    let records = formatted(&cluster, "__transaction_state", "TransactionLogMessageFormatter");
    for record in &records {
        assert_eq!(record["key"]["data"], json!({"transactionalId": "teller"}));
        assert_eq!(record["value"]["data"]["producerId"], producer.id.0);
        assert_eq!(record["value"]["data"]["transactionTimeoutMs"], 600_000);
    }
    let states: Vec<_> = records.iter().map(|record| &record["value"]["data"]["transactionStatus"]).collect();
    assert_eq!(states, ["Empty", "Ongoing", "PrepareCommit", "CompleteCommit"]);
    let partitions = &records[1]["value"]["data"]["transactionPartitions"];
    assert_eq!(*partitions, json!([{"topic": "ledger", "partitionIds": [0]}]));
}
