//! AlterUserScramCredentials, and a new cluster's first users.

use std::collections::BTreeMap;
use std::time::Instant;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse, Upsertion, UserResponse,
};
use klamm_security::{Credential, Invalid, ScramHash, User};
use rand::RngExt;

use super::{check_items, check_room};
use crate::{Command, Decider, Record, Refusal};

pub(super) const MAX_USERS: usize = 50_000;

/// A mechanism's number, and its new credential or none.
type Change<'a> = (i8, Option<&'a Upsertion>);

impl Command for AlterUserScramCredentialsRequest {
    type Reply = AlterUserScramCredentialsResponse;

    fn run(self, decider: &mut Decider, _: Instant) -> Self::Reply {
        let fits = check_items(self.deletions.len() + self.upsertions.len());
        let deletions = self.deletions.iter().map(|it| (&it.name, (it.mechanism, None)));
        let upsertions = self.upsertions.iter().map(|it| (&it.name, (it.mechanism, Some(it))));
        let mut by_user = BTreeMap::<_, Vec<Change>>::new();
        deletions.chain(upsertions).for_each(|(name, change)| by_user.entry(name).or_default().push(change));
        let results = by_user.into_iter().map(|(name, changes)| {
            let (error_code, error_message) =
                Refusal::fields(fits.clone().and_then(|()| decider.alter_user(name, &changes)));
            UserResponse { user: name.clone(), error_code, error_message }
        });
        AlterUserScramCredentialsResponse { results: results.collect(), ..Default::default() }
    }
}

impl Decider {
    /// Only once, so that a line left in a file cannot bring a deleted user back.
    pub(in crate::decide) fn add_first_users(&mut self) {
        if !self.image.access().users.is_untouched() {
            return;
        }
        let mut users = BTreeMap::<_, BTreeMap<_, _>>::new();
        for first in &self.policy.initial_credentials {
            let credential = Credential::from_password(first.hash, &first.password, self.random.random());
            users.entry(first.user.clone()).or_default().insert(first.hash, credential);
        }
        for (name, credentials) in users {
            self.set_user(name, credentials);
        }
    }

    /// Makes all of the changes, or none.
    fn alter_user(&mut self, name: &str, changes: &[Change]) -> Result<(), Refusal> {
        let unacceptable = |problem: Invalid| Refusal::new(ErrorCode::UNACCEPTABLE_CREDENTIAL, problem);
        User::check_name(name).map_err(unacceptable)?;
        let users = &self.image.access().users;
        let held = users.named(name).into_iter().flat_map(|user| &user.credentials);
        let mut credentials: BTreeMap<_, _> = held.map(|it| (it.hash, it.clone())).collect();
        for (place, (mechanism, upsertion)) in changes.iter().enumerate() {
            let hash = ScramHash::numbered(*mechanism).ok_or_else(|| {
                Refusal::new(ErrorCode::UNSUPPORTED_SASL_MECHANISM, "The SCRAM mechanism is unknown.")
            })?;
            if changes[..place].iter().any(|(other, _)| other == mechanism) {
                return Err(Refusal::new(
                    ErrorCode::DUPLICATE_RESOURCE,
                    "The request changes a credential twice.",
                ));
            }
            if let Some(new) = upsertion {
                let credential =
                    Credential::from_salted(hash, new.iterations, &new.salt, &new.salted_password);
                credentials.insert(hash, credential.map_err(unacceptable)?);
            } else if credentials.remove(&hash).is_none() {
                return Err(Refusal::new(ErrorCode::RESOURCE_NOT_FOUND, "The user has no such credential."));
            }
        }
        if users.named(name).is_none() {
            check_room("users", users.count(), MAX_USERS)?;
        }
        self.set_user(name.to_owned(), credentials);
        Ok(())
    }

    /// No credentials is a deletion.
    fn set_user(&mut self, name: String, credentials: BTreeMap<ScramHash, Credential>) {
        tracing::info!(user = name, credentials = ?credentials.keys(), "set a user's credentials");
        let since = self.image.access().users.named(&name).map_or(self.image.offset(), |user| user.since);
        self.emit(Record::User(User { name, since, credentials: credentials.into_values().collect() }));
    }
}
