//! Changes to users, ACLs and quotas. The broker that passes a request on has authorized it.

mod acls;
pub(super) mod declared;
mod quotas;
mod users;

use klamm_protocol::ErrorCode;
use klamm_security::Invalid;

use crate::Refusal;

const MAX_ITEMS_PER_REQUEST: usize = 10_000;

fn check_items(count: usize) -> Result<(), Refusal> {
    if count <= MAX_ITEMS_PER_REQUEST {
        return Ok(());
    }
    Err(Refusal::new(
        ErrorCode::POLICY_VIOLATION,
        format!("A request has at most {MAX_ITEMS_PER_REQUEST} items."),
    ))
}

fn check_room(what: &str, count: usize, limit: usize) -> Result<(), Refusal> {
    if count < limit {
        return Ok(());
    }
    Err(Refusal::new(ErrorCode::POLICY_VIOLATION, format!("A cluster has at most {limit} {what}.")))
}

impl From<Invalid> for Refusal {
    fn from(problem: Invalid) -> Refusal {
        Refusal::new(ErrorCode::INVALID_REQUEST, problem)
    }
}
