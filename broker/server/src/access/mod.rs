//! Who a client is, what it may do, and how fast. Handlers know none of this: it is applied around them.

mod login;
mod meters;
mod permissions;
mod rules;
mod standing;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use klamm_host::{DiskPool, Host};
use parking_lot::Mutex;

pub use login::{LoggedIn, Login, LoginFault};
pub use permissions::{Permissions, topic_filter};
pub use rules::{Guarded, guarded};
pub use standing::Standing;

const PASSWORD_THREADS: usize = 2;
/// A refused client asks again many times a second.
const DENIALS_LOGGED: (u32, Duration) = (20, Duration::from_secs(10));

/// What a broker's connections share.
pub struct Access {
    /// Rises after users, ACLs or quotas change, so that a request learns with one load that they have not.
    version: AtomicU64,
    meters: meters::Meters,
    /// Checking a PLAIN password takes milliseconds, which must be neither a connection's nor a disk's.
    password_pool: DiskPool,
    denials_logged: Mutex<(u32, Instant)>,
}

impl Access {
    pub fn new(host: &Host) -> Access {
        Access {
            version: AtomicU64::new(1),
            meters: meters::Meters::new(host.clock.now()),
            password_pool: host.with_own_pool(PASSWORD_THREADS).pool,
            denials_logged: Mutex::new((0, host.clock.now())),
        }
    }

    /// Call it once the image with the change is published.
    pub fn note_change(&self) {
        self.version.fetch_add(1, Ordering::Release);
    }

    fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    fn may_log_denial(&self, now: Instant) -> bool {
        let ((most, period), (count, since)) = (DENIALS_LOGGED, &mut *self.denials_logged.lock());
        if now >= *since + period {
            (*count, *since) = (0, now);
        }
        *count = count.saturating_add(1);
        *count <= most
    }
}
