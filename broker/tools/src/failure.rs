//! The failures that a command tells apart: to try again, to advise, or to choose its exit code.

use std::fmt;
use std::io;

use anyhow::Result;
use klamm_protocol::ErrorCode;

pub const EXIT_CODES: &str = "\
Exit codes:
  0  Done, or the reader of the output has gone
  1  Refused or failed
  2  Wrong arguments
  3  No broker could be reached
  4  `klamm cluster` found the cluster unhealthy, or a node that may not stop";

/// No answer came. A request may or may not have taken effect.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreachable(pub String);

/// A check whose answer is no.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unwell(pub String);

/// Standard output has no reader any more.
#[derive(Debug, thiserror::Error)]
#[error("the output is closed")]
pub struct OutputClosed;

#[derive(Debug, thiserror::Error)]
pub struct Refused {
    pub code: ErrorCode,
    message: Option<String>,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message.as_deref().filter(|message| !message.is_empty());
        let words = [message.map(|message| message.trim_end_matches('.')), advice(self.code)];
        match words.into_iter().flatten().collect::<Vec<_>>().join("; ") {
            words if words.is_empty() => f.write_str(self.code.name()),
            words => write!(f, "{} ({})", crate::output::printable(&words), self.code.name()),
        }
    }
}

fn advice(code: ErrorCode) -> Option<&'static str> {
    Some(match code {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => "`klamm topics --list` shows the topics that exist",
        ErrorCode::INVALID_TOPIC_EXCEPTION => "--topic takes one name, and no pattern",
        ErrorCode::GROUP_ID_NOT_FOUND => "`klamm groups --list` shows the groups that exist",
        ErrorCode::TOPIC_ALREADY_EXISTS => "--if-not-exists accepts that",
        ErrorCode::NON_EMPTY_GROUP => "stop the group's consumers first",
        ErrorCode::UNSTABLE_OFFSET_COMMIT => "an open transaction holds it; --retry-for waits longer",
        ErrorCode::MESSAGE_TOO_LARGE => "lower --batch-size, or raise the topic's max.message.bytes",
        ErrorCode::NOT_ENOUGH_REPLICAS
        | ErrorCode::LEADER_NOT_AVAILABLE
        | ErrorCode::COORDINATOR_NOT_AVAILABLE => "`klamm cluster` shows what is down",
        ErrorCode::SASL_AUTHENTICATION_FAILED => "check the user and the password in --command-config",
        ErrorCode::TOPIC_AUTHORIZATION_FAILED
        | ErrorCode::GROUP_AUTHORIZATION_FAILED
        | ErrorCode::CLUSTER_AUTHORIZATION_FAILED => "no ACL allows this user that",
        _ => return None,
    })
}

pub fn check(code: ErrorCode) -> Result<()> {
    check_told(code, None)
}

pub fn check_told(code: ErrorCode, message: Option<String>) -> Result<()> {
    if code.is_error() { Err(Refused { code, message }.into()) } else { Ok(()) }
}

pub fn code_of(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<Refused>().map(|refused| refused.code)
}

/// Whether the same request may succeed once the cluster has settled.
pub fn is_passing(error: &anyhow::Error) -> bool {
    error.is::<Unreachable>()
        || matches!(
            code_of(error),
            Some(
                ErrorCode::LEADER_NOT_AVAILABLE
                    | ErrorCode::NOT_LEADER_OR_FOLLOWER
                    | ErrorCode::REQUEST_TIMED_OUT
                    | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
                    | ErrorCode::COORDINATOR_NOT_AVAILABLE
                    | ErrorCode::NOT_COORDINATOR
                    | ErrorCode::NOT_ENOUGH_REPLICAS
                    | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND
                    | ErrorCode::NOT_CONTROLLER
                    | ErrorCode::KAFKA_STORAGE_ERROR
                    | ErrorCode::OFFSET_NOT_AVAILABLE
                    | ErrorCode::UNSTABLE_OFFSET_COMMIT
            )
        )
}

/// What a failed write to standard output means.
pub fn of_output(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => OutputClosed.into(),
        _ => anyhow::Error::new(error).context("cannot write the output"),
    }
}

/// With 0, the error is not worth a word.
pub fn exit_code(error: &anyhow::Error) -> u8 {
    match error {
        _ if error.is::<OutputClosed>() => 0,
        _ if error.is::<Unreachable>() => 3,
        _ if error.is::<Unwell>() => 4,
        _ => 1,
    }
}
