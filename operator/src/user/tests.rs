use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::grants::{Spent, grants};
use super::secret::{Proof, plan};
use super::status::ending;
use crate::attached::write::Ending;
use crate::attached::{Attached, Course, Presence, Scene};
use crate::manifests::secret::file;
use crate::resource::{KafkaCluster, KafkaUser};

fn cluster() -> KafkaCluster {
    let spec = json!({
        "replicas": 1,
        "storage": {"size": "1Gi"},
        "config": {"super.users": "User:root; User:shop.root"},
        "tenants": [{"namespace": "shop", "prefix": "shop."}, {"namespace": "shop", "prefix": "till."}, {"namespace": "free"}],
        "listeners": [
            {"name": "open", "port": 9092},
            {"name": "outside", "port": 9094, "type": "NodePort", "tls": {}, "authentication": "ScramSha512"},
            {"name": "inside", "port": 9093, "tls": {}, "authentication": "ScramSha512"},
        ],
    });
    let inside = json!({"name": "inside", "bootstrapServers": "main:9093", "certificateAuthority": "A\nB\n"});
    let status = json!({"observedGeneration": 1, "listeners": [inside]});
    serde_json::from_value(
        json!({"metadata": {"name": "main", "namespace": "kafka"}, "spec": spec, "status": status}),
    )
    .unwrap()
}

fn user(namespace: &str, name: &str, mut spec: Value) -> KafkaUser {
    spec["clusterRef"] = json!({"name": "main", "namespace": "kafka"});
    serde_json::from_value(
        json!({"metadata": {"name": name, "namespace": namespace, "uid": "u"}, "spec": spec}),
    )
    .unwrap()
}

fn holding(password: &str) -> Secret {
    Secret { data: Some([("key".to_owned(), ByteString(password.into()))].into()), ..Default::default() }
}

fn with_own_password() -> KafkaUser {
    user("shop", "a", json!({"authentication": {"passwordSecretRef": {"name": "own", "key": "key"}}}))
}

#[test]
fn a_tenants_user_takes_its_prefix_and_is_never_a_super_user() {
    for (namespace, name, spec, want) in [
        ("kafka", "root", json!({}), Some("root")),
        ("shop", "checkout", json!({}), Some("shop.checkout")),
        ("shop", "till.one", json!({}), Some("till.one")),
        ("shop", "a", json!({"authentication": {"type": "MutualTls"}}), Some("CN=shop.a")),
        ("shop", "root", json!({}), None),
        ("free", "a", json!({"userName": "root"}), None),
    ] {
        let grants = grants(&user(namespace, name, spec), &cluster(), &mut Spent::new()).ok();
        assert_eq!(grants.map(|it| it.declaration.name).as_deref(), want, "{namespace}/{name}");
    }
}

#[test]
fn a_tenant_is_granted_nothing_beyond_its_prefix() {
    for (namespace, mut rule, granted) in [
        ("shop", json!({"resource": "Topic", "name": "shop.", "patternType": "Prefix"}), true),
        ("shop", json!({"resource": "Group", "name": "till.a"}), true),
        ("shop", json!({"resource": "Topic", "name": "shop", "patternType": "Prefix"}), false),
        ("shop", json!({"resource": "Topic", "name": "*"}), false),
        ("shop", json!({"resource": "TransactionalId", "name": "bank"}), false),
        ("shop", json!({"resource": "Topic", "name": "*", "permission": "Deny"}), true),
        ("shop", json!({"resource": "Cluster"}), false),
        ("free", json!({"resource": "Topic", "name": "*"}), true),
        ("free", json!({"resource": "Cluster"}), false),
        ("kafka", json!({"resource": "Cluster"}), true),
    ] {
        rule["operations"] = json!(["Describe", "Alter"]);
        let grants =
            grants(&user(namespace, "a", json!({"acls": [rule]})), &cluster(), &mut Spent::new()).unwrap();
        let want = if granted { (1, false) } else { (0, true) };
        assert_eq!(
            (grants.declaration.acls.len(), grants.refusal.is_some()),
            want,
            "{rule} from {namespace}"
        );
    }
}

#[test]
fn a_tenant_that_has_used_up_its_share_holds_up_no_other() {
    let operations = ["Read", "Write", "Create", "Delete", "Alter"];
    let large =
        json!({"acls": vec![json!({"resource": "Topic", "name": "shop.a", "operations": operations}); 200]});
    let (cluster, mut spent) = (cluster(), Spent::new());
    let mut granted = |namespace| {
        (0..6).filter(|_| grants(&user(namespace, "a", large.clone()), &cluster, &mut spent).is_ok()).count()
    };
    assert_eq!([granted("shop"), granted("free"), granted("kafka")], [4, 4, 6]);
    assert!(grants(&user("shop", "small", json!({})), &cluster, &mut spent).is_ok());
}

#[test]
fn a_generated_password_lasts_as_long_as_its_secret() {
    let (user, mut cluster) = (user("shop", "a", json!({})), cluster());
    let first = plan(&user, "shop.a", &cluster, None, None, [1; 16]).unwrap().write.unwrap();
    assert_eq!(file(&first, "password"), Some("01".repeat(16).as_str()));
    assert!(plan(&user, "shop.a", &cluster, Some(&first), None, [2; 16]).unwrap().write.is_none());
    cluster.status.as_mut().unwrap().listeners[0].certificate_authority = Some("renewed".into());
    let second = plan(&user, "shop.a", &cluster, Some(&first), None, [2; 16]).unwrap().write.unwrap();
    assert_eq!(
        [file(&second, "password"), file(&second, "ca.crt")],
        [file(&first, "password"), Some("renewed")]
    );
}

#[test]
fn a_password_that_is_left_in_the_secret_is_no_login_for_a_user_with_a_certificate() {
    let before = user("shop", "a", json!({}));
    let after = user("shop", "a", json!({"authentication": {"type": "MutualTls"}}));
    let stored = plan(&before, "shop.a", &cluster(), None, None, [1; 16]).unwrap().write.unwrap();
    assert!(matches!(Proof::of(&before, &stored), Proof::Password { .. }));
    assert!(matches!(Proof::of(&after, &stored), Proof::Certificate));
}

#[test]
fn a_password_of_ones_own_reaches_each_client_as_it_was_meant() {
    let source = holding("\u{feff}p\"\\é =#\r\n");
    let secret = plan(&with_own_password(), "shop.a", &cluster(), None, Some(&source), [0; 16])
        .unwrap()
        .write
        .unwrap();
    let java = r#"bootstrap.servers=main:9093
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="shop.a" password="p\\"\\\\\u00e9 =#";
sasl.mechanism=SCRAM-SHA-512
security.protocol=SASL_SSL
ssl.truststore.certificates=A\u000aB\u000a
ssl.truststore.type=PEM
"#;
    let librdkafka = r#"bootstrap.servers=main:9093
sasl.mechanism=SCRAM-SHA-512
sasl.password=p"\é =#
sasl.username=shop.a
security.protocol=SASL_SSL
ssl.ca.location=/etc/kafka/ca.crt
"#;
    assert_eq!(file(&secret, "client.properties"), Some(java));
    assert_eq!(file(&secret, "librdkafka.properties"), Some(librdkafka));
}

#[test]
fn what_keeps_a_secret_from_being_usable_is_named() {
    let plain = |spec| user("shop", "a", spec);
    for (user, live, source, reason, is_written) in [
        (plain(json!({})), Some(holding("theirs")), None, "Conflict", false),
        (with_own_password(), None, None, "SecretUnavailable", false),
        (with_own_password(), None, Some(holding(" \n")), "InvalidPassword", false),
        (with_own_password(), None, Some(holding("a\nsasl.username=b")), "InvalidPassword", false),
        (plain(json!({"listener": "open"})), None, None, "NoListener", true),
        (plain(json!({"listener": "outside"})), None, None, "WaitingForListener", true),
    ] {
        let (obstacle, write) =
            match plan(&user, "shop.a", &cluster(), live.as_ref(), source.as_ref(), [0; 16]) {
                Ok(plan) => (plan.obstacle.unwrap(), plan.write),
                Err(obstacle) => (obstacle, None),
            };
        assert_eq!((obstacle.finding().reason, write.is_some()), (reason, is_written));
    }
}

#[test]
fn the_finalizer_goes_only_once_the_controller_has_revoked_the_user() {
    let user = user("shop", "a", json!({}));
    for (paused, answer, want) in
        [(false, Ok(None), true), (true, Ok(None), false), (false, Err(None), false)]
    {
        let mut cluster = Box::new(cluster());
        cluster.spec.paused = paused;
        let (key, presence, (leaving_namespaces, now)) =
            (user.cluster(), Presence::Answers(cluster), Default::default());
        let scene = Scene { key, presence, kind_is_leaving: false, leaving_namespaces, now };
        assert_eq!(ending(&user, &Course::CleanUp, &scene, answer) == Ending::RemoveFinalizer, want);
    }
}
