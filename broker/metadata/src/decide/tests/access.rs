use klamm_protocol::ErrorCode;
use klamm_protocol::messages::alter_client_quotas::{AlterClientQuotasRequest, Change, Entity, EntryRequest};
use klamm_protocol::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, Deletion, Upsertion,
};
use klamm_protocol::messages::create_acls::{CreateAclsRequest, Creation};
use klamm_protocol::messages::delete_acls::{DeleteAclsRequest, Filter};
use klamm_security::{Direction, Permission, ScramHash};
use klamm_settings::InitialCredential;

use super::Cluster;
use crate::Record;

fn upsertion(mechanism: i8, iterations: i32) -> Upsertion {
    let salted_password = vec![7; 32 * usize::from(mechanism.unsigned_abs())].into();
    Upsertion { name: "alice".into(), mechanism, iterations, salt: "salt".into(), salted_password }
}

fn alter(cluster: &mut Cluster, deleted: &[i8], upsertions: Vec<Upsertion>) -> ErrorCode {
    let deletions = deleted.iter().map(|&mechanism| Deletion { name: "alice".into(), mechanism }).collect();
    cluster.decide(AlterUserScramCredentialsRequest { deletions, upsertions }).results[0].error_code
}

#[test]
fn a_users_credentials_change_together_or_not_at_all() {
    let mut cluster = Cluster::of(1);
    let short = Upsertion { salted_password: "short".into(), ..upsertion(2, 4096) };
    for (deleted, second, want) in [
        (&[][..], upsertion(2, 4095), ErrorCode::UNACCEPTABLE_CREDENTIAL),
        (&[], upsertion(2, 16385), ErrorCode::UNACCEPTABLE_CREDENTIAL),
        (&[], short, ErrorCode::UNACCEPTABLE_CREDENTIAL),
        (&[], upsertion(3, 4096), ErrorCode::UNSUPPORTED_SASL_MECHANISM),
        (&[], upsertion(1, 8192), ErrorCode::DUPLICATE_RESOURCE),
        (&[2], upsertion(2, 4096), ErrorCode::RESOURCE_NOT_FOUND),
    ] {
        assert_eq!(alter(&mut cluster, deleted, vec![upsertion(1, 4096), second]), want);
        assert!(cluster.image.access().users.is_untouched());
    }
    assert_eq!(alter(&mut cluster, &[], vec![upsertion(2, 4096), upsertion(1, 4096)]), ErrorCode::NONE);
    cluster.replace_controller(None);
    assert_eq!(cluster.image.access().users.named("alice").unwrap().credentials.len(), 2);
}

#[test]
fn a_new_password_keeps_the_user_and_a_deletion_does_not() {
    let mut cluster = Cluster::of(1);
    let mut since_after = |deleted: &[i8], upsertions| {
        assert_eq!(alter(&mut cluster, deleted, upsertions), ErrorCode::NONE);
        cluster.image.access().users.named("alice").map(|user| user.since)
    };
    let first = since_after(&[], vec![upsertion(1, 4096)]);
    assert_eq!(since_after(&[1], vec![upsertion(2, 8192)]), first);
    assert_eq!(since_after(&[2], vec![]), None);
    assert!(since_after(&[], vec![upsertion(1, 4096)]) > first);
}

#[test]
fn the_first_user_is_stored_once_and_stays_deleted() {
    let mut cluster = Cluster::of(1);
    cluster.decider.policy.initial_credentials =
        vec![InitialCredential { user: "alice".into(), hash: ScramHash::Sha256, password: "first".into() }];
    cluster.replace_controller(None);
    assert!(cluster.image.access().users.named("alice").unwrap().credentials[0].accepts(&"first".into()));
    assert_eq!(alter(&mut cluster, &[1], vec![]), ErrorCode::NONE);
    cluster.replace_controller(None);
    assert_eq!(cluster.image.access().users.count(), 0);
}

#[test]
fn no_part_of_a_change_of_acls_allows_more_than_the_whole() {
    let mut cluster = Cluster::of(1);
    let creation = |name: &str, permission: Permission| Creation {
        resource_type: 2,
        resource_name: name.into(),
        resource_pattern_type: 3,
        principal: "User:alice".into(),
        host: "*".into(),
        operation: 3,
        permission_type: permission as i8,
    };
    let permissions = |records: &[Record]| -> Vec<_> {
        let permission = |record: &Record| match record {
            Record::Acl(acl) | Record::RemoveAcl(acl) => acl.entry.permission,
            other => panic!("{other:?}"),
        };
        records.iter().map(permission).collect()
    };
    let (allow, deny) = (Permission::Allow, Permission::Deny);
    let creations = vec![creation("b", allow), creation("", deny), creation("a", deny), creation("b", allow)];
    let created = cluster.decider.decide(CreateAclsRequest { creations }, cluster.now);
    let codes: Vec<_> = created.reply.results.iter().map(|it| it.error_code.0).collect();
    assert_eq!((codes, permissions(&created.records)), (vec![0, 42, 0, 0], vec![deny, allow]));
    cluster.commit(created.records);
    cluster.replace_controller(None);

    let all = Filter {
        resource_type_filter: 1,
        pattern_type_filter: 1,
        operation: 1,
        permission_type: 1,
        ..Default::default()
    };
    let refused = cluster.decide(DeleteAclsRequest { filters: vec![all.clone(); 21] });
    assert_eq!(refused.filter_results[0].error_code, ErrorCode::POLICY_VIOLATION);
    let deleted = cluster.decider.decide(DeleteAclsRequest { filters: vec![all] }, cluster.now);
    assert_eq!(permissions(&deleted.records), [allow, deny]);
    cluster.commit(deleted.records);
    assert_eq!(cluster.image.access().acls.count(), 0);
}

#[test]
fn quotas_change_one_key_at_a_time() {
    let mut cluster = Cluster::of(1);
    for (key, value, validate_only, want) in [
        (Direction::Produce, 10.0, false, [Some(10), None]),
        (Direction::Fetch, 20.0, true, [Some(10), None]),
        (Direction::Fetch, 20.0, false, [Some(10), Some(20)]),
        (Direction::Produce, 0.0, false, [None, Some(20)]),
    ] {
        let entity = vec![Entity { entity_type: "user".into(), entity_name: None }];
        let ops = vec![Change { key: key.key().into(), value, remove: value == 0.0 }];
        cluster
            .decide(AlterClientQuotasRequest { entries: vec![EntryRequest { entity, ops }], validate_only });
        cluster.replace_controller(None);
        let rate = |direction| cluster.image.access().quotas.allowance(direction, "alice", "app");
        assert_eq!(Direction::BOTH.map(|it| rate(it).map(|it| it.bytes_per_second)), want);
    }
}
