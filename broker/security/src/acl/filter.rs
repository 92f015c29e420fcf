//! What DescribeAcls and DeleteAcls select ACLs by.

use klamm_protocol::messages::delete_acls;
use klamm_protocol::messages::describe_acls::DescribeAclsRequest;

use super::{Entry, Operation, Pattern, Permission, ResourceKind};
use crate::Invalid;

const ANY: i8 = 1;
const MATCH: i8 = 2;

/// `None` takes anything, so the default takes every ACL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AclFilter {
    pub kind: Option<ResourceKind>,
    pub name: Option<String>,
    pub names: NameMatch,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub permission: Option<Permission>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NameMatch {
    /// The same text, whatever its pattern.
    #[default]
    Equal,
    EqualAs(Pattern),
    /// Every ACL that applies to a resource of this name.
    Covering,
}

impl AclFilter {
    pub(super) fn takes_shelf(&self, kind: ResourceKind, pattern: Pattern) -> bool {
        self.kind.is_none_or(|wanted| wanted == kind)
            && !matches!(self.names, NameMatch::EqualAs(wanted) if wanted != pattern)
    }

    pub(super) fn takes_entry(&self, entry: &Entry) -> bool {
        self.principal.as_ref().is_none_or(|wanted| *wanted == entry.principal)
            && self.host.as_ref().is_none_or(|wanted| *wanted == entry.host)
            && self.operation.is_none_or(|wanted| wanted == entry.operation)
            && self.permission.is_none_or(|wanted| wanted == entry.permission)
    }
}

fn unless_any<T: TryFrom<i8, Error = Invalid>>(code: i8) -> Result<Option<T>, Invalid> {
    (code != ANY).then(|| T::try_from(code)).transpose()
}

/// Kafka gives the two messages the same fields.
macro_rules! read_from {
    ($($message:ty),*) => {$(
        impl TryFrom<$message> for AclFilter {
            type Error = Invalid;

            fn try_from(filter: $message) -> Result<AclFilter, Invalid> {
                Ok(AclFilter {
                    kind: unless_any(filter.resource_type_filter)?,
                    name: filter.resource_name_filter,
                    names: match filter.pattern_type_filter {
                        MATCH => NameMatch::Covering,
                        code => unless_any(code)?.map_or(NameMatch::Equal, NameMatch::EqualAs),
                    },
                    principal: filter.principal_filter,
                    host: filter.host_filter,
                    operation: unless_any(filter.operation)?,
                    permission: unless_any(filter.permission_type)?,
                })
            }
        }
    )*};
}

read_from!(DescribeAclsRequest, delete_acls::Filter);
