//! Where each leader epoch starts.

use std::fmt::Write;

use klamm_protocol::{LeaderEpoch, Offset, Wire};

use crate::folder::Folder;

const FILE: &str = "leader-epoch-checkpoint";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Wire)]
struct Start {
    epoch: LeaderEpoch,
    offset: Offset,
}

/// Epochs and offsets both rise strictly.
#[derive(Clone, Debug, Default, PartialEq, Eq, Wire)]
pub(crate) struct Epochs {
    starts: Vec<Start>,
}

impl Epochs {
    pub fn latest(&self) -> Option<LeaderEpoch> {
        self.starts.last().map(|start| start.epoch)
    }

    /// Notes that `epoch` holds from `offset` on, whatever was believed before. Tells if that is news.
    pub fn assign(&mut self, epoch: LeaderEpoch, offset: Offset) -> bool {
        if epoch.known().is_none() || self.latest() == Some(epoch) {
            return false;
        }
        self.starts.retain(|start| start.epoch <= epoch && start.offset < offset);
        if self.latest() != Some(epoch) {
            self.starts.push(Start { epoch, offset });
        }
        true
    }

    /// Forgets the epochs that start at `end` or later. Tells if there were any.
    pub fn truncate(&mut self, end: Offset) -> bool {
        let before = self.starts.len();
        self.starts.retain(|start| start.offset < end);
        self.starts.len() != before
    }

    /// Forgets the epochs that ended before the last record below `first`.
    pub fn forget_before(&mut self, first: Offset) {
        self.starts.drain(..self.starts.partition_point(|start| start.offset < first).saturating_sub(1));
    }

    pub fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.starts.iter().rfind(|start| start.offset <= offset).map(|start| start.epoch)
    }

    pub fn end_of(&self, epoch: LeaderEpoch, log_end: Offset) -> Option<(LeaderEpoch, Offset)> {
        if self.latest()? == epoch.known()? {
            return Some((epoch, log_end));
        }
        let (known, later) = self.starts.split_at(self.starts.partition_point(|start| start.epoch <= epoch));
        Some((known.last().map_or(epoch, |start| start.epoch), later.first()?.offset))
    }

    /// Brings Kafka's file up to date. Only other tools read it, so it is not synced and may fail.
    pub fn publish(&self, folder: &Folder) {
        let mut text = format!("0\n{}\n", self.starts.len());
        for start in &self.starts {
            let _ = writeln!(text, "{} {}", start.epoch, start.offset);
        }
        let path = folder.path.join(FILE);
        match folder.disk.read(&path, text.len()) {
            Ok(None) if self.starts.is_empty() => {}
            Ok(Some(stored)) if stored == text.as_bytes() => {}
            _ => {
                if let Err(error) = folder.write(path, text.as_bytes()) {
                    tracing::warn!(%error, "could not update the list of leader epochs");
                }
            }
        }
    }
}
