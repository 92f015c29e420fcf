//! Tells other brokers from clients, on a listener of any kind.
//!
//! A broker's pass is the incarnation id of the broker that it calls. That is random, new at every start, and
//! found only in the metadata log, which only nodes may read. It opens only a listener on which brokers call each other,
//! so that one from a copied disk gets past neither the firewall nor the certificates that guard that listener.

use bytes::BytesMut;
use klamm_protocol::messages::add_partitions_to_txn::AddPartitionsToTxnResponse;
use klamm_protocol::messages::api_versions::ApiVersionsRequest;
use klamm_protocol::messages::write_txn_markers::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use klamm_protocol::{ApiKey, ErrorCode, RequestFrame};

use crate::api::transactions::add_partitions_to_txn::FIRST_FROM_LEADERS;
use crate::api::transactions::write_txn_markers::refused_marker;
use crate::api::{Context, Hangup, api_versions};
use crate::broker::Broker;

pub const REFUSAL: ErrorCode = ErrorCode::CLUSTER_AUTHORIZATION_FAILED;

/// A wrong pass ends the connection, so each guess costs a new one.
pub fn shows_pass(broker: &Broker, listener: &str, request: &RequestFrame) -> Result<bool, Hangup> {
    if request.header.api_key != ApiKey::API_VERSIONS {
        return Ok(false);
    }
    let Ok(greeting) = request.body::<ApiVersionsRequest>() else { return Ok(false) };
    let Some(shown) = greeting.broker_pass.known() else { return Ok(false) };
    let image = broker.image();
    // A caller that meant another node is told so by the answer, whatever its pass.
    if api_versions::check_callee(&greeting, image.cluster_id(), broker.settings.node_id).is_err() {
        return Ok(false);
    }
    // Any broker's, since a roll may be moving them to another.
    if !image.brokers().any(|it| it.registration.inter_broker_listener == listener) {
        return Err(Hangup::MisplacedPass);
    }
    let own = image.broker(broker.settings.node_id).map(|own| own.registration.incarnation);
    // As whole numbers, so that the time taken does not tell how many bytes were right.
    let is_right = own.is_some_and(|own| u128::from_ne_bytes(own.0) == u128::from_ne_bytes(shown.0));
    if is_right { Ok(true) } else { Err(Hangup::WrongPass) }
}

/// Where nothing is protected, anybody may, as in Kafka.
pub fn may_act_as_broker(cx: &Context<'_>) -> bool {
    cx.client.is_broker || !cx.broker.settings.listeners.is_guarded()
}

/// Refuses a client's request to settle or vouch for a transaction, and tells whether this was one. Aborting is
/// left open, as `kafka-transactions abort` does that.
pub fn refuse_coordinator_work(
    cx: &Context<'_>,
    request: &RequestFrame,
    output: &mut BytesMut,
) -> Result<bool, Hangup> {
    match cx.header.api_key {
        ApiKey::ADD_PARTITIONS_TO_TXN if cx.version() >= FIRST_FROM_LEADERS && !may_act_as_broker(cx) => {
            let response = AddPartitionsToTxnResponse { error_code: REFUSAL, ..Default::default() };
            cx.reply(output, &response)?;
        }
        ApiKey::WRITE_TXN_MARKERS if !may_act_as_broker(cx) => {
            let WriteTxnMarkersRequest { markers } = request.body()?;
            if markers.iter().all(|marker| !marker.transaction_result) {
                return Ok(false);
            }
            let response =
                WriteTxnMarkersResponse { markers: markers.into_iter().map(refused_marker).collect() };
            cx.reply(output, &response)?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}
