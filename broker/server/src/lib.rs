//! A running node: listeners, request handlers and partitions.
