//! The consumer protocol's settings, for a node and for one group.

use std::time::Duration;

use super::describe::describe;
use super::{Candidate, stored};
use crate::setting::{Reading, Setting};
use crate::table::group::{self as key, GroupSetting, OF_GROUP};
use crate::{Described, InvalidSetting, Layers, Overrides, SettingsError, Source, StaticSettings, table};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerSettings {
    pub max_size: usize,
    /// `uniform` or `range`. Never empty, and the default comes first.
    pub assignors: Vec<&'static str>,
    /// Whether a group with members may go from the classic protocol to the consumer protocol.
    pub upgrade: bool,
    pub downgrade: bool,
}

/// The values in force for one consumer group on one broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupTiming {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub assignment_interval: Duration,
}

impl ConsumerSettings {
    pub(crate) fn read(fixed: &StaticSettings) -> Result<ConsumerSettings, SettingsError> {
        Layers::of(fixed).check_timing(&Overrides::new(), |setting| setting.node)?;
        let short =
            |name: &String| if name == "range" || name == key::RANGE_CLASS { "range" } else { "uniform" };
        let assignors: Vec<_> = fixed.read(&key::ASSIGNORS).list().iter().map(short).collect();
        if assignors.is_empty() {
            return Err(fixed.refuse(&key::ASSIGNORS, "name uniform, range or both"));
        }
        let policy = fixed.read(&key::MIGRATION).text().unwrap_or_default().to_ascii_lowercase();
        let (upgrade, downgrade) = match policy.as_str() {
            "bidirectional" => (true, true),
            "upgrade" => (true, false),
            "downgrade" => (false, true),
            "disabled" => (false, false),
            _ => {
                let reason = "expected one of: bidirectional, upgrade, downgrade, disabled";
                return Err(fixed.refuse(&key::MIGRATION, reason));
            }
        };
        Ok(ConsumerSettings { max_size: fixed.read(&key::MAX_SIZE).number(), assignors, upgrade, downgrade })
    }
}

impl Layers<'_> {
    /// The bounds may have changed since a group's value was stored, so they are applied here too.
    pub fn group(self, overrides: &Overrides) -> GroupTiming {
        let [session_timeout, heartbeat_interval, assignment_interval] = OF_GROUP.each_ref().map(|setting| {
            let (min, max) = self.bounds(setting);
            Duration::from_millis(self.millis(setting, overrides).min(max).max(min))
        });
        GroupTiming { session_timeout, heartbeat_interval, assignment_interval }
    }

    pub fn describe_group(self, overrides: &Overrides) -> Vec<Described> {
        let describe_one = |setting: &GroupSetting| {
            let candidates = self.group_candidates(setting, overrides);
            describe(&setting.own, candidates.first().map(|winner| &winner.value), &candidates)
        };
        OF_GROUP.iter().map(describe_one).collect()
    }

    pub fn validate_group(self, overrides: &Overrides) -> Result<(), InvalidSetting> {
        for (key, text) in overrides {
            let Some(setting) = OF_GROUP.iter().find(|setting| setting.own.name == key) else {
                let names = OF_GROUP.iter().map(|setting| setting.own.name);
                let suggestion = table::closest(key.strip_prefix("group.").unwrap_or(key), names);
                return Err(InvalidSetting::Unknown { scope: "group", key: key.clone(), suggestion });
            };
            setting.own.parse(text)?;
        }
        self.check_timing(overrides, |setting| setting.own)
    }

    /// `blame` picks the name under which a value is refused.
    fn check_timing(
        self,
        overrides: &Overrides,
        blame: fn(&GroupSetting) -> Setting,
    ) -> Result<(), InvalidSetting> {
        for setting in &OF_GROUP {
            let (value, (min, max)) = (self.millis(setting, overrides), self.bounds(setting));
            if !(min..=max).contains(&value) {
                let (low, high) = (setting.min.name, setting.max.name);
                let reason = format!("it must be from {min} ({low}) to {max} ({high})");
                return Err(InvalidSetting::value(&blame(setting), value, reason));
            }
        }
        let [session, heartbeat, _] = &OF_GROUP;
        let (timeout, interval) = (self.millis(session, overrides), self.millis(heartbeat, overrides));
        if interval >= timeout {
            let reason = format!("it must be less than {}, which is {timeout}", blame(session).name);
            return Err(InvalidSetting::value(&blame(heartbeat), interval, reason));
        }
        Ok(())
    }

    fn bounds(self, setting: &GroupSetting) -> (u64, u64) {
        (self.node.read(&setting.min).number(), self.node.read(&setting.max).number())
    }

    fn millis(self, setting: &GroupSetting, overrides: &Overrides) -> u64 {
        let value = self.group_candidates(setting, overrides).into_iter().next().map(|winner| winner.value);
        Reading { value, milliseconds_per_unit: 1 }.number()
    }

    fn group_candidates(self, setting: &GroupSetting, overrides: &Overrides) -> Vec<Candidate> {
        let own = stored(overrides, &setting.own);
        let own = own.map(|value| Candidate { setting: setting.own, value, source: Source::Group });
        own.into_iter().chain(self.broker_candidates(&[setting.node])).collect()
    }
}
