//! The settings of topics, groups and brokers.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{
    alter_configs, describe_configs, incremental_alter_configs, list_config_resources,
};
use klamm_security::Operation::{self, AlterConfigs, DescribeConfigs};
use klamm_security::ResourceKind;

use super::{Guarded, Permissions, Ruling, denial_message, on_the_cluster};
use crate::api::settings::describe_configs::{GROUP, TOPIC};

on_the_cluster! {
    list_config_resources::ListConfigResourcesRequest: DescribeConfigs;
}

fn check(
    may: &Permissions<'_>,
    operation: Operation,
    resource_type: i8,
    name: &str,
) -> Result<(), ErrorCode> {
    match resource_type {
        TOPIC => may.check(operation, ResourceKind::Topic, name),
        GROUP => may.check(operation, ResourceKind::Group, name),
        _ => may.check_cluster(operation),
    }
}

macro_rules! by_resource {
    ($($module:ident::$request:ident needs $operation:ident, answers in $answers:ident;)*) => {$(
        impl Guarded for $module::$request {
            fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
                let refuse = |resource: &$module::ResourceRequest| {
                    let (kind, name) = (resource.resource_type, &resource.resource_name);
                    let error_code = check(may, $operation, kind, name).err()?;
                    let mut answer = $module::ResourceResponse { error_code, ..Default::default() };
                    (answer.resource_type, answer.resource_name) = (kind, name.clone());
                    answer.error_message = denial_message();
                    Some(answer)
                };
                Ruling::<Self::Response>::itemized(&mut self.resources, |it| &mut it.$answers, refuse)
            }
        }
    )*};
}

by_resource! {
    describe_configs::DescribeConfigsRequest needs DescribeConfigs, answers in results;
    alter_configs::AlterConfigsRequest needs AlterConfigs, answers in responses;
    incremental_alter_configs::IncrementalAlterConfigsRequest needs AlterConfigs, answers in responses;
}
