//! Where the programs under test are.

use std::env;
use std::path::PathBuf;

/// A broker. Either one starts with `serve FILE`, from the same file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Klamm,
    /// Also runs Kafka's command-line tools. Needs Java.
    ApacheKafka,
}

impl Program {
    /// Klamm, unless `TEST_BROKER=apache-kafka` asks whether a test itself is right.
    pub(crate) fn under_test() -> Self {
        match env::var("TEST_BROKER").as_deref() {
            Err(_) | Ok("klamm") => Self::Klamm,
            Ok("apache-kafka") => Self::ApacheKafka,
            Ok(other) => panic!("TEST_BROKER takes klamm or apache-kafka, not {other:?}"),
        }
    }

    pub fn path(self) -> PathBuf {
        let path = match self {
            Self::Klamm => env::var_os("KLAMM_BIN").map_or_else(built_by_cargo, PathBuf::from),
            Self::ApacheKafka => concat!(env!("CARGO_MANIFEST_DIR"), "/apache-kafka/apache-kafka").into(),
        };
        assert!(
            path.is_file(),
            "{path:?} is missing: run `cargo test --workspace`, or set KLAMM_BIN to a full path"
        );
        path
    }
}

/// Tests run from `PROFILE/deps/`, and cargo puts the binaries that it built for them in `PROFILE/`.
fn built_by_cargo() -> PathBuf {
    let test = env::current_exe().expect("the test's own path");
    test.ancestors().nth(2).expect("a test inside cargo's target folder").join("klamm")
}
