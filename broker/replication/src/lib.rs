//! Leader and follower rules, the high watermark and fetch sessions.
