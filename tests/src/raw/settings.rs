//! Changing settings while a cluster runs.

use anyhow::Result;
use klamm_protocol::messages::incremental_alter_configs::{
    ConfigChange, IncrementalAlterConfigsRequest, ResourceRequest,
};

use super::{Connection, only, succeeded};

/// What has settings, by Kafka's numbers.
#[derive(Clone, Copy)]
pub enum Resource {
    Topic = 2,
    Broker = 4,
    Group = 32,
}

impl Connection {
    pub fn configure(&mut self, resource: Resource, name: &str, settings: &[(&str, &str)]) -> Result<()> {
        let set = |&(key, value): &(&str, &str)| ConfigChange {
            name: key.to_owned(),
            config_operation: 0,
            value: Some(value.to_owned()),
        };
        let resources = vec![ResourceRequest {
            resource_type: resource as i8,
            resource_name: name.to_owned(),
            configs: settings.iter().map(set).collect(),
        }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
        succeeded(only(self.call(1, &request)?.responses)?.error_code)
    }
}
