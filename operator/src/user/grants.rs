//! What a `KafkaUser` gets, of all that it asks for. No I/O.

use std::collections::BTreeMap;

use klamm_rpc::admin::UserDeclaration;
use klamm_rpc::admin::user_declaration::Acl;
use klamm_security::CLUSTER_NAME;
use kube::ResourceExt;

use crate::attached::{Attached, Bounds, NOT_ALLOWED};
use crate::conditions::Finding;
use crate::resource::{AclRule, KafkaCluster, KafkaUser, Method, Permission};

/// Keeps one tenant from filling the cluster's ACLs, or the one request that carries everybody's.
const TENANT_SHARE: usize = 5000;

pub struct Grants {
    /// As a client gives it, which for a certificate is not the principal's.
    pub name: String,
    /// Without its login.
    pub declaration: UserDeclaration,
    /// About the first rule that was left out.
    pub refusal: Option<Finding>,
}

/// How many users and ACLs each tenant has been granted so far in a pass.
pub type Spent = BTreeMap<String, usize>;

/// Fails for a user that may not exist. A tenant's users must come oldest first.
pub fn grants(user: &KafkaUser, cluster: &KafkaCluster, spent: &mut Spent) -> Result<Grants, String> {
    let namespace = user.namespace().unwrap_or_default();
    let bounds = Bounds::of(cluster, &namespace)?;
    let name = user.kafka_name(&bounds);
    let principal = match user.spec.authentication.method {
        Method::ScramSha512 => name.clone(),
        Method::MutualTls => format!("CN={name}"),
    };
    // ACLs do not bind a super user, so no prefix would.
    if bounds.is_tenant && is_super_user(cluster, &principal) {
        return Err("a tenant cannot take a name from super.users".into());
    }
    let (mut acls, mut refusal) = (Vec::new(), None);
    for (position, rule) in user.spec.acls.iter().enumerate() {
        match check(rule, &bounds) {
            Ok(()) => acls.push(Acl {
                resource_type: rule.resource as i32,
                pattern_type: rule.pattern_type as i32,
                name: rule.name.as_deref().unwrap_or(CLUSTER_NAME).to_owned(),
                operations: rule.operations.iter().map(|operation| *operation as i32).collect(),
                permission: rule.permission as i32,
            }),
            Err(why) => {
                refusal.get_or_insert(Finding::new(
                    NOT_ALLOWED,
                    format!("acls[{position}] is not granted: {why}"),
                ));
            }
        }
    }
    if bounds.is_tenant {
        let spent = spent.entry(namespace.clone()).or_default();
        let total = *spent + 1 + acls.iter().map(|rule| rule.operations.len()).sum::<usize>();
        if total > TENANT_SHARE {
            return Err(format!(
                "the users of a tenant and their ACLs number at most {TENANT_SHARE} together"
            ));
        }
        *spent = total;
    }
    let declaration = UserDeclaration {
        owner: user.owner_name(),
        name: principal,
        login: None,
        acls,
        produce_rate: user.spec.quotas.producer_byte_rate.map(i64::unsigned_abs),
        fetch_rate: user.spec.quotas.consumer_byte_rate.map(i64::unsigned_abs),
    };
    Ok(Grants { name, declaration, refusal })
}

fn check(rule: &AclRule, bounds: &Bounds<'_>) -> Result<(), String> {
    match &rule.name {
        // It binds this user alone, and leaving it out would widen the other rules.
        _ if rule.permission == Permission::Deny => Ok(()),
        None if bounds.is_tenant => Err("a tenant gets no rights to the cluster".into()),
        None => Ok(()),
        Some(name) => bounds.check(name),
    }
}

fn is_super_user(cluster: &KafkaCluster, name: &str) -> bool {
    let lists = cluster.spec.config.iter().filter(|(key, _)| key.trim() == "super.users");
    let names = |list: String| list.split(';').any(|entry| entry.trim().strip_prefix("User:") == Some(name));
    lists.filter_map(|(_, list)| list.text().ok()).any(names)
}
