//! Who is in the quorum: forming it, changing its voters, and taking back one that has lost its disk.

pub mod discovery;
pub mod forming;
pub mod gossip;
pub mod rejoin;
mod retry;
pub mod roster;
pub mod voters;
