use std::io;

use klamm_protocol::{ApiKey, DecodeError, EncodeError, ErrorCode};

use crate::access::LoginFault;

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
pub enum Hangup {
    #[error("the client closed it")]
    Closed,
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("a request took too long to arrive")]
    Stalled,
    #[error("the TLS handshake failed: {0}")]
    Tls(io::Error),
    #[error("the client speaks TLS, and this listener does not")]
    UnexpectedTls,
    #[error(transparent)]
    Dismissed(#[from] klamm_tls::Dismissal),
    #[error("it showed a broker's pass that is not for this run of this broker")]
    WrongPass,
    #[error("it showed a broker's pass, and no broker calls others on this listener")]
    MisplacedPass,
    #[error(transparent)]
    Login(#[from] LoginFault),
    #[error("malformed request: {0}")]
    Malformed(#[from] DecodeError),
    #[error("API key {} is not served here", .0.0)]
    UnknownApi(ApiKey),
    #[error("a write with acks=0 failed, and this is the only way to say so: {0}")]
    SilentWriteFailed(ErrorCode),
    #[error("the reply cannot be encoded: {0}")]
    Unencodable(#[from] EncodeError),
    #[error("records cannot be read: {0}")]
    Records(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
