//! Consumer groups and their offsets, as a state machine over a log.
