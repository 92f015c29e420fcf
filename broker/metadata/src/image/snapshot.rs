//! A snapshot is the shortest run of records that builds an image.

use bytes::Bytes;

use super::{Changes, Image};
use crate::record::{
    AddressesRecord, ClusterRecord, GroupSettingsRecord, NodeSettingsRecord, OwnershipRecord, Setup,
    TopicRecord, ZoneRecord, encode_records,
};
use crate::{Batch, MetadataError, Record, SettingMap};

impl Image {
    pub fn snapshot(&self) -> Result<Bytes, MetadataError> {
        let cluster = ClusterRecord { id: self.cluster_id, metadata_version: self.version };
        let cluster = self.cluster_id.known().map(|_| Record::Cluster(cluster));
        let settings = self.node_settings.iter().map(|(id, settings)| {
            Record::NodeSettings(NodeSettingsRecord { id: *id, settings: SettingMap::clone(settings) })
        });
        let groups = self.group_settings.iter().map(|(group, settings)| {
            let settings = SettingMap::clone(settings);
            Record::GroupSettings(GroupSettingsRecord { group: group.clone(), settings })
        });
        let topics = self.topics.values().map(|topic| {
            Record::Topic(TopicRecord {
                id: topic.id,
                name: topic.name.to_string(),
                settings: SettingMap::clone(&topic.settings),
                partitions: topic.partitions().map(|(_, partition)| partition.clone().into()).collect(),
            })
        });
        let owners = self.topics.values().filter(|topic| topic.ownership.is_some()).map(|topic| {
            Record::Ownership(OwnershipRecord {
                id: topic.id,
                ownership: topic.ownership.as_deref().cloned(),
            })
        });
        let zones = self.brokers().filter_map(|broker| {
            Some(Record::Zone(ZoneRecord { id: broker.id(), zone: broker.zone.clone()? }))
        });
        let addresses = self.brokers().filter(|broker| !broker.addresses.is_empty()).map(|broker| {
            Record::Addresses(AddressesRecord { id: broker.id(), addresses: broker.addresses.clone() })
        });
        let setup = (*self.setup != Setup::default()).then(|| Record::Setup(self.setup().clone()));
        let mut records = (cluster.into_iter())
            .chain([Record::NextProducerId(self.next_producer_id), Record::Plan(self.plan().clone())])
            .chain(self.brokers().map(|broker| broker.clone().into()))
            .chain(zones)
            .chain(addresses)
            .chain(setup)
            .chain(settings)
            .chain(self.access_records())
            .chain(groups)
            .chain(self.tombstones.iter().copied().map(Record::DeleteTopic))
            .chain(topics)
            .chain(owners);
        encode_records(self.offset, &mut records, usize::MAX)
    }

    pub fn from_snapshot(bytes: &[u8]) -> Result<Image, MetadataError> {
        let Batch { after: offset, records } = Batch::decode(bytes)?;
        let mut image = Image::default();
        for record in records {
            image.apply_record(record, &mut Changes::default())?;
        }
        Ok(Image { offset, ..image })
    }
}
