//! The APIs for logins, users, ACLs and quotas. They need a cluster with the listener `LOGIN` and an authorizer.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::create_acls::CreateAclsRequest;
use klamm_protocol::messages::describe_client_quotas::{Component, DescribeClientQuotasRequest};
use klamm_protocol::messages::describe_user_scram_credentials::{
    DescribeUserScramCredentialsRequest, UserRequest,
};
use klamm_protocol::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_security::ScramHash;
use klamm_tests::Cluster;
use klamm_tests::access::PASSWORD;
use klamm_tests::raw::{Partition, acl, delete_acls_of, describe_acls_of, plain_message, set_quota};

fn with_user<'a>(cluster: &Cluster, partition: &'a Partition) -> &'a str {
    cluster.connect().set_password(&partition.topic, ScramHash::Sha256, Some(PASSWORD)).unwrap();
    &partition.topic
}

pub fn sasl(cluster: &Cluster, partition: &Partition, version: i16) {
    let (mut connection, message) = (cluster.knock(), plain_message(with_user(cluster, partition), PASSWORD));
    let offer = connection.call(version.min(1), &SaslHandshakeRequest { mechanism: "PLAIN".into() }).unwrap();
    assert_eq!((offer.error_code, offer.mechanisms.len()), (ErrorCode::NONE, 3));
    if version == 0 {
        let size = (message.auth_bytes.len() as u32).to_be_bytes();
        connection.send_bytes(&[&size[..], &message.auth_bytes].concat()).unwrap();
        assert!(connection.receive_frame().unwrap().is_empty());
        connection.metadata(&[]).unwrap();
        connection = cluster.knock();
        connection.call(1, &SaslHandshakeRequest { mechanism: "PLAIN".into() }).unwrap();
    }
    assert_eq!(connection.call(version, &message).unwrap().error_code, ErrorCode::NONE);
    connection.metadata(&[]).unwrap();
}

pub fn credentials(cluster: &Cluster, partition: &Partition, version: i16) {
    let users = Some(vec![UserRequest { name: with_user(cluster, partition).to_owned() }]);
    let response = cluster.connect().call(version, &DescribeUserScramCredentialsRequest { users }).unwrap();
    let held = &response.results[0].credential_infos[0];
    assert_eq!((held.mechanism, held.iterations), (1, 4096));
}

pub fn acls(cluster: &Cluster, partition: &Partition, version: i16) {
    let (user, mut admin) = (with_user(cluster, partition), cluster.connect());
    let may_describe = || cluster.connect_as(user).describe(user).is_ok();
    let creations = vec![acl(user, &format!("allow Read Topic {user}"))];
    assert_eq!(
        admin.call(version, &CreateAclsRequest { creations }).unwrap().results[0].error_code,
        ErrorCode::NONE
    );
    assert!(may_describe());
    assert_eq!(admin.call(version, &describe_acls_of(Some(user))).unwrap().resources[0].resource_name, user);
    assert_eq!(admin.call(version, &delete_acls_of(user)).unwrap().filter_results[0].matching_acls.len(), 1);
    assert!(!may_describe());
}

pub fn quotas(cluster: &Cluster, partition: &Partition, version: i16) {
    let (user, mut admin) = (&partition.topic, cluster.connect());
    let set =
        admin.call(version, &set_quota(&format!("user={user}"), "consumer_byte_rate", Some(7.0))).unwrap();
    assert_eq!(set.entries[0].error_code, ErrorCode::NONE);
    let components =
        vec![Component { entity_type: "user".into(), match_type: 0, r#match: Some(user.clone()) }];
    let found = admin.call(version, &DescribeClientQuotasRequest { components, strict: true }).unwrap();
    assert_eq!(found.entries.unwrap()[0].values[0].value, 7.0);
}
