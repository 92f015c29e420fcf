use std::sync::Arc;

use imbl::OrdMap;

use crate::{Acls, Quotas, User};

/// What a cluster's metadata says of who may do what. A clone shares nearly everything with its original.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessTables {
    pub users: Users,
    pub acls: Acls,
    pub quotas: Quotas,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Users {
    by_name: OrdMap<String, Arc<User>>,
    ever_set: bool,
}

impl Users {
    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    pub fn named(&self, name: &str) -> Option<&User> {
        self.by_name.get(name).map(|user| &**user)
    }

    pub fn iter(&self) -> impl Iterator<Item = &User> {
        self.by_name.values().map(|user| &**user)
    }

    /// Whether there has never been a user.
    pub fn is_untouched(&self) -> bool {
        !self.ever_set
    }

    /// Replaces the user of that name, or removes one who has no credential left.
    pub fn set(&mut self, user: User) {
        self.ever_set = true;
        if user.credentials.is_empty() {
            self.by_name.remove(&user.name);
        } else {
            self.by_name.insert(user.name.clone(), Arc::new(user));
        }
    }
}
