//! Listing, describing and deleting groups.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_protocol::messages::{consumer_group_describe, describe_groups};

use super::{GroupShard, Record, classic, consumer};
use crate::{Effects, Now, Topics};

const CLASSIC: &str = "classic";
const CONSUMER: &str = "consumer";

/// The filters are read once, however long they are and however many groups there are.
fn passing<'a>(filter: &[String], all: &[&'a str]) -> Vec<&'a str> {
    let passes =
        |value: &&str| filter.is_empty() || filter.iter().any(|it| it.trim().eq_ignore_ascii_case(value));
    all.iter().copied().filter(passes).collect()
}

impl GroupShard {
    pub(super) fn list(&self, request: &ListGroupsRequest) -> Vec<ListedGroup> {
        let types = passing(&request.types_filter, &[CLASSIC, CONSUMER]);
        let states = passing(&request.states_filter, &[classic::STATES, consumer::STATES].concat());
        let listed = self.groups.iter().filter_map(|(id, group)| {
            let (kind, protocol_type) = match group.consumer {
                Some(_) => (CONSUMER, consumer::PROTOCOL_TYPE),
                None => (CLASSIC, group.classic.protocol_type()),
            };
            let state = group.state();
            (types.contains(&kind) && states.contains(&state)).then(|| ListedGroup {
                group_id: id.to_string(),
                protocol_type: protocol_type.to_owned(),
                group_state: state.to_owned(),
                group_type: kind.to_owned(),
            })
        });
        listed.collect()
    }

    pub(super) fn describe(&self, id: &str) -> Result<describe_groups::DescribedGroup, ErrorCode> {
        let group = self.groups.get(id).filter(|group| group.consumer.is_none());
        Ok(group.ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?.classic.describe(id))
    }

    pub(super) fn describe_consumer(
        &self,
        id: &str,
        topics: &dyn Topics,
    ) -> Result<consumer_group_describe::DescribedGroup, ErrorCode> {
        let consumer = self.groups.get(super::shard::named(id)?).and_then(|group| group.consumer.as_ref());
        Ok(consumer.ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?.ledger.describe(id, &self.config, topics))
    }

    pub(super) fn delete(
        &mut self,
        id: &str,
        now: Now,
        effects: &mut Effects<Self>,
    ) -> Result<(), ErrorCode> {
        let deleted = self.change(id, now, effects, |group, turn| {
            if !group.classic.is_empty() || group.member_count() > 0 {
                return Err(ErrorCode::NON_EMPTY_GROUP);
            }
            let (id, records) = (turn.group, &mut turn.effects.records);
            records.extend(group.offsets.tombstones(id));
            let pending =
                group.pending.keys().filter(|(topic, index)| group.offsets.get(topic, *index).is_none());
            records.extend(pending.map(|(topic, index)| Record::no_offset(id, topic, index)));
            group.delete(turn);
            turn.effects.divisible = true;
            Ok(())
        });
        deleted.unwrap_or(Err(ErrorCode::GROUP_ID_NOT_FOUND))
    }
}
