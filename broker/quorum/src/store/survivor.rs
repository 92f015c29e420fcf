//! Makes a stopped member the sole voter, when a majority is gone for good. Every call here blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use bytes::Bytes;
use klamm_host::Host;
use klamm_protocol::{MetadataOffset, NodeId, Timestamp};
use klamm_rpc::Address;
use openraft::EntryPayload;

use super::file::{Change, QuorumFile};
use crate::membership::roster::Lineage;
use crate::types::{
    LogId, MemberId, Membership, Snapshot, SnapshotMeta, StoredMembership, Vote, log_id, offset,
};
use crate::{Generation, MachineError, QuorumConfig, QuorumError, StateMachine, Term};

const REPLAY_BYTES: usize = 4 << 20;

pub struct Survivor {
    file: QuorumFile,
    folder: PathBuf,
    member: MemberId,
    lineage: Lineage,
    last: LogId,
    membership: Membership,
}

impl Survivor {
    /// Gives `machine` the whole log. Its end may not have been committed, but the lost voters alone knew.
    pub fn open(
        config: &QuorumConfig,
        host: &Host,
        machine: &mut impl StateMachine,
    ) -> Result<Survivor, QuorumError> {
        Survivor::replay(config, host, machine)
            .map_err(|cause| QuorumError::Load { folder: config.folder.clone(), cause: cause.to_string() })
    }

    fn replay(
        config: &QuorumConfig,
        host: &Host,
        machine: &mut impl StateMachine,
    ) -> Result<Survivor, MachineError> {
        const BLANK: &str = "this node holds no copy of the metadata; choose one that was a voter";
        if !QuorumFile::exists(&*host.disk, &config.folder) {
            return Err(BLANK.into());
        }
        let (file, member, lineage) = super::open_file(config, host, &Default::default())?;
        let (mut last, mut membership) = (None, Membership::default());
        if let Some(Snapshot { meta, snapshot }) = file.snapshot()?
            && let Some(id) = meta.last_log_id
        {
            machine.restore(offset(&id), snapshot)?;
            (last, membership) = (Some(id), meta.last_membership.membership().clone());
        }
        let next = |last: Option<LogId>| last.map_or(0, |last| last.index + 1);
        // A crash just after a snapshot arrived leaves entries that it has overruled.
        'log: while let entries @ [_, ..] = &file.entries(next(last)..u64::MAX, REPLAY_BYTES)?[..] {
            for entry in entries {
                if entry.log_id.index != next(last) || Some(entry.log_id) < last {
                    break 'log;
                }
                let mut data = None;
                match &entry.payload {
                    EntryPayload::Blank => {}
                    EntryPayload::Normal(normal) => data = Some(normal.0.clone()),
                    EntryPayload::Membership(newer) => membership = newer.clone(),
                }
                machine.apply(offset(&entry.log_id), data)?;
                last = Some(entry.log_id);
            }
        }
        let (lineage, last) = lineage.zip(last).ok_or(BLANK)?;
        Ok(Survivor { file, folder: config.folder.clone(), member, lineage, last, membership })
    }

    /// Of several survivors, the one for which this is highest has the most.
    pub fn log_end(&self) -> (Term, MetadataOffset) {
        (Term(self.last.leader_id.term), offset(&self.last))
    }

    pub fn voters(&self) -> BTreeSet<NodeId> {
        self.membership.voter_ids().map(|voter| voter.node).collect()
    }

    /// Replaces the log with `snapshot` in a new generation, all at once.
    pub fn rebuild(self, address: Address, snapshot: Bytes, now: Timestamp) -> Result<(), QuorumError> {
        let write = || -> Result<(), MachineError> {
            let voted = self.file.vote()?.map_or(0, |vote| vote.leader_id.term);
            let term = voted.max(self.last.leader_id.term) + 1;
            let last = log_id(term, self.last.index + 1);
            let members = BTreeMap::from([(self.member, address)]);
            let membership = Membership::new(vec![BTreeSet::from([self.member])], members)?;
            let last_membership = StoredMembership::new(Some(last), membership);
            let meta = SnapshotMeta { last_log_id: Some(last), last_membership };
            // The time tells apart two rebuilds from different survivors.
            let generation =
                u64::try_from(now.0).unwrap_or(0).max(self.lineage.generation.0.saturating_add(1));
            let changes = [
                Change::Vote(Vote::new(term, MemberId::NOBODY)),
                Change::Truncate(0),
                Change::Purge(last),
                Change::Snapshot(Box::new(Snapshot { meta, snapshot })),
            ];
            let lineage = Lineage { generation: Generation(generation), ..self.lineage };
            Ok(self.file.write(&changes, Some(lineage))?)
        };
        write()
            .map_err(|cause| QuorumError::Rebuild { folder: self.folder.clone(), cause: cause.to_string() })
    }
}
