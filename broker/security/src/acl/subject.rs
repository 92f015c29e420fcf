//! The decision: a denial wins, then an allowance, and the rest is refused.

use std::net::IpAddr;

use super::table::Entries;
use super::{Acls, Operation, Pattern, Permission, ResourceKind, WILDCARD};
use crate::Principal;

/// One client before the ACLs. Super users never get this far.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub acls: &'a Acls,
    pub principal: &'a Principal,
    pub address: IpAddr,
    /// Whether a resource that no ACL covers, for any principal, is open to all.
    pub open_without_acls: bool,
}

impl Subject<'_> {
    pub fn may(self, operation: Operation, kind: ResourceKind, name: &str) -> bool {
        let patterns = [Pattern::Literal, Pattern::Prefixed].into_iter();
        let covering = patterns.flat_map(|pattern| self.acls.covering(kind, pattern, name));
        self.judge(operation, covering.map(|(_, entries)| entries))
    }

    /// Whether there is a name, in use or not, on which the client may do this.
    pub fn may_on_some(self, operation: Operation, kind: ResourceKind) -> bool {
        let wildcard = self.acls.entries(kind, Pattern::Literal, WILDCARD);
        let on_prefix = |prefix| {
            let covering = self.acls.covering(kind, Pattern::Prefixed, prefix).map(|(_, entries)| entries);
            self.judge(operation, wildcard.into_iter().chain(covering))
        };
        let granted = |pattern| {
            let shelf = self.acls.shelf(kind, pattern);
            shelf
                .filter(move |(_, entries)| self.judge(operation, [*entries].into_iter()))
                .map(|(name, _)| name)
        };
        self.judge(operation, wildcard.into_iter())
            || granted(Pattern::Prefixed).any(on_prefix)
            || granted(Pattern::Literal).any(|name| self.may(operation, kind, name))
    }

    fn judge<'e>(self, operation: Operation, covering: impl Iterator<Item = &'e Entries>) -> bool {
        let (mut covered, mut allowed) = (false, false);
        for entries in covering {
            covered = true;
            let about_client = entries.about(self.principal.as_str(), self.address.to_canonical());
            for entry in about_client.filter(|entry| entry.concerns(operation)) {
                match entry.permission {
                    Permission::Deny => return false,
                    Permission::Allow => allowed = true,
                }
            }
        }
        allowed || !covered && self.open_without_acls
    }
}
