//! Klamm's own admin requests. They are not advertised, so that no Kafka client meets a key that it cannot name.

use bytes::BytesMut;
use klamm_metadata::requests::{
    MayStopRequest, MayStopResponse, PlanRequest, PlanResponse, RaiseVersionRequest, RaiseVersionResponse,
};
use klamm_protocol::{ErrorCode, Request, RequestFrame};

use super::forward::forward;
use super::{Context, Hangup};
use crate::access::{Guarded, guarded};

pub async fn dispatch(cx: &Context<'_>, frame: &RequestFrame, output: &mut BytesMut) -> Result<(), Hangup> {
    match cx.header.api_key {
        PlanRequest::KEY => {
            let refuse =
                |error_code, error_message| PlanResponse { error_code, error_message, ..Default::default() };
            relay::<PlanRequest>(cx, frame, output, refuse).await
        }
        MayStopRequest::KEY => {
            let refuse = |error_code, error_message| MayStopResponse {
                error_code,
                error_message,
                ..Default::default()
            };
            relay::<MayStopRequest>(cx, frame, output, refuse).await
        }
        RaiseVersionRequest::KEY => {
            let version = cx.broker.image().version();
            let refuse =
                |error_code, error_message| RaiseVersionResponse { error_code, error_message, version };
            relay::<RaiseVersionRequest>(cx, frame, output, refuse).await
        }
        key => Err(Hangup::UnknownApi(key)),
    }
}

async fn relay<R: Guarded>(
    cx: &Context<'_>,
    frame: &RequestFrame,
    output: &mut BytesMut,
    refuse: impl FnOnce(ErrorCode, Option<String>) -> R::Response,
) -> Result<(), Hangup> {
    let ask = |request: R| async move {
        forward(cx, &request, None).await.unwrap_or_else(|refusal| refuse(refusal.code, Some(refusal.reason)))
    };
    let response = guarded(cx, frame.body()?, ask).await;
    cx.reply(output, &response)
}
