//! Conversions between openraft's types and the messages that are sent and stored.
//!
//! openraft asserts what it expects of its input, so decoding checks that first.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use bytes::Bytes;
use klamm_protocol::{ClusterId, DiskId, NodeId};
use klamm_rpc::{Address, raft as proto};
use openraft::EntryPayload;
use openraft::raft::AppendEntriesRequest;
use proto::entry::Payload;

use crate::Generation;
use crate::membership::roster::{Lineage, Roster};
use crate::types::{
    Data, Entry, LogId, MemberId, Membership, Snapshot, SnapshotMeta, StoredMembership, Types, Vote, log_id,
};

/// Leaves terms and indexes room to grow, and to be shown as Kafka's signed numbers.
const MAX_COUNTER: u64 = 1 << 62;
/// Each voter on a roster gets called.
const MAX_ROSTER: usize = 1000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed {0}")]
pub struct Malformed(pub &'static str);

impl From<Malformed> for io::Error {
    fn from(error: Malformed) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, error)
    }
}

impl From<Malformed> for tonic::Status {
    fn from(error: Malformed) -> tonic::Status {
        tonic::Status::invalid_argument(error.to_string())
    }
}

pub trait Wire: Sized {
    type Message;
    const NAME: &'static str;

    fn to_message(&self) -> Self::Message;

    fn from_message(message: Self::Message) -> Result<Self, Malformed>;
}

pub fn required<T: Wire>(message: Option<T::Message>) -> Result<T, Malformed> {
    T::from_message(message.ok_or(Malformed(T::NAME))?)
}

pub fn optional<T: Wire>(message: Option<T::Message>) -> Result<Option<T>, Malformed> {
    message.map(T::from_message).transpose()
}

fn check<T: Wire>(value: T, holds: bool) -> Result<T, Malformed> {
    if holds { Ok(value) } else { Err(Malformed(T::NAME)) }
}

impl Wire for Option<ClusterId> {
    type Message = Bytes;
    const NAME: &'static str = "cluster id";

    fn to_message(&self) -> Bytes {
        self.map(|id| Bytes::copy_from_slice(&id.0)).unwrap_or_default()
    }

    fn from_message(message: Bytes) -> Result<Self, Malformed> {
        if message.is_empty() {
            return Ok(None);
        }
        Ok(Some(ClusterId(message[..].try_into().map_err(|_| Malformed(Self::NAME))?)))
    }
}

impl Wire for MemberId {
    type Message = proto::MemberId;
    const NAME: &'static str = "member id";

    fn to_message(&self) -> proto::MemberId {
        proto::MemberId {
            node_id: self.node.0,
            disk_id: Bytes::copy_from_slice(&self.disk.0),
            file_id: self.file,
        }
    }

    fn from_message(message: proto::MemberId) -> Result<Self, Malformed> {
        let disk = DiskId(message.disk_id[..].try_into().map_err(|_| Malformed(Self::NAME))?);
        Ok(MemberId { node: NodeId(message.node_id), disk, file: message.file_id })
    }
}

impl Wire for Vote {
    type Message = proto::Vote;
    const NAME: &'static str = "vote";

    fn to_message(&self) -> proto::Vote {
        let candidate = Some(self.leader_id.voted_for.to_message());
        proto::Vote { term: self.leader_id.term, candidate, won: self.committed }
    }

    fn from_message(message: proto::Vote) -> Result<Self, Malformed> {
        let vote = Vote { committed: message.won, ..Vote::new(message.term, required(message.candidate)?) };
        check(vote, message.term <= MAX_COUNTER)
    }
}

impl Wire for LogId {
    type Message = proto::LogId;
    const NAME: &'static str = "log id";

    fn to_message(&self) -> proto::LogId {
        proto::LogId { term: self.leader_id.term, index: self.index }
    }

    fn from_message(message: proto::LogId) -> Result<Self, Malformed> {
        check(log_id(message.term, message.index), message.term.max(message.index) <= MAX_COUNTER)
    }
}

impl Wire for Membership {
    type Message = proto::Membership;
    const NAME: &'static str = "membership";

    fn to_message(&self) -> proto::Membership {
        let voter_set =
            |ids: &BTreeSet<MemberId>| proto::VoterSet { voters: ids.iter().map(Wire::to_message).collect() };
        let member = |(id, address): (&MemberId, &Address)| proto::Member {
            id: Some(id.to_message()),
            host: address.host.clone(),
            port: address.port.into(),
        };
        proto::Membership {
            voter_sets: self.get_joint_config().iter().map(voter_set).collect(),
            members: self.nodes().map(member).collect(),
        }
    }

    fn from_message(message: proto::Membership) -> Result<Self, Malformed> {
        let voter_set = |set: proto::VoterSet| set.voters.into_iter().map(MemberId::from_message).collect();
        let member = |member: proto::Member| {
            let port = member.port.try_into().map_err(|_| Malformed("port"))?;
            Ok((required(member.id)?, Address::new(member.host, port)))
        };
        let voter_sets = message.voter_sets.into_iter().map(voter_set).collect::<Result<Vec<_>, _>>()?;
        let members =
            message.members.into_iter().map(member).collect::<Result<BTreeMap<_, _>, Malformed>>()?;
        if voter_sets.is_empty() {
            return Err(Malformed(Self::NAME));
        }
        Membership::new(voter_sets, members).map_err(|_| Malformed(Self::NAME))
    }
}

impl Wire for Roster {
    type Message = proto::Roster;
    const NAME: &'static str = "roster";

    fn to_message(&self) -> proto::Roster {
        let voter = |(id, address): (&NodeId, &Address)| proto::RosterVoter {
            node_id: id.0,
            host: address.host.clone(),
            port: address.port.into(),
        };
        proto::Roster {
            cluster_id: Some(self.lineage.cluster_id).to_message(),
            generation: self.lineage.generation.0,
            index: self.index,
            voters: self.voters.iter().map(voter).collect(),
        }
    }

    fn from_message(message: proto::Roster) -> Result<Self, Malformed> {
        let voter = |voter: proto::RosterVoter| {
            let port = voter.port.try_into().map_err(|_| Malformed("port"))?;
            Ok((NodeId(voter.node_id), Address::new(voter.host, port)))
        };
        let is_small = message.voters.len() <= MAX_ROSTER;
        let voters = message.voters.into_iter().map(voter).collect::<Result<_, Malformed>>()?;
        let lineage = lineage(message.cluster_id, message.generation)?;
        check(Roster { lineage, index: message.index, voters }, is_small)
    }
}

pub fn lineage(cluster_id: Bytes, generation: u64) -> Result<Lineage, Malformed> {
    let cluster_id = Option::<ClusterId>::from_message(cluster_id)?.ok_or(Malformed("cluster id"))?;
    Ok(Lineage { cluster_id, generation: Generation(generation) })
}

impl Wire for Entry {
    type Message = proto::Entry;
    const NAME: &'static str = "entry";

    fn to_message(&self) -> proto::Entry {
        let payload = match &self.payload {
            EntryPayload::Blank => Payload::Blank(proto::entry::Blank {}),
            EntryPayload::Normal(data) => Payload::Data(data.0.clone()),
            EntryPayload::Membership(membership) => Payload::Membership(membership.to_message()),
        };
        proto::Entry { id: Some(self.log_id.to_message()), payload: Some(payload) }
    }

    fn from_message(message: proto::Entry) -> Result<Self, Malformed> {
        let payload = match message.payload.ok_or(Malformed("entry: its kind is unknown to this version"))? {
            Payload::Blank(_) => EntryPayload::Blank,
            Payload::Data(data) => EntryPayload::Normal(Data(data)),
            Payload::Membership(membership) => {
                EntryPayload::Membership(Membership::from_message(membership)?)
            }
        };
        Ok(Entry { log_id: required(message.id)?, payload })
    }
}

impl Wire for AppendEntriesRequest<Types> {
    type Message = proto::AppendRequest;
    const NAME: &'static str = "append request";

    fn to_message(&self) -> proto::AppendRequest {
        proto::AppendRequest {
            vote: Some(self.vote.to_message()),
            previous: self.prev_log_id.as_ref().map(Wire::to_message),
            entries: self.entries.iter().map(Wire::to_message).collect(),
            committed: self.leader_commit.as_ref().map(Wire::to_message),
            ..Default::default()
        }
    }

    fn from_message(message: proto::AppendRequest) -> Result<Self, Malformed> {
        let request = AppendEntriesRequest::<Types> {
            vote: required(message.vote)?,
            prev_log_id: optional(message.previous)?,
            entries: message.entries.into_iter().map(Entry::from_message).collect::<Result<_, _>>()?,
            leader_commit: optional(message.committed)?,
        };
        let mut last = request.prev_log_id;
        let mut in_order = true;
        for entry in &request.entries {
            in_order &=
                entry.log_id.index == last.map_or(0, |last| last.index + 1) && Some(entry.log_id) > last;
            last = Some(entry.log_id);
        }
        let vote = request.vote;
        let in_reach =
            last.max(request.leader_commit).is_none_or(|id| id.leader_id.term <= vote.leader_id.term);
        check(request, vote.committed && in_order && in_reach)
    }
}

pub fn snapshot_head(snapshot: &Snapshot) -> proto::SnapshotHead {
    let membership = &snapshot.meta.last_membership;
    proto::SnapshotHead {
        last: snapshot.meta.last_log_id.as_ref().map(Wire::to_message),
        membership_id: membership.log_id().as_ref().map(Wire::to_message),
        membership: membership.log_id().map(|_| membership.membership().to_message()),
        size: snapshot.snapshot.len() as u64,
        crc32c: crc32c::crc32c(&snapshot.snapshot),
    }
}

pub fn snapshot(head: proto::SnapshotHead, content: Bytes) -> Result<Snapshot, Malformed> {
    if content.len() as u64 != head.size || crc32c::crc32c(&content) != head.crc32c {
        return Err(Malformed("snapshot: its checksum does not match"));
    }
    let membership = optional(head.membership)?.unwrap_or_default();
    let last_membership = StoredMembership::new(optional(head.membership_id)?, membership);
    Ok(Snapshot {
        meta: SnapshotMeta { last_log_id: optional(head.last)?, last_membership },
        snapshot: content,
    })
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    fn entry(term: u64, index: u64) -> proto::Entry {
        Entry { log_id: log_id(term, index), payload: EntryPayload::Normal(Data("x".into())) }.to_message()
    }

    #[test]
    fn a_stored_entry_keeps_its_bytes() {
        assert_eq!(entry(2, 5).encode_to_vec(), [0x0a, 4, 0x08, 2, 0x10, 5, 0x1a, 1, b'x']);
    }

    #[test]
    fn an_append_that_no_leader_would_send_is_refused() {
        let decode = |entries| {
            let vote = Some(Vote::new_committed(3, 1.into()).to_message());
            let previous = Some(log_id(2, 4).to_message());
            AppendEntriesRequest::from_message(proto::AppendRequest {
                vote,
                previous,
                entries,
                ..Default::default()
            })
        };
        assert!(decode(vec![entry(2, 5), entry(3, 6)]).is_ok());
        let no_voters = Some(Payload::Membership(proto::Membership::default()));
        for (case, entry) in [
            ("a hole", entry(2, 6)),
            ("a falling term", entry(1, 5)),
            ("a term past the leader's", entry(4, 5)),
            ("an index that would overflow", entry(2, u64::MAX)),
            ("an unknown kind", proto::Entry { payload: None, ..entry(2, 5) }),
            ("no voters", proto::Entry { payload: no_voters, ..entry(2, 5) }),
        ] {
            assert!(decode(vec![entry]).is_err(), "{case}");
        }
    }

    #[test]
    fn a_snapshot_with_a_changed_byte_is_refused() {
        let head = snapshot_head(&Snapshot { meta: SnapshotMeta::default(), snapshot: "state".into() });
        assert!(snapshot(head.clone(), "state".into()).is_ok());
        assert!(snapshot(head, "stale".into()).is_err());
    }
}
