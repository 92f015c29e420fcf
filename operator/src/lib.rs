//! The Kubernetes operator for Klamm.
