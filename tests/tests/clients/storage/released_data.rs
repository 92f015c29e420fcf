//! Data that a release wrote opens whole in every later one.
//!
//! `tests/released-data` has one data folder for each release. Never replace one. To add this release's:
//! `KLAMM_REGENERATE=1 cargo test --workspace --test clients released_data`.

use std::fs;
use std::path::Path;
use std::process::Command;

use klamm_protocol::Offset;
use klamm_protocol::messages::describe_client_quotas::DescribeClientQuotasRequest;
use klamm_protocol::record::{Codec, Outcome};
use klamm_security::ScramHash;
use klamm_tests::access::PASSWORD;
use klamm_tests::raw::{NewTopic, Partition, describe_acls_of, keyed, topic};
use klamm_tests::{Cluster, ClusterBuilder, PATIENCE};

use crate::A;
use crate::commands::{json, klamm};
use crate::storage::compaction::{read_to_end, wait_for_records, write};

const ARCHIVES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/released-data");

/// Nothing may expire, however old the archive.
fn one_node() -> ClusterBuilder {
    let builder = Cluster::of(1).logins([]).authorizer().set("log.cleaner.backoff.ms", 20);
    builder.set("log.retention.ms", -1).set("offsets.retention.minutes", i32::MAX)
}

fn fill(cluster: &Cluster) {
    let plain = cluster.create_one(topic("plain", 1, 1).with("internal.segment.bytes", 200));
    for codec in Codec::ALL {
        cluster.append(&plain, keyed(&[format!("{codec}=1"), format!("{codec}=2")], codec)).unwrap();
    }
    cluster.connect().delete_records(2, &plain.delete_records(Offset(7))).unwrap().unwrap();
    for outcome in [Outcome::Abort, Outcome::Commit] {
        let producer = cluster.transactor("writer", 5 * PATIENCE);
        cluster.send_as(
            &producer,
            &plain,
            &producer.write_keyed(&plain, 0, &[&format!("outcome={outcome:?}")]),
        );
        cluster.end_as(&producer, 5, outcome);
    }
    cluster.eventually("both markers are written", || {
        anyhow::ensure!(cluster.stable_end(&plain) == Offset(14));
        Ok(())
    });

    let compacted =
        topic("compacted", 1, 1).with("cleanup.policy", "compact").with("max.compaction.lag.ms", 1);
    let compacted = cluster.create_one(compacted);
    write(cluster, &compacted, &["a=1", "b=1", "a=2"]);
    wait_for_records(cluster, &compacted, &[A], 2);

    cluster.commit("classic", &plain, 8);
    klamm(cluster, "consume --topic compacted --group modern --from-beginning --max-messages 1").ok();
    let mut admin = cluster.connect();
    admin.set_password("ada", ScramHash::Sha512, Some(PASSWORD)).unwrap();
    admin.add_acls("ada", &["allow Read Topic plain"]).unwrap();
    admin.set_quota("user=ada", "producer_byte_rate", Some(1e6)).unwrap();
}

/// What a later release adds here must be skipped for the archives that lack it.
fn check(cluster: &Cluster) {
    let mut admin = cluster.connect();
    let [plain, compacted] =
        ["plain", "compacted"].map(|name| Partition::listed_in(&admin.describe(name).unwrap()).remove(0));
    assert_eq!(read_to_end(cluster, &plain), ["7:lz4=2", "8:zstd=1", "9:zstd=2", "12:outcome=Commit"]);
    assert_eq!(read_to_end(cluster, &compacted), ["1:b=1", "2:a=2"]);
    assert_eq!(
        json(cluster, "topics --describe --topic compacted")[0]["config"]["cleanup.policy"],
        "compact"
    );
    assert_eq!(
        [cluster.committed("classic", &plain), cluster.committed("modern", &compacted)],
        [Offset(8), Offset(2)]
    );

    cluster.connect_as("ada");
    assert_eq!(admin.call(3, &describe_acls_of(Some("ada"))).unwrap().resources[0].resource_name, "plain");
    let quotas = admin.call(1, &DescribeClientQuotasRequest::default()).unwrap().entries.unwrap();
    assert_eq!(quotas[0].values[0].value, 1e6);

    let producer = cluster.transactor("writer", 5 * PATIENCE);
    cluster.write_as(&producer, &plain, 0, &["later"]);
    assert_eq!((cluster.stable_end(&plain), cluster.end(&plain)), (Offset(14), Offset(15)));
}

fn tar(archive: &Path, data: &Path, options: &str) {
    let mut command = Command::new("tar");
    command.arg("--file").arg(archive).arg("--directory").arg(data).arg("--gzip").args(options.split(' '));
    assert!(command.status().unwrap().success());
}

#[test]
fn this_release_opens_what_it_wrote() {
    let mut cluster = one_node().start();
    fill(&cluster);
    cluster.stop(A);
    let archive = Path::new(ARCHIVES).join(format!("{}.tar.gz", env!("CARGO_PKG_VERSION")));
    if std::env::var_os("KLAMM_REGENERATE").is_some() && !archive.exists() {
        tar(
            &archive,
            &cluster.node(A).data(),
            "--create --owner=0 --group=0 --exclude=.ballast --exclude=.client.properties .",
        );
    }
    cluster.start(A);
    check(&cluster);
}

#[test]
fn every_earlier_release_is_opened_whole() {
    let archives: Vec<_> = fs::read_dir(ARCHIVES).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        let mut cluster = one_node().prepare();
        fs::create_dir_all(cluster.node(A).data()).unwrap();
        tar(&archive, &cluster.node(A).data(), "--extract --no-same-owner");
        cluster.start_all();
        check(&cluster);
    }
}
