//! Logins, ACLs and quotas, as plain rules. Nothing here does I/O, reads a clock or draws a random number.

mod acl;
mod credential;
mod error;
mod principal;
mod quota;
mod sasl;
mod tables;

pub use acl::{
    Acl, AclFilter, Acls, CLUSTER_NAME, Entry, NameMatch, Operation, Pattern, Permission, Resource,
    ResourceKind, Subject,
};
pub use credential::{Credential, Password, ScramHash, User};
pub use error::{Invalid, MAX_NAME_BYTES};
pub use principal::Principal;
pub use quota::{Allowance, Direction, Meter, QuotaEntity, Quotas, Rates, Selector};
pub use sasl::{LoginError, Mechanism, PlainClaim, ScramChallenge, ScramClaim, ScramProver};
pub use tables::{AccessTables, Users};
