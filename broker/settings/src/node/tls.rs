//! One listener's TLS settings, with its own values over those for all listeners.

use std::path::PathBuf;

use crate::setting::Setting;
use crate::table::tls as key;
use crate::{Secret, SettingsError, StaticSettings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsSettings {
    pub chain: Pem,
    pub key: Pem,
    /// Present wherever another's certificate is checked.
    pub trust: Option<Pem>,
    pub client_auth: ClientAuth,
    /// Whether this node calls others with these settings.
    pub calls_nodes: bool,
    pub checks_host_names: bool,
    pub principal_rules: String,
    pub allows_tls_1_2: bool,
    pub allows_tls_1_3: bool,
    /// As Java names them. Empty means all.
    pub cipher_suites: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pem {
    File(PathBuf),
    Text { setting: &'static str, text: Secret },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    Requested,
    Required,
}

/// What a listener is for, which decides how much it needs.
#[derive(Clone, Copy)]
pub(crate) struct Purpose {
    pub uses_sasl: bool,
    pub is_inter_broker: bool,
    pub is_controller: bool,
}

/// Says how to turn Java's stores into what Klamm reads.
pub const CONVERT_TO_PEM: &str = "Klamm reads only PEM. Turn JKS into PKCS12 with `keytool -importkeystore \
    -srckeystore FILE -destkeystore store.p12 -deststoretype PKCS12`, and PKCS12 into PEM with `openssl pkcs12 \
    -in store.p12 -nodes -out store.pem`";

impl TlsSettings {
    pub(crate) fn read(
        fixed: &StaticSettings,
        listener: &str,
        purpose: Purpose,
    ) -> Result<TlsSettings, SettingsError> {
        let text = |setting: &Setting| fixed.read_for(listener, setting).text().unwrap_or_default();
        let refuse = |problem: String| SettingsError::Listener { name: listener.to_owned(), problem };
        let pem =
            |files: &[&Setting], inline: &Setting| source(fixed, listener, files, inline).map_err(refuse);

        let client_auth = match text(&key::CLIENT_AUTH).as_str() {
            _ if purpose.is_controller => ClientAuth::Required,
            _ if purpose.uses_sasl && fixed.given_for(listener, &key::CLIENT_AUTH).is_none() => {
                ClientAuth::None
            }
            "required" => ClientAuth::Required,
            "requested" => ClientAuth::Requested,
            _ => ClientAuth::None,
        };
        let calls_nodes = purpose.is_controller || purpose.is_inter_broker;
        let needs_trust = calls_nodes || client_auth != ClientAuth::None;
        for store_type in
            [&key::KEYSTORE_TYPE].into_iter().chain(needs_trust.then_some(&key::TRUSTSTORE_TYPE))
        {
            let named = text(store_type);
            if !named.eq_ignore_ascii_case("PEM") {
                return Err(refuse(format!("{} is {named:?}, but {CONVERT_TO_PEM}", store_type.name)));
            }
        }

        let lacks = |what: &str| refuse(format!("it uses TLS, and needs {what}"));
        let chain = pem(&[&key::KEYSTORE_LOCATION], &key::KEYSTORE_CHAIN)?
            .ok_or_else(|| lacks("a certificate: set ssl.keystore.location to a PEM file"))?;
        let private_key = match pem(&[&key::KEY_LOCATION, &key::KEYSTORE_LOCATION], &key::KEYSTORE_KEY)? {
            Some(private_key) => private_key,
            None => return Err(lacks("the certificate's key: set ssl.keystore.key or ssl.key.location")),
        };
        let trust = pem(&[&key::TRUSTSTORE_LOCATION], &key::TRUSTSTORE_CERTIFICATES)?.filter(|_| needs_trust);
        if needs_trust && trust.is_none() {
            let whose = if calls_nodes { "other nodes'" } else { "clients'" };
            return Err(lacks(&format!(
                "to check {whose} certificates: set ssl.truststore.location to a PEM file"
            )));
        }
        let versions = fixed.read_for(listener, &key::ENABLED_PROTOCOLS).list();
        let allows = |version: &str| versions.is_empty() || versions.iter().any(|other| other == version);
        if !allows("TLSv1.2") && !allows("TLSv1.3") {
            return Err(lacks("TLSv1.2 or TLSv1.3 in ssl.enabled.protocols"));
        }
        Ok(TlsSettings {
            chain,
            key: private_key,
            trust,
            client_auth,
            calls_nodes,
            checks_host_names: !text(&key::ENDPOINT_IDENTIFICATION).is_empty(),
            principal_rules: text(&key::PRINCIPAL_RULES),
            allows_tls_1_2: allows("TLSv1.2"),
            allows_tls_1_3: allows("TLSv1.3"),
            cipher_suites: fixed.read_for(listener, &key::CIPHER_SUITES).list(),
        })
    }
}

/// Whether a listener has a trust store of its own.
pub(crate) fn has_own_trust(fixed: &StaticSettings, listener: &str) -> bool {
    let stores = [key::TRUSTSTORE_LOCATION, key::TRUSTSTORE_CERTIFICATES];
    stores.iter().any(|store| fixed.given_for(listener, store).is_some())
}

/// The listener's own settings are tried before any for all listeners, so that its certificate is never
/// paired with another's key.
fn source(
    fixed: &StaticSettings,
    listener: &str,
    files: &[&Setting],
    inline: &Setting,
) -> Result<Option<Pem>, String> {
    for own in [true, false] {
        let given = |setting: &&Setting| {
            if own { fixed.given_for(listener, setting).is_some() } else { fixed.given(setting).is_some() }
        };
        let text = Some(inline).filter(given).and_then(|inline| fixed.read_for(listener, inline).secret());
        match (files.iter().copied().find(given), text) {
            (Some(file), Some(_)) => {
                return Err(format!("both {} and {} are set; keep one", file.name, inline.name));
            }
            (Some(file), None) => {
                return Ok(fixed.read_for(listener, file).text().map(|path| Pem::File(path.into())));
            }
            (None, Some(text)) => return Ok(Some(Pem::Text { setting: inline.name, text })),
            (None, None) => {}
        }
    }
    Ok(None)
}
