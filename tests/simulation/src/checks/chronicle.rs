//! The committed metadata that any node has held. All of it must belong to one history.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_metadata::Image;
use klamm_protocol::{LeaderEpoch, MetadataOffset, NodeId, PartitionId};

use super::Violation;
use crate::machine::Life;

#[derive(Default)]
pub struct Chronicle {
    latest: Arc<Image>,
    images: BTreeMap<MetadataOffset, Arc<Image>>,
    leaders: BTreeMap<(PartitionId, LeaderEpoch), Option<NodeId>>,
    controllers: BTreeMap<u64, NodeId>,
}

/// Who has newer metadata than at the last reading.
pub struct News {
    pub for_cluster: bool,
    pub for_node: bool,
}

impl Chronicle {
    pub fn latest(&self) -> &Arc<Image> {
        &self.latest
    }

    pub fn read(&mut self, life: &mut Life) -> Result<News, Violation> {
        let (latest, checked) = (self.latest.offset(), life.checked);
        let images = [life.node.controller().map(|controller| controller.image()), life.node.image()];
        for (image, checked) in images.into_iter().zip(&mut life.checked) {
            if let Some(image) = image.filter(|image| image.offset() != *checked) {
                *checked = image.offset();
                self.enter(image)?;
            }
        }
        if life.checked[1] < checked[1] {
            return Err(Violation(format!("a broker's metadata went back from offset {}", checked[1])));
        }
        if let Some(status) = life.node.controller().map(|controller| controller.status())
            && let Some(leader) = status.leader
            && let Some(rival) = self.controllers.insert(status.term, leader).filter(|it| *it != leader)
        {
            return Err(Violation(format!(
                "nodes {rival} and {leader} lead the quorum in term {}",
                status.term
            )));
        }
        Ok(News { for_cluster: self.latest.offset() > latest, for_node: life.checked[1] > checked[1] })
    }

    fn enter(&mut self, image: Arc<Image>) -> Result<(), Violation> {
        let offset = image.offset();
        if let Some(twin) = self.images.get(&offset) {
            let agree = twin.partitions().eq(image.partitions()) && twin.brokers().eq(image.brokers());
            return agree
                .then_some(())
                .ok_or_else(|| Violation(format!("metadata differs at offset {offset}")));
        }
        for (id, partition) in image.partitions() {
            let (epoch, leader) = (partition.leader_epoch, partition.leader);
            if let Some(rival) = self.leaders.insert((id, epoch), leader).filter(|rival| *rival != leader) {
                return Err(Violation(format!(
                    "{id:?} has the leaders {rival:?} and {leader:?} in epoch {epoch}"
                )));
            }
        }
        if offset > self.latest.offset() {
            for (id, partition) in
                image.partitions().filter(|(id, it)| self.latest.partition(*id) != Some(it))
            {
                tracing::info!(
                    topic = image.topic(id.topic).map(|topic| &*topic.name),
                    ?partition,
                    "committed"
                );
            }
            self.latest = Arc::clone(&image);
        }
        self.images.insert(offset, image);
        Ok(())
    }
}
