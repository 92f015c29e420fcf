//! The voters that the active controller last named. They are kept on disk, since the settings may be out of date.

use std::convert::Infallible;
use std::time::Duration;

use klamm_protocol::NodeId;
use klamm_quorum::Generation;
use klamm_rpc::controller as rpc;
use klamm_settings::{Address, Voter};

use super::Shared;
use crate::LinkError;

pub(super) const FILE: &str = ".quorum-voters";
pub(super) const MAX_VOTERS: usize = 64;
const HEADER: &str = "version 1";
const MAX_FILE_BYTES: usize = 64 << 10;
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct KnownVoters {
    /// A controller of an earlier generation was left behind by a rebuild.
    pub generation: Generation,
    pub voters: Vec<Voter>,
}

pub(super) fn from_rpc(list: rpc::Voters) -> Vec<Voter> {
    let voter = |rpc::Voter { node_id, host, port }| {
        let address = Address { host, port: u16::try_from(port).ok()? };
        Some(Voter { id: Some(NodeId(node_id)), address })
    };
    list.voters.into_iter().take(MAX_VOTERS).filter_map(voter).collect()
}

pub(super) async fn load(link: &Shared) -> Result<(), LinkError> {
    let (disk, path) = (link.host.disk.clone(), link.config.voters_file.clone());
    let unreadable = |cause| LinkError::Voters { path: link.config.voters_file.clone(), cause };
    let stored = link.host.pool.run(move || disk.read(&path, MAX_FILE_BYTES)).await;
    if let Some(bytes) = stored.map_err(|error| unreadable(error.to_string()))? {
        let known = KnownVoters::parse(&String::from_utf8_lossy(&bytes));
        let known = known.ok_or_else(|| unreadable("it is damaged, or a newer release's".to_owned()))?;
        link.known_voters.send_replace(known);
    }
    Ok(())
}

pub(super) async fn keep_saved(link: &Shared) -> Infallible {
    let mut changes = link.known_voters.subscribe();
    let (mut saved, mut has_warned) = (changes.borrow().clone(), false);
    loop {
        let known = changes.borrow_and_update().clone();
        if known == saved {
            // `link` keeps the sender alive.
            let _ = changes.changed().await;
            continue;
        }
        let (disk, path, text) = (link.host.disk.clone(), link.config.voters_file.clone(), known.print());
        match link.host.pool.run(move || disk.replace(&path, text.as_bytes())).await {
            Ok(()) => (saved, has_warned) = (known, false),
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "cannot save the list of voters; retrying");
                }
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}

impl KnownVoters {
    fn print(&self) -> String {
        let line = |voter: &Voter| Some(format!("{}@{}\n", voter.id?, voter.address));
        let voters: String = self.voters.iter().filter_map(line).collect();
        format!("{HEADER}\ngeneration {}\n{voters}", self.generation.0)
    }

    fn parse(text: &str) -> Option<KnownVoters> {
        let mut lines = text.lines();
        lines.next().filter(|line| *line == HEADER)?;
        let generation = Generation(lines.next()?.strip_prefix("generation ")?.parse().ok()?);
        let voter = |line: &str| {
            let (id, address) = line.split_once('@')?;
            Some(Voter { id: Some(NodeId(id.parse().ok()?)), address: address.parse().ok()? })
        };
        Some(KnownVoters { generation, voters: lines.map(voter).collect::<Option<_>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_does_not_drift_and_a_newer_one_is_refused() {
        let text = "version 1\ngeneration 7\n1@one:9093\n2@[::1]:9093\n";
        assert_eq!(KnownVoters::parse(text).unwrap().print(), text);
        assert_eq!(KnownVoters::parse(&text.replace("version 1", "version 2")), None);
    }
}
