//! The groups of a shard as metrics see them, a page at a time.

use std::ops::Bound;
use std::sync::Arc;

use klamm_protocol::{Offset, PartitionId};

use super::GroupShard;
use crate::Topics;

/// A page ends with the group that brings it to this many groups and offsets, so that requests get their turn.
const PAGE: usize = 4096;

#[derive(Debug, PartialEq)]
pub struct GroupCensus {
    pub id: Arc<str>,
    pub state: &'static str,
    pub members: usize,
    /// Committed offsets of topics that exist. A topic's are neighbours, in order of partition.
    pub offsets: Vec<(PartitionId, Offset)>,
}

impl GroupShard {
    /// The next groups by id. An empty page is the last.
    pub(super) fn census(&self, after: Option<Arc<str>>, topics: &dyn Topics) -> Vec<GroupCensus> {
        let (mut page, mut size) = (Vec::new(), 0);
        for (id, group) in
            self.groups.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
        {
            let mut offsets = Vec::new();
            for (name, partitions) in group.offsets.topics() {
                let Some(topic) = topics.by_name(name) else { continue };
                // A negative offset is how clients commit "none".
                let current = partitions.filter(|(_, it)| it.belongs_to(topic) && it.offset >= Offset(0));
                offsets
                    .extend(current.map(|(index, it)| (PartitionId { topic: topic.id, index }, it.offset)));
            }
            size += 1 + offsets.len();
            let (state, members) = (group.state(), group.member_count());
            page.push(GroupCensus { id: Arc::clone(id), state, members, offsets });
            if size >= PAGE {
                break;
            }
        }
        page
    }
}
