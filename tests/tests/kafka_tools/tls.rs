//! The Java client over TLS, with certificates as `keytool` makes them.

use std::fs;
use std::process::Command;

use klamm_protocol::NodeId;
use klamm_tests::Cluster;
use klamm_tests::raw::topic;

use crate::tool;

/// A self-signed RSA certificate in a JKS file, converted as the broker's refusal says.
const STORES: &str = r#"
keytool -J-XX:TieredStopAtLevel=1 -genkeypair -keyalg RSA -alias own -keystore store.jks -storetype JKS \
  -storepass secret -keypass secret -ext san=ip:127.0.0.1 -dname 'EMAILADDRESS=a@b, CN=shop, O="Example, Inc.", C=DE'
keytool -J-XX:TieredStopAtLevel=1 -importkeystore -srckeystore store.jks -destkeystore store.p12 -deststoretype PKCS12 \
  -srcstorepass secret -deststorepass secret
openssl pkcs12 -in store.p12 -nodes -out store.pem -passin pass:secret
"#;

/// As Kafka names that certificate, with the backslash doubled for a properties file.
const PRINCIPAL: &str = r"User:1.2.840.113549.1.9.1=#1603614062,CN=shop,O=Example\\, Inc.,C=DE";

#[test]
#[ignore = "needs Java"]
fn a_java_client_is_known_by_its_certificate_in_both_tls_versions() {
    let folder = tempfile::tempdir().unwrap();
    let made = Command::new("sh").args(["-ec", STORES]).current_dir(&folder).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    let path = |name: &str| folder.path().join(name).display().to_string();
    let cluster = Cluster::of(1)
        .listener("SECURE", "SSL")
        .set("ssl.keystore.type", "PEM")
        .set("ssl.keystore.location", path("store.pem"))
        .set("ssl.truststore.type", "PEM")
        .set("ssl.truststore.location", path("store.pem"))
        .set("ssl.client.auth", "required")
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("super.users", format!("User:ANONYMOUS;{PRINCIPAL}"))
        .start();
    cluster.create_one(topic("orders", 1, 1));

    let run = |version: &str, line: &str, input: &str| {
        let (store, file) = (path("store.jks"), path("client.properties"));
        let settings = format!(
            "security.protocol=SSL\nssl.enabled.protocols={version}\nssl.truststore.location={store}\n\
             ssl.keystore.location={store}\nssl.keystore.password=secret\n"
        );
        fs::write(&file, settings).unwrap();
        let address = cluster.node(NodeId(0)).address_of("SECURE");
        let line = format!("{line} --topic orders --command-config {file} --bootstrap-server {address}");
        tool::finish(tool::start(&cluster, &line, input))
    };
    run("TLSv1.3", "console-producer", "sealed\n");
    let read = run("TLSv1.2", "console-consumer --partition 0 --offset 0 --max-messages 1", "");
    assert!(read.contains("sealed"), "{read}");
}
