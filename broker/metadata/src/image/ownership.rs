//! Which Kubernetes resource a declared topic belongs to.

use std::fmt;

use klamm_protocol::Wire;

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
#[wire(flexible = 0..)]
pub struct Ownership {
    /// Such as `KafkaTopic`.
    pub kind: String,
    /// A name and not a uid, so that a resource which is restored from a backup still owns its topic.
    pub owner: String,
    /// The settings that the owner has set. Only these are reset when it no longer names them.
    pub managed: Vec<String>,
    /// The revision that asked for the topic to be deleted once a later one leaves it out.
    pub delete_after: Option<Revision>,
}

/// One version of a resource that lists topics.
#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub struct Revision {
    pub uid: String,
    pub generation: i64,
}

impl fmt::Display for Ownership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.owner)
    }
}
