use std::collections::BTreeSet;

use klamm_metadata::{Image, Refusal};
use klamm_protocol::messages::describe_configs::{
    Config, DescribeConfigsRequest, DescribeConfigsResponse, ResourceRequest, ResourceResponse, Synonym,
};
use klamm_protocol::{ErrorCode, NodeId, check_topic_name};
use klamm_settings::{Described, Layers};

use crate::api::Context;

pub const TOPIC: i8 = 2;
pub const BROKER: i8 = 4;
pub const GROUP: i8 = 32;

/// A few bytes of request name a resource, and kilobytes of response describe it.
const MAX_RESOURCES: usize = 20_000;

pub async fn handle(cx: &Context<'_>, request: DescribeConfigsRequest) -> DescribeConfigsResponse {
    let image = cx.broker.image();
    describe(&image, cx.broker.layers(&image), cx.broker.settings.node_id, &request)
}

fn describe(
    image: &Image,
    layers: Layers,
    node: NodeId,
    request: &DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    let mut seen = BTreeSet::new();
    let resources = request.resources.iter().filter(|it| seen.insert((it.resource_type, &it.resource_name)));
    let results = resources.enumerate().map(|(position, resource)| {
        let described = if position < MAX_RESOURCES {
            settings_of(image, layers, node, resource)
        } else {
            let reason = format!("One request describes at most {MAX_RESOURCES} resources.");
            Err(Refusal::new(ErrorCode::POLICY_VIOLATION, reason))
        };
        let keys = resource.configuration_keys.as_deref().unwrap_or_default();
        let wanted = |setting: &Described| keys.is_empty() || keys.iter().any(|key| key == setting.name);
        let (error_code, reason, configs) = match described {
            Ok(all) => {
                let configs = all.into_iter().filter(wanted).map(|setting| config(setting, request));
                (ErrorCode::NONE, String::new(), configs.collect())
            }
            Err(refusal) => (refusal.code, refusal.reason, Vec::new()),
        };
        ResourceResponse {
            error_code,
            error_message: Some(reason),
            resource_type: resource.resource_type,
            resource_name: resource.resource_name.clone(),
            configs,
        }
    });
    DescribeConfigsResponse { results: results.collect(), ..Default::default() }
}

fn settings_of(
    image: &Image,
    layers: Layers,
    node: NodeId,
    resource: &ResourceRequest,
) -> Result<Vec<Described>, Refusal> {
    match (resource.resource_type, &*resource.resource_name) {
        (TOPIC, name) => {
            check_topic_name(name).map_err(|problem| {
                Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, format!("Topic name is invalid: {problem}."))
            })?;
            let unknown =
                || Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "This topic does not exist.");
            Ok(layers.describe_topic(&image.topic_named(name).ok_or_else(unknown)?.settings))
        }
        (BROKER, "") => Ok(layers.describe_cluster()),
        // The exact text: "01" and "+1" would be more ways to ask for the same long answer.
        (BROKER, id) if id == node.to_string() => Ok(layers.describe_broker()),
        (BROKER, _) => {
            let reason = format!("This is broker {node}, and each broker describes only itself.");
            Err(Refusal::new(ErrorCode::INVALID_REQUEST, reason))
        }
        (GROUP, "") => Err(Refusal::new(ErrorCode::INVALID_REQUEST, "The group's id is empty.")),
        (GROUP, group) => Ok(layers.describe_group(image.group_settings(group))),
        _ => Err(Refusal::new(
            ErrorCode::INVALID_REQUEST,
            "Only topics, brokers and groups have settings here.",
        )),
    }
}

fn config(setting: Described, request: &DescribeConfigsRequest) -> Config {
    let synonyms = setting.synonyms.into_iter().filter(|_| request.include_synonyms);
    Config {
        name: setting.name.to_owned(),
        value: setting.value,
        read_only: setting.read_only,
        config_source: setting.source as i8,
        is_sensitive: setting.sensitive,
        synonyms: synonyms
            .map(|it| Synonym { name: it.name.to_owned(), value: it.value, source: it.source as i8 })
            .collect(),
        config_type: setting.value_type as i8,
        documentation: request.include_documentation.then(|| setting.documentation.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::fixture;

    fn resource(resource_type: i8, name: &str, keys: &[&str]) -> ResourceRequest {
        let configuration_keys = Some(keys.iter().map(|key| key.to_string()).collect());
        ResourceRequest { resource_type, resource_name: name.into(), configuration_keys }
    }

    fn ask(resources: Vec<ResourceRequest>, details: bool) -> Vec<ResourceResponse> {
        let request =
            DescribeConfigsRequest { resources, include_synonyms: details, include_documentation: details };
        describe(&fixture::image(), Layers::of(&fixture::settings(&[]).fixed), NodeId(1), &request).results
    }

    #[test]
    fn only_the_keys_and_details_that_were_asked_for_are_sent() {
        for details in [false, true] {
            let results = ask(vec![resource(TOPIC, "orders", &["segment.ms", "nonsense"])], details);
            let [config] = &results[0].configs[..] else { panic!("{results:?}") };
            assert_eq!(
                (config.value.as_deref(), config.config_source, config.config_type),
                (Some("5000"), 1, 5)
            );
            assert_eq!((!config.synonyms.is_empty(), config.documentation.is_some()), (details, details));
        }
    }

    #[test]
    fn each_resource_has_an_outcome_of_its_own() {
        for (kind, name, code, has_settings) in [
            (TOPIC, "orders", 0, true),
            (TOPIC, "new", 3, false),
            (TOPIC, "a b", 17, false),
            (BROKER, "1", 0, true),
            (BROKER, "", 0, false),
            (BROKER, "2", 42, false),
            (8, "1", 42, false),
        ] {
            let results = ask(vec![resource(kind, name, &[]); 1000], false);
            let got: Vec<_> = results.iter().map(|it| (it.error_code.0, !it.configs.is_empty())).collect();
            assert_eq!(got, [(code, has_settings)], "{kind} {name:?}");
        }
    }

    #[test]
    fn resources_past_the_limit_are_refused() {
        let names = (0..MAX_RESOURCES).map(|number| number.to_string()).chain(["orders".to_owned()]);
        let results = ask(names.map(|name| resource(TOPIC, &name, &[])).collect(), false);
        let codes: Vec<_> = results[MAX_RESOURCES - 1..].iter().map(|it| it.error_code).collect();
        assert_eq!(codes, [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, ErrorCode::POLICY_VIOLATION]);
    }
}
