//! The operator's declared topics, between their gRPC form and the decider.

use klamm_metadata::Revision;
use klamm_metadata::decide::declared::{
    Change, ChangeKind, Declaration, DeclareTopics, Outcome, Shape, Standing, Wish,
};
use klamm_rpc::admin::{self as rpc, topic_change, topic_declaration, topic_outcome};
use tonic::Status;

use super::{Node, WAIT_FOR_BROKERS, count};

impl Node {
    pub(super) async fn declare_topics(
        &self,
        request: rpc::DeclareTopicsRequest,
    ) -> Result<rpc::DeclareTopicsResponse, Status> {
        let command = DeclareTopics {
            kind: request.kind,
            revision: Revision { uid: request.uid, generation: request.generation },
            declarations: request.topics.into_iter().map(declaration).collect(),
            paused: request.paused,
            hold: request.hold,
            brokers: request.brokers as usize,
            bytes_per_second: request.bytes_per_second.max(0),
        };
        let active = self.active()?;
        let declared = active.publish(command, WAIT_FOR_BROKERS).await?;
        // A deposed controller would call a deletion done that its successor still has to make.
        self.confirm(&active).await?;
        Ok(rpc::DeclareTopicsResponse {
            unfinished: declared.outcomes.is_none(),
            outcomes: declared.outcomes.into_iter().flatten().map(outcome).collect(),
            changes: declared.changes.into_iter().map(change).collect(),
        })
    }
}

fn declaration(
    rpc::TopicDeclaration { owner, name, delete_when_dropped, wish }: rpc::TopicDeclaration,
) -> Declaration {
    let wish = match wish {
        None => Wish::Keep,
        Some(topic_declaration::Wish::Delete(_)) => Wish::Delete,
        Some(topic_declaration::Wish::Shape(shape)) => Wish::Be(Shape {
            partitions: shape.partitions,
            replication_factor: shape
                .replication_factor
                .map(|factor| factor.max(0).try_into().unwrap_or(i16::MAX)),
            settings: shape.settings,
        }),
    };
    Declaration { owner, name, delete_when_dropped, wish }
}

fn outcome(Outcome { standing, message, live }: Outcome) -> rpc::TopicOutcome {
    let standing = match standing {
        Standing::Done => topic_outcome::Standing::Done,
        Standing::Moving => topic_outcome::Standing::Moving,
        Standing::Waiting => topic_outcome::Standing::Waiting,
        Standing::Paused => topic_outcome::Standing::Paused,
        Standing::TooFewBrokers => topic_outcome::Standing::TooFewBrokers,
        Standing::CannotShrink => topic_outcome::Standing::CannotShrink,
        Standing::Invalid => topic_outcome::Standing::Invalid,
        Standing::Conflict => topic_outcome::Standing::Conflict,
    };
    let live = live.map(|live| topic_outcome::Live {
        id: live.id.to_string(),
        partitions: count(live.partitions),
        replication_factor: count(live.replication_factor),
        moving: count(live.moving),
    });
    rpc::TopicOutcome { standing: standing.into(), message, live }
}

fn change(Change { kind, owner, topic, detail }: Change) -> rpc::TopicChange {
    let kind = match kind {
        ChangeKind::Created => topic_change::Kind::Created,
        ChangeKind::Adopted => topic_change::Kind::Adopted,
        ChangeKind::Configured => topic_change::Kind::Configured,
        ChangeKind::Grown => topic_change::Kind::Grown,
        ChangeKind::Moving => topic_change::Kind::Moving,
        ChangeKind::Released => topic_change::Kind::Released,
        ChangeKind::Deleted => topic_change::Kind::Deleted,
        ChangeKind::NotDeleted => topic_change::Kind::NotDeleted,
    };
    rpc::TopicChange { kind: kind.into(), owner, topic, detail }
}
