//! Settings that may change while a node runs, and which of the places that set one wins.

pub(crate) mod describe;
pub(crate) mod factors;
pub(crate) mod group;
pub(crate) mod per_address;
pub(crate) mod throttle;
pub(crate) mod topic;
pub(crate) mod validate;

use std::collections::BTreeMap;

use crate::StaticSettings;
use crate::setting::{Reading, Setting, Value};
use crate::table::TopicSetting;

/// Settings as the cluster's metadata stores them, for a topic, a broker or all brokers.
pub type Overrides = BTreeMap<String, String>;

/// Where a value comes from, the strongest first, numbered as in DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Source {
    Group = 8,
    Topic = 1,
    Broker = 2,
    Cluster = 3,
    Static = 4,
    Default = 5,
}

/// One broker's view of the settings beneath a topic's own.
#[derive(Clone, Copy, Debug)]
pub struct Layers<'a> {
    pub node: &'a StaticSettings,
    /// Set while running, for all brokers.
    pub cluster: &'a Overrides,
    /// Set while running, for this broker.
    pub broker: &'a Overrides,
}

/// One place that has a value for a setting, maybe under another name and in another unit.
pub(crate) struct Candidate {
    pub setting: Setting,
    pub value: Value,
    pub source: Source,
}

impl<'a> Layers<'a> {
    /// With nothing set while running.
    pub fn of(node: &'a StaticSettings) -> Self {
        static NOTHING: Overrides = Overrides::new();
        Layers { node, cluster: &NOTHING, broker: &NOTHING }
    }

    /// Every value for broker settings that mean the same, the winner first.
    pub(crate) fn broker_candidates(self, synonyms: &[Setting]) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for source in [Source::Broker, Source::Cluster, Source::Static, Source::Default] {
            for &setting in synonyms {
                let value = match source {
                    Source::Broker => stored(self.broker, &setting),
                    Source::Cluster => stored(self.cluster, &setting),
                    Source::Static => self.node.given(&setting).cloned(),
                    _ => self.node.default_of(&setting),
                };
                candidates.extend(value.map(|value| Candidate { setting, value, source }));
            }
        }
        candidates
    }

    /// The value in force for a broker's setting.
    pub(crate) fn read_broker(self, setting: &Setting) -> Reading {
        let value = self.broker_candidates(&[*setting]).into_iter().next().map(|winner| winner.value);
        Reading { value, milliseconds_per_unit: setting.milliseconds_per_unit() }
    }

    /// Every value for a topic's setting, the winner first.
    pub(crate) fn topic_candidates(self, topic: &TopicSetting, overrides: &Overrides) -> Vec<Candidate> {
        let own = stored(overrides, &topic.own);
        let own = own.map(|value| Candidate { setting: topic.own, value, source: Source::Topic });
        own.into_iter().chain(self.broker_candidates(&topic.broker_settings().collect::<Vec<_>>())).collect()
    }

    /// A topic's setting in its own unit.
    pub(crate) fn read(self, topic: &TopicSetting, overrides: &Overrides) -> Reading {
        let winner = self.topic_candidates(topic, overrides).into_iter().next();
        let value = winner.map(|winner| match (winner.value, winner.setting.milliseconds_per_unit()) {
            // Any negative retention is "forever".
            (Value::Integer(count), scale @ 2..) => Value::Integer(count.saturating_mul(scale).max(-1)),
            (value, _) => value,
        });
        Reading { value: value.or_else(|| topic.own.default_value()), milliseconds_per_unit: 1 }
    }
}

/// A value that another release stored and this one cannot read is passed over.
pub(crate) fn stored(overrides: &Overrides, setting: &Setting) -> Option<Value> {
    setting.parse(overrides.get(setting.name).filter(|_| setting.live)?).ok()
}
