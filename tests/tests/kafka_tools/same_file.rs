//! Apache Kafka itself, started from the same properties as Klamm.

use klamm_protocol::messages::api_versions::ApiVersionsRequest;
use klamm_tests::raw::{Batch, topic};
use klamm_tests::{Cluster, Program};

use crate::tool::install;

#[test]
#[ignore = "needs Java"]
fn klamm_advertises_kafkas_version_ranges_and_stores_the_same_bytes() {
    install();
    let batches = [Batch::of(&["a", "b"]).bytes(), Batch::of(&["c"]).bytes()];
    let [(ours, our_log), (theirs, their_log)] = [Program::Klamm, Program::ApacheKafka].map(|program| {
        let cluster = Cluster::of(1).program(program).start();
        let partition = cluster.create_one(topic("same", 1, 1));
        batches.iter().for_each(|batch| _ = cluster.append(&partition, batch.clone()).unwrap());
        let advertised = cluster.connect().call(0, &ApiVersionsRequest::default()).unwrap().api_keys;
        (advertised, cluster.node(cluster.leader(&partition)).stored(&partition).unwrap())
    });

    assert!(!ours.is_empty());
    for api in ours {
        assert_eq!(Some(&api), theirs.iter().find(|other| other.api_key == api.api_key));
    }
    assert_eq!(our_log, their_log);
}
