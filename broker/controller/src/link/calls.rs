//! A broker's calls to the active controller. Each waits out an election, and is sent again if its session ends.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use klamm_metadata::Refusal;
use klamm_metadata::decide::IsrChange;
use klamm_protocol::{DecodeError, ErrorCode, PartitionEpoch, Request, from_stored, to_bytes};
use klamm_rpc::controller as rpc;
use tokio::time::{Instant, timeout_at};
use tonic::{Code, Response, Status};

use super::search::Backoff;
use super::{Connection, Link};
use crate::{CallError, convert};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);
/// Keeps a message small, and the controller's thread free for heartbeats.
const ISR_CHANGES_PER_CALL: usize = 5000;

impl Link {
    /// The outcome of each change, in order. `Ok` holds the partition epoch under which it was committed, along
    /// with the end of a move that it completes. After an error of the whole call, any may have been committed.
    pub async fn change_isrs(
        &self,
        changes: Vec<IsrChange>,
    ) -> Result<Vec<Result<PartitionEpoch, ErrorCode>>, CallError> {
        let mut outcomes = Vec::with_capacity(changes.len());
        for changes in changes.chunks(ISR_CHANGES_PER_CALL) {
            let call = |mut connection: Connection| {
                let sender = Some(self.sender(&connection));
                let changes = changes.iter().map(convert::isr_change_to_rpc).collect();
                async move { connection.client.change_isrs(rpc::ChangeIsrsRequest { sender, changes }).await }
            };
            let response = self.call(Instant::now() + CALL_TIMEOUT, call).await?;
            if response.outcomes.len() != changes.len() {
                return Err(DecodeError::Truncated.into());
            }
            outcomes.extend(response.outcomes.into_iter().map(convert::isr_outcome_from_rpc));
        }
        Ok(outcomes)
    }

    /// Producer ids that no other broker, and no later run of this one, will get.
    pub async fn allocate_producer_ids(&self) -> Result<Range<i64>, CallError> {
        let call = |mut connection: Connection| {
            let sender = self.sender(&connection);
            async move { connection.client.allocate_producer_ids(sender).await }
        };
        let ids = self.call(Instant::now() + CALL_TIMEOUT, call).await?;
        match convert::code_from_rpc(ids.code) {
            ErrorCode::NONE => Ok(ids.first..ids.end),
            code => Err(CallError::Refused(Refusal::new(code, code))),
        }
    }

    /// Has the controller answer an admin request. It does so once every live broker has acted on the change.
    pub async fn forward<R: Request>(
        &self,
        request: &R,
        version: i16,
        timeout: Duration,
    ) -> Result<R::Response, CallError> {
        let (body, deadline) = (to_bytes(request, version)?, Instant::now() + timeout.min(LONGEST_TIMEOUT));
        let token = Bytes::copy_from_slice(&self.0.host.random.id_bytes());
        let call = |mut connection: Connection| {
            let left = deadline.saturating_duration_since(Instant::now());
            let request = rpc::ForwardRequest {
                api_key: R::KEY.0.into(),
                api_version: version.into(),
                body: body.clone(),
                token: token.clone(),
                timeout_ms: u32::try_from(left.as_millis()).unwrap_or(u32::MAX),
            };
            async move { connection.client.forward(request).await }
        };
        Ok(from_stored(&self.call(deadline, call).await?.body, version)?)
    }

    fn sender(&self, connection: &Connection) -> rpc::Sender {
        convert::sender_to_rpc((self.0.config.registration.id, connection.epoch))
    }

    async fn call<T, F>(&self, deadline: Instant, call: impl Fn(Connection) -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let keep_trying = async {
            let (mut connections, mut backoff) = (self.0.connection.subscribe(), Backoff::new());
            loop {
                let connection = connections.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
                let connection = connection.ok_or(CallError::TimedOut)?;
                let lost = connection.lost.clone();
                match lost.run_until_cancelled(call(connection)).await {
                    Some(Ok(response)) => return Ok(response.into_inner()),
                    Some(Err(status)) if let Some(code) = lasting(&status) => {
                        return Err(CallError::Refused(Refusal::new(code, status.message())));
                    }
                    Some(Err(_)) | None => backoff.pause().await,
                }
            }
        };
        let outcome = self.0.stopped.run_until_cancelled(timeout_at(deadline, keep_trying)).await;
        outcome.and_then(Result::ok).unwrap_or(Err(CallError::TimedOut))
    }
}

/// The client's error code, if another try would fail the same way.
fn lasting(status: &Status) -> Option<ErrorCode> {
    match status.code() {
        Code::InvalidArgument | Code::OutOfRange => Some(ErrorCode::INVALID_REQUEST),
        Code::Unimplemented => Some(ErrorCode::UNSUPPORTED_VERSION),
        _ => None,
    }
}
