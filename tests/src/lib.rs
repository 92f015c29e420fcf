//! Tests that cross crates: real processes, real clients, real Kubernetes.
