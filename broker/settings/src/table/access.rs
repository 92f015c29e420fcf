//! Logins, ACLs and quotas.

use super::{ANY_INT, ANY_LONG, entries, int, setting};
use crate::setting::Kind::{Boolean, ListOf, Secret, Text};
use crate::setting::Setting;

entries! { Setting:
    MECHANISMS = setting("sasl.enabled.mechanisms", ListOf(&["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]),
        "How clients of a SASL listener may log in. Kafka's default is `GSSAPI`, which Klamm lacks.").or("").per_listener();
    JAAS = setting("sasl.jaas.config", Secret,
        "Users of PLAIN besides those with SCRAM credentials, as the `user_NAME=\"PASSWORD\"` options of a `PlainLoginModule`.")
        .per_listener();
    INITIAL_CREDENTIALS = setting("sasl.scram.initial.credentials", Secret,
        "Klamm's own. A list of `SCRAM-SHA-512=[name=NAME,password=PASSWORD]`, which a controller stores if the cluster has never had a user.");
    MAX_REAUTH = setting("connections.max.reauth.ms", ANY_LONG,
        "If positive, a SASL connection that has not logged in again for this long is closed at its next request.")
        .or("0").per_listener();
    FAILED_LOGIN_DELAY = setting("connection.failed.authentication.delay.ms", int(0),
        "How long the answer to a failed SASL login is held back.").or("100");

    AUTHORIZER = setting("authorizer.class.name", Text,
        "`org.apache.kafka.metadata.authorizer.StandardAuthorizer` turns ACLs on.").or("");
    SUPER_USERS = setting("super.users", Text,
        "Principals that ACLs do not bind, as in `User:admin;User:CN=ops`. Brokers need not be listed.");
    OPEN_WITHOUT_ACLS = setting("allow.everyone.if.no.acl.found", Boolean,
        "Whether a resource that no ACL covers is open to everyone.").or("false");

    QUOTA_WINDOWS = setting("quota.window.num", int(1),
        "A rested client may run ahead of its quota by one window less than this, and by at least one.").or("11");
    QUOTA_WINDOW = setting("quota.window.size.seconds", int(1),
        "The length of those windows. Under a quota, one fetch gets at most a window's worth.").or("1");

    INTER_BROKER_MECHANISM = setting("sasl.mechanism.inter.broker.protocol", Text, "Has no effect in Klamm.").idle();
    CONTROLLER_MECHANISM = setting("sasl.mechanism.controller.protocol", Text, "Has no effect in Klamm.").idle();
    MAX_RECEIVE_SIZE = setting("sasl.server.max.receive.size", ANY_INT, "Has no effect in Klamm.").or("524288").idle();
}
