//! The client's side of SCRAM.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::LoginError::{self, Malformed};
use crate::credential::ITERATIONS;
use crate::{Credential, Password, ScramHash};

/// No channel binding, and no other identity.
const HEADER: &str = "n,,";

pub struct ScramProver {
    hash: ScramHash,
    nonce: String,
    bare: String,
}

impl ScramProver {
    /// `nonce` must be unpredictable, printable and without a comma.
    pub fn new(hash: ScramHash, user: &str, nonce: &str) -> ScramProver {
        let bare = format!("n={},r={nonce}", user.replace('=', "=3D").replace(',', "=2C"));
        ScramProver { hash, nonce: nonce.to_owned(), bare }
    }

    pub fn claim(&self) -> String {
        format!("{HEADER}{}", self.bare)
    }

    /// Gives the last message, and the answer by which the server shows that it knows the password too.
    pub fn prove(&self, password: &Password, challenge: &[u8]) -> Result<(String, String), LoginError> {
        let (hash, challenge) = (self.hash, str::from_utf8(challenge).map_err(|_| Malformed)?);
        let mut fields = challenge.split(',');
        let mut next = |key| fields.next().and_then(|field| field.strip_prefix(key));
        let nonce = next("r=").filter(|nonce| nonce.starts_with(&self.nonce)).ok_or(Malformed)?;
        let salt = next("s=").and_then(|salt| STANDARD.decode(salt).ok()).ok_or(Malformed)?;
        let iterations =
            next("i=").and_then(|count| count.parse().ok()).filter(|count| ITERATIONS.contains(count));
        let iterations = iterations.ok_or(Malformed)?;

        let salted = hash.stretch(password, &salt, iterations);
        let credential = Credential::from_salted(hash, iterations, &salt, &salted).map_err(|_| Malformed)?;
        let signed = format!("c={},r={nonce}", STANDARD.encode(HEADER));
        let transcript = format!("{},{challenge},{signed}", self.bare);
        let [ours, theirs] =
            [&credential.stored_key, &credential.server_key].map(|key| hash.sign(key, transcript.as_bytes()));
        let key = hash.sign(&salted, b"Client Key");
        let proof: Vec<_> = key.as_ref().iter().zip(ours.as_ref()).map(|(one, other)| one ^ other).collect();
        Ok((format!("{signed},p={}", STANDARD.encode(proof)), format!("v={}", STANDARD.encode(theirs))))
    }
}
