//! Listing and describing groups.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use klamm_coordinator::group::classic_assignment;
use klamm_protocol::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_protocol::messages::describe_groups::DescribeGroupsRequest;
use klamm_protocol::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_protocol::{ErrorCode, NodeId};
use serde_json::{Value, json};

use crate::client::{Client, Isolation, LATEST, TopicPartition, only};
use crate::failure::{check, check_told};
use crate::output::{Output, facts, remark, table};

const OFFSET_COLUMNS: [&str; 7] =
    ["topic", "partition", "current_offset", "log_end_offset", "lag", "client_id", "host"];
const MEMBER_COLUMNS: [&str; 7] =
    ["group", "member_id", "instance_id", "host", "client_id", "partitions", "assignment"];
const STATE_COLUMNS: [&str; 6] = ["group", "type", "coordinator", "assignment_strategy", "state", "members"];

pub struct Group {
    protocol: &'static str,
    coordinator: NodeId,
    /// Empty while a classic group has not agreed on one.
    strategy: String,
    state: String,
    pub members: Vec<Member>,
}

pub struct Member {
    id: String,
    instance_id: Option<String>,
    client_id: String,
    host: String,
    partitions: Vec<TopicPartition>,
}

pub async fn list(client: &Client, output: Output) -> Result<()> {
    let row = |it: ListedGroup| json!({"group": it.group_id, "type": it.group_type, "state": it.group_state});
    output.show_table(&["group", "type", "state"], all(client).await?.into_iter().map(row).collect())
}

async fn all(client: &Client) -> Result<Vec<ListedGroup>> {
    let listing = client.retrying(async || {
        let mut groups = BTreeMap::new();
        for broker in client.metadata(Some(&[]), false).await?.brokers {
            let listed = client.call(broker.node_id, &ListGroupsRequest::default()).await?;
            check(listed.error_code)?;
            groups.extend(listed.groups.into_iter().map(|group| (group.group_id.clone(), group)));
        }
        Ok(groups.into_values().collect())
    });
    listing.await.context("cannot list the groups")
}

/// The group of this name, or every group.
async fn chosen(client: &Client, name: Option<&str>) -> Result<Vec<(String, Group)>> {
    let names = match name {
        Some(name) => vec![name.to_owned()],
        None => all(client).await?.into_iter().map(|group| group.group_id).collect(),
    };
    let mut groups = Vec::new();
    for name in names {
        let group = find(client, &name).await.with_context(|| cannot_describe(&name))?;
        groups.push((name, group));
    }
    Ok(groups)
}

fn cannot_describe(name: &str) -> String {
    format!("cannot describe the group {name:?}")
}

pub async fn members(client: &Client, name: Option<&str>, output: Output) -> Result<()> {
    let mut rows = Vec::new();
    for (name, group) in chosen(client, name).await? {
        if group.members.is_empty() {
            remark(&format!("The group {name:?} has no members."));
        }
        rows.extend(group.members.iter().map(|member| {
            let mut assignment = BTreeMap::<_, BTreeSet<_>>::new();
            for partition in &member.partitions {
                assignment.entry(&partition.topic).or_default().insert(partition.index.0);
            }
            json!({
                "group": name,
                "member_id": member.id,
                "instance_id": member.instance_id,
                "host": member.host,
                "client_id": member.client_id,
                "partitions": member.partitions.len(),
                "assignment": assignment,
            })
        }));
    }
    output.show_table(&MEMBER_COLUMNS, rows)
}

pub async fn states(client: &Client, name: Option<&str>, output: Output) -> Result<()> {
    let row = |(name, group): (String, Group)| {
        json!({
            "group": name,
            "type": group.protocol,
            "coordinator": group.coordinator.0,
            "assignment_strategy": Some(group.strategy).filter(|strategy| !strategy.is_empty()),
            "state": group.state,
            "members": group.members.len(),
        })
    };
    output.show_table(&STATE_COLUMNS, chosen(client, name).await?.into_iter().map(row).collect())
}

pub async fn describe(client: &Client, name: Option<&str>, output: Output) -> Result<()> {
    let (mut text, mut groups) = (String::new(), Vec::new());
    for (name, group) in chosen(client, name).await? {
        let rows = offsets(client, &name, &group).await.with_context(|| cannot_describe(&name))?;
        let lag = rows.iter().filter_map(|row| row["lag"].as_i64()).fold(0, i64::saturating_add);
        let mut json = json!({"group": name, "type": group.protocol, "state": group.state, "members": group.members.len(), "lag": lag});
        text += &format!(
            "{}\n{}\n",
            facts(&["group", "type", "state", "members", "lag"], &json),
            table(&OFFSET_COLUMNS, &rows)
        );
        let member = |it: &Member| json!({"member_id": it.id, "client_id": it.client_id, "host": it.host});
        (json["members"], json["offsets"]) = (group.members.iter().map(member).collect(), rows.into());
        groups.push(json);
    }
    output.show(&text, &groups.into())
}

/// A partition that has no leader just now has no end, and so no lag.
async fn offsets(client: &Client, name: &str, group: &Group) -> Result<Vec<Value>> {
    let committed = client.committed(name).await?;
    let owners = group.members.iter().flat_map(|member| member.partitions.iter().map(move |it| (it, member)));
    let owners: BTreeMap<_, _> = owners.collect();
    let partitions =
        Vec::from_iter(BTreeSet::from_iter(committed.keys().chain(owners.keys().copied()).cloned()));
    let ends = client
        .retrying(async || client.try_offsets_at(&partitions, LATEST, Isolation::ReadUncommitted).await)
        .await?;
    let row = |partition: &TopicPartition| {
        let (at, owner) = (committed.get(partition), owners.get(partition));
        let end = ends.get(partition).and_then(|end| end.as_ref().ok());
        json!({
            "topic": partition.topic,
            "partition": partition.index.0,
            "current_offset": at.map(|offset| offset.0),
            "log_end_offset": end.map(|offset| offset.0),
            "lag": end.zip(at).map(|(end, at)| *end - *at),
            "member_id": owner.map(|member| &member.id),
            "client_id": owner.map(|member| &member.client_id),
            "host": owner.map(|member| &member.host),
        })
    };
    Ok(partitions.iter().map(row).collect())
}

pub async fn find(client: &Client, name: &str) -> Result<Group> {
    let finding = client.retrying(async || {
        let coordinator = client.coordinator(name).await?;
        let request = ConsumerGroupDescribeRequest { group_ids: vec![name.to_owned()], ..Default::default() };
        let group = only(client.call(coordinator, &request).await?.groups)?;
        if group.error_code != ErrorCode::GROUP_ID_NOT_FOUND {
            check_told(group.error_code, group.error_message)?;
            let members = group.members.into_iter().map(|member| {
                let topics = member.assignment.topic_partitions.iter();
                let partitions = topics.flat_map(|topic| {
                    topic.partitions.iter().map(|index| TopicPartition::new(&topic.topic_name, *index))
                });
                Member {
                    partitions: partitions.collect(),
                    id: member.member_id,
                    instance_id: member.instance_id,
                    client_id: member.client_id,
                    host: member.client_host,
                }
            });
            return Ok(Group {
                protocol: "consumer",
                coordinator,
                strategy: group.assignor_name,
                state: group.group_state,
                members: members.collect(),
            });
        }
        let request = DescribeGroupsRequest { groups: vec![name.to_owned()], ..Default::default() };
        let group = only(client.call(coordinator, &request).await?.groups)?;
        check_told(group.error_code, group.error_message)?;
        let members = group.members.into_iter().map(|member| {
            let assigned =
                classic_assignment(&member.member_assignment).filter(|_| group.protocol_type == "consumer");
            let partitions = assigned.map(|(topic, index)| TopicPartition { topic, index }).collect();
            Member {
                partitions,
                id: member.member_id,
                instance_id: member.group_instance_id,
                client_id: member.client_id,
                host: member.client_host,
            }
        });
        Ok(Group {
            protocol: "classic",
            members: members.collect(),
            coordinator,
            strategy: group.protocol_data,
            state: group.group_state,
        })
    });
    finding.await
}
