//! Who a client is, what it may do, and how fast. Handlers know none of this: it is applied around them.

mod login;
mod meters;
mod permissions;
mod rules;
mod standing;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use klamm_host::{DiskPool, Host};
use klamm_tls::Complaints;

pub use login::{LoggedIn, Login, LoginFault};
pub use permissions::{Permissions, topic_filter};
pub use rules::{Guarded, guarded};
pub use standing::Standing;

const PASSWORD_THREADS: usize = 2;
/// A refused client asks again many times a second.
const DENIALS_LOGGED: u32 = 20;
const DENIAL_WINDOW: Duration = Duration::from_secs(10);

/// What a broker's connections share.
pub struct Access {
    /// Rises after users, ACLs or quotas change, so that a request learns with one load that they have not.
    version: AtomicU64,
    meters: meters::Meters,
    /// Checking a PLAIN password takes milliseconds, which must be neither a connection's nor a disk's.
    password_pool: DiskPool,
    denials: Complaints,
}

impl Access {
    pub fn new(host: &Host) -> Access {
        Access {
            version: AtomicU64::new(1),
            meters: meters::Meters::new(host.clock.now()),
            password_pool: host.with_own_pool(PASSWORD_THREADS).pool,
            denials: Complaints::at_most(DENIALS_LOGGED, DENIAL_WINDOW),
        }
    }

    /// Call it once the image with the change is published.
    pub fn note_change(&self) {
        self.version.fetch_add(1, Ordering::Release);
    }

    fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }
}
