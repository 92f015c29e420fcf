//! AlterConfigs and IncrementalAlterConfigs.

use std::collections::BTreeSet;
use std::time::Instant;

use klamm_protocol::messages::alter_configs::{self, AlterConfigsRequest, AlterConfigsResponse};
use klamm_protocol::messages::incremental_alter_configs::{
    self, ConfigChange, IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};
use klamm_protocol::{ErrorCode, MAX_STRING_BYTES, NodeId, PartitionId, TopicId};
use klamm_settings::{Described, InvalidSetting, ValueType, is_cluster_wide, validate_broker};

use super::refusals::{once_each, unknown_topic};
use super::{Command, Decider};
use crate::image::MIN_INSYNC_REPLICAS;
use crate::record::{GroupSettingsRecord, NodeSettingsRecord, TopicSettingsRecord};
use crate::{Record, Refusal, SettingMap};

/// For all the settings of one topic or broker together.
const MAX_SETTINGS_BYTES: usize = MAX_STRING_BYTES;
const MAX_NAME_BYTES: usize = 200;
const MAX_RESOURCES_PER_REQUEST: usize = 10_000;
const MAX_GROUPS_WITH_SETTINGS: usize = 20_000;
/// For the id and the settings of one group.
const MAX_GROUP_BYTES: usize = 1024;

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const GROUP: i8 = 32;

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

#[derive(Clone, Copy)]
enum Resource<'a> {
    Group(&'a str),
    Topic(TopicId),
    /// `NodeId::NONE` stands for every broker.
    Node(NodeId),
}

impl Command for AlterConfigsRequest {
    type Reply = AlterConfigsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let requests = once_each(&self.resources, |it| (it.resource_type, &it.resource_name));
        let responses = requests.map(|(request, unique)| {
            let (resource_type, resource_name) = (request.resource_type, request.resource_name.clone());
            let (error_code, error_message) =
                Refusal::fields(check_count(self.resources.len()).and(unique).and_then(|()| {
                    let (resource, _) = decider.find_resource(resource_type, &resource_name)?;
                    let settings =
                        setting_map(request.configs.iter().map(|config| (&config.name, &config.value)))?;
                    decider.replace_settings(resource, settings, self.validate_only)
                }));
            alter_configs::ResourceResponse { error_code, error_message, resource_type, resource_name }
        });
        AlterConfigsResponse { responses: responses.collect(), ..Default::default() }
    }
}

impl Command for IncrementalAlterConfigsRequest {
    type Reply = IncrementalAlterConfigsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let requests = once_each(&self.resources, |it| (it.resource_type, &it.resource_name));
        let responses = requests.map(|(request, unique)| {
            let (resource_type, resource_name) = (request.resource_type, request.resource_name.clone());
            let (error_code, error_message) =
                Refusal::fields(check_count(self.resources.len()).and(unique).and_then(|()| {
                    let (resource, mut settings) = decider.find_resource(resource_type, &resource_name)?;
                    let described = match resource {
                        Resource::Topic(_) => decider.layers().describe_topic(&settings),
                        Resource::Group(_) => decider.layers().describe_group(&settings),
                        Resource::Node(_) => decider.layers().describe_broker(),
                    };
                    for (change, unique) in once_each(&request.configs, |change| &change.name) {
                        unique.and_then(|()| apply_change(&mut settings, change, &described))?;
                    }
                    decider.replace_settings(resource, settings, self.validate_only)
                }));
            incremental_alter_configs::ResourceResponse {
                error_code,
                error_message,
                resource_type,
                resource_name,
            }
        });
        IncrementalAlterConfigsResponse { responses: responses.collect(), ..Default::default() }
    }
}

impl Decider {
    pub(super) fn check_topic_settings(&self, settings: &SettingMap) -> Result<(), Refusal> {
        check_size(settings)?;
        self.layers().validate_topic(settings).map_err(invalid)
    }

    pub(super) fn adopt_default_minimum(&mut self) {
        let image = self.image.clone();
        let inherits =
            |id| image.topic(id).is_some_and(|topic| !topic.settings.contains_key(MIN_INSYNC_REPLICAS));
        self.revise_where(
            |id, partition| partition.replicas.len() > 1 && inherits(id.topic),
            |draft| draft.adopt_minimum(),
        );
    }

    fn find_resource<'a>(&self, kind: i8, name: &'a str) -> Result<(Resource<'a>, SettingMap), Refusal> {
        match kind {
            TOPIC => {
                let topic = self.image.topic_named(name).ok_or_else(unknown_topic)?;
                Ok((Resource::Topic(topic.id), SettingMap::clone(&topic.settings)))
            }
            BROKER => {
                let registered =
                    || name.parse().ok().map(NodeId).filter(|id| self.image.broker(*id).is_some());
                let id = if name.is_empty() { Some(NodeId::NONE) } else { registered() };
                let unknown =
                    || Refusal::new(ErrorCode::INVALID_REQUEST, format!("No broker has the id {name:?}."));
                let id = id.ok_or_else(unknown)?;
                Ok((Resource::Node(id), self.image.broker_settings(id).clone()))
            }
            GROUP if name.is_empty() => {
                Err(Refusal::new(ErrorCode::INVALID_REQUEST, "The group's id is empty."))
            }
            GROUP => Ok((Resource::Group(name), self.image.group_settings(name).clone())),
            _ => Err(Refusal::new(
                ErrorCode::INVALID_REQUEST,
                "Only topics, brokers and groups have settings to change.",
            )),
        }
    }

    fn replace_settings(
        &mut self,
        resource: Resource<'_>,
        settings: SettingMap,
        validate_only: bool,
    ) -> Result<(), Refusal> {
        match resource {
            Resource::Topic(_) => self.check_topic_settings(&settings)?,
            Resource::Group(group) => self.check_group_settings(group, &settings)?,
            Resource::Node(id) => check_node_settings(id, &settings)?,
        }
        if validate_only {
            return Ok(());
        }
        match resource {
            Resource::Topic(id) => self.set_topic_settings(id, settings),
            Resource::Node(id) => self.set_node_settings(id, settings),
            Resource::Group(group) if *self.image.group_settings(group) == settings => {}
            Resource::Group(group) => {
                self.emit(Record::GroupSettings(GroupSettingsRecord { group: group.to_owned(), settings }));
            }
        }
        Ok(())
    }

    fn check_group_settings(&self, group: &str, settings: &SettingMap) -> Result<(), Refusal> {
        if settings.is_empty() {
            return Ok(());
        }
        self.layers().validate_group(settings).map_err(invalid)?;
        if group.len() + settings.values().map(String::len).sum::<usize>() > MAX_GROUP_BYTES {
            return Err(invalid(format!("A group's id and settings take at most {MAX_GROUP_BYTES} bytes.")));
        }
        let is_new = self.image.group_settings(group).is_empty();
        if is_new && self.image.groups_with_settings().len() >= MAX_GROUPS_WITH_SETTINGS {
            let reason = format!("At most {MAX_GROUPS_WITH_SETTINGS} groups have settings of their own.");
            return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, reason));
        }
        Ok(())
    }

    pub(super) fn set_topic_settings(&mut self, id: TopicId, settings: SettingMap) {
        let Some(topic) = self.image.topic(id).filter(|topic| *topic.settings != settings).cloned() else {
            return;
        };
        let new_minimum = topic.settings.get(MIN_INSYNC_REPLICAS) != settings.get(MIN_INSYNC_REPLICAS);
        self.emit(Record::TopicSettings(TopicSettingsRecord { id, settings }));
        for (index, _) in topic.partitions() {
            // Even with the old minimum, an unclean election may now be allowed.
            self.revise(PartitionId { topic: id, index }, |draft| {
                if new_minimum {
                    draft.adopt_minimum();
                }
            });
        }
    }

    pub(super) fn set_node_settings(&mut self, id: NodeId, settings: SettingMap) {
        if *self.image.broker_settings(id) == settings {
            return;
        }
        let minimum = self.image.default_min_isr();
        self.emit(Record::NodeSettings(NodeSettingsRecord { id, settings }));
        if self.image.default_min_isr() != minimum {
            self.adopt_default_minimum();
        }
        if id == NodeId::NONE {
            self.retry_elections(|_| true);
        }
    }
}

pub(super) fn check_node_settings(id: NodeId, settings: &SettingMap) -> Result<(), Refusal> {
    if let Some(key) = settings.keys().find(|key| id != NodeId::NONE && is_cluster_wide(key)) {
        return Err(invalid(format!("{key} can be set for the cluster, not for one broker.")));
    }
    check_size(settings).and_then(|()| validate_broker(settings).map_err(not_for_brokers))
}

pub(super) fn setting_map<'a>(
    pairs: impl Iterator<Item = (&'a String, &'a Option<String>)>,
) -> Result<SettingMap, Refusal> {
    pairs.map(|(name, value)| Ok((name.clone(), value.clone().ok_or_else(|| null_value(name))?))).collect()
}

fn apply_change(
    settings: &mut SettingMap,
    change: &ConfigChange,
    described: &[Described],
) -> Result<(), Refusal> {
    let ConfigChange { name, config_operation: operation, value } = change;
    if *operation == DELETE {
        settings.remove(name);
        return Ok(());
    }
    let value = value.as_ref().ok_or_else(|| null_value(name))?;
    let value = match *operation {
        SET => value.clone(),
        APPEND | SUBTRACT => {
            let list = described
                .iter()
                .find(|setting| setting.name == name && setting.value_type == ValueType::List);
            let list = list.ok_or_else(|| {
                invalid(format!("{name:?} is not a list, so it can only be set or deleted."))
            })?;
            let (old, given) = (settings.get(name).or(list.value.as_ref()).map_or("", String::as_str), value);
            // Whatever is in `seen` is left out, which drops repeats and what is subtracted alike.
            let (mut seen, added) = if *operation == APPEND {
                (BTreeSet::new(), given.as_str())
            } else {
                (items(given).collect(), "")
            };
            Vec::from_iter(items(old).chain(items(added)).filter(|item| seen.insert(*item))).join(",")
        }
        _ => {
            return Err(Refusal::new(
                ErrorCode::INVALID_REQUEST,
                format!("{operation} is not a known operation."),
            ));
        }
    };
    settings.insert(name.clone(), value);
    Ok(())
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn check_count(resources: usize) -> Result<(), Refusal> {
    if resources <= MAX_RESOURCES_PER_REQUEST {
        return Ok(());
    }
    let reason = format!("One request changes at most {MAX_RESOURCES_PER_REQUEST} topics or brokers.");
    Err(Refusal::new(ErrorCode::POLICY_VIOLATION, reason))
}

fn check_size(settings: &SettingMap) -> Result<(), Refusal> {
    if settings.keys().any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(invalid(format!("A setting's name has at most {MAX_NAME_BYTES} bytes.")));
    }
    if settings.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() <= MAX_SETTINGS_BYTES {
        return Ok(());
    }
    Err(invalid(format!("The settings of one topic or broker take at most {MAX_SETTINGS_BYTES} bytes.")))
}

fn null_value(name: &str) -> Refusal {
    invalid(format!("The setting {name:?} has no value."))
}

fn not_for_brokers(problem: InvalidSetting) -> Refusal {
    match problem {
        InvalidSetting::ReadOnly { .. } => Refusal::new(ErrorCode::INVALID_REQUEST, problem.to_string()),
        _ => invalid(problem),
    }
}

fn invalid(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::INVALID_CONFIG, reason)
}
