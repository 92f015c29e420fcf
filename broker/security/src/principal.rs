use std::fmt;
use std::sync::Arc;

const USER: &str = "User:";

/// Whom a connection acts as, spelled as in ACLs and `super.users`: `User:alice`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Principal(Arc<str>);

impl Principal {
    pub fn user(name: &str) -> Principal {
        Principal(format!("{USER}{name}").into())
    }

    /// A client that has shown neither a password nor a certificate.
    pub fn anonymous() -> Principal {
        Principal::user("ANONYMOUS")
    }

    /// Without `User:`.
    pub fn name(&self) -> &str {
        &self.0[USER.len()..]
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
