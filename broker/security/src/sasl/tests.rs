use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;

use super::LoginError::*;
use super::*;
use crate::{Credential, Password};

// The exchange in section 3 of RFC 7677.
const FIRST: &str = "n,,n=user,r=rOprNGfwEbeRWgbNEkqO";
const SERVER_NONCE: &str = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
const SALT: &str = "W22ZaJ0SNY7soEsUEjb6gQ==";
const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
const PROOF: &str = "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";

fn credential(password: &str) -> Credential {
    let salt = STANDARD.decode(SALT).unwrap().try_into().unwrap();
    Credential::from_password(ScramHash::Sha256, &password.into(), salt)
}

fn challenge(password: &str, nonce: &str) -> ScramChallenge {
    ScramClaim::parse(FIRST.as_bytes()).unwrap().challenge(credential(password), nonce)
}

#[test]
fn the_exchange_of_the_rfc_comes_out_byte_for_byte() {
    let challenge = challenge("pencil", SERVER_NONCE);
    assert_eq!(challenge.message(), format!("r={NONCE},s={SALT},i=4096"));
    let last = challenge.verify(format!("c=biws,r={NONCE},p={PROOF}").as_bytes());
    assert_eq!(last.as_deref(), Ok("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
}

#[test]
fn a_proof_holds_for_one_password_and_one_exchange() {
    let wrong = WrongPassword("user".into());
    let longer = STANDARD.encode([STANDARD.decode(PROOF).unwrap(), vec![0]].concat());
    for (case, password, server_nonce, last, want) in [
        ("another password", "pen", SERVER_NONCE, format!("c=biws,r={NONCE},p={PROOF}"), &wrong),
        ("a replay", "pencil", "new", format!("c=biws,r={NONCE},p={PROOF}"), &Malformed),
        ("a patched replay", "pencil", "new", format!("c=biws,r=rOprNGfwEbeRWgbNEkqOnew,p={PROOF}"), &wrong),
        ("an empty proof", "pencil", SERVER_NONCE, format!("c=biws,r={NONCE},p="), &wrong),
        ("a longer proof", "pencil", SERVER_NONCE, format!("c=biws,r={NONCE},p={longer}"), &wrong),
        ("no proof", "pencil", SERVER_NONCE, format!("c=biws,r={NONCE}"), &Malformed),
    ] {
        assert_eq!(challenge(password, server_nonce).verify(last.as_bytes()).as_ref(), Err(want), "{case}");
    }
}

#[test]
fn first_messages() {
    for (message, want) in [
        ("y,,n=a=2Cb=3D2C,r=x,tokenauth=false", Ok("a,b=2C")),
        ("n,a=alice,n=alice,r=x", Ok("alice")),
        ("n,a=admin,n=alice,r=x", Err(Impersonation)),
        ("p=tls-unique,,n=alice,r=x", Err(Malformed)),
        ("n,,m=must,n=alice,r=x", Err(Malformed)),
        ("n,,n=,r=x", Err(Malformed)),
        ("n,,n=alice", Err(Malformed)),
        ("", Err(Malformed)),
    ] {
        let got = ScramClaim::parse(message.as_bytes()).map(|claim| claim.user);
        assert_eq!(got, want.map(str::to_owned), "{message}");
    }
}

#[test]
fn plain_messages() {
    let alice = || Ok(PlainClaim { user: "alice".into(), password: "pässword".into() });
    for (message, want) in [
        ("\0alice\0pässword", alice()),
        ("alice\0alice\0pässword", alice()),
        ("admin\0alice\0pässword", Err(Impersonation)),
        ("\0alice\0", Err(Malformed)),
        ("\0\0pässword", Err(Malformed)),
        ("\0alice\0pässword\0", Err(Malformed)),
        ("alice", Err(Malformed)),
    ] {
        assert_eq!(PlainClaim::parse(message.as_bytes()), want, "{message:?}");
    }
}

#[test]
fn a_stored_credential_checks_a_plain_password_and_neither_prints() {
    let (credential, password) = (credential("pencil"), Password::from("pencil"));
    assert!(credential.accepts(&password) && !credential.accepts(&"Pencil".into()));
    assert_ne!(password, "pencil ".into());
    assert_eq!(
        format!("{credential:?} {password:?}"),
        "Credential { hash: Sha256, iterations: 4096, .. } [hidden]"
    );
}

proptest! {
    #[test]
    fn no_message_panics(message in "([nyacrp]=?|,|=2C|é|\0){0,20}") {
        _ = PlainClaim::parse(message.as_bytes());
        _ = ScramClaim::parse(message.as_bytes());
        let credential = Credential::from_salted(ScramHash::Sha256, 4096, b"s", &[0; 32]).unwrap();
        let challenge = ScramClaim::parse(b"n,,n=u,r=n").unwrap().challenge(credential, "r");
        prop_assert!(challenge.verify(message.as_bytes()).is_err());
    }
}
