//! Checks settings before they are stored in the cluster's metadata.

use crate::table::{self, topic};
use crate::{InvalidSetting, Layers, Overrides, StaticSettings, Warning, fixed};

/// Checks a topic's settings where no broker's are at hand.
pub fn validate_topic(overrides: &Overrides) -> Result<(), InvalidSetting> {
    Layers::of(&StaticSettings::default()).validate_topic(overrides)
}

/// Which of a topic's settings are accepted and change nothing.
pub fn topic_warnings(overrides: &Overrides) -> Vec<Warning> {
    overrides.keys().filter_map(|key| table::topic_setting(key)?.own.warning()).collect()
}

/// Whether this broker setting may change without a restart.
pub fn is_live(key: &str) -> bool {
    table::broker_setting(key).is_some_and(|setting| setting.live) && fixed::protection(key).is_none()
}

/// Checks settings that are to change while one broker, or all, keep running.
pub fn validate_broker(overrides: &Overrides) -> Result<(), InvalidSetting> {
    for (key, text) in overrides {
        let Some(setting) = table::broker_setting(key) else {
            let suggestion = table::suggest_broker_setting(key);
            return Err(InvalidSetting::Unknown { scope: "broker", key: key.clone(), suggestion });
        };
        if !is_live(key) {
            return Err(InvalidSetting::ReadOnly { key: setting.name });
        }
        setting.parse(text)?;
    }
    Layers { broker: overrides, ..Layers::of(&StaticSettings::default()) }.validate_topic(&Overrides::new())
}

impl Layers<'_> {
    /// Checks a topic's settings, each on its own and together with those that it inherits.
    pub fn validate_topic(self, overrides: &Overrides) -> Result<(), InvalidSetting> {
        for (key, text) in overrides {
            let Some(setting) = table::topic_setting(key) else {
                let suggestion = table::suggest_topic_setting(key);
                return Err(InvalidSetting::Unknown { scope: "topic", key: key.clone(), suggestion });
            };
            setting.own.parse(text)?;
        }
        if self.read(&topic::REMOTE_STORAGE, overrides).flag() {
            return Err(InvalidSetting::value(
                &topic::REMOTE_STORAGE.own,
                true,
                "Klamm has no tiered storage",
            ));
        }
        let min_lag: i64 = self.read(&topic::MIN_COMPACTION_LAG, overrides).number();
        let max_lag: i64 = self.read(&topic::MAX_COMPACTION_LAG, overrides).number();
        if min_lag > max_lag {
            let reason =
                format!("it must be at most {}, which is {max_lag}", topic::MAX_COMPACTION_LAG.own.name);
            return Err(InvalidSetting::value(&topic::MIN_COMPACTION_LAG.own, min_lag, reason));
        }
        Ok(())
    }
}
