//! Every setting, defined once: a node's, a topic's, and Kafka's that do nothing here.

pub(crate) mod access;
pub(crate) mod group;
mod idle;
pub(crate) mod node;
pub(crate) mod tls;
pub(crate) mod topic;

use crate::setting::{Effect, Kind, Setting};
pub(crate) use topic::TopicSetting;

const fn int(min: i32) -> Kind {
    Kind::Int(min, i32::MAX)
}

const fn long(min: i64) -> Kind {
    Kind::Long(min, i64::MAX)
}

const ANY_INT: Kind = int(i32::MIN);
const ANY_LONG: Kind = long(i64::MIN);

const fn setting(name: &'static str, kind: Kind, about: &'static str) -> Setting {
    Setting { name, kind, default: None, effect: Effect::Acts, live: false, per_listener: false, about }
}

impl Setting {
    const fn or(self, default: &'static str) -> Setting {
        Setting { default: Some(default), ..self }
    }

    const fn not_yet(self) -> Setting {
        Setting { effect: Effect::NotYet, ..self }
    }

    const fn idle(self) -> Setting {
        Setting { effect: Effect::None, ..self }
    }

    const fn per_listener(self) -> Setting {
        Setting { per_listener: true, ..self }
    }

    const fn live(self) -> Setting {
        Setting { live: true, ..self }
    }
}

/// Defines a constant for each entry, and `ALL` to list them.
macro_rules! entries {
    ($type:ty: $($name:ident = $entry:expr;)*) => {
        $(pub(crate) const $name: $type = $entry;)*
        pub(crate) const ALL: &[$type] = &[$($name),*];
    };
}
use entries;

/// Everything that a settings file may hold.
pub(crate) fn broker_settings() -> impl Iterator<Item = Setting> {
    let topic_defaults = topic::ALL.iter().flat_map(TopicSetting::broker_settings);
    node::ALL
        .iter()
        .copied()
        .chain(tls::ALL.iter().copied())
        .chain(access::ALL.iter().copied())
        .chain(group::ALL.iter().copied())
        .chain(topic_defaults)
        .chain(idle::ALL.iter().copied())
}

pub(crate) fn broker_setting(name: &str) -> Option<Setting> {
    broker_settings().find(|setting| setting.name == name)
}

/// What `listener.name.SCOPE.SETTING` names. The scope is in upper case, and may hold dots.
pub(crate) fn listener_setting(key: &str) -> Option<(String, Setting)> {
    let rest = key.strip_prefix("listener.name.")?;
    broker_settings().filter(|setting| setting.per_listener).find_map(|setting| {
        Some((rest.strip_suffix(setting.name)?.strip_suffix('.')?.to_ascii_uppercase(), setting))
    })
}

pub(crate) fn topic_setting(name: &str) -> Option<&'static TopicSetting> {
    topic::ALL.iter().find(|topic| topic.own.name == name)
}

/// The broker setting that someone who wrote `name` may have meant.
pub(crate) fn suggest_broker_setting(name: &str) -> Option<&'static str> {
    let for_every_topic = topic_setting(name).and_then(|topic| topic.broker_name);
    for_every_topic.or_else(|| closest(name, broker_settings().map(|setting| setting.name)))
}

/// The topic setting that someone who wrote `name` may have meant.
pub(crate) fn suggest_topic_setting(name: &str) -> Option<&'static str> {
    let for_one_topic = topic::ALL.iter().find(|topic| topic.broker_name == Some(name));
    let names = topic::ALL.iter().map(|topic| topic.own.name);
    for_one_topic.map(|topic| topic.own.name).or_else(|| closest(name, names))
}

pub(crate) fn closest(name: &str, known: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let slips = (name.len() / 5).min(3);
    // The length check also keeps a client's huge name from costing time.
    let distances = known.filter(|known| known.len().abs_diff(name.len()) <= slips).map(|known| {
        (strsim::osa_distance(&name.to_ascii_lowercase().replace(['_', '-'], "."), known), known)
    });
    distances.filter(|&(distance, _)| distance <= slips).min().map(|(_, known)| known)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn topic_settings() -> impl Iterator<Item = Setting> {
        topic::ALL.iter().map(|topic| topic.own)
    }

    #[test]
    fn no_name_is_defined_twice() {
        for settings in [broker_settings().collect::<Vec<_>>(), topic_settings().collect()] {
            let mut seen = BTreeSet::new();
            for setting in settings {
                assert!(seen.insert(setting.name), "{}", setting.name);
            }
        }
    }

    #[test]
    fn every_default_is_valid_and_prints_as_it_is_written() {
        for setting in broker_settings().chain(topic_settings()) {
            let printed = setting.default_value().map(|value| value.to_string());
            assert_eq!(printed.as_deref(), setting.default, "{}", setting.name);
        }
    }
}
