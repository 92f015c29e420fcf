//! The records of `__consumer_offsets`, in Kafka's formats.

use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::{
    Generation, LeaderEpoch, Offset, PartitionIndex, Timestamp, TopicId, Wire, from_stored,
};

use super::consumer::Entry;
use crate::stored::{read, split, write};
use crate::{RecordError, Stored};

const OLD_OFFSET_TYPE: i16 = 0;
const OFFSET_TYPE: i16 = 1;
const GROUP_TYPE: i16 = 2;

/// Of offsets and of classic groups.
const LAST_READABLE_VERSION: i16 = 4;
const OFFSET_VERSION: i16 = 4;
/// The only version with room for a retention that the client chose.
const EXPIRING_OFFSET_VERSION: i16 = 1;
const GROUP_VERSION: i16 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Offset { group: Arc<str>, topic: Arc<str>, partition: PartitionIndex, value: Option<StoredOffset> },
    Group { group: Arc<str>, value: Option<StoredGroup> },
    Consumer { group: Arc<str>, entry: Entry },
}

#[derive(Wire)]
struct OffsetKey {
    group: String,
    topic: String,
    partition: PartitionIndex,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct StoredOffset {
    pub offset: Offset,
    #[wire(versions = 3.., default = LeaderEpoch::NONE)]
    pub leader_epoch: LeaderEpoch,
    pub metadata: String,
    pub commit_timestamp: Timestamp,
    #[wire(versions = 1..=1, default = Timestamp::NONE)]
    pub expire_timestamp: Timestamp,
    #[wire(versions = 4.., tag = 0)]
    pub topic_id: TopicId,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 4..)]
pub struct StoredGroup {
    pub protocol_type: String,
    pub generation: Generation,
    pub protocol: Option<String>,
    pub leader: Option<String>,
    #[wire(versions = 2.., default = Timestamp::NONE)]
    pub current_state_timestamp: Timestamp,
    pub members: Vec<StoredMember>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct StoredMember {
    pub member_id: String,
    #[wire(versions = 3..)]
    pub group_instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    #[wire(versions = 1.., default = -1)]
    pub rebalance_timeout: i32,
    pub session_timeout: i32,
    pub subscription: Bytes,
    pub assignment: Bytes,
}

impl StoredGroup {
    /// This generation with a static member under a new id, if it holds that member under another.
    pub(super) fn renamed(&self, instance: &str, id: &str) -> Option<StoredGroup> {
        let stale =
            |it: &StoredMember| it.group_instance_id.as_deref() == Some(instance) && it.member_id != id;
        let index = self.members.iter().position(stale)?;
        let mut renamed = self.clone();
        let old = std::mem::replace(&mut renamed.members[index].member_id, id.to_owned());
        if renamed.leader == Some(old) {
            renamed.leader = Some(id.to_owned());
        }
        Some(renamed)
    }
}

impl Record {
    pub(super) fn no_offset(group: &Arc<str>, topic: &Arc<str>, partition: PartitionIndex) -> Record {
        Record::Offset { group: Arc::clone(group), topic: Arc::clone(topic), partition, value: None }
    }

    pub(super) fn group(&self) -> &str {
        let (Record::Offset { group, .. } | Record::Group { group, .. } | Record::Consumer { group, .. }) =
            self;
        group
    }
}

impl Stored for Record {
    fn encode(&self) -> Result<(Bytes, Option<Bytes>), RecordError> {
        match self {
            Record::Offset { group, topic, partition, value } => {
                let key =
                    OffsetKey { group: group.to_string(), topic: topic.to_string(), partition: *partition };
                let value = value.as_ref().map(|value| match value.expire_timestamp.known() {
                    Some(_) => write(EXPIRING_OFFSET_VERSION, value),
                    None => write(OFFSET_VERSION, value),
                });
                Ok((write(OFFSET_TYPE, &key)?, value.transpose()?))
            }
            Record::Group { group, value } => {
                let value = value.as_ref().map(|value| write(GROUP_VERSION, value));
                Ok((write(GROUP_TYPE, &group.to_string())?, value.transpose()?))
            }
            Record::Consumer { group, entry } => entry.encode(group),
        }
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Record, RecordError> {
        match split(key)? {
            (kind @ (OLD_OFFSET_TYPE | OFFSET_TYPE), key) => {
                let OffsetKey { group, topic, partition } = from_stored(key, 0)?;
                let value = value.map(|value| read(kind, value, LAST_READABLE_VERSION)).transpose()?;
                Ok(Record::Offset { group: group.into(), topic: topic.into(), partition, value })
            }
            (GROUP_TYPE, key) => {
                let value = value.map(|value| read(GROUP_TYPE, value, LAST_READABLE_VERSION)).transpose()?;
                Ok(Record::Group { group: from_stored::<String>(key, 0)?.into(), value })
            }
            (kind, key) => {
                let (group, entry) = Entry::decode(kind, key, value)?;
                Ok(Record::Consumer { group: group.into(), entry })
            }
        }
    }
}
