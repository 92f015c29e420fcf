//! Between the metadata's types and their gRPC forms.

use bytes::Bytes;
use klamm_metadata::decide::{IsrChange, LogEnd};
use klamm_protocol::{
    BrokerEpoch, ClusterId, ErrorCode, LeaderEpoch, NodeId, Offset, PartitionEpoch, PartitionId,
    PartitionIndex, TopicId,
};
use klamm_rpc::controller as rpc;
use tonic::Status;

pub fn cluster_id_to_rpc(id: Option<ClusterId>) -> Bytes {
    id.map_or_else(Bytes::new, |id| Bytes::copy_from_slice(&id.0))
}

pub fn cluster_id_from_rpc(bytes: &[u8]) -> Result<Option<ClusterId>, Status> {
    if bytes.is_empty() { Ok(None) } else { id_from_rpc(bytes).map(|id| Some(ClusterId(id))) }
}

pub fn code_from_rpc(code: i32) -> ErrorCode {
    i16::try_from(code).map_or(ErrorCode::UNKNOWN_SERVER_ERROR, ErrorCode)
}

pub fn sender_to_rpc((id, epoch): (NodeId, BrokerEpoch)) -> rpc::Sender {
    rpc::Sender { node_id: id.0, broker_epoch: epoch.0 }
}

pub fn sender_from_rpc(sender: rpc::Sender) -> (NodeId, BrokerEpoch) {
    (NodeId(sender.node_id), BrokerEpoch(sender.broker_epoch))
}

pub fn log_end_to_rpc(log: &LogEnd) -> rpc::LogEnd {
    rpc::LogEnd {
        partition: Some(partition_to_rpc(log.partition)),
        leader_epoch: log.leader_epoch.0,
        last_epoch: log.last_epoch.unwrap_or(LeaderEpoch::NONE).0,
        end_offset: log.end.0,
    }
}

pub fn log_end_from_rpc(log: rpc::LogEnd) -> Result<LogEnd, Status> {
    Ok(LogEnd {
        partition: partition_from_rpc(log.partition)?,
        leader_epoch: LeaderEpoch(log.leader_epoch),
        last_epoch: LeaderEpoch(log.last_epoch).known(),
        end: Offset(log.end_offset),
    })
}

pub fn isr_change_to_rpc(change: &IsrChange) -> rpc::IsrChange {
    rpc::IsrChange {
        partition: Some(partition_to_rpc(change.partition)),
        leader_epoch: change.leader_epoch.0,
        partition_epoch: change.partition_epoch.0,
        isr: change.isr.iter().copied().map(sender_to_rpc).collect(),
    }
}

pub fn isr_change_from_rpc(change: rpc::IsrChange) -> Result<IsrChange, Status> {
    Ok(IsrChange {
        partition: partition_from_rpc(change.partition)?,
        leader_epoch: LeaderEpoch(change.leader_epoch),
        partition_epoch: PartitionEpoch(change.partition_epoch),
        isr: change.isr.into_iter().map(sender_from_rpc).collect(),
    })
}

pub fn isr_outcome_to_rpc(outcome: Result<PartitionEpoch, ErrorCode>) -> rpc::IsrOutcome {
    rpc::IsrOutcome {
        code: outcome.err().unwrap_or(ErrorCode::NONE).0.into(),
        partition_epoch: outcome.unwrap_or(PartitionEpoch::NONE).0,
    }
}

pub fn isr_outcome_from_rpc(outcome: rpc::IsrOutcome) -> Result<PartitionEpoch, ErrorCode> {
    match code_from_rpc(outcome.code) {
        ErrorCode::NONE => Ok(PartitionEpoch(outcome.partition_epoch)),
        code => Err(code),
    }
}

fn partition_to_rpc(id: PartitionId) -> rpc::Partition {
    rpc::Partition { topic_id: Bytes::copy_from_slice(&id.topic.0), index: id.index.0 }
}

fn partition_from_rpc(partition: Option<rpc::Partition>) -> Result<PartitionId, Status> {
    let partition = partition.unwrap_or_default();
    Ok(PartitionId {
        topic: TopicId(id_from_rpc(&partition.topic_id)?),
        index: PartitionIndex(partition.index),
    })
}

pub fn id_from_rpc(bytes: &[u8]) -> Result<[u8; 16], Status> {
    bytes.try_into().map_err(|_| Status::invalid_argument("an id has 16 bytes"))
}
