//! The latest offset of each key, in bounded memory.

use std::collections::HashMap;

use klamm_protocol::Offset;
use sha2::{Digest, Sha256};

/// Holds 128 bits of a hash in place of each key. Two keys with one hash would lose a record, so the
/// hash is a cryptographic one, salted with a secret.
pub(super) struct KeyMap {
    latest: HashMap<[u8; 16], Offset>,
    secret: [u8; 16],
    limit: usize,
}

impl KeyMap {
    pub fn new(secret: [u8; 16], limit: usize) -> KeyMap {
        KeyMap { latest: HashMap::new(), secret, limit: limit.max(1) }
    }

    /// False if the key is new and the map is full.
    pub fn note(&mut self, key: &[u8], offset: Offset) -> bool {
        let hash = self.hash(key);
        if let Some(latest) = self.latest.get_mut(&hash) {
            *latest = offset;
            return true;
        }
        self.latest.len() < self.limit && self.latest.insert(hash, offset).is_none()
    }

    pub fn has_later(&self, key: &[u8], offset: Offset) -> bool {
        !self.latest.is_empty() && self.latest.get(&self.hash(key)).is_some_and(|latest| *latest > offset)
    }

    fn hash(&self, key: &[u8]) -> [u8; 16] {
        let digest = Sha256::new().chain_update(self.secret).chain_update(key).finalize();
        std::array::from_fn(|index| digest[index])
    }
}
