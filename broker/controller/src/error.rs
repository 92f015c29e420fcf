use klamm_metadata::{MetadataError, Refusal};
use klamm_protocol::{DecodeError, EncodeError, ErrorCode};
use klamm_quorum::QuorumError;

/// Why a controller cannot start or go on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ControllerError {
    #[error("{0}")]
    Quorum(String),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
    #[error("the controller listener failed: {0}")]
    Listener(String),
}

impl From<QuorumError> for ControllerError {
    fn from(error: QuorumError) -> Self {
        ControllerError::Quorum(error.to_string())
    }
}

/// Why a broker cannot be part of the cluster, and must stop.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error("the controller refused this broker: {0}")]
    Refused(Refusal),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
    #[error("the metadata quorum was rebuilt, so what this broker knows may be void; start it again")]
    Rebuilt,
    #[error("cannot read {path:?}: {cause}; without it, the node goes by controller.quorum.voters")]
    Voters { path: std::path::PathBuf, cause: String },
    #[error("the link to the controller has been stopped")]
    Stopped,
}

/// Why a call to the controller has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The call may still take effect.
    #[error("no active controller answered in time")]
    TimedOut,
    #[error("the controller refused the request: {0}")]
    Refused(Refusal),
    #[error("cannot encode the request: {0}")]
    Encode(#[from] EncodeError),
    #[error("cannot read the controller's answer: {0}")]
    Decode(#[from] DecodeError),
}

impl CallError {
    /// What to tell the client on whose behalf the call was made.
    pub fn code(&self) -> ErrorCode {
        match self {
            CallError::TimedOut => ErrorCode::REQUEST_TIMED_OUT,
            CallError::Refused(refusal) => refusal.code,
            CallError::Encode(_) => ErrorCode::INVALID_REQUEST,
            CallError::Decode(_) => ErrorCode::UNKNOWN_SERVER_ERROR,
        }
    }
}
