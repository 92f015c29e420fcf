//! A Kafka client's properties file, as far as it says how to get in. Java's names and librdkafka's both work.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use encoding_rs::UTF_8;
use java_properties::PropertiesWriter;
use klamm_protocol::IncarnationId;
use klamm_security::Mechanism;

use crate::sources::read_properties;
use crate::{
    Address, CONVERT_TO_PEM, Pem, Protocol, Secret, SettingsError, TlsSettings, Warning, jaas, table,
};

/// In a running broker's data folder: the settings with which its own machine gets in.
pub const OWN_CLIENT_FILE: &str = ".client.properties";
const PASS: &str = "klamm.broker.pass";
/// Without one of these, a default would silently stand in.
const EASILY_MISSED: [&str; 4] =
    ["bootstrap.servers", "security.protocol", "ssl.truststore.location", "ssl.keystore.location"];

#[derive(Debug, Default, PartialEq)]
pub struct ClientSettings {
    pub bootstrap: Vec<Address>,
    pub client_id: Option<String>,
    pub tls: Option<ClientTls>,
    pub login: Option<ClientLogin>,
    /// Makes the client a broker's equal.
    pub broker_pass: Option<IncarnationId>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, PartialEq)]
pub struct ClientTls {
    /// Without it, the system's authorities are trusted.
    pub trust: Option<Pem>,
    /// A certificate and its key.
    pub identity: Option<(Pem, Pem)>,
    pub checks_host_names: bool,
}

#[derive(Debug, PartialEq)]
pub struct ClientLogin {
    pub mechanism: Mechanism,
    pub user: String,
    pub password: Secret,
}

/// No message quotes a value, since any may be a secret in the wrong place.
#[derive(Debug, thiserror::Error)]
pub enum ClientSettingsError {
    #[error(transparent)]
    File(#[from] SettingsError),
    #[error("{0}: {1}")]
    Setting(&'static str, String),
}

struct Pairs(BTreeMap<String, String>);

impl ClientSettings {
    /// Settings that concern only a producer or a consumer are ignored.
    pub fn read(file: &[u8]) -> Result<ClientSettings, ClientSettingsError> {
        let pairs = Pairs(read_properties(file)?);
        let protocol = match pairs.get("security.protocol") {
            Some(name) => Protocol::named(&name.to_ascii_uppercase()),
            None if pairs.0.keys().any(|key| key.starts_with("ssl.") || key.starts_with("sasl.")) => None,
            None => Some(Protocol::Plaintext),
        };
        let protocol = protocol
            .ok_or(fault("security.protocol", "set it to PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"))?;
        let servers = pairs.get("bootstrap.servers").into_iter().flat_map(|list| list.split(','));
        let bootstrap: Result<_, _> =
            servers.filter(|it| !it.trim().is_empty()).map(Address::of_bootstrap).collect();
        Ok(ClientSettings {
            bootstrap: bootstrap.map_err(|error| fault("bootstrap.servers", error))?,
            client_id: pairs.get("client.id").map(str::to_owned),
            tls: protocol.uses_tls().then(|| pairs.tls()).transpose()?,
            login: protocol.uses_sasl().then(|| pairs.login()).transpose()?,
            broker_pass: pairs
                .get(PASS)
                .map(str::parse)
                .transpose()
                .map_err(|_| fault(PASS, "it is damaged"))?,
            warnings: pairs.misspellings(),
        })
    }

    /// Gives [`OWN_CLIENT_FILE`] for a broker's inter-broker listener. A private key is never copied into it.
    pub fn own_file(
        address: &Address,
        tls: Option<&TlsSettings>,
        pass: IncarnationId,
    ) -> io::Result<Vec<u8>> {
        let mut pairs = vec![("bootstrap.servers", address.to_string()), (PASS, pass.to_string())];
        let place = |path: &Path| std::path::absolute(path).map(|path| path.to_string_lossy().into_owned());
        if let Some(tls) = tls {
            pairs.push(("security.protocol", "SSL".into()));
            pairs.push((
                "ssl.endpoint.identification.algorithm",
                if tls.checks_host_names { "https" } else { "none" }.into(),
            ));
            match &tls.trust {
                Some(Pem::File(path)) => pairs.push(("ssl.ca.location", place(path)?)),
                Some(Pem::Text { text, .. }) => pairs.push(("ssl.ca.pem", text.reveal().into())),
                None => {}
            }
            if let (Pem::File(chain), Pem::File(key)) = (&tls.chain, &tls.key) {
                pairs
                    .extend([("ssl.certificate.location", place(chain)?), ("ssl.key.location", place(key)?)]);
            }
        }
        let mut file = Vec::new();
        let mut writer = PropertiesWriter::new_with_encoding(&mut file, UTF_8);
        pairs
            .iter()
            .try_for_each(|(key, value)| writer.write(key, value))
            .and_then(|()| writer.finish())
            .map_err(io::Error::other)?;
        Ok(file)
    }
}

impl Pairs {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn misspellings(&self) -> Vec<Warning> {
        let misspelt = |key: &String| {
            let meant =
                table::closest(key, EASILY_MISSED.into_iter()).filter(|meant| self.get(meant).is_none());
            meant
                .filter(|meant| meant != key)
                .map(|meant| Warning::Unknown { key: key.clone(), suggestion: Some(meant) })
        };
        self.0.keys().filter_map(misspelt).collect()
    }

    fn pem(&self, files: [&str; 2], texts: [&'static str; 2]) -> Option<Pem> {
        let text = |setting| Some(Pem::Text { setting, text: Secret::new(self.get(setting)?) });
        let file = files.into_iter().find_map(|key| self.get(key)).map(|path| Pem::File(path.into()));
        file.or_else(|| texts.into_iter().find_map(text))
    }

    fn tls(&self) -> Result<ClientTls, ClientSettingsError> {
        for key in ["ssl.truststore.type", "ssl.keystore.type"] {
            if self.get(key).is_some_and(|kind| !kind.eq_ignore_ascii_case("PEM")) {
                return Err(fault(key, CONVERT_TO_PEM));
            }
        }
        let chain = self.pem(
            ["ssl.certificate.location", "ssl.keystore.location"],
            ["ssl.keystore.certificate.chain", "ssl.certificate.pem"],
        );
        let key =
            self.pem(["ssl.key.location", "ssl.keystore.location"], ["ssl.keystore.key", "ssl.key.pem"]);
        if chain.is_some() != key.is_some() {
            return Err(fault("ssl.keystore.location", "a certificate and its key must both be given"));
        }
        let identification = self.0.get("ssl.endpoint.identification.algorithm").map(|value| value.trim());
        Ok(ClientTls {
            trust: self.pem(
                ["ssl.truststore.location", "ssl.ca.location"],
                ["ssl.truststore.certificates", "ssl.ca.pem"],
            ),
            identity: chain.zip(key),
            checks_host_names: !matches!(identification, Some("" | "none")),
        })
    }

    fn login(&self) -> Result<ClientLogin, ClientSettingsError> {
        let named = self.get("sasl.mechanism").or(self.get("sasl.mechanisms"));
        let mechanism = named.and_then(|name| Mechanism::named(&name.to_ascii_uppercase()));
        let mechanism =
            mechanism.ok_or(fault("sasl.mechanism", "set it to SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN"))?;
        let entry = self.get("sasl.jaas.config").map(jaas::options).transpose();
        let entry = entry.map_err(|problem| fault("sasl.jaas.config", problem))?.map(|(_, options)| options);
        let option = |name: &str| match &entry {
            Some(options) => options.get(name).cloned(),
            None => self.get(&format!("sasl.{name}")).map(str::to_owned),
        };
        let (user, password) = option("username").zip(option("password")).ok_or(fault(
            "sasl.jaas.config",
            "give it a username and a password, or set sasl.username and sasl.password",
        ))?;
        Ok(ClientLogin { mechanism, user, password: Secret::new(password) })
    }
}

fn fault(key: &'static str, problem: impl ToString) -> ClientSettingsError {
    ClientSettingsError::Setting(key, problem.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn javas_file_and_librdkafkas_mean_the_same() {
        let java = "\u{feff}security.protocol = SASL_SSL\r\nsasl.mechanism=PLAIN \r\nssl.truststore.location=ca.pem\r\n\
            bootstrap.servers=SASL_SSL://a:1, b:2\r\nacks=all\r\nssl.truststore.type=PEM\r\n\
            sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\r\n\
              username=\"ada\" password=\"a b;\";";
        let librdkafka = "security.protocol=sasl_ssl\nsasl.mechanisms=PLAIN\nssl.ca.location=ca.pem\n\
            bootstrap.servers=a:1,b:2\nsasl.username=ada\nsasl.password=a b;\n";
        let [java, librdkafka] =
            [java, librdkafka].map(|file| ClientSettings::read(file.as_bytes()).unwrap());
        assert_eq!(java, librdkafka);
        assert_eq!((java.bootstrap.len(), java.login.unwrap().password.reveal()), (2, "a b;"));
    }

    #[test]
    fn a_misspelt_key_gets_a_suggestion() {
        let file = b"bootstrap.server=a:1\nsecurity.protocol=SSL\nssl.keystore.location=\nlinger.ms=5";
        let meant =
            Warning::Unknown { key: "bootstrap.server".into(), suggestion: Some("bootstrap.servers") };
        assert_eq!(ClientSettings::read(file).unwrap().warnings, [meant]);
    }

    #[test]
    fn a_file_that_cannot_work_names_the_setting() {
        for (file, key) in [
            ("sasl.mechanism=PLAIN", "security.protocol"),
            ("security.protocol=SASL_SSL", "sasl.mechanism"),
            ("security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.username=ada", "sasl.jaas.config"),
            ("security.protocol=SSL\nssl.truststore.type=JKS", "ssl.truststore.type"),
            ("security.protocol=SSL\nssl.key.location=key.pem", "ssl.keystore.location"),
            ("bootstrap.servers=kafka", "bootstrap.servers"),
        ] {
            let error = ClientSettings::read(file.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with(key), "{error}");
        }
    }
}
