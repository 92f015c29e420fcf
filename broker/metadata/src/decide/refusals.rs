//! The refusals that several commands give.

use std::collections::BTreeMap;

use klamm_protocol::{ErrorCode, NodeId};

use crate::Refusal;

/// The first item with each key, and a refusal if there is another.
pub(super) fn once_each<'a, T, K: Ord>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> impl Iterator<Item = (&'a T, Result<(), Refusal>)> {
    let mut counts = BTreeMap::<K, usize>::new();
    items.iter().for_each(|item| *counts.entry(key(item)).or_default() += 1);
    items.iter().filter_map(move |item| {
        let twice = || Refusal::new(ErrorCode::INVALID_REQUEST, "The request names this more than once.");
        Some((item, if counts.remove(&key(item))? == 1 { Ok(()) } else { Err(twice()) }))
    })
}

pub(super) fn bad_assignment(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, reason)
}

pub(super) fn unknown_topic() -> Refusal {
    Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "This topic does not exist.")
}

pub(super) fn unknown_partition() -> Refusal {
    Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "There is no such partition.")
}

pub(super) fn unregistered(id: NodeId) -> Refusal {
    Refusal::new(ErrorCode::BROKER_ID_NOT_REGISTERED, format!("Broker {id} is not registered."))
}
