//! Incremental fetches, which name and return only what changed.

use klamm_protocol::messages::fetch::{FetchRequest, FetchResponse, ForgottenTopic};
use klamm_protocol::{ErrorCode, Offset};
use klamm_tests::Cluster;
use klamm_tests::raw::{Batch, Connection, Partition, topic};

use crate::records::fetch::{long_poll, values_in};

struct Session {
    connection: Connection,
    id: i32,
    epoch: i32,
}

impl Session {
    fn open(cluster: &Cluster, partitions: &[Partition]) -> Self {
        let mut connection = cluster.connect();
        let mut request = FetchRequest { session_epoch: 0, ..partitions[0].fetch(Offset(0)) };
        request.topics[0].partitions =
            partitions.iter().map(|partition| partition.fetch_from(Offset(0))).collect();
        let response = connection.call(18, &request).unwrap();
        assert_ne!(response.session_id, 0, "no session was opened");
        assert_eq!(listed(&response).len(), partitions.len(), "a full response lists every partition");
        Self { connection, id: response.session_id, epoch: 0 }
    }

    fn next(&mut self, changes: FetchRequest) -> FetchRequest {
        self.epoch += 1;
        FetchRequest { session_id: self.id, session_epoch: self.epoch, ..changes }
    }

    fn fetch(&mut self, changes: FetchRequest) -> FetchResponse {
        let request = self.next(changes);
        let response = self.connection.call(18, &request).unwrap();
        assert_eq!((response.error_code, response.session_id), (ErrorCode::NONE, self.id));
        response
    }
}

fn listed(response: &FetchResponse) -> Vec<i32> {
    response
        .responses
        .iter()
        .flat_map(|topic| &topic.partitions)
        .map(|partition| partition.partition_index.0)
        .collect()
}

#[test]
fn a_session_returns_only_partitions_with_news() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("news", 3, 1));
    let append =
        |index: usize, value| cluster.append(&partitions[index], Batch::of(&[value]).bytes()).unwrap();
    let mut session = Session::open(&cluster, &partitions);
    assert_eq!(listed(&session.fetch(FetchRequest::default())), [0; 0]);

    append(1, "one");
    for _ in 0..2 {
        // It comes again for as long as the client does not move on.
        let response = session.fetch(FetchRequest::default());
        assert_eq!((listed(&response), values_in(&response)), (vec![1], vec!["one".to_owned()]));
    }
    assert_eq!(listed(&session.fetch(partitions[1].fetch(Offset(1)))), [0; 0]);

    let forgotten = ForgottenTopic {
        topic_id: partitions[2].topic_id,
        partitions: vec![partitions[2].index],
        ..Default::default()
    };
    session.fetch(FetchRequest { forgotten_topics_data: vec![forgotten], ..Default::default() });
    append(2, "unwanted");
    append(0, "zero");
    assert_eq!(values_in(&session.fetch(FetchRequest::default())), ["zero"]);

    session.fetch(partitions[0].fetch(Offset(1)));
    assert_eq!(values_in(&session.fetch(partitions[2].fetch(Offset(0)))), ["unwanted"]);
}

#[test]
fn a_long_poll_in_a_session_is_woken_for_a_partition_that_it_did_not_name() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("woken", 3, 1));
    let mut session = Session::open(&cluster, &partitions);
    let request = session.next(FetchRequest { topics: vec![], ..long_poll(&partitions[0], Offset(0)) });
    let poll = session.connection.send(18, &request).unwrap();

    cluster.append(&partitions[2], Batch::of(&["wake up"]).bytes()).unwrap();
    assert_eq!(values_in(&session.connection.receive(poll).unwrap()), ["wake up"]);
}

#[test]
fn no_partition_starves_when_responses_are_small() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("fair", 3, 1));
    let mut session = Session::open(&cluster, &partitions);
    for partition in &partitions {
        cluster.append(partition, Batch::of(&[partition.to_string()]).bytes()).unwrap();
    }
    // No offset moves, so every partition always has a batch to give.
    let one_batch = |_| values_in(&session.fetch(FetchRequest { max_bytes: 1, ..Default::default() }));
    let mut served: Vec<_> = (0..3).flat_map(one_batch).collect();
    served.sort();
    assert_eq!(served, ["fair-0", "fair-1", "fair-2"]);
}

#[test]
fn a_wrong_epoch_and_a_closed_session_are_refused() {
    let cluster = Cluster::of(1).start();
    let partitions = cluster.create(topic("strict", 1, 1));
    let Session { mut connection, id, .. } = Session::open(&cluster, &partitions);
    let mut fetch = |session_epoch| {
        let request = FetchRequest { session_id: id, session_epoch, ..partitions[0].fetch(Offset(0)) };
        let response = connection.call(18, &request).unwrap();
        (response.error_code, response.session_id)
    };

    assert_eq!(fetch(1), (ErrorCode::NONE, id));
    assert_eq!(fetch(1).0, ErrorCode::INVALID_FETCH_SESSION_EPOCH);
    assert_eq!(fetch(-1), (ErrorCode::NONE, 0));
    assert_eq!(fetch(2).0, ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
}

#[test]
fn a_name_that_no_topic_can_have_opens_no_session() {
    let cluster = Cluster::of(1).start();
    let partition = Partition { topic: "x".repeat(250), ..cluster.create_one(topic("real", 1, 1)) };
    let request = FetchRequest { session_epoch: 0, ..partition.fetch(Offset(0)) };
    let response = cluster.connect().call(12, &request).unwrap();
    assert_eq!((response.error_code, response.session_id), (ErrorCode::INVALID_TOPIC_EXCEPTION, 0));
}
