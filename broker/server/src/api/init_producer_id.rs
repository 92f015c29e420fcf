use std::time::Duration;

use klamm_protocol::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_protocol::{ErrorCode, ProducerEpoch, ProducerId};

use super::Context;
use crate::broker::Broker;

/// Past this the client is told to ask again.
const BLOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn handle(cx: &Context<'_>, request: InitProducerIdRequest) -> InitProducerIdResponse {
    let names_half_a_producer =
        (request.producer_id == ProducerId::NONE) != (request.producer_epoch == ProducerEpoch::NONE);
    let outcome = if request.transactional_id.is_some() || names_half_a_producer {
        Err(ErrorCode::INVALID_REQUEST)
    } else {
        let fresh = tokio::time::timeout(BLOCK_TIMEOUT, fresh_id(cx.broker)).await;
        fresh.ok().flatten().ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
    };
    match outcome {
        Ok(producer_id) => {
            InitProducerIdResponse { producer_id, producer_epoch: ProducerEpoch(0), ..Default::default() }
        }
        Err(error_code) => {
            InitProducerIdResponse { error_code, producer_epoch: ProducerEpoch::NONE, ..Default::default() }
        }
    }
}

async fn fresh_id(broker: &Broker) -> Option<ProducerId> {
    let mut block = broker.producer_ids.lock().await;
    if block.is_empty() {
        *block = broker.link.allocate_producer_ids().await.ok()?;
    }
    block.next().map(ProducerId)
}
