//! Access control lists, with the meanings and the numbers that they have in Kafka.

mod filter;
mod subject;
mod table;
#[cfg(test)]
mod tests;

use ipnet::IpNet;
use klamm_protocol::Wire;

pub use filter::{AclFilter, NameMatch};
pub use subject::Subject;
pub use table::Acls;

use crate::Invalid;
use crate::error::check_name;

/// The name of the one resource of kind [`ResourceKind::Cluster`].
pub const CLUSTER_NAME: &str = "kafka-cluster";
/// As a literal name, every resource of its kind. As a host, every host.
const WILDCARD: &str = "*";
const EVERY_USER: &str = "User:*";

/// An enum whose numbers are the same in Kafka's requests and in the metadata log.
macro_rules! numbered {
    ($($name:ident, $what:literal { $($variant:ident = $code:literal,)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Wire)]
        pub enum $name {
            $(#[wire(code = $code)] $variant = $code,)*
        }

        impl TryFrom<i8> for $name {
            type Error = Invalid;

            fn try_from(code: i8) -> Result<$name, Invalid> {
                match code {
                    $($code => Ok($name::$variant),)*
                    _ => Err(Invalid(format!("{code} is not the number of {}.", $what))),
                }
            }
        }
    )*};
}

numbered! {
    ResourceKind, "one resource type" {
        Topic = 2,
        Group = 3,
        Cluster = 4,
        TransactionalId = 5,
        DelegationToken = 6,
        User = 7,
    }
    Pattern, "one pattern type" {
        Literal = 3,
        Prefixed = 4,
    }
    Operation, "one operation" {
        All = 2,
        Read = 3,
        Write = 4,
        Create = 5,
        Delete = 6,
        Alter = 7,
        Describe = 8,
        ClusterAction = 9,
        DescribeConfigs = 10,
        AlterConfigs = 11,
        IdempotentWrite = 12,
        CreateTokens = 13,
        DescribeTokens = 14,
        TwoPhaseCommit = 15,
    }
    Permission, "one permission type" {
        Deny = 2,
        Allow = 3,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Wire)]
pub struct Acl {
    pub resource: Resource,
    pub entry: Entry,
}

/// What an ACL is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Wire)]
pub struct Resource {
    pub kind: ResourceKind,
    pub pattern: Pattern,
    pub name: String,
}

/// Who may, or may not, do what from where.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Wire)]
pub struct Entry {
    pub principal: String,
    /// `*`, an address, or a network such as `10.0.0.0/8`. Any other text matches no client.
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}

impl Acl {
    /// Whether this may be stored.
    pub fn check(&self) -> Result<(), Invalid> {
        let Acl { resource, entry } = self;
        check_name("resource name", &resource.name)?;
        check_name("principal", &entry.principal)?;
        check_name("host", &entry.host)?;
        if resource.kind == ResourceKind::Cluster && resource.name != CLUSTER_NAME {
            return Err(Invalid(format!("The cluster's resource name is {CLUSTER_NAME}.")));
        }
        if !entry.principal.contains(':') {
            return Err(Invalid(format!(
                "The principal {:?} is not of the form User:NAME.",
                entry.principal
            )));
        }
        if entry.host.contains('/') && entry.host.parse::<IpNet>().is_err() {
            return Err(Invalid(format!("The host {:?} is not a network such as 10.0.0.0/8.", entry.host)));
        }
        Ok(())
    }
}

impl Entry {
    /// An allowance also allows the looking that its operation needs. A denial denies only what it names.
    fn concerns(&self, wanted: Operation) -> bool {
        use Operation::*;
        let implied = matches!(
            (self.operation, wanted),
            (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
        );
        self.operation == wanted || self.operation == All || implied && self.permission == Permission::Allow
    }
}
