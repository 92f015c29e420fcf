//! Which names in Kafka a namespace may take. No I/O.

use kube::ResourceExt;

use crate::resource::KafkaCluster;

pub struct Bounds<'a> {
    /// False for the cluster's own namespace, unless that is listed too.
    pub is_tenant: bool,
    namespace: &'a str,
    /// Never empty. An empty prefix allows any name.
    prefixes: Vec<&'a str>,
}

impl<'a> Bounds<'a> {
    pub fn of(cluster: &'a KafkaCluster, namespace: &'a str) -> Result<Bounds<'a>, String> {
        let entries = cluster.spec.tenants.iter().filter(|tenant| tenant.namespace == namespace);
        let prefixes: Vec<_> = entries.map(|tenant| tenant.prefix.as_str()).collect();
        if !prefixes.is_empty() {
            Ok(Bounds { is_tenant: true, namespace, prefixes })
        } else if cluster.metadata.namespace.as_deref() == Some(namespace) {
            Ok(Bounds { is_tenant: false, namespace, prefixes: vec![""] })
        } else {
            Err(format!(
                "KafkaCluster {} does not list namespace {namespace} under tenants",
                cluster.name_any()
            ))
        }
    }

    pub fn check(&self, name: &str) -> Result<(), String> {
        if self.prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            return Ok(());
        }
        let (prefixes, namespace) = (self.prefixes.join(" or "), self.namespace);
        Err(format!("{name:?} must start with {prefixes}, as every name from namespace {namespace}"))
    }

    /// `name`, behind the first prefix unless it starts with one.
    pub fn complete(&self, name: &str) -> String {
        let prefix = self.prefixes.first().filter(|_| self.check(name).is_err());
        format!("{}{name}", prefix.unwrap_or(&""))
    }
}
