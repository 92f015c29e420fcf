//! Every API that a broker advertises works at every version that it advertises.

mod access;
mod groups;
mod records;
mod topics;
mod transactions;
mod upkeep;

use klamm_protocol::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_protocol::{ApiKey, ErrorCode, decode_response};
use klamm_tests::Cluster;
use klamm_tests::raw::{Partition, topic};

/// Sends a meaningful request at the version, about a new empty topic whose name is also free for
/// a group, and checks the answer.
type Check = fn(&Cluster, &Partition, i16);

fn check_for(key: ApiKey) -> Check {
    match key {
        ApiKey::API_VERSIONS => api_versions,
        ApiKey::PRODUCE => records::produce,
        ApiKey::FETCH => records::fetch,
        ApiKey::LIST_OFFSETS => records::list_offsets,
        ApiKey::OFFSET_FOR_LEADER_EPOCH => records::offset_for_leader_epoch,
        ApiKey::DELETE_RECORDS => records::delete_records,
        ApiKey::INIT_PRODUCER_ID => transactions::init_producer_id,
        ApiKey::ADD_PARTITIONS_TO_TXN => transactions::add_partitions_to_txn,
        ApiKey::ADD_OFFSETS_TO_TXN => transactions::add_offsets_to_txn,
        ApiKey::END_TXN => transactions::end_txn,
        ApiKey::WRITE_TXN_MARKERS => transactions::write_txn_markers,
        ApiKey::TXN_OFFSET_COMMIT => transactions::txn_offset_commit,
        ApiKey::DESCRIBE_PRODUCERS => transactions::describe_producers,
        ApiKey::DESCRIBE_TRANSACTIONS => transactions::describe_transactions,
        ApiKey::LIST_TRANSACTIONS => transactions::list_transactions,
        ApiKey::METADATA => topics::metadata,
        ApiKey::DESCRIBE_CLUSTER => topics::describe_cluster,
        ApiKey::DESCRIBE_TOPIC_PARTITIONS => topics::describe_topic_partitions,
        ApiKey::DESCRIBE_CONFIGS => topics::describe_configs,
        ApiKey::LIST_CONFIG_RESOURCES => topics::list_config_resources,
        ApiKey::CREATE_TOPICS => topics::create_topics,
        ApiKey::CREATE_PARTITIONS => topics::create_partitions,
        ApiKey::DELETE_TOPICS => topics::delete_topics,
        ApiKey::ALTER_CONFIGS => upkeep::alter_configs,
        ApiKey::INCREMENTAL_ALTER_CONFIGS => upkeep::incremental_alter_configs,
        ApiKey::ELECT_LEADERS => upkeep::elect_leaders,
        ApiKey::ALTER_PARTITION_REASSIGNMENTS => upkeep::alter_partition_reassignments,
        ApiKey::LIST_PARTITION_REASSIGNMENTS => upkeep::list_partition_reassignments,
        ApiKey::UNREGISTER_BROKER => upkeep::unregister_broker,
        ApiKey::DESCRIBE_LOG_DIRS => upkeep::describe_log_dirs,
        ApiKey::DESCRIBE_QUORUM => upkeep::describe_quorum,
        ApiKey::ADD_RAFT_VOTER => upkeep::add_raft_voter,
        ApiKey::REMOVE_RAFT_VOTER => upkeep::remove_raft_voter,
        ApiKey::FIND_COORDINATOR => groups::find_coordinator,
        ApiKey::JOIN_GROUP => groups::join_group,
        ApiKey::SYNC_GROUP => groups::sync_group,
        ApiKey::HEARTBEAT => groups::heartbeat,
        ApiKey::LEAVE_GROUP => groups::leave_group,
        ApiKey::DESCRIBE_GROUPS => groups::describe_groups,
        ApiKey::LIST_GROUPS => groups::list_groups,
        ApiKey::DELETE_GROUPS => groups::delete_groups,
        ApiKey::CONSUMER_GROUP_HEARTBEAT => groups::consumer_group_heartbeat,
        ApiKey::CONSUMER_GROUP_DESCRIBE => groups::consumer_group_describe,
        ApiKey::OFFSET_COMMIT => groups::offset_commit,
        ApiKey::OFFSET_FETCH => groups::offset_fetch,
        ApiKey::OFFSET_DELETE => groups::offset_delete,
        _ => panic!("{key:?} is advertised, so it needs a check here"),
    }
}

/// These need a cluster with logins and an authorizer.
fn guarded_check_for(key: ApiKey) -> Option<Check> {
    Some(match key {
        ApiKey::SASL_HANDSHAKE | ApiKey::SASL_AUTHENTICATE => access::sasl,
        ApiKey::DESCRIBE_USER_SCRAM_CREDENTIALS | ApiKey::ALTER_USER_SCRAM_CREDENTIALS => access::credentials,
        ApiKey::DESCRIBE_ACLS | ApiKey::CREATE_ACLS | ApiKey::DELETE_ACLS => access::acls,
        ApiKey::DESCRIBE_CLIENT_QUOTAS | ApiKey::ALTER_CLIENT_QUOTAS => access::quotas,
        _ => return None,
    })
}

fn hello() -> ApiVersionsRequest {
    ApiVersionsRequest {
        client_software_name: "raw".to_owned(),
        client_software_version: "1.0".to_owned(),
        ..Default::default()
    }
}

fn api_versions(cluster: &Cluster, _: &Partition, version: i16) {
    let mut connection = cluster.connect();
    let response = connection.call(version, &hello()).unwrap();
    assert_eq!(response.error_code, ErrorCode::NONE);
    assert_eq!(response.api_keys, connection.call(0, &hello()).unwrap().api_keys);
}

#[test]
fn every_advertised_api_works_at_every_advertised_version() {
    let cluster = Cluster::of(1).start();
    let advertised = cluster.connect().call(0, &hello()).unwrap().api_keys;
    assert!(
        advertised.iter().any(|api| api.api_key == ApiKey::PRODUCE && api.min_version == 0),
        "{advertised:?}"
    );
    let guarded = Cluster::of(1).logins([]).authorizer().start();
    for api in advertised {
        let (cluster, check) = match guarded_check_for(api.api_key) {
            Some(check) => (&guarded, check),
            None => (&cluster, check_for(api.api_key)),
        };
        for version in api.min_version..=api.max_version {
            let name = format!("api-{}-v{version}", api.api_key.0);
            // Shown when a check fails.
            println!("{name}");
            check(cluster, &cluster.create_one(topic(&name, 1, 1)), version);
        }
    }
}

#[test]
fn a_client_from_the_future_is_told_which_versions_to_ask_in() {
    let cluster = Cluster::of(1).start();
    let mut connection = cluster.connect();
    // ApiVersions v999 with correlation id 7, no client id, and a body that means nothing today.
    connection.send_bytes(&[0, 0, 0, 13, 0, 18, 0x03, 0xe7, 0, 0, 0, 7, 0xff, 0xff, 0, 0xde, 0xad]).unwrap();
    let frame = connection.receive_frame().unwrap().into();
    let (id, refusal): (_, ApiVersionsResponse) = decode_response(&frame, 0).unwrap();

    assert_eq!((id, refusal.error_code), (7, ErrorCode::UNSUPPORTED_VERSION));
    let offered = &refusal.api_keys[0];
    assert_eq!(offered.api_key, ApiKey::API_VERSIONS);
    assert_eq!(connection.call(offered.max_version, &hello()).unwrap().error_code, ErrorCode::NONE);
}
