//! Logins, the APIs for users, ACLs and quotas, and what each right allows.

use anyhow::ensure;
use klamm_protocol::messages::alter_user_scram_credentials::AlterUserScramCredentialsRequest;
use klamm_protocol::messages::create_acls::{CreateAclsRequest, Creation};
use klamm_protocol::messages::describe_acls::DescribeAclsRequest;
use klamm_protocol::messages::describe_client_quotas::{Component, DescribeClientQuotasRequest};
use klamm_protocol::messages::describe_user_scram_credentials::{
    DescribeUserScramCredentialsRequest, UserRequest,
};
use klamm_protocol::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_protocol::{ApiKey, Request};
use klamm_security::ScramHash::{Sha256, Sha512};
use klamm_tests::access::{PASSWORD, Scene, users};
use klamm_tests::raw::{acl, delete_acls_of, describe_acls_of, plain_message, set_password, set_quota};

use crate::session::Session;

fn handshake(mechanism: &str) -> SaslHandshakeRequest {
    SaslHandshakeRequest { mechanism: mechanism.to_owned() }
}

pub fn unguarded(s: &mut Session) {
    s.ask_every_version("without SASL", &handshake("PLAIN"));
    s.ask_every_version("without SASL", &plain_message("a", "b"));
    s.ask_every_version("no authorizer", &describe_acls_of(None));
    s.ask_every_version(
        "no authorizer",
        &CreateAclsRequest { creations: vec![acl("a", "allow Read Topic a")] },
    );
    s.ask_every_version("no authorizer", &delete_acls_of("a"));
    credentials(s);
    quotas(s);
}

/// Needs a cluster `with_all_users`.
pub fn guarded(s: &mut Session) {
    rights(s);
    logins(s);
    acls(s);
}

fn rights(s: &mut Session) {
    let scene = Scene::set_up(s.cluster);
    scene.topics().for_each(|it| s.alias(it.topic_id, &it.topic));
    let mut clients: Vec<_> =
        users().into_iter().map(|user| (s.cluster.connect_as(&user.name), user)).collect();
    for probe in scene.probes().iter().filter(|probe| probe.key != ApiKey::API_VERSIONS) {
        for (connection, user) in &mut clients {
            for version in probe.versions.clone().filter(|it| !user.is_simple || it == probe.versions.end()) {
                let step = format!("{} v{version} {} as {}", probe.api, probe.case, user.name);
                let answer = (probe.ask)(connection, version, &user.name);
                let answer = answer.unwrap_or_else(|error| {
                    let is_close = |it: &std::io::Error| it.kind() == std::io::ErrorKind::UnexpectedEof;
                    assert!(error.root_cause().downcast_ref().is_some_and(is_close), "{step}: {error:#}");
                    *connection = s.cluster.connect_as(&user.name);
                    Box::new([["no answer"]])
                });
                // The rest of an allowed answer is compared elsewhere.
                let is_whole = user.name == "nobody";
                s.note_only(step, &answer, |path, value| {
                    is_whole
                        || value == "present"
                        || ["error_code", "operations", "cursor/topic_name"]
                            .iter()
                            .any(|end| path.ends_with(end))
                });
            }
        }
    }
}

fn logins(s: &mut Session) {
    for (case, mechanism, user, password) in [
        ("good", "PLAIN", "nobody", PASSWORD),
        ("wrong password", "PLAIN", "nobody", "wrong"),
        ("unknown user", "PLAIN", "ghost", PASSWORD),
        ("not SCRAM", "SCRAM-SHA-256", "nobody", PASSWORD),
        ("unknown mechanism", "GSSAPI", "nobody", PASSWORD),
    ] {
        for version in 0..=2 {
            let mut connection = s.cluster.knock();
            let mut offer = connection.call(1, &handshake(mechanism)).unwrap();
            offer.mechanisms.sort();
            let answer = connection.call(version, &plain_message(user, password)).ok();
            let is_served = connection.metadata(&[]).is_ok();
            s.note(format!("SaslAuthenticate v{version} {case}"), &(offer, answer, is_served));
        }
    }
    s.note("Metadata v13 before login".to_owned(), &[s.cluster.knock().metadata(&[]).is_ok()]);
}

/// Kafka's brokers learn of a change after they have answered for it.
fn wait_until<R: Request>(s: &Session, request: &R, holds: impl Fn(R::Response) -> bool) {
    s.cluster.eventually("the change shows", || {
        ensure!(holds(s.cluster.connect().call(*R::VERSIONS.end(), request)?), "not yet");
        Ok(())
    });
}

fn acls(s: &mut Session) {
    let good =
        ["allow Read Topic books", "deny Write Topic bo.. ::1", "allow Read Group *", "allow Alter Topic *"];
    s.ask_every_version("good", &CreateAclsRequest { creations: good.map(|text| acl("eve", text)).into() });
    let sound = || acl("other", "allow Read Topic x");
    for (case, creation) in [
        ("no name", Creation { resource_name: String::new(), ..sound() }),
        ("other cluster", acl("other", "allow Alter Cluster mine")),
        ("bare principal", Creation { principal: "other".to_owned(), ..sound() }),
        ("any operation", Creation { operation: 1, ..sound() }),
        ("any type", Creation { resource_type: 1, ..sound() }),
        ("matching", Creation { resource_pattern_type: 2, ..sound() }),
        ("bad network", acl("other", "allow Read Topic x 10.0.0.0/33")),
        ("host name", acl("other", "allow Read Topic x localhost")),
    ] {
        s.ask(case, 3, &CreateAclsRequest { creations: vec![creation] });
    }
    let all = || describe_acls_of(Some("eve"));
    wait_until(s, &all(), |it| it.resources.len() == 4);
    let named = |name: &str, pattern_type_filter| DescribeAclsRequest {
        resource_name_filter: Some(name.to_owned()),
        resource_type_filter: 2,
        pattern_type_filter,
        ..all()
    };
    for (case, request) in [
        ("any", named("bo", 1)),
        ("matching", named("books", 2)),
        ("literal", named("bo", 3)),
        ("wildcard", named("*", 3)),
        ("denials", DescribeAclsRequest { permission_type: 2, ..all() }),
        ("host", DescribeAclsRequest { host_filter: Some("::1".to_owned()), ..all() }),
        ("groups", DescribeAclsRequest { resource_type_filter: 3, operation: 3, ..all() }),
    ] {
        s.ask_every_version(case, &request);
    }
    for (version, resource_type) in [(1, 3), (2, 2), (3, 1)] {
        let mut request = delete_acls_of("eve");
        request.filters[0].resource_type_filter = resource_type;
        s.ask("by type", version, &request);
    }
}

fn credentials(s: &mut Session) {
    let changed = |change: fn(&mut AlterUserScramCredentialsRequest)| {
        let mut request = set_password("other", Sha256, Some("x"));
        change(&mut request);
        request
    };
    for (case, request) in [
        ("first", set_password("eve", Sha256, Some("x"))),
        ("second", set_password("eve", Sha512, Some("x"))),
        ("deletion", set_password("eve", Sha256, None)),
        ("deletion again", set_password("eve", Sha256, None)),
        ("no name", set_password("", Sha256, Some("x"))),
        ("few iterations", changed(|it| it.upsertions[0].iterations = 4095)),
        ("many iterations", changed(|it| it.upsertions[0].iterations = 16385)),
        ("unknown mechanism", changed(|it| it.upsertions[0].mechanism = 9)),
        ("twice", changed(|it| it.upsertions.extend(it.upsertions.clone()))),
    ] {
        s.ask(case, 0, &request);
    }
    let describe = |names: &[&str]| DescribeUserScramCredentialsRequest {
        users: Some(names.iter().map(|name| UserRequest { name: name.to_string() }).collect()),
    };
    wait_until(s, &describe(&["eve"]), |it| {
        it.results[0].credential_infos.iter().map(|it| it.mechanism).eq([2])
    });
    for (case, names) in
        [("all", &[][..]), ("one", &["eve"]), ("unknown", &["ghost"]), ("twice", &["eve", "eve"])]
    {
        s.ask(case, 0, &describe(names));
    }
    s.ask(
        "both mechanisms",
        0,
        &changed(|it| it.upsertions.extend(set_password("other", Sha512, Some("x")).upsertions)),
    );
}

fn quotas(s: &mut Session) {
    let entities =
        ["user=eve", "user", "client-id=app", "client-id", "client-id=app user=eve", "client-id user=eve"];
    let mut alter = |entity: &str, key: &str, value: f64| {
        for version in 0..=1 {
            let request = set_quota(entity, key, Some(value));
            s.ask_then(&format!("{key}={value} for {entity:?}"), version, &request, |_, answer| {
                answer.entries[0].entity.sort_by(|a, b| a.entity_type.cmp(&b.entity_type));
            });
        }
    };
    entities.into_iter().for_each(|entity| alter(entity, "producer_byte_rate", 1e9));
    alter("user=eve", "consumer_byte_rate", 2e9);
    [0.0, -1.0, 1.5].into_iter().for_each(|value| alter("user=eve", "producer_byte_rate", value));
    ["", "group=a", "user="].into_iter().for_each(|entity| alter(entity, "producer_byte_rate", 1e9));
    alter("user=eve", "speed", 1.0);

    let describe = |parts: &[(&str, i8, Option<&str>)], strict| {
        let component = |&(kind, match_type, name): &(&str, i8, Option<&str>)| Component {
            entity_type: kind.to_owned(),
            match_type,
            r#match: name.map(str::to_owned),
        };
        DescribeClientQuotasRequest { components: parts.iter().map(component).collect(), strict }
    };
    wait_until(s, &describe(&[], false), |it| {
        it.entries.iter().flatten().any(|entry| entry.values.len() == 2)
    });
    let filters: [&[_]; 10] = [
        &[],
        &[("user", 0, Some("eve"))],
        &[("user", 1, None)],
        &[("user", 2, None)],
        &[("user", 2, None), ("client-id", 1, None)],
        &[("ip", 2, None)],
        &[("ip", 2, None), ("user", 2, None)],
        &[("user", 2, None), ("user", 1, None)],
        &[("user", 0, None)],
        &[("group", 2, None)],
    ];
    for (parts, (version, strict)) in
        filters.iter().flat_map(|it| [(0, false), (1, true)].map(|how| (it, how)))
    {
        s.ask_then(&format!("{parts:?}"), version, &describe(parts, strict), |_, answer| {
            for entry in answer.entries.iter_mut().flatten() {
                entry.entity.sort_by(|a, b| a.entity_type.cmp(&b.entity_type));
            }
            answer
                .entries
                .iter_mut()
                .for_each(|entries| entries.sort_by_key(|it| format!("{:?}", it.entity)));
        });
    }
    for (entity, key) in [("user=eve", "request_percentage"), ("ip=192.0.2.1", "connection_creation_rate")] {
        s.ask(key, 1, &set_quota(entity, key, Some(1000.0)));
    }
    s.ask("two users", 1, &set_quota("user=a user=b", "producer_byte_rate", Some(1e9)));
}
