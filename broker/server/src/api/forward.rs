//! Passes an admin request on to the active controller.

use std::time::Duration;

use klamm_metadata::Refusal;
use klamm_protocol::Request;

use super::Context;

/// For requests that name no timeout. Clients give up on a connection after 30 seconds.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
/// Enough for the controller to refuse a timeout of zero in its own words.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);
/// The request holds its share of the broker's memory while it waits.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60);

/// The controller's response, or why there is none.
pub async fn forward<R: Request>(
    cx: &Context<'_>,
    request: &R,
    timeout_ms: Option<i32>,
) -> Result<R::Response, Refusal> {
    let timeout = timeout_ms.map_or(DEFAULT_TIMEOUT, |ms| {
        Duration::from_millis(u64::try_from(ms).unwrap_or(0)).clamp(SHORTEST_TIMEOUT, LONGEST_TIMEOUT)
    });
    let response = cx.broker.link.forward(request, cx.version(), timeout).await;
    response.map_err(|error| Refusal::new(error.code(), error))
}
