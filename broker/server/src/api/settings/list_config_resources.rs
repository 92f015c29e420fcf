use std::collections::BTreeSet;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::list_config_resources::{
    ConfigResource, ListConfigResourcesRequest, ListConfigResourcesResponse,
};

use super::describe_configs::{BROKER, GROUP, TOPIC};
use crate::api::Context;

/// Loggers and client metrics. Neither has settings here, so neither is listed.
const WITHOUT_SETTINGS: [i8; 2] = [8, 16];

pub async fn handle(cx: &Context<'_>, request: ListConfigResourcesRequest) -> ListConfigResourcesResponse {
    let asked: BTreeSet<_> = request.resource_types.into_iter().collect();
    if asked.iter().any(|kind| ![TOPIC, BROKER, GROUP].contains(kind) && !WITHOUT_SETTINGS.contains(kind)) {
        return ListConfigResourcesResponse {
            error_code: ErrorCode::UNSUPPORTED_VERSION,
            ..Default::default()
        };
    }
    // Version 0 asks for client metrics alone.
    let wanted = |kind| cx.version() >= 1 && (asked.is_empty() || asked.contains(&kind));
    let resource = |resource_type, resource_name| ConfigResource { resource_name, resource_type };
    let image = cx.broker.image();
    let mut config_resources = Vec::new();
    if wanted(BROKER) {
        config_resources.extend(image.brokers().map(|broker| resource(BROKER, broker.id().to_string())));
    }
    if wanted(GROUP) {
        config_resources.extend(image.groups_with_settings().map(|group| resource(GROUP, group.clone())));
    }
    if wanted(TOPIC) {
        config_resources.extend(image.topics().map(|topic| resource(TOPIC, topic.name.to_string())));
    }
    ListConfigResourcesResponse { config_resources, ..Default::default() }
}
