//! Certificates for tests, as PEM files.

use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use klamm_protocol::Timestamp;
use klamm_tls::{Issued, Validity};
use tempfile::TempDir;

/// Dropping it deletes its files.
pub struct Authority {
    own: Issued,
    folder: TempDir,
}

impl Authority {
    pub fn named(name: &str) -> Authority {
        let own = Issued::authority(name, today()).expect("an authority");
        let authority = Authority { own, folder: tempfile::tempdir().expect("a temporary folder") };
        authority.save("ca", &authority.own.certificate);
        authority
    }

    /// The path of its own certificate.
    pub fn trust(&self) -> String {
        self.path("ca")
    }

    /// Issues a certificate for `CN=name` on loopback, and gives the path of a file with it and its key.
    pub fn issue(&self, name: &str) -> String {
        let hosts = ["localhost", "127.0.0.1"].map(String::from);
        let Issued { certificate, key } = self.own.sign(name, &hosts, today()).expect("a certificate");
        self.save(name, &format!("{}{certificate}", key.reveal()))
    }

    fn save(&self, name: &str, text: &str) -> String {
        fs::write(self.path(name), text).expect("writing a PEM file");
        self.path(name)
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}.pem", self.folder.path().display())
    }
}

fn today() -> Validity {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    let from = Timestamp(0) + (SystemTime::now() - DAY).duration_since(UNIX_EPOCH).expect("a set clock");
    Validity { from, until: from + 2 * DAY }
}
