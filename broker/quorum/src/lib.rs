//! The Raft quorum that replicates cluster metadata.
