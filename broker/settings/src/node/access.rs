//! Who may log in and how, and whether ACLs bind them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_security::{Mechanism, Password, ScramHash, User};

use super::FOREVER;
use crate::setting::{Reading, Setting};
use crate::table::access as key;
use crate::{Listener, Listeners, SettingsError, StaticSettings, jaas};

const STANDARD_AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";

#[derive(Clone, Debug, PartialEq)]
pub struct AccessSettings {
    /// By the name of each SASL listener.
    pub sasl: BTreeMap<String, SaslSettings>,
    pub initial_credentials: Vec<InitialCredential>,
    pub failed_login_delay: Duration,
    pub enforces_acls: bool,
    /// Each as `User:NAME`.
    pub super_users: BTreeSet<String>,
    pub open_without_acls: bool,
    pub quota_window: Duration,
    /// How far a rested client may run ahead of its quota.
    pub quota_burst: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SaslSettings {
    /// Empty for a listener that only brokers use.
    pub mechanisms: Vec<Mechanism>,
    pub plain_users: BTreeMap<String, Password>,
    /// How long a login lasts.
    pub lifetime: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InitialCredential {
    pub user: String,
    pub hash: ScramHash,
    pub password: Password,
}

pub(crate) fn names_standard_authorizer(key: &str, text: &str) -> bool {
    key == key::AUTHORIZER.name && text == STANDARD_AUTHORIZER
}

impl AccessSettings {
    pub(crate) fn read(fixed: &StaticSettings, listeners: &Listeners) -> Result<Self, SettingsError> {
        let with_sasl = listeners.broker.iter().filter(|listener| listener.protocol.uses_sasl());
        let sasl =
            with_sasl.map(|it| Ok((it.name.clone(), sasl(fixed, it, it.name == listeners.inter_broker)?)));
        let initial = fixed.read(&key::INITIAL_CREDENTIALS).secret();
        let initial = initial.map_or(Some(Vec::new()), |text| initial_credentials(text.reveal()));
        let expected = "expected a list of SCRAM-SHA-512=[name=NAME,password=PASSWORD], or the same with 256";
        let quota_window = fixed.read(&key::QUOTA_WINDOW).duration();
        let windows: u32 = fixed.read(&key::QUOTA_WINDOWS).number();
        Ok(AccessSettings {
            sasl: sasl.collect::<Result<_, SettingsError>>()?,
            initial_credentials: initial.ok_or_else(|| fixed.refuse(&key::INITIAL_CREDENTIALS, expected))?,
            failed_login_delay: fixed.read(&key::FAILED_LOGIN_DELAY).duration(),
            enforces_acls: fixed.read(&key::AUTHORIZER).text().is_some_and(|name| !name.is_empty()),
            super_users: super_users(fixed)?,
            open_without_acls: fixed.read(&key::OPEN_WITHOUT_ACLS).flag(),
            quota_window,
            quota_burst: quota_window.saturating_mul(windows.saturating_sub(1).max(1)),
        })
    }
}

fn sasl(
    fixed: &StaticSettings,
    listener: &Listener,
    is_inter_broker: bool,
) -> Result<SaslSettings, SettingsError> {
    let refuse = |problem| SettingsError::Listener { name: listener.name.clone(), problem };
    let names = fixed.read_for(&listener.name, &key::MECHANISMS).list();
    let mechanisms: Vec<_> = names.iter().filter_map(|name| Mechanism::named(name)).collect();
    let for_brokers_only = is_inter_broker && fixed.given_for(&listener.name, &key::MECHANISMS).is_some();
    if mechanisms.is_empty() && !for_brokers_only {
        return Err(refuse(format!(
            "it uses SASL, so {} must be {}",
            key::MECHANISMS.name,
            key::MECHANISMS.kind
        )));
    }
    // Kafka's files put the mechanism between the listener and the setting.
    let read = |mechanism: Mechanism, setting: &Setting| -> Reading {
        let scope = format!("{}.{mechanism}", listener.name);
        fixed.read_for(
            if fixed.given_for(&scope, setting).is_some() { &scope } else { &listener.name },
            setting,
        )
    };
    let users = |mechanism| {
        let entry = read(mechanism, &key::JAAS).secret();
        let users = entry.map_or(Ok(BTreeMap::new()), |entry| jaas::plain_users(entry.reveal()));
        users.map_err(|problem| refuse(format!("{} cannot be read: {problem}", key::JAAS.name)))
    };
    // Another module would be a way of checking passwords that is silently not followed.
    mechanisms.iter().try_for_each(|mechanism| users(*mechanism).map(drop))?;
    let lifetimes =
        mechanisms.iter().map(|mechanism| read(*mechanism, &key::MAX_REAUTH).duration().min(FOREVER));
    let lifetime = lifetimes.filter(|lifetime| !lifetime.is_zero()).min();
    Ok(SaslSettings { plain_users: users(Mechanism::Plain)?, lifetime, mechanisms })
}

fn super_users(fixed: &StaticSettings) -> Result<BTreeSet<String>, SettingsError> {
    let text = fixed.read(&key::SUPER_USERS).text().unwrap_or_default();
    let users = text.split(';').map(str::trim).filter(|user| !user.is_empty());
    // A comma may be part of a certificate's subject, but not before another "User:".
    if users.clone().any(|user| !user.contains(':') || user.replace(' ', "").contains(",User:")) {
        return Err(fixed.refuse(&key::SUPER_USERS, "expected User:NAME, with a semicolon between two"));
    }
    Ok(users.map(str::to_owned).collect())
}

/// Each is written as for `kafka-storage format --add-scram`.
fn initial_credentials(text: &str) -> Option<Vec<InitialCredential>> {
    fn unquoted(text: &str) -> &str {
        text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
    }
    let parse = |item: &str| {
        let (mechanism, fields) = item.split_once("=[")?;
        let Mechanism::Scram(hash) = Mechanism::named(mechanism.trim())? else { return None };
        let (user, rest) = fields.trim_start().strip_prefix("name=")?.split_once(',')?;
        let (user, password) = (unquoted(user.trim()), rest.trim().strip_prefix("password=")?);
        // Unquoted, a comma would begin a field that Klamm does not read.
        let is_whole = unquoted(password) != password || !password.contains(',');
        let is_sound = is_whole && !unquoted(password).is_empty() && User::check_name(user).is_ok();
        is_sound.then(|| InitialCredential {
            user: user.to_owned(),
            hash,
            password: unquoted(password).into(),
        })
    };
    text.strip_suffix(']')?.split("],").map(parse).collect()
}
