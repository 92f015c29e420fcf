//! The topics of a pretend cluster.

use std::collections::BTreeMap;
use std::ops::Bound;

use klamm_protocol::TopicId;

use crate::{Topic, Topics};

#[derive(Default)]
pub struct Catalog {
    topics: BTreeMap<String, (TopicId, usize)>,
    version: u64,
}

impl Catalog {
    /// With four partitions, and in place of any topic of that name.
    pub fn create(&mut self, name: &str) -> TopicId {
        self.version += 1;
        let id = TopicId(u128::from(self.version).to_be_bytes());
        self.topics.insert(name.to_owned(), (id, 4));
        id
    }

    pub fn grow(&mut self, name: &str, more: usize) {
        self.version += 1;
        self.topics.get_mut(name).into_iter().for_each(|(_, partitions)| *partitions += more);
    }

    pub fn delete(&mut self, name: &str) {
        self.version += 1;
        self.topics.remove(name);
    }
}

impl Topics for Catalog {
    fn by_name(&self, name: &str) -> Option<Topic<'_>> {
        self.topics.get_key_value(name).map(|(name, &(id, partitions))| Topic { name, id, partitions })
    }

    fn by_id(&self, id: TopicId) -> Option<Topic<'_>> {
        self.by_name(self.topics.iter().find(|(_, (known, _))| *known == id)?.0)
    }

    fn names_after(&self, name: &str) -> Box<dyn Iterator<Item = &str> + '_> {
        let after = self.topics.range::<str, _>((Bound::Excluded(name), Bound::Unbounded));
        Box::new(after.map(|(name, _)| name.as_str()))
    }

    fn version(&self) -> u64 {
        self.version
    }
}
