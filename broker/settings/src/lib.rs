//! Broker and topic settings under Kafka's names, units and defaults.
//!
//! `table` defines each setting once. `node` turns them into the [`NodeSettings`] that a node starts with,
//! and in `live`, [`Layers`] resolves and describes those that may change while it runs. Nothing here reads a
//! file or the environment: the caller hands both in as [`Sources`].

mod address;
mod client;
mod error;
mod fixed;
mod jaas;
mod live;
mod node;
mod protocol;
#[cfg(test)]
mod reference;
mod secret;
mod setting;
mod sources;
mod table;

pub use address::{Address, MalformedAddress};
pub use client::{ClientLogin, ClientSettings, ClientSettingsError, ClientTls, OWN_CLIENT_FILE};
pub use error::{InvalidSetting, SettingsError, Warning};
pub use fixed::{StaticSettings, check_pairs};
pub use live::describe::{Described, Synonym};
pub use live::factors::{Factors, is_cluster_wide};
pub use live::group::{ConsumerSettings, GroupTiming};
pub use live::throttle::ReplicationRates;
pub use live::topic::TopicSettings;
pub use live::validate::{is_live, topic_warnings, validate_broker, validate_topic};
pub use live::{Layers, Overrides, Source};
pub use node::access::{AccessSettings, InitialCredential, SaslSettings};
pub use node::listeners::{Listener, Listeners};
pub use node::tls::{CONVERT_TO_PEM, ClientAuth, Pem, TlsSettings};
pub use node::voters::Voter;
pub use node::{
    CleaningSettings, ClusterSettings, FetchSettings, GroupSettings, Loaded, NetworkSettings, NodeSettings,
    OffsetSettings, ProducerSettings, ReplicationSettings, Roles, TopicPolicy, TransactionSettings,
};
pub use protocol::Protocol;
pub use secret::Secret;
pub use setting::ValueType;
pub use sources::Sources;
