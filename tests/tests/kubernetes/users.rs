//! Users from their declaration to their revocation, as an application with their Secret sees them.

use std::fs;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use klamm_tls::Issued;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::install::HOME;
use crate::listeners::ALWAYS;
use crate::namespace::Namespace;
use crate::scenario::{Scenario, scenario};
use crate::shell::{eventually, expect_refusal, pipe, run};

/// A user of the cluster in `home`.
pub fn user(home: &Namespace, name: &str, mut spec: Value) -> Value {
    spec["clusterRef"] = json!({"name": "main", "namespace": home.name});
    json!({"apiVersion": "klamm.io/v1alpha1", "kind": "KafkaUser", "metadata": {"name": name}, "spec": spec})
}

fn secret(name: &str, files: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": files})
}

fn topic_rule(prefix: &str) -> Value {
    json!({"resource": "Topic", "name": prefix, "patternType": "Prefix", "operations": ["Read", "Write"]})
}

/// An application, with the files of its user's Secret as a volume would hold them.
struct Application<'a> {
    namespace: &'a Namespace,
    name: &'a str,
    folder: TempDir,
}

impl<'a> Application<'a> {
    fn declare(s: &Scenario, namespace: &'a Namespace, name: &'a str, mut spec: Value) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        spec["mountPath"] = json!(folder.path());
        namespace.apply(&user(s, name, spec))?;
        Ok(Application { namespace, name, folder })
    }

    fn await_reason(&self, reason: &str) -> Result<String> {
        self.namespace.await_reason(&format!("kafkauser/{}", self.name), "Ready", reason)
    }

    fn mount(&self) -> Result<()> {
        let secret = self.namespace.get(&format!("secret/{}", self.name))?;
        for (file, content) in secret["data"].as_object().context("the Secret is empty")? {
            fs::write(self.path(file), STANDARD.decode(content.as_str().unwrap_or_default())?)?;
        }
        Ok(())
    }

    fn path(&self, file: &str) -> String {
        format!("{}/{file}", self.folder.path().display())
    }

    fn read(&self, file: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path(file))?)
    }

    fn write(&self, arguments: &str) -> Result<String> {
        pipe(
            "hello\n",
            &format!(
                "kcat -F {} -P -X message.timeout.ms=20000 {arguments}",
                self.path("librdkafka.properties")
            ),
        )
    }

    fn await_refusal(&self, arguments: &str, words: &str) -> Result<()> {
        eventually(words, || expect_refusal(self.write(arguments), words))
    }

    /// One of Kafka's own tools, which are Java clients.
    fn tool(&self, tool: &str, arguments: &str) -> Result<String> {
        let (servers, settings) = (self.read("bootstrap.servers")?, self.path("client.properties"));
        let line = format!(
            "env KAFKA_OPTS=-XX:TieredStopAtLevel=1 tests/apache-kafka/apache-kafka {tool} \
             --bootstrap-server {servers} --command-config {settings} {arguments}"
        );
        // On a busy machine, a new JVM can take longer to log in than the broker allows.
        eventually(tool, || run(&line))
    }
}

#[test]
#[ignore = "needs Kubernetes; run tests/kubernetes"]
fn users_get_what_they_declare_and_lose_it_again() -> Result<()> {
    scenario("users", |s| {
        let authority = Issued::authority("company", ALWAYS)?;
        let hosts =
            ["main-bootstrap", "main-kafka-0.main-brokers"].map(|host| format!("{host}.{}.svc", s.name));
        let Issued { certificate, key } = authority.sign("brokers", &hosts, ALWAYS)?;
        s.apply(&secret(
            "company",
            json!({"tls.crt": certificate, "tls.key": key.reveal(), "ca.crt": authority.certificate}),
        ))?;
        s.start(json!({
            "replicas": 1,
            "config": {"super.users": "User:shop.root"},
            "listeners": [
                {"name": "scram", "port": 9092, "tls": {}, "authentication": "ScramSha512"},
                {"name": "mutual", "port": 9093, "tls": {"secretName": "company"}, "authentication": "MutualTls"},
            ],
            "tenants": [{"namespace": s.tenant.name, "prefix": "shop."}],
            "topics": [{"name": "shop.orders", "partitions": 1}, {"name": "bank", "partitions": 1}],
        }))?;
        let quotas = json!({"producerByteRate": 1048576});
        let shop = Application::declare(
            s,
            &s.tenant,
            "checkout",
            json!({"acls": [topic_rule("shop.")], "quotas": quotas}),
        )?;
        shop.await_reason("AsDeclared")?;
        ensure!(s.tenant.get("kafkauser/checkout")?["status"]["principal"] == "User:shop.checkout");
        shop.mount()?;
        eventually("the bootstrap Service", || shop.write("-t shop.orders"))?;
        shop.await_refusal("-t bank", "authorization failed")?;

        a_password_of_ones_own_serves_java_and_librdkafka(s).context("an own password")?;
        a_certificate_is_bound_by_its_acls(s, &authority).context("a certificate")?;

        s.tenant.patch_object(
            "kafkauser/checkout",
            json!({"acls": [topic_rule("shop."), topic_rule("bank")]}),
            "",
        )?;
        ensure!(shop.await_reason("NotAllowed")?.contains("acls[1]"));
        expect_refusal(shop.write("-t bank"), "authorization failed")?;
        shop.write("-t shop.orders")?;

        let root = Application::declare(s, &s.tenant, "root", json!({}))?;
        ensure!(root.await_reason("NotAllowed")?.contains("super.users"));
        expect_refusal(s.tenant.get("secret/root").map(|it| it.to_string()), "NotFound")?;

        let rival = Application::declare(s, s, "shop.checkout", json!({"acls": [topic_rule("bank")]}))?;
        ensure!(rival.await_reason("Conflict")?.ends_with("/checkout"));
        s.kubectl("delete kafkauser/shop.checkout")?;
        shop.write("-t shop.orders")?;

        s.tenant.kubectl("delete secret/checkout")?;
        shop.await_refusal("-t shop.orders", "Authentication failed")?;
        shop.mount()?;
        shop.write("-t shop.orders")?;
        let password = shop.read("password")?;
        let logs = s.operator.kubectl("logs --selector app.kubernetes.io/name=klamm-operator --tail=-1")?;
        let public = logs
            + &s.kubectl("logs main-kafka-0")?
            + &s.tenant.kubectl("get kafkausers,events --output yaml")?;
        ensure!(public.contains("shop.checkout") && !public.contains(&password), "the password has leaked");

        s.patch(json!({"tenants": null}))?;
        shop.await_refusal("-t shop.orders", "Authentication failed")?;
        s.patch(json!({"tenants": [{"namespace": s.tenant.name, "prefix": "shop."}]}))?;
        eventually("the tenant's return", || shop.write("-t shop.orders"))?;
        s.tenant.kubectl("delete kafkauser/checkout")?;
        expect_refusal(shop.write("-t shop.orders"), "Authentication failed")?;
        s.tenant.kubectl("wait --for=delete --timeout=3m secret/checkout")?;
        run(&format!("kubectl delete namespace {} {}", s.name, s.tenant.name)).map(drop)
    })
}

fn a_password_of_ones_own_serves_java_and_librdkafka(s: &Scenario) -> Result<()> {
    let rules = json!([{"resource": "Cluster", "operations": ["All"]}, topic_rule("bank")]);
    let authentication = json!({"type": "ScramSha512", "passwordSecretRef": {"name": "own", "key": "text"}});
    let admin =
        Application::declare(s, s, "admin", json!({"authentication": authentication, "acls": rules}))?;
    admin.await_reason("SecretUnavailable")?;
    s.apply(&secret("own", json!({"text": "Grüß \"Gott\" \\ =#,\n"})))?;
    admin.await_reason("AsDeclared")?;
    admin.mount()?;
    admin.write("-t bank")?;
    let described = admin.tool("configs", "--describe --user shop.checkout")?;
    ensure!(
        described.contains("producer_byte_rate=1048576") && described.contains("SCRAM-SHA-512"),
        "{described}"
    );

    admin.tool("acls", "--add --allow-principal User:shop.checkout --operation Write --topic bank")?;
    eventually("the ACL that was added by hand to go", || {
        let events = s.tenant.events("UserChanged")?;
        ensure!(events.iter().any(|event| event.ends_with("added 0 and removed 1 ACL(s)")), "{events:?}");
        Ok(())
    })
}

fn a_certificate_is_bound_by_its_acls(s: &Scenario, authority: &Issued) -> Result<()> {
    let spec = json!({"authentication": {"type": "MutualTls"}, "acls": [topic_rule("shop.")]});
    let till = Application::declare(s, &s.tenant, "till", spec)?;
    till.await_reason("AsDeclared")?;
    till.mount()?;
    let (Issued { certificate, key }, store) =
        (authority.sign(&till.read("username")?, &[], ALWAYS)?, till.path("own.pem"));
    fs::write(&store, format!("{certificate}{}", key.reveal()))?;
    let identity = format!("-X ssl.certificate.location={store} -X ssl.key.location={store}");
    till.write(&format!("{identity} -t shop.orders"))?;
    till.await_refusal(&format!("{identity} -t bank"), "authorization failed")
}

pub fn a_user_without_a_listener_says_so() -> Result<()> {
    HOME.apply(&user(&HOME, "early", json!({"acls": [topic_rule("orders")]})))?;
    let message = HOME.await_reason("kafkauser/early", "Stalled", "NoListener")?;
    ensure!(message.contains("ScramSha512"), "{message}");
    Ok(())
}
