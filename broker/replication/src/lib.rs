//! The rules of replication, as state machines that are handed the time and do no I/O.
//!
//! - [`Leader`] tracks a partition's followers, its in-sync set and its high watermark.
//! - [`divergence`] finds where a follower's log parts from its leader's.
//! - [`Session`] is the leader's half of a fetch session, and [`Subscription`] the follower's.

pub mod divergence;
mod leader;
mod position;
mod session;
mod subscription;
mod throttle;

pub use leader::{Assignment, FollowerFetch, IsrAnswer, IsrProposal, Leader, LiveBrokers};
pub use position::{FetchPosition, check_leader_epoch};
pub use session::{Session, SessionEpoch, SessionId, SlotId};
pub use subscription::{Delta, Subscription};
pub use throttle::{BytesPerSecond, Throttle};
