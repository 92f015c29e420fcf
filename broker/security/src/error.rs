/// What is wrong with an ACL, a filter, a credential or a quota. It never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub(crate) String);

impl Invalid {
    pub(crate) fn because(reason: impl Into<String>) -> Invalid {
        Invalid(reason.into())
    }
}

/// The longest name of a user, a principal, a host, a resource or a client id that is stored.
pub const MAX_NAME_BYTES: usize = 512;

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Invalid> {
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(()),
        _ => Err(Invalid(format!("The {what} must have 1 to {MAX_NAME_BYTES} bytes."))),
    }
}
