use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Secret, Service};
use k8s_openapi::jiff;
use klamm_protocol::Timestamp;
use klamm_rpc::admin::{Broker, ClusterState};
use klamm_tls::Validity;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::certificates::renew;
use super::observe::load;
use super::plan::{Changes, NUDGE_ANNOTATION};
use super::{Addresses, Seen, plan};
use crate::admin::{Order, Report};
use crate::cluster::observe::Observed;
use crate::cluster::plan::step::Action;
use crate::cluster::plan::{Plan, settings};
use crate::cluster::tests::{nothing, parse};
use crate::manifests::Names;
use crate::manifests::ports::{Ports, nodes_use_tls};
use crate::manifests::secret::file;
use crate::resource::KafkaCluster;

const START: Timestamp = Timestamp(1_800_000_000_000);
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

fn cluster(listeners: Value) -> KafkaCluster {
    parse(json!({
        "metadata": {"name": "main", "namespace": "shop", "uid": "first"},
        "spec": {"replicas": 2, "storage": {"size": "1Gi"}, "listeners": listeners},
    }))
}

/// The two Secrets, as passes leave them.
#[derive(Default)]
struct Vault {
    authority: Option<Secret>,
    certificate: Option<Secret>,
    hosts: BTreeSet<String>,
}

impl Vault {
    /// Gives the reasons of the pass's Events.
    fn pass(&mut self, now: Timestamp) -> String {
        let names = Names::of(&cluster(json!([])));
        let renewal =
            renew(&names, self.authority.as_ref(), self.certificate.as_ref(), &self.hosts, now).unwrap();
        for secret in renewal.secrets {
            let is_authority = secret.name_any() == names.authority_secret();
            *(if is_authority { &mut self.authority } else { &mut self.certificate }) = Some(secret);
        }
        renewal.notes.into_iter().map(|note| note.reason).collect::<Vec<_>>().join(" ")
    }

    fn validities(&self, name: &str) -> Vec<Validity> {
        Validity::of_all(file(self.certificate.as_ref().unwrap(), name).unwrap()).unwrap()
    }
}

#[test]
fn in_ten_years_no_certificate_runs_out_and_clients_get_a_year_to_trust_the_next_authority() {
    let (mut vault, mut turns) = (Vault::default(), Vec::new());
    for day in (0..3650).step_by(5) {
        let now = START + DAY * day;
        let reasons = vault.pass(now);
        assert!(vault.validities("tls.crt")[0].covers(now + DAY * 100), "on day {day}");
        assert_eq!(vault.pass(now), "", "a second pass on day {day}");
        if !reasons.is_empty() && (day == 0 || (2400..2900).contains(&day)) {
            turns.push(format!("{day}: {reasons}, trusting {}", vault.validities("ca.crt").len()));
        }
    }
    let want = [
        "0: AuthorityCreated CertificateIssued, trusting 1",
        "2435: AuthorityRenewed TrustChanged, trusting 2",
        "2450: CertificateIssued, trusting 2",
        "2695: CertificateIssued, trusting 2",
        "2800: CertificateIssued, trusting 2",
        "2805: TrustChanged, trusting 1",
    ];
    assert_eq!(turns, want);
}

#[test]
fn a_deleted_authority_is_replaced_in_steps_that_every_pod_can_follow() {
    let mut vault = Vault::default();
    vault.pass(START);
    vault.authority = None;
    for (minute, reasons, trusted) in [
        (10, "AuthorityCreated TrustChanged", 2),
        (11, "", 2),
        (12, "CertificateIssued", 2),
        (13, "", 2),
        (14, "TrustChanged", 1),
        (20, "", 1),
    ] {
        let seen = (vault.pass(START + MINUTE * minute), vault.validities("ca.crt").len());
        assert_eq!(seen, (reasons.to_owned(), trusted), "in minute {minute}");
    }
}

#[test]
fn an_authority_that_was_restored_without_its_last_line_break_still_bundles() {
    let mut vault = Vault::default();
    vault.pass(START);
    let pem = &mut vault.authority.as_mut().unwrap().data.as_mut().unwrap().get_mut("tls.crt").unwrap().0;
    *pem = pem.trim_ascii_end().to_vec();
    vault.certificate = None;
    vault.pass(START + MINUTE);
    vault.authority = None;
    assert_eq!(vault.pass(START + MINUTE * 10), "AuthorityCreated TrustChanged");
    let bundle = file(vault.certificate.as_ref().unwrap(), "ca.crt").unwrap();
    assert_eq!(bundle.lines().filter(|line| *line == "-----BEGIN CERTIFICATE-----").count(), 2);
    assert_eq!(vault.pass(START + MINUTE * 11), "");
}

#[tokio::test]
async fn a_certificate_that_is_unfit_is_issued_again_at_once() {
    fn spoil(vault: &mut Vault, name: &str) {
        vault
            .certificate
            .as_mut()
            .unwrap()
            .data
            .as_mut()
            .unwrap()
            .insert(name.into(), ByteString(b"x".into()));
    }
    type Change = fn(&mut Vault);
    let cases: [(&str, Change, Duration); 5] = [
        ("deleted", |vault| vault.certificate = None, MINUTE),
        ("a host was added", |vault| _ = vault.hosts.insert("10.0.0.1".into()), MINUTE),
        ("the certificate was edited", |vault| spoil(vault, "tls.crt"), MINUTE),
        ("the key was edited", |vault| spoil(vault, "tls.key"), MINUTE),
        ("the operator was away", |_| {}, DAY * 400),
    ];
    for (case, change, later) in cases {
        let mut vault = Vault::default();
        vault.pass(START);
        change(&mut vault);
        assert_eq!(vault.pass(START + later), "CertificateIssued", "{case}");
        assert_eq!(load(vault.certificate.as_ref().unwrap(), true).await.err(), None, "{case}");
    }
}

/// Two running brokers, each on a node of its own.
struct World {
    cluster: KafkaCluster,
    observed: Observed,
    now: Timestamp,
}

impl World {
    fn new(listeners: Value) -> World {
        let pod = |ordinal| {
            parse(json!({
                "metadata": {"name": format!("main-kafka-{ordinal}")},
                "spec": {"nodeName": format!("node-{ordinal}"), "containers": []},
                "status": {"containerStatuses": [{"name": "kafka", "state": {"running": {}}}]},
            }))
        };
        let brokers = (0..2).map(|id| Broker { id, ..Default::default() }).collect();
        let state = ClusterState { brokers, ..Default::default() };
        let node_addresses = (0..3).map(|node| (format!("node-{node}"), format!("10.0.0.{node}"))).collect();
        let observed = Observed {
            pods: vec![pod(0), pod(1)],
            report: Ok(Report { cluster: state, moves: Default::default(), topics: Vec::new() }),
            listeners: Seen { node_addresses, operator_namespace: "klamm".into(), ..Default::default() },
            ..nothing()
        };
        World { cluster: cluster(listeners), observed, now: START }
    }

    fn plan(&self) -> (Plan, Changes) {
        let mut whole = Plan { replicas: 2, ..Default::default() };
        let changes = plan(
            &self.cluster,
            &self.observed,
            &mut whole,
            jiff::Timestamp::from_millisecond(self.now.0).unwrap(),
        );
        (whole, changes)
    }

    /// Carries out one pass as Kubernetes and the controller would, and gives what it waited for.
    fn pass(&mut self) -> String {
        let ((plan, changes), seen) = (self.plan(), &mut self.observed.listeners);
        for mut secret in changes.secrets {
            secret.metadata.resource_version = Some(self.now.0.to_string());
            let is_authority = secret.name_any().ends_with("-ca");
            *(if is_authority { &mut seen.authority } else { &mut seen.certificate }) = Some(secret);
        }
        seen.policy = changes.policy.or(seen.policy.take());
        seen.services.retain(|service| !changes.surplus_services.contains(&service.name_any()));
        for mut service in changes.services {
            seen.services.retain(|other| other.name_any() != service.name_any());
            service.spec.as_mut().unwrap().ports.as_mut().unwrap()[0].node_port =
                Some(30000 + seen.services.len() as i32);
            seen.services.push(service);
        }
        for (name, value) in changes.nudges {
            let pod = self.observed.pods.iter_mut().find(|pod| pod.name_any() == name).unwrap();
            pod.annotations_mut().insert(NUDGE_ANNOTATION.into(), value);
        }
        for step in plan.steps {
            let Action::Tell(orders) = step.action else { panic!("{step:?}") };
            let [Order::SetAddresses(order)] = &orders[..] else { panic!("{orders:?}") };
            self.observed.report.as_mut().unwrap().cluster.brokers[order.node as usize].addresses =
                order.addresses.clone();
        }
        self.now = self.now + Duration::from_secs(5);
        plan.progress.into_iter().map(|progress| progress.message).collect()
    }

    fn settle(&mut self) {
        (0..5).for_each(|_| _ = self.pass());
        let (plan, changes) = self.plan();
        assert!(plan.progress.is_empty() && plan.steps.is_empty() && plan.blockers.is_empty(), "{plan:?}");
        assert_eq!(format!("{changes:?}"), format!("{:?}", Changes::default()));
    }

    fn advertised(&self) -> Vec<String> {
        let brokers = &self.observed.report.as_ref().unwrap().cluster.brokers;
        brokers
            .iter()
            .flat_map(|broker| &broker.addresses)
            .map(|it| format!("{}:{}", it.host, it.port))
            .collect()
    }

    fn bootstrap(&self) -> String {
        Addresses::of(&self.cluster, &self.observed).statuses().remove(0).bootstrap_servers
    }

    fn service(&mut self, name: &str) -> &mut Service {
        self.observed.listeners.services.iter_mut().find(|service| service.name_any() == name).unwrap()
    }
}

#[test]
fn a_node_port_is_advertised_once_the_certificate_names_its_node() {
    let mut world = World::new(json!([{"name": "out", "port": 9094, "type": "NodePort", "tls": {}}]));
    assert_eq!(world.pass(), "Service main-out-boot has no node port yet");
    assert_eq!(world.pass(), "the brokers are loading a certificate for 10.0.0.0");
    world.settle();
    assert_eq!(world.advertised(), ["10.0.0.0:30000", "10.0.0.1:30001"]);
    assert_eq!(world.bootstrap(), "10.0.0.0:30002,10.0.0.1:30002");

    let mut moved = world.observed.pods.pop().unwrap();
    world.settle();
    moved.spec.as_mut().unwrap().node_name = Some("node-2".into());
    world.observed.pods.push(moved);
    assert_eq!(world.pass(), "the brokers are loading a certificate for 10.0.0.2");
    assert_eq!(world.advertised()[1], "10.0.0.1:30001");
    world.pass();
    world.settle();
    assert_eq!(world.advertised()[1], "10.0.0.2:30001");

    world.cluster = cluster(json!([{"name": "out", "port": 9094}]));
    world.settle();
    assert!(world.advertised().is_empty() && world.observed.listeners.services.is_empty());
    assert_eq!(world.bootstrap(), "main-bootstrap.shop.svc:9094");
}

#[test]
fn a_load_balancer_is_awaited_and_then_advertised_by_its_name_or_the_template() {
    let listener = json!({"name": "out", "port": 9094, "type": "LoadBalancer", "serviceAnnotations": {"dns": "k-{ordinal}"}});
    let mut world = World::new(json!([listener]));
    world.pass();
    assert_eq!(world.service("main-out-1").annotations()["dns"], "k-1");
    for (name, ingress) in [
        ("main-out-boot", json!({"ip": "2001:db8::1"})),
        ("main-out-0", json!({"ip": "192.0.2.1", "hostname": "a.example"})),
        ("main-out-1", json!({"ip": "192.0.2.2"})),
    ] {
        assert_eq!(world.pass(), format!("Service {name} has no load balancer yet"));
        world.service(name).status = parse(json!({"loadBalancer": {"ingress": [ingress]}}));
    }
    world.settle();
    assert_eq!(world.advertised(), ["a.example:9094", "192.0.2.2:9094"]);
    assert_eq!(world.bootstrap(), "[2001:db8::1]:9094");
    assert!(world.plan().0.warnings[0].contains("lets everybody in"));

    world.cluster.spec.listeners[0].advertised_host_template = Some("k-{ordinal}.example".into());
    world.settle();
    assert_eq!(world.advertised(), ["k-0.example:9094", "k-1.example:9094"]);
    assert_eq!(world.plan().0.warnings.len(), 1);

    world.cluster.spec.listeners[0].advertised_host_template = Some("k.example".into());
    assert!(world.plan().0.warnings[1].ends_with("advertisedHostTemplate needs {ordinal}"));
}

#[test]
fn only_brokers_and_the_operator_are_let_to_the_internal_ports() {
    let mut world = World::new(json!([{"name": "clients", "port": 9092}]));
    world.settle();
    let policy = json!(world.observed.listeners.policy);
    let describe = |rule: &Value| {
        let ports: Vec<_> = rule["ports"].as_array().unwrap().iter().map(|port| &port["port"]).collect();
        let from = &rule["from"][0];
        json!([ports, from["podSelector"]["matchLabels"], from["namespaceSelector"]["matchLabels"]])
    };
    let rules: Vec<_> = policy["spec"]["ingress"].as_array().unwrap().iter().map(describe).collect();
    let want = [
        json!([[9090, 9091], {"klamm.io/cluster": "main", "klamm.io/component": "kafka"}, null]),
        json!([[9090], {"klamm.io/component": "operator"}, {"kubernetes.io/metadata.name": "klamm"}]),
        json!([[9092, 9404], null, null]),
    ];
    assert_eq!(rules, want);
    world.cluster.spec.security.network_policy = false;
    assert_eq!(world.plan().1.surplus_policy.as_deref(), Some("main-kafka"));
}

#[test]
fn a_broker_accepts_every_kind_of_listener_and_finds_its_files_mounted() {
    let mut cluster = cluster(json!([
        {"name": "plain", "port": 9092},
        {"name": "own-ca", "port": 9093, "tls": {}},
        {"name": "scram", "port": 9094, "authentication": "ScramSha512"},
        {"name": "both", "port": 9095, "type": "NodePort", "tls": {"secretName": "a"}, "authentication": "ScramSha512"},
        {"name": "mutual", "port": 9096, "tls": {"secretName": "b"}, "authentication": "MutualTls"},
    ]));
    let names = Names::of(&cluster);
    let clients = "PLAIN:PLAINTEXT,OWN-CA:SSL,SCRAM:SASL_PLAINTEXT,BOTH:SASL_SSL,MUTUAL:SSL";
    for (with_tls, encrypts, internal) in [
        (true, true, "REPLICATION:SSL,CONTROLLER:SSL"),
        (true, false, "REPLICATION:SASL_PLAINTEXT,CONTROLLER:SSL"),
        (false, true, "REPLICATION:PLAINTEXT,CONTROLLER:PLAINTEXT"),
    ] {
        cluster.spec.security.encrypt_replication = encrypts;
        let warnings = settings::check(&cluster.spec, &names).unwrap().warnings;
        assert!(!warnings.iter().any(|warning| warning.starts_with("config:")), "{warnings:?}");
        let ports = Ports::of(&cluster.spec, with_tls);
        let protocols = &ports.listener_settings(&names, "pod")["listener.security.protocol.map"];
        assert_eq!(*protocols, format!("{clients},{internal}"));
        let pod = parse(
            json!({"spec": {"containers": [{"name": "kafka", "env": [{"name": "MAP", "value": protocols}]}]}}),
        );
        assert_eq!(nodes_use_tls(None, &[pod]), with_tls);

        let (settings, volumes) = (ports.protection_settings(), ports.volumes(&names));
        let secret_of = |key: &str| {
            let (folder, _) = settings[&format!("listener.name.{key}")].rsplit_once('/').unwrap();
            let (volume, _) = volumes.iter().find(|(_, mount)| mount.mount_path == folder).unwrap();
            volume.secret.clone().unwrap().secret_name.unwrap()
        };
        let keys =
            ["own-ca.ssl.key.location", "both.ssl.keystore.location", "mutual.ssl.truststore.location"];
        assert_eq!(keys.map(secret_of), ["main-kafka-tls", "a", "b"]);
    }
    cluster.spec.config = parse(json!({"listener.name.REPLICATION.ssl.client.auth": "none"}));
    assert!(settings::check(&cluster.spec, &names).err().unwrap().contains("the operator's to set"));
}
