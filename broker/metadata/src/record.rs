//! The stored form of metadata.
//!
//! A record is an int16 version, an int16 type and a body in Kafka's flexible encoding. A batch, which is
//! one Raft entry, is an int16 version, the offset that it follows, and its records. A snapshot has the same
//! form, with the offset of its image.

use std::ops::RangeInclusive;

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::{
    BrokerEpoch, ClusterId, DecodeError, DiskId, IncarnationId, LeaderEpoch, MetadataOffset, NodeId,
    PartitionEpoch, PartitionId, ProducerId, TopicId, Wire, encode_into, from_stored,
};
use klamm_security::{Acl, QuotaEntity, Rates, User};

use crate::{Broker, MetadataError, Move, Ownership, Partition, Plan, SettingMap};

/// The metadata versions that this release reads. A new kind of record or a new field needs a new version,
/// and may be written only once the cluster's version has been raised to it.
pub const METADATA_VERSIONS: RangeInclusive<i16> = 1..=1;

const WRITTEN_VERSION: i16 = 1;

/// A batch ends with the record that takes it past this size.
const BATCH_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub enum Record {
    #[wire(code = 0)]
    Cluster(ClusterRecord),
    /// A broker's whole state, which replaces the one before.
    #[wire(code = 1)]
    Broker(BrokerRecord),
    #[wire(code = 2)]
    RemoveBroker(NodeId),
    /// A new topic, whole, so that no log ever ends with half of one.
    #[wire(code = 3)]
    Topic(TopicRecord),
    #[wire(code = 4)]
    DeleteTopic(TopicId),
    /// A partition's whole state. The index after a topic's last adds a partition.
    #[wire(code = 5)]
    Partition(PartitionRecord),
    #[wire(code = 6)]
    TopicSettings(TopicSettingsRecord),
    #[wire(code = 7)]
    NodeSettings(NodeSettingsRecord),
    /// Every producer id below this one has been handed out.
    #[wire(code = 8)]
    NextProducerId(ProducerId),
    /// The whole plan, which replaces the one before.
    #[wire(code = 9)]
    Plan(Plan),
    #[wire(code = 15)]
    Setup(Setup),
    /// Holds until the broker is unregistered.
    #[wire(code = 16)]
    Zone(ZoneRecord),
    #[wire(code = 20)]
    Ownership(OwnershipRecord),
    #[wire(code = 21)]
    UserOwner(UserOwnerRecord),
    #[wire(code = 25)]
    GroupSettings(GroupSettingsRecord),
    /// A user's whole state, which replaces the one before.
    #[wire(code = 30)]
    User(User),
    #[wire(code = 31)]
    Acl(Acl),
    #[wire(code = 32)]
    RemoveAcl(Acl),
    /// All of one entity's quotas, which replace the ones before.
    #[wire(code = 33)]
    Quota(QuotaRecord),
    /// Replaces the one before, and holds until the broker is unregistered.
    #[wire(code = 40)]
    Addresses(AddressesRecord),
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ClusterRecord {
    pub id: ClusterId,
    pub metadata_version: i16,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct BrokerRecord {
    pub registration: Registration,
    pub epoch: BrokerEpoch,
    pub fenced: bool,
    pub shutting_down: bool,
}

/// What a broker's process says of itself.
#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 0..)]
pub struct Registration {
    pub id: NodeId,
    pub disk: DiskId,
    /// Other brokers present it as their pass, so it must reach no client and no log.
    pub incarnation: IncarnationId,
    pub endpoints: Vec<Endpoint>,
    /// Names the endpoint that other nodes can reach.
    pub inter_broker_listener: String,
    pub rack: Option<String>,
    /// From the broker's settings file.
    pub min_insync_replicas: i32,
    pub min_metadata_version: i16,
    pub max_metadata_version: i16,
    /// Each broker says so for itself, so that a rolling restart can turn encryption on or off.
    #[wire(tag = 0)]
    pub inter_broker_tls: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub struct Endpoint {
    pub listener: String,
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicRecord {
    pub id: TopicId,
    pub name: String,
    pub settings: SettingMap,
    pub partitions: Vec<PartitionState>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionRecord {
    pub id: PartitionId,
    pub state: PartitionState,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct PartitionState {
    replicas: Vec<NodeId>,
    isr: Vec<NodeId>,
    elr: Vec<NodeId>,
    last_known_elr: Vec<NodeId>,
    wiped: Vec<NodeId>,
    leader: NodeId,
    leader_epoch: LeaderEpoch,
    partition_epoch: PartitionEpoch,
    moving: Option<Move>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct TopicSettingsRecord {
    pub id: TopicId,
    pub settings: SettingMap,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct NodeSettingsRecord {
    /// `NodeId::NONE` stands for every broker.
    pub id: NodeId,
    pub settings: SettingMap,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OwnershipRecord {
    pub id: TopicId,
    pub ownership: Option<Ownership>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct GroupSettingsRecord {
    pub group: String,
    pub settings: SettingMap,
}

/// What an operator last asked of the cluster as a whole.
#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Setup {
    /// The cluster-wide settings that are its own.
    pub managed: Vec<String>,
    /// The number of brokers for which it chose them and spread the replicas.
    pub brokers: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ZoneRecord {
    pub id: NodeId,
    pub zone: String,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct AddressesRecord {
    pub id: NodeId,
    pub addresses: Vec<Endpoint>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct QuotaRecord {
    pub entity: QuotaEntity,
    pub rates: Rates,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct UserOwnerRecord {
    pub name: String,
    /// The `KafkaUser` that declares this user, by namespace and name.
    pub owner: Option<String>,
}

/// Records that commit together.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    /// The offset of the image to which the records apply.
    pub after: MetadataOffset,
    pub records: Vec<Record>,
}

#[derive(Wire)]
#[wire(flexible = 0..)]
struct StoredBatch {
    offset: MetadataOffset,
    records: Vec<Bytes>,
}

impl Batch {
    /// Encodes as many of `records` as make one batch, and takes them from the iterator.
    pub fn encode_next(
        after: MetadataOffset,
        records: &mut impl Iterator<Item = Record>,
    ) -> Result<Bytes, MetadataError> {
        encode_records(after, records, BATCH_BYTES)
    }

    pub fn decode(bytes: &[u8]) -> Result<Batch, MetadataError> {
        let stored: StoredBatch = decode(bytes)?;
        let records = stored.records.iter().map(|record| decode(record)).collect::<Result<_, _>>()?;
        Ok(Batch { after: stored.offset, records })
    }
}

impl Registration {
    pub fn to_bytes(&self) -> Result<Bytes, MetadataError> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Registration, MetadataError> {
        decode(bytes)
    }
}

pub(crate) fn encode_records(
    offset: MetadataOffset,
    records: &mut impl Iterator<Item = Record>,
    enough_bytes: usize,
) -> Result<Bytes, MetadataError> {
    let (mut batch, mut size) = (StoredBatch { offset, records: Vec::new() }, 0);
    while size < enough_bytes
        && let Some(record) = records.next()
    {
        let record = encode(&record)?;
        size += record.len();
        batch.records.push(record);
    }
    encode(&batch)
}

fn encode(value: &impl Wire) -> Result<Bytes, MetadataError> {
    let mut buffer = BytesMut::with_capacity(96);
    buffer.put_i16(WRITTEN_VERSION);
    encode_into(&mut buffer, value, WRITTEN_VERSION)?;
    Ok(buffer.freeze())
}

fn decode<T: Wire>(bytes: &[u8]) -> Result<T, MetadataError> {
    let (version, body) = bytes.split_first_chunk().ok_or(DecodeError::Truncated)?;
    let version = i16::from_be_bytes(*version);
    if !METADATA_VERSIONS.contains(&version) {
        return Err(MetadataError::UnknownVersion { found: version, reads: METADATA_VERSIONS });
    }
    Ok(from_stored(body, version)?)
}

impl From<Broker> for Record {
    fn from(Broker { registration, epoch, fenced, shutting_down, .. }: Broker) -> Self {
        Record::Broker(BrokerRecord { registration, epoch, fenced, shutting_down })
    }
}

impl From<Partition> for PartitionState {
    fn from(partition: Partition) -> Self {
        let Partition {
            replicas,
            isr,
            elr,
            last_known_elr,
            wiped,
            leader,
            leader_epoch,
            partition_epoch,
            moving,
        } = partition;
        let (leader, moving) = (leader.unwrap_or(NodeId::NONE), moving.map(|moving| *moving));
        PartitionState {
            replicas,
            isr,
            elr,
            last_known_elr,
            wiped,
            leader,
            leader_epoch,
            partition_epoch,
            moving,
        }
    }
}

impl From<PartitionState> for Partition {
    fn from(state: PartitionState) -> Self {
        let PartitionState {
            replicas,
            isr,
            elr,
            last_known_elr,
            wiped,
            leader,
            leader_epoch,
            partition_epoch,
            moving,
        } = state;
        Partition {
            replicas,
            isr,
            elr,
            last_known_elr,
            wiped,
            leader: leader.known(),
            moving: moving.map(Box::new),
            leader_epoch,
            partition_epoch,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Version, offset 7, one record of 12 bytes (version, type 8, the id 1000), and no tags.
    const BATCH: [u8; 25] = [0, 1, 0, 0, 0, 0, 0, 0, 0, 7, 2, 13, 0, 1, 0, 8, 0, 0, 0, 0, 0, 0, 3, 232, 0];

    #[test]
    fn the_stored_form_does_not_drift() {
        let records = vec![Record::NextProducerId(ProducerId(1000))];
        let bytes = Batch::encode_next(MetadataOffset(7), &mut records.iter().cloned()).unwrap();
        assert_eq!(bytes[..], BATCH);
        assert_eq!(Batch::decode(&bytes), Ok(Batch { after: MetadataOffset(7), records }));
    }

    #[test]
    fn what_a_newer_release_wrote_is_refused() {
        let newer = MetadataError::UnknownVersion { found: 2, reads: METADATA_VERSIONS };
        let unknown_type = DecodeError::UnknownVariant { of: "Record", code: 99 };
        for (case, position, byte, want) in [
            ("batch version", 1, 2, newer.clone()),
            ("record version", 13, 2, newer.clone()),
            ("record type", 15, 99, MetadataError::Unreadable(unknown_type)),
        ] {
            let mut bytes = BATCH;
            bytes[position] = byte;
            assert_eq!(Batch::decode(&bytes), Err(want), "{case}");
        }
    }

    #[test]
    fn a_long_run_of_records_is_cut_into_batches() {
        let mut records = (0..50_000).map(|id| Record::NextProducerId(ProducerId(id)));
        let first = Batch::decode(&Batch::encode_next(MetadataOffset(0), &mut records).unwrap()).unwrap();
        assert_eq!(first.records.len(), BATCH_BYTES.div_ceil(12));
        assert_eq!(first.records.len() + records.count(), 50_000);
    }
}
