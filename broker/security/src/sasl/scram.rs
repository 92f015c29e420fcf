//! RFC 5802 and RFC 7677. As in Kafka there is no channel binding, and names and passwords are not normalised.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::LoginError::{self, Malformed};
use crate::Credential;

/// The client's first message.
pub struct ScramClaim {
    pub user: String,
    nonce: String,
    /// Without the header, as it is signed.
    bare: String,
}

/// Waits for the client's proof.
pub struct ScramChallenge {
    claim: ScramClaim,
    credential: Credential,
    nonce: String,
    message: String,
}

impl ScramClaim {
    pub fn parse(message: &[u8]) -> Result<ScramClaim, LoginError> {
        let text = str::from_utf8(message).map_err(|_| Malformed)?;
        let ["n" | "y", acts_as, bare] = text.splitn(3, ',').collect::<Vec<_>>()[..] else {
            return Err(Malformed);
        };
        let mut fields = bare.split(',');
        let mut next = |key| fields.next().and_then(|it| it.strip_prefix(key)).filter(|it| !it.is_empty());
        let (user, nonce) = (next("n=").ok_or(Malformed)?, next("r=").ok_or(Malformed)?);
        if !acts_as.is_empty() && acts_as.strip_prefix("a=") != Some(user) {
            return Err(LoginError::Impersonation);
        }
        let user = user.replace("=2C", ",").replace("=3D", "=");
        Ok(ScramClaim { user, nonce: nonce.to_owned(), bare: bare.to_owned() })
    }

    /// `nonce` must be unpredictable, printable and without a comma.
    pub fn challenge(self, credential: Credential, nonce: &str) -> ScramChallenge {
        let nonce = format!("{}{nonce}", self.nonce);
        let message =
            format!("r={nonce},s={},i={}", STANDARD.encode(&credential.salt), credential.iterations);
        ScramChallenge { claim: self, credential, nonce, message }
    }
}

impl ScramChallenge {
    pub fn user(&self) -> &str {
        &self.claim.user
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Checks the client's last message, and gives the server's.
    pub fn verify(&self, message: &[u8]) -> Result<String, LoginError> {
        let text = str::from_utf8(message).map_err(|_| Malformed)?;
        let (signed, proof) = text.rsplit_once(",p=").ok_or(Malformed)?;
        let nonce = signed.strip_prefix("c=").and_then(|rest| rest.split(',').nth(1)?.strip_prefix("r="));
        // Before 2.6.1, librdkafka says its own part twice.
        let surplus = nonce.and_then(|nonce| nonce.strip_suffix(&self.nonce)).ok_or(Malformed)?;
        if !surplus.is_empty() && surplus != self.claim.nonce {
            return Err(Malformed);
        }
        let proof = STANDARD.decode(proof).map_err(|_| Malformed)?;
        let Credential { hash, stored_key, server_key, .. } = &self.credential;
        let transcript = format!("{},{},{signed}", self.claim.bare, self.message);
        let signature = hash.sign(stored_key, transcript.as_bytes());
        let client_key: Vec<_> =
            proof.iter().zip(signature.as_ref()).map(|(one, other)| one ^ other).collect();
        if proof.len() != signature.as_ref().len() || !self.credential.accepts_client_key(&client_key) {
            return Err(LoginError::WrongPassword(self.claim.user.clone()));
        }
        Ok(format!("v={}", STANDARD.encode(hash.sign(server_key, transcript.as_bytes()))))
    }
}
