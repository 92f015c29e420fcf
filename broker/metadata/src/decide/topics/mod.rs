//! A topic's life: created, grown and deleted.

pub(super) mod create;
mod delete;
mod placement;

use klamm_protocol::ErrorCode;

use crate::Refusal;

fn check_timeout(timeout_ms: i32) -> Result<(), Refusal> {
    if timeout_ms > 0 {
        return Ok(());
    }
    Err(Refusal::new(ErrorCode::REQUEST_TIMED_OUT, "The request's timeout must be above 0."))
}
