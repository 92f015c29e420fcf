//! Listing, describing and deleting groups.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_groups::DescribedGroup;
use klamm_protocol::messages::list_groups::{ListGroupsRequest, ListedGroup};

use super::classic::STATES;
use super::{GroupShard, Record};
use crate::Effects;

const CLASSIC: &str = "classic";

impl GroupShard {
    pub(super) fn list(&self, request: &ListGroupsRequest) -> Vec<ListedGroup> {
        let passes = |filter: &[String], value: &str| {
            filter.is_empty() || filter.iter().any(|wanted| wanted.trim().eq_ignore_ascii_case(value))
        };
        if !passes(&request.types_filter, CLASSIC) {
            return Vec::new();
        }
        let states: Vec<_> =
            STATES.into_iter().filter(|state| passes(&request.states_filter, state)).collect();
        let groups = self.groups.iter().filter(|(_, group)| states.contains(&group.classic.state()));
        let listed = groups.map(|(id, group)| ListedGroup {
            group_id: id.to_string(),
            protocol_type: group.classic.protocol_type().to_owned(),
            group_state: group.classic.state().to_owned(),
            group_type: CLASSIC.to_owned(),
        });
        listed.collect()
    }

    pub(super) fn describe(&self, id: &str) -> Result<DescribedGroup, ErrorCode> {
        self.groups.get(id).map(|group| group.classic.describe(id)).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)
    }

    pub(super) fn delete(&self, id: &str, effects: &mut Effects<Self>) -> Result<(), ErrorCode> {
        let (id, group) = self.groups.get_key_value(id).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        if !group.classic.is_empty() {
            return Err(ErrorCode::NON_EMPTY_GROUP);
        }
        effects.divisible = true;
        effects.records.extend(group.offsets.tombstones(id));
        effects.records.push(Record::Group { group: id.clone(), value: None });
        Ok(())
    }
}
