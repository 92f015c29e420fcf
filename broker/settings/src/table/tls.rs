//! TLS. Each of these may also be set for one listener.

use super::{entries, setting};
use crate::setting::Kind::{self, Boolean, List, ListOf, OneOf, Secret, Text};
use crate::setting::Setting;

const fn tls(name: &'static str, kind: Kind, about: &'static str) -> Setting {
    setting(name, kind, about).per_listener()
}

const fn idle(name: &'static str, kind: Kind) -> Setting {
    tls(name, kind, "Has no effect in Klamm.").idle()
}

entries! { Setting:
    KEYSTORE_TYPE = tls("ssl.keystore.type", Text, "Only `PEM` is supported. Kafka's default is `JKS`.").or("PEM");
    KEYSTORE_LOCATION = tls("ssl.keystore.location", Text,
        "A PEM file with this node's certificate, then any intermediates, and its private key.");
    KEY_LOCATION = tls("ssl.key.location", Text,
        "Klamm's own. A PEM file with the private key, where that is apart from the certificate.");
    KEYSTORE_CHAIN = tls("ssl.keystore.certificate.chain", Secret, "The certificates as PEM text, instead of a file.");
    KEYSTORE_KEY = tls("ssl.keystore.key", Secret, "The private key as PEM text, instead of a file.");
    TRUSTSTORE_TYPE = tls("ssl.truststore.type", Text, "Only `PEM` is supported. Kafka's default is `JKS`.").or("PEM");
    TRUSTSTORE_LOCATION = tls("ssl.truststore.location", Text,
        "A PEM file with the authorities whose signature a client's or another node's certificate needs.");
    TRUSTSTORE_CERTIFICATES = tls("ssl.truststore.certificates", Secret, "Those authorities as PEM text, instead of a file.");
    CLIENT_AUTH = tls("ssl.client.auth", OneOf(&["required", "requested", "none"]),
        "Whether clients must show a certificate. A `SASL_SSL` listener heeds only its own value, and the controller listener always requires one.")
        .or("none");
    PRINCIPAL_RULES = tls("ssl.principal.mapping.rules", Text,
        "How a certificate's subject becomes a user's name: a list of `RULE:pattern/replacement/`, with an optional `L` or `U`, and `DEFAULT`.")
        .or("DEFAULT");
    ENDPOINT_IDENTIFICATION = tls("ssl.endpoint.identification.algorithm", OneOf(&["https", "HTTPS", ""]),
        "With `https`, another node's certificate must name the host that was called. If empty, it must be a node's certificate.")
        .or("https");
    ENABLED_PROTOCOLS = tls("ssl.enabled.protocols", ListOf(&["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"]),
        "The TLS versions to accept. Those before 1.2 are never accepted.").or("TLSv1.2,TLSv1.3");
    CIPHER_SUITES = tls("ssl.cipher.suites", List,
        "Narrows the cipher suites, which are AES-GCM and ChaCha20-Poly1305 with forward secrecy.").or("");

    KEY_PASSWORD = idle("ssl.key.password", Secret);
    KEYSTORE_PASSWORD = idle("ssl.keystore.password", Secret);
    TRUSTSTORE_PASSWORD = idle("ssl.truststore.password", Secret);
    PROTOCOL = idle("ssl.protocol", Text).or("TLSv1.3");
    PROVIDER = idle("ssl.provider", Text);
    KEY_MANAGER = idle("ssl.keymanager.algorithm", Text).or("SunX509");
    TRUST_MANAGER = idle("ssl.trustmanager.algorithm", Text).or("PKIX");
    SECURE_RANDOM = idle("ssl.secure.random.implementation", Text);
    ALLOW_DN_CHANGES = idle("ssl.allow.dn.changes", Boolean).or("false");
    ALLOW_SAN_CHANGES = idle("ssl.allow.san.changes", Boolean).or("false");
}
