use klamm_metadata::Refusal;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_acls::{
    AclResponse, DescribeAclsRequest, DescribeAclsResponse, ResourceResponse,
};
use klamm_security::Acl;

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: DescribeAclsRequest) -> DescribeAclsResponse {
    let found =
        check_enforced(cx).and_then(|()| Ok(cx.broker.image().access().acls.matching(&request.try_into()?)));
    let by_resource =
        found.as_deref().unwrap_or_default().chunk_by(|one, other| one.resource == other.resource);
    let resources = by_resource.filter_map(describe).collect();
    let (error_code, error_message) = Refusal::fields(found);
    DescribeAclsResponse { error_code, error_message, resources, ..Default::default() }
}

/// ACLs that nothing enforces would be taken for protection.
pub fn check_enforced(cx: &Context<'_>) -> Result<(), Refusal> {
    if cx.broker.settings.access.enforces_acls {
        return Ok(());
    }
    let reason = "No Authorizer is configured on the broker: authorizer.class.name is not set.";
    Err(Refusal::new(ErrorCode::SECURITY_DISABLED, reason))
}

fn describe(acls: &[Acl]) -> Option<ResourceResponse> {
    let resource = &acls.first()?.resource;
    let entries = acls.iter().map(|Acl { entry, .. }| AclResponse {
        principal: entry.principal.clone(),
        host: entry.host.clone(),
        operation: entry.operation as i8,
        permission_type: entry.permission as i8,
    });
    Some(ResourceResponse {
        resource_type: resource.kind as i8,
        resource_name: resource.name.clone(),
        pattern_type: resource.pattern as i8,
        acls: entries.collect(),
    })
}
