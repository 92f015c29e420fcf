//! `KafkaUser`s. Each becomes a Secret, and a declaration that the cluster's controller carries out.

mod grants;
mod pass;
mod secret;
mod status;
#[cfg(test)]
mod tests;

pub use pass::reconcile;
