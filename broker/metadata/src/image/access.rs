//! Users, ACLs and quotas.

use std::sync::Arc;

use imbl::OrdMap;
use klamm_protocol::MetadataOffset;
use klamm_security::{AccessTables, AclFilter, User};

use super::Image;
use crate::Record;
use crate::record::{QuotaRecord, UserOwnerRecord};

impl Image {
    /// The same allocation for as long as nothing in it changes.
    pub fn access(&self) -> &Arc<AccessTables> {
        &self.access
    }

    pub(crate) fn user_owners(&self) -> &OrdMap<String, String> {
        &self.user_owners
    }

    pub(super) fn access_mut(&mut self) -> &mut AccessTables {
        Arc::make_mut(&mut self.access)
    }

    pub(super) fn access_records(&self) -> impl Iterator<Item = Record> {
        let AccessTables { users, acls, quotas } = &*self.access;
        // Deleting nobody is how a snapshot says that there have been users.
        let nobody = User { name: String::new(), since: MetadataOffset::NONE, credentials: Vec::new() };
        let nobody = (!users.is_untouched()).then_some(nobody);
        let quotas = quotas.iter().map(|(entity, rates)| QuotaRecord { entity: entity.clone(), rates });
        let owners = self.user_owners.clone().into_iter();
        (nobody.into_iter().chain(users.iter().cloned()).map(Record::User))
            .chain(acls.matching(&AclFilter::default()).into_iter().map(Record::Acl))
            .chain(quotas.map(Record::Quota))
            .chain(
                owners.map(|(name, owner)| Record::UserOwner(UserOwnerRecord { name, owner: Some(owner) })),
            )
    }
}
