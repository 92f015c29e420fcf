//! Bringing users in line with what Kubernetes resources declare.
//!
//! An owner has all of its user. Whatever else the name was granted would otherwise pass to whoever takes it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use bytes::Bytes;
use klamm_security::{
    Acl, AclFilter, Credential, Permission, Principal, QuotaEntity, Rates, ScramHash, Selector, User,
};

use super::{acls, check_room, quotas, users};
use crate::record::{QuotaRecord, UserOwnerRecord};
use crate::{Command, Decider, Record, Refusal};

const ITERATIONS: i32 = 4096;
const MAX_OWNER_BYTES: usize = 1000;
const MAX_ACLS_PER_USER: usize = 2000;
/// A command ends once it has passed this, since heartbeats wait for it.
const ENOUGH_RECORDS: usize = 1000;

/// A user that has an owner and is not here is revoked. Repeating it changes nothing.
#[derive(Clone, Default)]
pub struct DeclareUsers {
    /// The earlier of two claims on a user without an owner wins.
    pub declarations: Vec<UserDeclaration>,
    /// Only reports what would change.
    pub paused: bool,
}

#[derive(Clone)]
pub struct UserDeclaration {
    pub owner: String,
    pub name: String,
    pub login: Login,
    /// Each must be about this user.
    pub acls: BTreeSet<Acl>,
    pub rates: Rates,
}

#[derive(Clone)]
pub enum Login {
    /// Another salt stands for another password, which so need not be stretched each time.
    Scram {
        salt: Bytes,
        salted_password: Option<Bytes>,
    },
    NoPassword,
    /// The password stays as it is, and a user without an owner is not taken.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredUsers {
    /// One for each declaration, or `None` if the command stopped early and has to be repeated.
    pub outcomes: Option<Vec<UserOutcome>>,
    pub changes: Vec<UserChange>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum UserOutcome {
    Done,
    NeedsPassword,
    Paused,
    /// With the owner.
    Conflict(String),
    Invalid(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct UserChange {
    pub owner: String,
    pub name: String,
    pub revoked: bool,
    pub detail: String,
}

/// All that a user is to have.
#[derive(Default)]
struct Wanted {
    owner: Option<String>,
    credentials: Vec<Credential>,
    acls: BTreeSet<Acl>,
    rates: Rates,
}

impl Command for DeclareUsers {
    type Reply = DeclaredUsers;

    fn run(self, decider: &mut Decider, _: Instant) -> DeclaredUsers {
        let mut changes = Vec::new();
        DeclaredUsers { outcomes: self.converge(decider, &mut changes), changes }
    }
}

impl DeclareUsers {
    fn converge(&self, decider: &mut Decider, changes: &mut Vec<UserChange>) -> Option<Vec<UserOutcome>> {
        let owners = decider.image.user_owners().clone();
        if owners.is_empty() && self.declarations.is_empty() {
            return Some(Vec::new());
        }
        let mut granted = BTreeMap::<_, BTreeSet<_>>::new();
        for acl in decider.image.access().acls.matching(&AclFilter::default()) {
            granted.entry(acl.entry.principal.clone()).or_default().insert(acl);
        }
        // Returns whether the user is then as wanted.
        let mut bring = |decider: &mut Decider, owner: &str, name: &str, wanted: Wanted| {
            let held = granted.entry(Principal::user(name).to_string()).or_default();
            let records = difference(decider, name, held, &wanted);
            if records.is_empty() || self.paused {
                return records.is_empty();
            }
            let (revoked, detail) = (wanted.owner.is_none(), summary(&records));
            tracing::info!(user = name, owner, revoked, detail, "changed a declared user");
            changes.push(UserChange { owner: owner.into(), name: name.into(), revoked, detail });
            records.into_iter().for_each(|record| decider.emit(record));
            *held = wanted.acls;
            true
        };

        let declared: BTreeSet<_> = self.declarations.iter().map(|it| (&it.name, &it.owner)).collect();
        for (name, owner) in owners.iter().filter(|pair| !declared.contains(pair)) {
            (decider.records.len() < ENOUGH_RECORDS)
                .then(|| bring(decider, owner, name, Wanted::default()))?;
        }
        let declare = |declaration: &UserDeclaration| {
            (decider.records.len() < ENOUGH_RECORDS).then(|| match wanted(decider, declaration) {
                Err(UserOutcome::NeedsPassword) if self.paused => UserOutcome::Paused,
                Err(outcome) => outcome,
                Ok(wanted) => match bring(decider, &declaration.owner, &declaration.name, wanted) {
                    true => UserOutcome::Done,
                    false => UserOutcome::Paused,
                },
            })
        };
        self.declarations.iter().map(declare).collect()
    }
}

fn wanted(decider: &Decider, declaration: &UserDeclaration) -> Result<Wanted, UserOutcome> {
    let UserDeclaration { owner, name, login, acls, rates } = declaration;
    let is_own = match decider.image.user_owners().get(name) {
        Some(other) if other != owner => return Err(UserOutcome::Conflict(other.clone())),
        own => own.is_some(),
    };
    check(decider, declaration).map_err(|refusal| UserOutcome::Invalid(refusal.reason))?;
    let user = decider.image.access().users.named(name);
    let credentials = match login {
        Login::NoPassword => Vec::new(),
        Login::Unknown if is_own => user.map(|user| user.credentials.clone()).unwrap_or_default(),
        Login::Scram { salt, salted_password: Some(salted) } => {
            let credential = Credential::from_salted(ScramHash::Sha512, ITERATIONS, salt, salted);
            vec![credential.map_err(|problem| UserOutcome::Invalid(problem.to_string()))?]
        }
        Login::Scram { salt, salted_password: None } => {
            let held = user.and_then(|user| user.credential(ScramHash::Sha512));
            vec![held.filter(|it| is_own && it.has_salt(salt)).ok_or(UserOutcome::NeedsPassword)?.clone()]
        }
        Login::Unknown => return Err(UserOutcome::NeedsPassword),
    };
    Ok(Wanted { owner: Some(owner.clone()), credentials, acls: acls.clone(), rates: *rates })
}

fn check(
    decider: &Decider,
    UserDeclaration { owner, name, acls, rates, .. }: &UserDeclaration,
) -> Result<(), Refusal> {
    let tables = decider.image.access();
    User::check_name(name)?;
    check_room("bytes in the name of a user's owner", owner.len(), MAX_OWNER_BYTES)?;
    check_room("ACLs for one declared user", acls.len().saturating_sub(1), MAX_ACLS_PER_USER)?;
    acls.iter().try_for_each(Acl::check)?;
    if let Some(more) = acls.iter().filter(|acl| !tables.acls.contains(acl)).count().checked_sub(1) {
        check_room("ACLs", tables.acls.count() + more, acls::MAX_ACLS)?;
    }
    if !decider.image.user_owners().contains_key(name) {
        check_room("users", tables.users.count().max(decider.image.user_owners().len()), users::MAX_USERS)?;
    }
    if *rates != Rates::default() && tables.quotas.of(&entity(name)) == Rates::default() {
        check_room("quotas", tables.quotas.count(), quotas::MAX_QUOTAS)?;
    }
    Ok(())
}

/// No first part of these allows more than before or after, nor leaves a grant without its owner.
fn difference(decider: &Decider, name: &str, held: &BTreeSet<Acl>, wanted: &Wanted) -> Vec<Record> {
    let (image, tables) = (&decider.image, decider.image.access());
    let owner = (image.user_owners().get(name) != wanted.owner.as_ref())
        .then(|| Record::UserOwner(UserOwnerRecord { name: name.into(), owner: wanted.owner.clone() }));
    let user = tables.users.named(name);
    let login = (user.map_or(&[][..], |user| &user.credentials) != wanted.credentials).then(|| {
        // A new owner's grants must not reach the connections of the user that it replaces.
        let since = user.filter(|_| owner.is_none()).map_or(image.offset(), |user| user.since);
        Record::User(User { name: name.into(), since, credentials: wanted.credentials.clone() })
    });
    let quota = (tables.quotas.of(&entity(name)) != wanted.rates)
        .then(|| Record::Quota(QuotaRecord { entity: entity(name), rates: wanted.rates }));
    let only = |one: &BTreeSet<Acl>, other, permission| {
        Vec::from_iter(one.difference(other).filter(|acl| acl.entry.permission == permission).cloned())
    };
    let added = |permission| only(&wanted.acls, held, permission).into_iter().map(Record::Acl);
    let removed = |permission| only(held, &wanted.acls, permission).into_iter().map(Record::RemoveAcl);
    let (first, last) = if wanted.owner.is_some() { (owner, None) } else { (None, owner) };
    let narrowing = added(Permission::Deny).chain(removed(Permission::Allow));
    let widening = added(Permission::Allow).chain(removed(Permission::Deny));
    first.into_iter().chain(narrowing).chain(login).chain(widening).chain(quota).chain(last).collect()
}

fn summary(records: &[Record]) -> String {
    let count = |test: fn(&Record) -> bool| records.iter().filter(|record| test(record)).count();
    let added = count(|it| matches!(it, Record::Acl(_)));
    let removed = count(|it| matches!(it, Record::RemoveAcl(_)));
    let parts = records.iter().filter_map(|record| match record {
        Record::User(user) if user.credentials.is_empty() => Some("removed the password".to_owned()),
        Record::User(_) => Some("set the password".to_owned()),
        Record::Quota(_) => Some("changed the quotas".to_owned()),
        _ => None,
    });
    Vec::from_iter(parts.chain([format!("added {added} and removed {removed} ACL(s)")])).join(", ")
}

fn entity(name: &str) -> QuotaEntity {
    QuotaEntity { user: Selector::Named(name.into()), client_id: Selector::Absent }
}
