//! CreateAcls and DeleteAcls.

use std::time::Instant;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::create_acls::{
    CreateAclsRequest, CreateAclsResponse, Creation, CreationResponse,
};
use klamm_protocol::messages::delete_acls::{
    DeleteAclsRequest, DeleteAclsResponse, FilterResponse, MatchingAcl,
};
use klamm_security::{Acl, AclFilter, Entry, Invalid, Permission, Resource};

use super::{check_items, check_room};
use crate::{Command, Decider, Record, Refusal};

pub(super) const MAX_ACLS: usize = 100_000;
/// Each of these reads every ACL, on the thread that Raft needs too.
const MAX_NAMELESS_FILTERS: usize = 20;

impl Command for CreateAclsRequest {
    type Reply = CreateAclsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let fits = check_items(self.creations.len());
        let mut acls: Vec<_> = (0..).zip(self.creations.into_iter().map(acl_of)).collect();
        // A failover may keep only the first records, which must not allow what the others deny.
        acls.sort_by_key(|(_, acl)| acl.as_ref().is_ok_and(|acl| acl.entry.permission == Permission::Allow));
        let mut results = vec![CreationResponse::default(); acls.len()];
        for (place, acl) in acls {
            let (error_code, error_message) =
                Refusal::fields(fits.clone().and_then(|()| decider.add_acl(acl?)));
            results[place] = CreationResponse { error_code, error_message };
        }
        CreateAclsResponse { results, ..Default::default() }
    }
}

impl Command for DeleteAclsRequest {
    type Reply = DeleteAclsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let nameless = self.filters.iter().filter(|filter| filter.resource_name_filter.is_none()).count();
        let fits = check_items(self.filters.len()).and_then(|()| match nameless {
            0..=MAX_NAMELESS_FILTERS => Ok(()),
            _ => Err(Refusal::new(
                ErrorCode::POLICY_VIOLATION,
                format!("A request has at most {MAX_NAMELESS_FILTERS} filters without a resource name."),
            )),
        });
        let filter_results = self.filters.into_iter().map(|filter| {
            let removed = fits.clone().and_then(|()| Ok(decider.remove_acls(&filter.try_into()?)));
            let matching_acls = removed.iter().flatten().cloned().map(matching).collect();
            let (error_code, error_message) = Refusal::fields(removed);
            FilterResponse { error_code, error_message, matching_acls }
        });
        DeleteAclsResponse { filter_results: filter_results.collect(), ..Default::default() }
    }
}

impl Decider {
    pub(in crate::decide) fn add_acl(&mut self, acl: Acl) -> Result<(), Refusal> {
        acl.check()?;
        let acls = &self.image.access().acls;
        if !acls.contains(&acl) {
            check_room("ACLs", acls.count(), MAX_ACLS)?;
            tracing::debug!(?acl, "created an ACL");
            self.emit(Record::Acl(acl));
        }
        Ok(())
    }

    /// Allowances go first, so that no part of the records allows more than before or after.
    fn remove_acls(&mut self, filter: &AclFilter) -> Vec<Acl> {
        let mut acls = self.image.access().acls.matching(filter);
        acls.sort_by_key(|acl| acl.entry.permission == Permission::Deny);
        for acl in &acls {
            tracing::debug!(?acl, "deleted an ACL");
            self.emit(Record::RemoveAcl(acl.clone()));
        }
        acls
    }
}

fn acl_of(creation: Creation) -> Result<Acl, Invalid> {
    Ok(Acl {
        resource: Resource {
            kind: creation.resource_type.try_into()?,
            pattern: creation.resource_pattern_type.try_into()?,
            name: creation.resource_name,
        },
        entry: Entry {
            principal: creation.principal,
            host: creation.host,
            operation: creation.operation.try_into()?,
            permission: creation.permission_type.try_into()?,
        },
    })
}

fn matching(Acl { resource, entry }: Acl) -> MatchingAcl {
    MatchingAcl {
        error_code: ErrorCode::NONE,
        error_message: None,
        resource_type: resource.kind as i8,
        resource_name: resource.name,
        pattern_type: resource.pattern as i8,
        principal: entry.principal,
        host: entry.host,
        operation: entry.operation as i8,
        permission_type: entry.permission as i8,
    }
}
