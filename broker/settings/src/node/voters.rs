//! The controllers that a node is told of.

use klamm_protocol::NodeId;

use crate::error::Quoted;
use crate::table::node::{BOOTSTRAP_SERVERS, VOTERS};
use crate::{Address, SettingsError, StaticSettings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Voter {
    /// Unknown for an entry of `controller.quorum.bootstrap.servers`.
    pub id: Option<NodeId>,
    pub address: Address,
}

pub(crate) fn read(fixed: &StaticSettings) -> Result<Vec<Voter>, SettingsError> {
    let with_ids = !fixed.read(&VOTERS).list().is_empty();
    let (setting, form) =
        if with_ids { (&VOTERS, "ID@HOST:PORT") } else { (&BOOTSTRAP_SERVERS, "HOST:PORT") };
    let mut voters: Vec<Voter> = Vec::new();
    for entry in fixed.read(setting).list() {
        let refuse = |problem: &str| fixed.refuse(setting, format!("{} {problem}", Quoted(&entry)));
        let voter = parse(&entry, with_ids).ok_or_else(|| refuse(&format!("is not {form}")))?;
        if voter.address.is_wildcard() || voter.address.port == 0 {
            return Err(refuse("is not an address that others can connect to"));
        }
        if voters.iter().any(|other| other.address == voter.address || with_ids && other.id == voter.id) {
            return Err(refuse("repeats the id or the address of another entry"));
        }
        voters.push(voter);
    }
    if voters.is_empty() {
        let advice =
            "list the controllers, as in 1@localhost:9093, or set controller.quorum.bootstrap.servers";
        return Err(SettingsError::Missing { key: VOTERS.name, advice });
    }
    Ok(voters)
}

fn parse(entry: &str, with_id: bool) -> Option<Voter> {
    if !with_id {
        return Some(Voter { id: None, address: entry.parse().ok()? });
    }
    let (id, address) = entry.split_once('@')?;
    Some(Voter { id: Some(NodeId(id.parse().ok()?).known()?), address: address.parse().ok()? })
}
