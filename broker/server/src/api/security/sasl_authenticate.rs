//! Only for a request out of turn: a login takes those that it expects.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};

use crate::api::Context;

pub async fn handle(_: &Context<'_>, _: SaslAuthenticateRequest) -> SaslAuthenticateResponse {
    SaslAuthenticateResponse {
        error_code: ErrorCode::ILLEGAL_SASL_STATE,
        error_message: Some("No SASL handshake has begun a login on this connection.".to_owned()),
        ..Default::default()
    }
}
