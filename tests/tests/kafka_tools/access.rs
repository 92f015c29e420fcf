//! A first administrator sets a user up with Kafka's tools, and the Java client works as that user.

use std::fs;
use std::process::Command;

use klamm_protocol::NodeId;
use klamm_tests::access::{LOGIN, PASSWORD};
use klamm_tests::raw::topic;
use klamm_tests::{Cluster, Process, Program};

use crate::tool;

const LOGINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka_tools/Logins.java");
const OUTCOMES: [&str; 9] = [
    "PLAIN wrote",
    "PLAIN SaslAuthenticationException",
    "SCRAM-SHA-256 wrote",
    "SCRAM-SHA-256 SaslAuthenticationException",
    "SCRAM-SHA-512 wrote",
    "SCRAM-SHA-512 SaslAuthenticationException",
    "the producer was throttled and logged in again",
    "elsewhere TopicAuthorizationException",
    "the consumer read all, and sees [shop.orders]",
];

fn run_java_client(cluster: &Cluster, address: &str) -> String {
    let home = Command::new(Program::ApacheKafka.path()).arg("home").output().unwrap().stdout;
    let libraries = format!("{}/libs/*", String::from_utf8_lossy(&home).trim());
    let mut java = Command::new("java");
    java.args([
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-cp",
        &libraries,
        LOGINS,
        address,
        "shop",
        "sesame",
    ]);
    let mut client = Process::start(&mut java, &cluster.scratch().join("logins"));
    assert!(client.wait().success());
    client.output()
}

#[test]
#[ignore = "needs Java"]
fn kafkas_tools_manage_a_user_who_then_logs_in_by_each_mechanism() {
    let cluster = Cluster::of(1)
        .logins([])
        .authorizer()
        .set("super.users", "User:ANONYMOUS;User:admin")
        .set("sasl.scram.initial.credentials", format!("SCRAM-SHA-512=[name=admin,password={PASSWORD}]"))
        .set("connections.max.reauth.ms", 2000)
        .set("quota.window.num", 2)
        .start();
    for name in ["shop.orders", "bank.accounts"] {
        cluster.create_one(topic(name, 1, 1));
    }
    let login = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config=\
         org.apache.kafka.common.security.scram.ScramLoginModule required username=admin password=\"{PASSWORD}\";"
    );
    fs::write(cluster.scratch().join("admin.properties"), login).unwrap();
    let address = cluster.node(NodeId(0)).address_of(LOGIN).to_string();
    let run = |line: &str| {
        let line = format!("{line} --bootstrap-server {address} --command-config admin.properties");
        tool::finish(tool::start(&cluster, &line, ""))
    };

    run(
        "configs --user shop --alter --add-config SCRAM-SHA-256=[password=sesame],SCRAM-SHA-512=[password=sesame]",
    );
    run("configs --user shop --alter --add-config producer_byte_rate=20000,consumer_byte_rate=50000");
    let described = run("configs --describe --entity-type users");
    for words in [
        "'admin' are SCRAM-SHA-512=iterations=4096",
        "SCRAM-SHA-256=iterations=4096",
        "producer_byte_rate=20000.0",
    ] {
        assert!(described.contains(words), "{described}");
    }
    let rights = "--allow-principal User:shop --producer --consumer --topic shop. --group shop. --resource-pattern-type prefixed";
    run(&format!("acls --add {rights}"));
    let listed = run("acls --list --topic shop.orders --resource-pattern-type match");
    assert!(
        listed.contains("(principal=User:shop, host=*, operation=WRITE, permissionType=ALLOW)"),
        "{listed}"
    );

    let output = run_java_client(&cluster, &address);
    assert_eq!(output.lines().filter(|line| OUTCOMES.contains(line)).collect::<Vec<_>>(), OUTCOMES);

    run(&format!("acls --remove --force {rights}"));
    let mut shop = cluster.knock();
    shop.log_in("shop", "sesame").unwrap();
    assert!(shop.describe("shop.orders").is_err());
    run("configs --user shop --alter --delete-config SCRAM-SHA-256,SCRAM-SHA-512");
    assert!(cluster.knock().log_in("shop", "sesame").is_err());
}
