//! The operator's calls about the cluster as a whole.

use std::io;
use std::path::Path;

use klamm_host::disk::Disk;
use klamm_metadata::{Command, Image, Refusal};
use klamm_protocol::messages::elect_leaders::ElectLeadersRequest;
use klamm_rpc::admin as rpc;
use tonic::{Response, Status};

use super::{Node, WAIT_FOR_BROKERS, check, count};

impl Node {
    pub(super) async fn obey(
        &self,
        command: impl Command<Reply = Result<(), Refusal>>,
    ) -> Result<Response<rpc::Nothing>, Status> {
        let outcome = self.active()?.publish(command, WAIT_FOR_BROKERS).await?;
        let (code, message) = Refusal::fields(outcome);
        check(code, message).map(|()| Response::new(rpc::Nothing {}))
    }

    pub(super) async fn restore_leaders(&self) -> Result<(), Status> {
        let everywhere =
            ElectLeadersRequest { election_type: 0, topic_partitions: None, ..Default::default() };
        self.active()?.publish(everywhere, WAIT_FOR_BROKERS).await.map(drop)
    }

    pub(super) async fn describe_disk(&self) -> Result<rpc::DiskState, Status> {
        let (disk, quorum_folder) = (self.host.disk.clone(), self.config.quorum.folder.clone());
        let measured = self.host.pool.run(move || {
            let folder = quorum_folder.parent().unwrap_or(&quorum_folder);
            io::Result::Ok((log_bytes(&*disk, folder, &quorum_folder)?, disk.space(folder)?))
        });
        let (log_bytes, space) = measured.await.map_err(|error| Status::internal(error.to_string()))?;
        Ok(rpc::DiskState { log_bytes, free_bytes: space.free })
    }
}

/// Counts files, since others may use the same file system.
fn log_bytes(disk: &dyn Disk, data_folder: &Path, quorum_folder: &Path) -> io::Result<u64> {
    let folders = disk.list(data_folder)?.into_iter().filter(|entry| entry.is_folder);
    let logs = folders.map(|entry| data_folder.join(entry.name)).filter(|folder| folder != quorum_folder);
    // A log may be deleted meanwhile.
    Ok(logs.flat_map(|log| disk.list(&log).unwrap_or_default()).map(|file| file.len).sum())
}

pub(super) fn describe_shape(image: &Image) -> rpc::Shape {
    let widths = image.topics().map(|topic| (image.widest_factor(topic), &topic.name));
    let widest = widths.max().map(|(factor, name)| rpc::TopicFactor {
        topic: name.to_string(),
        factor: i32::try_from(factor).unwrap_or(i32::MAX),
    });
    let waiting = image.partitions().filter(|(_, partition)| partition.preferred_leader_waits());
    rpc::Shape {
        replicas: image.replica_counts().into_iter().map(|(id, held)| (id.0, count(held))).collect(),
        widest,
        waiting_leaders: count(waiting.count()),
        settings: image.cluster_settings().clone(),
        managed: image.setup().managed.clone(),
        brokers: image.setup().brokers,
    }
}
