use klamm_settings::{ClientAuth, Layers, Pem, Protocol, validate_broker};

use crate::{load, pairs};

const FOUR_KINDS: &str = "
listeners=PLAINTEXT://:1,SSL://:2,SASL_PLAINTEXT://:3,Out.side://:4,CONTROLLER://:5
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,OUT.SIDE:SASL_SSL,CONTROLLER:SSL
sasl.enabled.mechanisms=SCRAM-SHA-512
ssl.keystore.location=/all.pem
ssl.truststore.location=/ca.pem
";

fn file(path: &str) -> Pem {
    Pem::File(path.into())
}

#[test]
fn a_listeners_own_settings_beat_those_for_all() {
    let more = "ssl.key.location=/all.key\nssl.client.auth=requested\n\
                listener.name.out.side.ssl.keystore.location=/out.pem\nlistener.name.ssl.max.connections=7";
    let listeners = load(&format!("{FOUR_KINDS}{more}")).unwrap().settings.listeners;
    let protocols: Vec<_> = listeners.broker.iter().map(|listener| listener.protocol).collect();
    assert_eq!(protocols, [Protocol::Plaintext, Protocol::Ssl, Protocol::SaslPlaintext, Protocol::SaslSsl]);
    assert_eq!(listeners.broker[1].max_connections, 7);
    let seen: Vec<_> = listeners
        .tls
        .iter()
        .map(|(name, tls)| (&**name, tls.chain.clone(), tls.key.clone(), tls.client_auth))
        .collect();
    let want = [
        ("CONTROLLER", file("/all.pem"), file("/all.key"), ClientAuth::Required),
        ("OUT.SIDE", file("/out.pem"), file("/out.pem"), ClientAuth::None),
        ("SSL", file("/all.pem"), file("/all.key"), ClientAuth::Requested),
    ];
    assert_eq!(seen, want);
    assert!(listeners.is_guarded() && !load("").unwrap().settings.listeners.is_guarded());
}

#[test]
fn the_inter_broker_protocol_picks_the_listener_of_its_name() {
    let listeners =
        load(&format!("{FOUR_KINDS}security.inter.broker.protocol=SSL")).unwrap().settings.listeners;
    assert_eq!(listeners.inter_broker, "SSL");
    assert!(listeners.tls["SSL"].calls_nodes);
}

#[test]
fn a_mistake_is_named_with_its_listener_and_its_cure() {
    for (lines, words) in [
        ("ssl.keystore.type=JKS", &["ssl.keystore.type", "keytool -importkeystore", "openssl pkcs12"][..]),
        (
            "listener.name.controller.ssl.truststore.type=PKCS12",
            &["CONTROLLER", "ssl.truststore.type", "openssl pkcs12"],
        ),
        ("ssl.keystore.location=", &["needs a certificate", "ssl.keystore.location"]),
        ("ssl.truststore.location=", &["CONTROLLER", "ssl.truststore.location"]),
        (
            "ssl.keystore.certificate.chain=x",
            &["both ssl.keystore.location and ssl.keystore.certificate.chain"],
        ),
        ("ssl.enabled.protocols=TLSv1.1", &["TLSv1.2 or TLSv1.3"]),
        ("listener.name.ssl.ssl.client.auth=yes", &["SSL", "ssl.client.auth", "required"]),
        ("listener.name.sls.ssl.client.auth=required", &["SLS", "ssl.client.auth", "no listener"]),
        ("ssl.client.aut=required", &["ssl.client.aut"]),
        ("ssl.engine.factory.class=my.Factory", &["ssl.engine.factory.class"]),
        (
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_SSL\nlisteners=PLAINTEXT://:1,CONTROLLER://:2",
            &["CONTROLLER", "make it SSL"],
        ),
        (
            "security.inter.broker.protocol=SSL\ninter.broker.listener.name=PLAINTEXT",
            &["security.inter.broker.protocol"],
        ),
    ] {
        let message = load(&format!("{FOUR_KINDS}{lines}")).expect_err(lines).to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{lines}: {message}");
    }
}

#[test]
fn keys_and_passwords_are_neither_printed_nor_described() {
    let secrets = "ssl.keystore.location=\nssl.keystore.certificate.chain=hunter2\nssl.keystore.key=hunter2\n\
                   listener.name.ssl.ssl.keystore.key=hunter2\nssl.key.password=hunter2";
    let loaded = load(&format!("{FOUR_KINDS}{secrets}")).unwrap();
    let described = Layers::of(&loaded.settings.fixed).describe_broker();
    assert!(!format!("{loaded:?}{described:?}").contains("hunter2"));
    assert!(
        matches!(&loaded.settings.listeners.tls["SSL"].key, Pem::Text { text, .. } if text.reveal() == "hunter2")
    );
}

#[test]
fn an_address_has_its_own_limit_or_the_general_one() {
    let overrides = "max.connections.per.ip.overrides";
    let fixed =
        load(&format!("max.connections.per.ip=5\n{overrides}=10.0.0.1:50, [::1]:0")).unwrap().settings.fixed;
    let cluster = pairs(&[("max.connections.per.ip", "6")]);
    let layers = Layers { cluster: &cluster, ..Layers::of(&fixed) };
    for (address, limit) in [("10.0.0.1", 50), ("::1", 0), ("10.0.0.2", 6)] {
        assert_eq!(layers.max_connections_from(address.parse().unwrap()), limit, "{address}");
    }
    let refusal = validate_broker(&pairs(&[(overrides, "my-host:5")])).unwrap_err();
    assert!(refusal.to_string().contains("IP_ADDRESS:COUNT"), "{refusal}");
}
