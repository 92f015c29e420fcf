//! Broker and topic settings under Kafka's names, units and defaults.
//!
//! One table defines each setting. [`NodeSettings`] is what a node starts with; [`Layers`] resolves
//! and describes the settings that may change while it runs. Nothing here reads a file or the
//! environment: the caller hands both in as [`Sources`].

mod access;
mod address;
mod client;
mod describe;
mod error;
mod factors;
mod fixed;
mod group;
mod jaas;
mod layers;
mod listeners;
mod node;
mod per_address;
mod protocol;
#[cfg(test)]
mod reference;
mod secret;
mod setting;
mod sources;
mod table;
mod throttle;
mod tls;
mod topic;
mod validate;
mod voters;

pub use access::{AccessSettings, InitialCredential, SaslSettings};
pub use address::{Address, MalformedAddress};
pub use client::{ClientLogin, ClientSettings, ClientSettingsError, ClientTls, OWN_CLIENT_FILE};
pub use describe::{Described, Synonym};
pub use error::{InvalidSetting, SettingsError, Warning};
pub use factors::{Factors, is_cluster_wide};
pub use fixed::{StaticSettings, check_pairs};
pub use group::{ConsumerSettings, GroupTiming};
pub use layers::{Layers, Overrides, Source};
pub use listeners::{Listener, Listeners};
pub use node::{
    CleaningSettings, ClusterSettings, FetchSettings, GroupSettings, Loaded, NetworkSettings, NodeSettings,
    OffsetSettings, ProducerSettings, ReplicationSettings, Roles, TopicPolicy, TransactionSettings,
};
pub use protocol::Protocol;
pub use secret::Secret;
pub use setting::ValueType;
pub use sources::Sources;
pub use throttle::ReplicationRates;
pub use tls::{CONVERT_TO_PEM, ClientAuth, Pem, TlsSettings};
pub use topic::TopicSettings;
pub use validate::{is_live, topic_warnings, validate_broker, validate_topic};
pub use voters::Voter;
