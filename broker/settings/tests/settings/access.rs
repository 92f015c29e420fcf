use std::time::Duration;

use klamm_security::{Mechanism, Password, ScramHash};
use klamm_settings::{AccessSettings, InitialCredential, Layers, NodeSettings, SettingsError};

use crate::sources;

const FILE: &str = "
process.roles=broker,controller
node.id=1
listeners=INSIDE://127.0.0.1:9091,OUTSIDE://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093
listener.security.protocol.map=INSIDE:SASL_PLAINTEXT,OUTSIDE:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=INSIDE
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:9093
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
";
const PLAIN: &str =
    "listener.name.outside.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule";

fn load(more: &str) -> Result<NodeSettings, SettingsError> {
    NodeSettings::load(&sources(format!("{FILE}{more}"))).map(|loaded| loaded.settings)
}

fn access(more: &str) -> AccessSettings {
    load(more).unwrap().access
}

#[test]
fn plain_users_are_read_as_people_write_them() {
    for options in [
        " required username=\"admin\" password=\"x\" user_admin=\"hunter2\" user_b=\"a \\\\\"; =\";",
        " required \\\r\n  user_admin = hunter2 \\ \r\n  user_b='a \"; =' ; ",
    ] {
        let access = access(&format!("{PLAIN}{options}"));
        let want = [("admin".to_owned(), Password::from("hunter2")), ("b".to_owned(), "a \"; =".into())];
        assert_eq!(access.sasl["OUTSIDE"].plain_users, want.into(), "{options}");
        assert!(access.sasl["INSIDE"].plain_users.is_empty());
    }
}

#[test]
fn a_listener_may_have_its_own_mechanisms_and_lifetime() {
    let access = access(
        "listener.name.inside.sasl.enabled.mechanisms=
         listener.name.outside.scram-sha-512.connections.max.reauth.ms=5000",
    );
    let (inside, outside) = (&access.sasl["INSIDE"], &access.sasl["OUTSIDE"]);
    assert_eq!((inside.mechanisms.len(), inside.lifetime), (0, None));
    assert_eq!(outside.mechanisms, [Mechanism::Plain, Mechanism::Scram(ScramHash::Sha512)]);
    assert_eq!(outside.lifetime, Some(Duration::from_secs(5)));
}

#[test]
fn the_authorizer_and_the_first_users() {
    assert!(!access("authorizer.class.name=").enforces_acls);
    let access = access(
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
         super.users=User:admin; User:CN=a,OU=b;
         sasl.scram.initial.credentials=SCRAM-SHA-256=[name=a,password=x=]y], SCRAM-SHA-512=[name=\"b\", password=\"1,2\"]",
    );
    assert!(access.enforces_acls && !access.open_without_acls);
    assert!(access.super_users.iter().eq(["User:CN=a,OU=b", "User:admin"]));
    let first = |user: &str, hash, password: &str| InitialCredential {
        user: user.into(),
        hash,
        password: password.into(),
    };
    assert_eq!(
        access.initial_credentials,
        [first("a", ScramHash::Sha256, "x=]y"), first("b", ScramHash::Sha512, "1,2")]
    );
}

#[test]
fn a_mistake_names_its_setting_and_shows_no_password() {
    for (line, key) in [
        ("sasl.enabled.mechanisms=", "sasl.enabled.mechanisms"),
        ("sasl.enabled.mechanisms=PLAIN,GSSAPI", "sasl.enabled.mechanisms"),
        ("listener.name.outside.sasl.enabled.mechanisms=", "sasl.enabled.mechanisms"),
        ("listener.name.outside.plain.sasl.server.callback.handler.class=Ldap", "callback.handler.class"),
        ("sasl.jaas.config=com.example.Ldap required password=\"hunter2\";", "sasl.jaas.config"),
        (&format!("{PLAIN} required\n user_a=\"hunter2\";"), "sasl.jaas.config"),
        (&format!("{PLAIN} required user_a=\"hunter2;"), "sasl.jaas.config"),
        (&format!("{PLAIN} required hunter2;"), "sasl.jaas.config"),
        (&format!("{PLAIN} user_a=\"hunter2\";"), "sasl.jaas.config"),
        ("sasl.scram.initial.credentials=admin:hunter2", "sasl.scram.initial.credentials"),
        ("sasl.scram.initial.credentials=SCRAM-SHA-256=[name=a,password=hunter2,iterations=5]", "initial"),
        ("super.users=admin", "super.users"),
        ("super.users=User:a, User:b", "super.users"),
        ("authorizer.class.name=kafka.security.authorizer.AclAuthorizer", "StandardAuthorizer"),
    ] {
        let error = load(line).unwrap_err();
        assert!(
            error.to_string().contains(key) && !format!("{error} {error:?}").contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn no_password_is_printed_or_described() {
    let first = "sasl.scram.initial.credentials=SCRAM-SHA-256=[name=a,password=hunter2]";
    let everywhere = PLAIN.trim_start_matches("listener.name.outside.plain.");
    let settings = load(&format!("{first}\n{everywhere} required user_a=\"hunter2\";")).unwrap();
    assert_eq!(settings.access.sasl["INSIDE"].plain_users.len(), 1);
    assert!(!format!("{settings:?}{:?}", Layers::of(&settings.fixed).describe_broker()).contains("hunter2"));
}
