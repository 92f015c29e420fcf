//! Settings with their values and origins, as DescribeConfigs reports them.

use super::Candidate;
use crate::setting::{Setting, Value};
use crate::table::{self, TopicSetting, topic};
use crate::{Layers, Overrides, Source, ValueType};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub name: &'static str,
    /// None if it is unset or sensitive.
    pub value: Option<String>,
    pub source: Source,
    pub value_type: ValueType,
    pub read_only: bool,
    pub sensitive: bool,
    pub documentation: &'static str,
    /// Every value that could apply, the winner first.
    pub synonyms: Vec<Synonym>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: &'static str,
    pub value: Option<String>,
    pub source: Source,
}

impl Layers<'_> {
    pub fn describe_topic(self, overrides: &Overrides) -> Vec<Described> {
        let describe_one = |topic: &TopicSetting| {
            // Only settings that are meant for tests have no value, and those stay out of sight.
            let value = self.read(topic, overrides).value?;
            let mut candidates = self.topic_candidates(topic, overrides);
            // Kafka lists log.retention.hours and its like only behind log.retention.ms, even where the
            // value is theirs.
            let mut listing = false;
            candidates.retain(|candidate| {
                listing |= Some(candidate.setting.name) == topic.broker_name;
                listing || candidate.source == Source::Topic
            });
            Some(describe(&topic.own, Some(&value), &candidates))
        };
        topic::ALL.iter().filter_map(describe_one).collect()
    }

    pub fn describe_broker(self) -> Vec<Described> {
        let describe_one = |setting: Setting| {
            let candidates = self.broker_candidates(&[setting]);
            describe(&setting, candidates.first().map(|winner| &winner.value), &candidates)
        };
        table::broker_settings().map(describe_one).collect()
    }

    /// What was set for all brokers while running, and nothing else.
    pub fn describe_cluster(self) -> Vec<Described> {
        let describe_one = |setting: Setting| {
            let mut candidates = self.broker_candidates(&[setting]);
            candidates.retain(|candidate| candidate.source == Source::Cluster);
            Some(describe(&setting, Some(&candidates.first()?.value), &candidates))
        };
        table::broker_settings().filter_map(describe_one).collect()
    }
}

pub(crate) fn describe(setting: &Setting, value: Option<&Value>, candidates: &[Candidate]) -> Described {
    let value_type = setting.kind.value_type();
    let sensitive = value_type == ValueType::Password;
    let show = |value: &Value| (!sensitive).then(|| value.to_string());
    let synonym = |candidate: &Candidate| Synonym {
        name: candidate.setting.name,
        value: show(&candidate.value),
        source: candidate.source,
    };
    Described {
        name: setting.name,
        value: value.and_then(show),
        source: candidates.first().map_or(Source::Default, |winner| winner.source),
        value_type,
        read_only: !setting.live,
        sensitive,
        documentation: setting.about,
        synonyms: candidates.iter().map(synonym).collect(),
    }
}
