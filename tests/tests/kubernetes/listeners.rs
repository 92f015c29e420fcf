//! Clients outside the pods, and certificates that change under them.

use std::collections::BTreeSet;
use std::net::ToSocketAddrs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use klamm_protocol::Timestamp;
use klamm_security::ScramHash;
use klamm_tests::raw::Connection;
use klamm_tls::{Issued, Validity};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::load::{Load, TOPIC, audit};
use crate::scenario::{Scenario, cluster, scenario};
use crate::shell::{eventually, pipe, run};

pub const ALWAYS: Validity = Validity { from: Timestamp(0), until: Timestamp(4_000_000_000_000) };

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn an_outside_client_produces_with_tls_and_scram_while_the_certificate_rotates() -> Result<()> {
    scenario("node-port", |s| {
        let outside = json!({"name": "outside", "port": 9094, "type": "NodePort", "tls": {}, "authentication": "ScramSha512"});
        s.start(json!({"listeners": [{"name": "clients", "port": 9092}, outside], "config": {"super.users": "User:shop;User:CN=shop"}}))?;
        add_user(s, "shop", "open-sesame")?;
        let client =
            Client::of(s, "security.protocol=sasl_ssl sasl.mechanism=SCRAM-SHA-512 sasl.username=shop")?;
        let wrong = eventually("a refusal", || {
            let refusal =
                client.kcat("-X sasl.password=wrong -L", "").err().context("it got in")?.to_string();
            ensure!(refusal.contains("SASL"), "{refusal}");
            Ok(refusal)
        })?;
        ensure!(wrong.contains("uthentication"), "{wrong}");
        let client = client.with("sasl.password=open-sesame");

        let mut brokers = BTreeSet::new();
        for ordinal in 0..3 {
            let host = s.get(&format!("pod/main-kafka-{ordinal}"))?["status"]["hostIP"].take();
            let port =
                s.get(&format!("service/main-outside-{ordinal}"))?["spec"]["ports"][0]["nodePort"].take();
            brokers.insert(format!("{}:{port}", host.as_str().unwrap_or_default()));
        }
        client.await_brokers(&brokers)?;
        let lives = s.lives()?;
        let sent = client
            .produce_during(|| rotate(&brokers, || s.kubectl("delete secret main-kafka-tls").map(drop)))?;
        audit(&s.bootstrap(), TOPIC, sent)?;
        s.await_healthy()?;
        ensure!(s.lives()? == lives, "a broker restarted");
        let inside = s.kubectl(&format!(
            "exec main-kafka-1 -- klamm consume -t {TOPIC} --from-beginning --until-end"
        ))?;
        ensure!(inside.lines().count() == sent, "klamm in a pod, with no flags, printed {inside:?}");
        println!("{sent} records went through, each on new connections");
        Ok(())
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_load_balancer_serves_a_given_secret_which_may_be_missing_broken_or_renewed() -> Result<()> {
    scenario("balancer", |s| {
        let tls = json!({"secretName": "given"});
        let outside = json!({"name": "outside", "port": 9094, "type": "LoadBalancer", "tls": tls, "authentication": "MutualTls"});
        s.apply(&cluster(json!({"listeners": [{"name": "clients", "port": 9092}, outside], "config": {"super.users": "User:shop;User:CN=shop"}})))?;
        s.await_message("Ready", "Exposing", "no load balancer yet")?;

        // No provider is at hand, so each Service's own address stands in for its load balancer's.
        let mut hosts = Vec::new();
        for name in ["0", "1", "2", "boot"].map(|suffix| format!("service/main-outside-{suffix}")) {
            let address = eventually(&name, || s.get(&name))?["spec"]["clusterIP"].take();
            let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": address}]}}});
            s.pipe(
                &status.to_string(),
                &format!("patch {name} --subresource status --type merge --patch-file /dev/stdin"),
            )?;
            hosts.push(address.as_str().unwrap_or_default().to_owned());
        }
        s.await_message("Ready", "Exposing", "Secret given does not exist")?;
        let authority = Issued::authority("given", ALWAYS)?;
        let give = |certificate: &str, key: &str| {
            let files = json!({"tls.crt": certificate, "tls.key": key, "ca.crt": authority.certificate});
            s.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "given"}, "stringData": files}))
        };
        let first = authority.sign("brokers", &hosts, ALWAYS)?;
        give(&first.certificate, first.key.reveal())?;
        s.await_healthy()?;

        let (client, identity) =
            (Client::of(s, "security.protocol=ssl")?, authority.sign("shop", &[], ALWAYS)?);
        let store =
            client.save("store.pem", &format!("{}{}", identity.certificate, identity.key.reveal()))?;
        let client = client.with(&format!("ssl.certificate.location={store} ssl.key.location={store}"));
        let brokers = hosts[..3].iter().map(|host| format!("{host}:9094")).collect();
        client.await_brokers(&brokers)?;
        let (lives, second) = (s.lives()?, authority.sign("brokers", &hosts, ALWAYS)?);
        let sent = client.produce_during(|| {
            give(&second.certificate, first.key.reveal())?;
            s.await_message(
                "Ready",
                "InvalidCertificate",
                "Secret given: tls.crt does not start with the certificate",
            )?;
            eventually("a broker to say so", || {
                ensure!(
                    s.kubectl("logs main-kafka-0")?.contains("keeping the old certificates"),
                    "it has not"
                );
                Ok(())
            })?;
            rotate(&brokers, || give(&second.certificate, second.key.reveal()))
        })?;
        audit(&s.bootstrap(), TOPIC, sent)?;
        s.await_healthy()?;
        ensure!(s.lives()? == lives, "a broker restarted");
        Ok(())
    })
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn encryption_of_replication_is_turned_off_under_load_and_still_no_client_gets_in() -> Result<()> {
    scenario("unencrypted", |s| {
        s.start(json!({}))?;
        let port = |number| format!("main-kafka-0.main-brokers.{}.svc:{number}", s.name);
        eventually("TLS on both internal ports", || served(&port(9090)).and(served(&port(9091))))?;
        let load = Load::start(&s.bootstrap(), TOPIC)?;
        s.patch(json!({"security": {"encryptReplication": false}}))?;
        s.await_healthy()?;
        load.finish()?;
        eventually("TLS on the controller port", || served(&port(9090)))?;
        ensure!(served(&port(9091)).is_err(), "replication still has TLS");
        let address = port(9091).to_socket_addrs()?.next().context("no address")?;
        ensure!(Connection::open(address)?.metadata(&[]).is_err(), "a client was served");
        Ok(())
    })
}

/// Takes five minutes, since the operator twice waits for every kubelet.
#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn a_deleted_authority_is_replaced_without_a_restart() -> Result<()> {
    scenario("authority", |s| {
        s.start(json!({}))?;
        let (lives, load) = (s.lives()?, Load::start(&s.bootstrap(), TOPIC)?);
        s.kubectl("delete secret main-kafka-ca")?;
        for (reason, count) in [("TrustChanged", 1), ("CertificateIssued", 2), ("TrustChanged", 2)] {
            eventually(reason, || (s.events(reason)?.len() == count).then_some(()).context("not yet"))?;
        }
        s.await_healthy()?;
        ensure!(s.lives()? == lives, "a broker restarted");
        // Its connections are all new, and know the new authority only.
        s.kubectl("delete pod main-kafka-1")?;
        s.await_healthy()?;
        load.finish().map(drop)
    })
}

/// kcat on the second listener, set up from the cluster's status alone.
struct Client {
    line: String,
    folder: TempDir,
}

impl Client {
    fn of(s: &Scenario, settings: &str) -> Result<Client> {
        let listener = s.status()?["listeners"][1].take();
        let text =
            |field: &str| listener[field].as_str().with_context(|| format!("{listener} lacks {field}"));
        let client =
            Client { line: format!("kcat -b {}", text("bootstrapServers")?), folder: tempfile::tempdir()? };
        let trust = client.save("ca.crt", text("certificateAuthority")?)?;
        Ok(client
            .with(&format!("ssl.ca.location={trust} ssl.endpoint.identification.algorithm=https {settings}")))
    }

    fn with(mut self, settings: &str) -> Client {
        self.line.extend(settings.split(' ').map(|setting| format!(" -X {setting}")));
        self
    }

    fn save(&self, name: &str, text: &str) -> Result<String> {
        let path = self.folder.path().join(name);
        fs::write(&path, text)?;
        Ok(path.display().to_string())
    }

    fn kcat(&self, arguments: &str, input: &str) -> Result<String> {
        pipe(input, &format!("{} {arguments}", self.line))
    }

    fn await_brokers(&self, want: &BTreeSet<String>) -> Result<()> {
        eventually("each broker's outside address", || {
            let metadata: Value = serde_json::from_str(&self.kcat("-L -J", "")?)?;
            let brokers = metadata["brokers"].as_array().into_iter().flatten();
            let seen: BTreeSet<_> =
                brokers.filter_map(|broker| Some(broker["name"].as_str()?.to_owned())).collect();
            ensure!(seen == *want, "{seen:?} is not {want:?}");
            want.iter().try_for_each(|broker| served(broker).map(drop))
        })
    }

    /// Starts a new producer for every numbered record, none of which may fail. Returns their number.
    fn produce_during(&self, change: impl FnOnce() -> Result<()>) -> Result<usize> {
        let done = AtomicBool::new(false);
        let produce = || {
            let (mut sent, mut afterwards) = (0, 0);
            while afterwards < 3 {
                afterwards += usize::from(done.load(Relaxed));
                self.kcat(&format!("-P -m 30 -t {TOPIC} -p {}", sent % 3), &format!("{sent}\n"))?;
                sent += 1;
            }
            Ok(sent)
        };
        thread::scope(|scope| {
            let (producer, changed) = (scope.spawn(produce), change());
            done.store(true, Relaxed);
            changed.and(producer.join().map_err(|_| anyhow!("the producer panicked"))?)
        })
    }
}

/// Waits until, after `change`, every broker serves another certificate.
fn rotate(brokers: &BTreeSet<String>, change: impl FnOnce() -> Result<()>) -> Result<()> {
    let before = brokers.iter().map(|broker| served(broker)).collect::<Result<BTreeSet<_>>>()?;
    change()?;
    brokers.iter().try_for_each(|broker| {
        eventually("a new certificate", || {
            (!before.contains(&served(broker)?)).then_some(()).context("it is the old one")
        })
    })
}

/// In TLS 1.3 a server shows its certificate before it refuses the client's lack of one.
fn served(address: &str) -> Result<String> {
    let output =
        run(&format!("openssl s_client -connect {address}")).unwrap_or_else(|refused| refused.to_string());
    let certificate = output.split("-----").skip_while(|piece| *piece != "BEGIN CERTIFICATE").nth(1);
    Ok(certificate.with_context(|| format!("{address} showed no certificate: {output}"))?.to_owned())
}

fn add_user(s: &Scenario, name: &str, password: &str) -> Result<()> {
    eventually("the user", || {
        let address = s.bootstrap().to_socket_addrs()?.next().context("no address")?;
        Connection::open(address)?.set_password(name, ScramHash::Sha512, Some(password))
    })
}
