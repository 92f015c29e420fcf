//! The controller's service, and a broker's link to it.
