//! What is said about settings that are wrong or idle. Each message is one line and names its key.

use std::fmt;

use crate::setting::Setting;

/// Why a node cannot start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error("line {line} of the settings file has a malformed \\u escape; write a backslash as \\\\")]
    MalformedFile { line: usize },
    #[error("the settings file has PEM text on several lines; end each but the last with a backslash")]
    BrokenPem,
    #[error("{key} is not set: {advice}")]
    Missing { key: &'static str, advice: &'static str },
    #[error("listener {}: {problem}", Quoted(.name))]
    Listener { name: String, problem: String },
    #[error(transparent)]
    Invalid(#[from] InvalidSetting),
    #[error(
        "{} is set, but Klamm does not support {feature} and will not start without the protection \
         that it asks for; remove it to run without",
        Quoted(.key)
    )]
    Unsupported { key: String, feature: &'static str },
    #[error(
        "{} belongs to a ZooKeeper-era Kafka, and Klamm keeps its own quorum: remove the zookeeper.* \
         settings, rename broker.id to node.id, set process.roles=broker,controller, \
         controller.listener.names=CONTROLLER and controller.quorum.voters=ID@HOST:9093, and add \
         CONTROLLER://:9093 to listeners",
        Quoted(.key)
    )]
    ZooKeeper { key: String },
}

/// Why one setting is refused. Clients read this text beside `INVALID_CONFIG`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidSetting {
    #[error("Invalid value {} for configuration {key}: {reason}", Quoted(.value))]
    Value { key: &'static str, value: String, reason: String },
    #[error("Unknown {scope} config name: {}{}", Escaped(.key), Suggestion(*.suggestion))]
    Unknown { scope: &'static str, key: String, suggestion: Option<&'static str> },
    #[error("Cannot update {key} while the broker runs: set it in the settings file and restart")]
    ReadOnly { key: &'static str },
}

impl InvalidSetting {
    pub(crate) fn value(setting: &Setting, value: impl ToString, reason: impl Into<String>) -> Self {
        InvalidSetting::Value { key: setting.name, value: value.to_string(), reason: reason.into() }
    }
}

/// Something that is set and does nothing, or not what was meant. It never carries the value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Warning {
    #[error("{key} has no effect in Klamm")]
    NoEffect { key: &'static str },
    #[error("{key} is kept, but Klamm does not act on it yet")]
    NotYet { key: &'static str },
    #[error("{} is not a setting and has no effect{}", Quoted(.key), Suggestion(*.suggestion))]
    Unknown { key: String, suggestion: Option<&'static str> },
    #[error("the value of {key} is taken as it stands, with its {what}; remove that if it is no part of it")]
    Literal { key: &'static str, what: &'static str },
    #[error("listener {} is not opened: only the first of controller.listener.names is", Quoted(.name))]
    SpareControllerListener { name: String },
}

/// Users' text, on one line and short enough for a log or a protocol string.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = self.0.chars();
        characters.by_ref().take(200).try_for_each(|character| character.escape_debug().fmt(f))?;
        if characters.next().is_some() { f.write_str("...") } else { Ok(()) }
    }
}

pub(crate) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Escaped(self.0))
    }
}

struct Suggestion(Option<&'static str>);

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |name| write!(f, "; did you mean {name}?"))
    }
}
