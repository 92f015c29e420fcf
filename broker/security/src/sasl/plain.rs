//! RFC 4616.

use super::LoginError;
use crate::Password;

#[derive(Debug, PartialEq)]
pub struct PlainClaim {
    pub user: String,
    pub password: Password,
}

impl PlainClaim {
    pub fn parse(message: &[u8]) -> Result<PlainClaim, LoginError> {
        let text = str::from_utf8(message).map_err(|_| LoginError::Malformed)?;
        match text.splitn(4, '\0').collect::<Vec<_>>()[..] {
            [_, "", _] | [_, _, ""] => Err(LoginError::Malformed),
            [acts_as, user, _] if !acts_as.is_empty() && acts_as != user => Err(LoginError::Impersonation),
            [_, user, password] => Ok(PlainClaim { user: user.to_owned(), password: password.into() }),
            _ => Err(LoginError::Malformed),
        }
    }
}
