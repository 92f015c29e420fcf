//! The settings that a node was started with, each checked on its own.

use std::collections::BTreeMap;

use crate::setting::{Kind, Reading, Setting, Value, ValueType};
use crate::table::{self, node};
use crate::{InvalidSetting, SettingsError, Warning};

/// What the file, the environment and the command line said. It holds no unknown key, and shows no secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StaticSettings {
    given: BTreeMap<&'static str, Value>,
    /// By what follows `listener.name.`, in upper case, and the setting's name.
    per_listener: BTreeMap<(String, &'static str), Value>,
    /// Defaults that follow from other settings.
    derived: BTreeMap<&'static str, Value>,
}

/// Checks part of a node's settings, each on its own, as starting a node would.
pub fn check_pairs<K: AsRef<str>, V: AsRef<str>>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Result<Vec<Warning>, SettingsError> {
    let mut warnings = Vec::new();
    StaticSettings::check(pairs, &mut warnings)?;
    Ok(warnings)
}

impl StaticSettings {
    pub(crate) fn check<K: AsRef<str>, V: AsRef<str>>(
        pairs: impl IntoIterator<Item = (K, V)>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, SettingsError> {
        let mut settings = StaticSettings::default();
        for (key, text) in pairs {
            let (key, text) = (key.as_ref(), text.as_ref().trim());
            if let Some(feature) = protection(key)
                && !text.is_empty()
                && !crate::node::access::names_standard_authorizer(key, text)
            {
                return Err(SettingsError::Unsupported { key: key.to_owned(), feature });
            }
            if let Some((name, setting)) = table::listener_setting(key) {
                if !(text.is_empty() && blank_means_unset(&setting)) {
                    let refuse = |error: InvalidSetting| SettingsError::Listener {
                        name: name.clone(),
                        problem: error.to_string(),
                    };
                    let value = setting.parse(text).map_err(refuse)?;
                    settings.per_listener.insert((name, setting.name), value);
                    warnings.extend(setting.warning_about(text));
                }
                continue;
            }
            let Some(setting) = table::broker_setting(key) else {
                let suggestion = table::suggest_broker_setting(key);
                warnings.push(Warning::Unknown { key: key.to_owned(), suggestion });
                continue;
            };
            if text.is_empty() && blank_means_unset(&setting) {
                continue;
            }
            settings.given.insert(setting.name, setting.parse(text)?);
            warnings.extend(setting.warning_about(text));
        }
        settings.derive_defaults();
        Ok(settings)
    }

    /// Our defaults are tighter than Kafka's, so a file that sets one of a pair must move the other.
    fn derive_defaults(&mut self) {
        let session: i64 = self.read(&node::SESSION_TIMEOUT).number();
        let heartbeat: i64 = self.read(&node::HEARTBEAT_INTERVAL).number();
        self.derive(&node::SESSION_TIMEOUT, session.max(heartbeat * 4));
        self.derive(&node::HEARTBEAT_INTERVAL, heartbeat.min(session / 4).max(1));
        if let Some(&Value::Integer(id @ 0..)) = self.given(&node::BROKER_ID) {
            self.derive(&node::NODE_ID, id);
        }
        if let Some(&Value::Integer(id)) = self.given(&node::NODE_ID) {
            self.derive(&node::BROKER_ID, id);
        }
    }

    fn derive(&mut self, setting: &Setting, default: i64) {
        if self.given(setting).is_none() {
            self.derived.insert(setting.name, Value::Integer(default));
        }
    }

    pub(crate) fn given(&self, setting: &Setting) -> Option<&Value> {
        self.given.get(setting.name)
    }

    pub(crate) fn default_of(&self, setting: &Setting) -> Option<Value> {
        self.derived.get(setting.name).cloned().or_else(|| setting.default_value())
    }

    pub(crate) fn read(&self, setting: &Setting) -> Reading {
        let value = self.given(setting).cloned().or_else(|| self.default_of(setting));
        Reading { value, milliseconds_per_unit: setting.milliseconds_per_unit() }
    }

    /// What was set for this listener alone.
    pub(crate) fn given_for(&self, listener: &str, setting: &Setting) -> Option<&Value> {
        self.per_listener.get(&(listener.to_ascii_uppercase(), setting.name))
    }

    /// The listener's own value, or else the one for all listeners.
    pub(crate) fn read_for(&self, listener: &str, setting: &Setting) -> Reading {
        let general = self.read(setting);
        Reading { value: self.given_for(listener, setting).cloned().or(general.value), ..general }
    }

    /// What followed `listener.name.` in each key, and the setting that it is for.
    pub(crate) fn listener_scopes(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.per_listener.keys().map(|(scope, setting)| (scope.as_str(), *setting))
    }

    /// Refuses a setting's value for a reason that its type does not show.
    pub(crate) fn refuse(&self, setting: &Setting, reason: impl Into<String>) -> SettingsError {
        InvalidSetting::value(setting, self.read(setting).text().unwrap_or_default(), reason).into()
    }
}

/// Templates leave `broker.rack=` and the like behind.
fn blank_means_unset(setting: &Setting) -> bool {
    let is_textual =
        matches!(setting.kind.value_type(), ValueType::String | ValueType::Class | ValueType::List);
    is_textual && setting.default.is_none() || matches!(setting.kind, Kind::Secret)
}

/// Whether a key that is not in the table must still be noticed.
pub(crate) fn is_alarming(key: &str) -> bool {
    protection(key).is_some() || table::listener_setting(key).is_some() || is_for_zookeeper(key)
}

pub(crate) fn is_for_zookeeper(key: &str) -> bool {
    key.starts_with("zookeeper.")
}

/// The protection that a key asks for. Ignoring it would leave open what its author believes closed.
pub(crate) fn protection(key: &str) -> Option<&'static str> {
    let per_listener = key.strip_prefix("listener.name.").and_then(|rest| rest.split_once('.'));
    match per_listener.map_or(key, |(_, key)| key) {
        "authorizer.class.name" => {
            Some("any authorizer but org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        }
        "principal.builder.class" => Some("authentication"),
        "delegation.token.secret.key" => Some("delegation tokens"),
        "create.topic.policy.class.name" | "alter.config.policy.class.name" => Some("policy plugins"),
        _ if table::listener_setting(key).is_some() || table::broker_setting(key).is_some() => None,
        key if key.starts_with("ssl.") => Some("this TLS setting"),
        key if key.starts_with("sasl.") || per_listener.is_some() && key.contains(".sasl.") => {
            Some("this SASL setting")
        }
        _ => None,
    }
}
