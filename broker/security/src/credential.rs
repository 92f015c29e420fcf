//! What is kept of a password: enough to check one, and too little to log in with.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{digest, hmac, pbkdf2};
use bytes::Bytes;
use klamm_protocol::{MetadataOffset, Wire};

use crate::Invalid;
use crate::error::check_name;

/// Kafka's bounds. The upper one also bounds what a PLAIN login costs.
pub const ITERATIONS: RangeInclusive<i32> = 4096..=16384;
const MAX_SALT_BYTES: usize = 256;

/// The hash function of a SCRAM mechanism, numbered as in Kafka's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Wire)]
pub enum ScramHash {
    #[wire(code = 1)]
    Sha256 = 1,
    #[wire(code = 2)]
    Sha512 = 2,
}

impl ScramHash {
    pub fn numbered(code: i8) -> Option<ScramHash> {
        [ScramHash::Sha256, ScramHash::Sha512].into_iter().find(|hash| *hash as i8 == code)
    }

    fn algorithms(self) -> (hmac::Algorithm, pbkdf2::Algorithm) {
        match self {
            ScramHash::Sha256 => (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
            ScramHash::Sha512 => (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
        }
    }

    fn output_bytes(self) -> usize {
        self.algorithms().0.digest_algorithm().output_len()
    }

    pub(crate) fn digest(self, bytes: &[u8]) -> digest::Digest {
        digest::digest(self.algorithms().0.digest_algorithm(), bytes)
    }

    pub(crate) fn sign(self, key: &[u8], bytes: &[u8]) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(self.algorithms().0, key), bytes)
    }

    /// The salted password, which clients work out themselves. It takes milliseconds.
    pub fn stretch(self, password: &Password, salt: &[u8], iterations: i32) -> Vec<u8> {
        let iterations = NonZeroU32::new(iterations.unsigned_abs()).unwrap_or(NonZeroU32::MIN);
        let mut salted = vec![0; self.output_bytes()];
        pbkdf2::derive(self.algorithms().1, iterations, salt, password.0.as_bytes(), &mut salted);
        salted
    }
}

/// Prints as nothing, and compares in a time that tells nothing.
#[derive(Clone, Eq)]
pub struct Password(String);

impl From<&str> for Password {
    fn from(text: &str) -> Password {
        Password(text.to_owned())
    }
}

impl PartialEq for Password {
    fn eq(&self, other: &Password) -> bool {
        let [one, other] = [self, other].map(|it| ScramHash::Sha256.digest(it.0.as_bytes()));
        verify_slices_are_equal(one.as_ref(), other.as_ref()).is_ok()
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// Someone who can log in with a password.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct User {
    pub name: String,
    /// When the name was taken. Connections outlive a new password, but not the user's deletion.
    pub since: MetadataOffset,
    /// At most one for each hash, in their order. Without any, the user is gone.
    pub credentials: Vec<Credential>,
}

impl User {
    pub fn check_name(name: &str) -> Result<(), Invalid> {
        check_name("user name", name)
    }

    pub fn credential(&self, hash: ScramHash) -> Option<&Credential> {
        self.credentials.iter().find(|credential| credential.hash == hash)
    }
}

#[derive(Clone, PartialEq, Wire)]
pub struct Credential {
    pub hash: ScramHash,
    pub iterations: i32,
    pub(crate) salt: Bytes,
    pub(crate) stored_key: Bytes,
    pub(crate) server_key: Bytes,
}

impl Credential {
    pub fn from_salted(
        hash: ScramHash,
        iterations: i32,
        salt: &[u8],
        salted_password: &[u8],
    ) -> Result<Credential, Invalid> {
        if !ITERATIONS.contains(&iterations) {
            let (least, most) = ITERATIONS.into_inner();
            return Err(Invalid(format!("The iterations must number {least} to {most}.")));
        }
        if !(1..=MAX_SALT_BYTES).contains(&salt.len()) {
            return Err(Invalid(format!("The salt must have 1 to {MAX_SALT_BYTES} bytes.")));
        }
        if salted_password.len() != hash.output_bytes() {
            return Err(Invalid(format!("The salted password must have {} bytes.", hash.output_bytes())));
        }
        Ok(Credential::derive(hash, iterations, salt, salted_password))
    }

    pub fn from_password(hash: ScramHash, password: &Password, salt: [u8; 16]) -> Credential {
        let iterations = *ITERATIONS.start();
        Credential::derive(hash, iterations, &salt, &hash.stretch(password, &salt, iterations))
    }

    pub fn has_salt(&self, salt: &[u8]) -> bool {
        self.salt == salt
    }

    /// Takes milliseconds.
    pub fn accepts(&self, password: &Password) -> bool {
        let salted = self.hash.stretch(password, &self.salt, self.iterations);
        self.accepts_client_key(self.hash.sign(&salted, b"Client Key").as_ref())
    }

    pub(crate) fn accepts_client_key(&self, key: &[u8]) -> bool {
        verify_slices_are_equal(self.hash.digest(key).as_ref(), &self.stored_key).is_ok()
    }

    fn derive(hash: ScramHash, iterations: i32, salt: &[u8], salted: &[u8]) -> Credential {
        Credential {
            hash,
            iterations,
            salt: Bytes::copy_from_slice(salt),
            stored_key: Bytes::copy_from_slice(
                hash.digest(hash.sign(salted, b"Client Key").as_ref()).as_ref(),
            ),
            server_key: Bytes::copy_from_slice(hash.sign(salted, b"Server Key").as_ref()),
        }
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Credential");
        shown.field("hash", &self.hash).field("iterations", &self.iterations).finish_non_exhaustive()
    }
}
