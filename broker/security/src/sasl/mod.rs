//! The SASL mechanisms.

mod plain;
mod prover;
mod scram;
#[cfg(test)]
mod tests;

use std::fmt;

pub use plain::PlainClaim;
pub use prover::ScramProver;
pub use scram::{ScramChallenge, ScramClaim};

use crate::ScramHash;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mechanism {
    Plain,
    Scram(ScramHash),
}

impl Mechanism {
    pub const ALL: [Mechanism; 3] =
        [Mechanism::Plain, Mechanism::Scram(ScramHash::Sha256), Mechanism::Scram(ScramHash::Sha512)];

    pub fn named(name: &str) -> Option<Mechanism> {
        Mechanism::ALL.into_iter().find(|mechanism| mechanism.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Mechanism::Plain => "PLAIN",
            Mechanism::Scram(ScramHash::Sha256) => "SCRAM-SHA-256",
            Mechanism::Scram(ScramHash::Sha512) => "SCRAM-SHA-512",
        }
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Why a login fails. Only the name of a user who exists is quoted: people type passwords in the wrong field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    #[error("the message does not follow the mechanism")]
    Malformed,
    #[error("the client asks to act as another user")]
    Impersonation,
    #[error("no user of that name has a credential for this mechanism")]
    UnknownUser,
    #[error("the password of {0:?} is wrong")]
    WrongPassword(String),
}
