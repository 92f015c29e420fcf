//! Broker and topic settings under Kafka's names, units and defaults.
//!
//! One table defines each setting. [`NodeSettings`] is what a node starts with; [`Layers`] resolves
//! and describes the settings that may change while it runs. Nothing here reads a file or the
//! environment: the caller hands both in as [`Sources`].

mod address;
mod describe;
mod error;
mod fixed;
mod layers;
mod listeners;
mod node;
#[cfg(test)]
mod reference;
mod setting;
mod sources;
mod table;
mod throttle;
mod topic;
mod validate;
mod voters;

pub use address::{Address, MalformedAddress};
pub use describe::{Described, Synonym};
pub use error::{InvalidSetting, SettingsError, Warning};
pub use fixed::{StaticSettings, check_pairs};
pub use layers::{Layers, Overrides, Source};
pub use listeners::{Listener, Listeners};
pub use node::{
    CleaningSettings, ClusterSettings, FetchSettings, GroupSettings, Loaded, NetworkSettings, NodeSettings,
    OffsetSettings, ProducerSettings, ReplicationSettings, Roles, TopicPolicy,
};
pub use setting::ValueType;
pub use sources::Sources;
pub use throttle::ReplicationRates;
pub use topic::TopicSettings;
pub use validate::{topic_warnings, validate_broker, validate_topic};
pub use voters::Voter;
