//! The derive behind Kafka's wire messages.
