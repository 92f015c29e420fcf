use std::time::Duration;

use klamm_coordinator::transaction::{Producer, Reply, Step};
use klamm_protocol::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_protocol::{ErrorCode, ProducerEpoch, ProducerId};

use crate::api::Context;
use crate::broker::Broker;
use crate::transactions;

const FIRST_WITH_PRODUCER_FENCED: i16 = 4;

pub async fn handle(cx: &Context<'_>, request: InitProducerIdRequest) -> InitProducerIdResponse {
    let refuse = |error_code| InitProducerIdResponse {
        error_code,
        producer_epoch: ProducerEpoch::NONE,
        ..Default::default()
    };
    match init(cx.broker, request).await {
        Ok(it) => {
            InitProducerIdResponse { producer_id: it.id, producer_epoch: it.epoch, ..Default::default() }
        }
        Err(error) if cx.version() < FIRST_WITH_PRODUCER_FENCED => {
            refuse(transactions::as_invalid_epoch(error))
        }
        Err(error) => refuse(error),
    }
}

async fn init(broker: &Broker, request: InitProducerIdRequest) -> Result<Producer, ErrorCode> {
    let claimed = Producer { id: request.producer_id, epoch: request.producer_epoch };
    if (claimed.id == ProducerId::NONE) != (claimed.epoch == ProducerEpoch::NONE) {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let id = match request.transactional_id.as_deref() {
        None => return Ok(Producer { id: broker.fresh_producer_id().await?, epoch: ProducerEpoch(0) }),
        Some("") => return Err(ErrorCode::INVALID_REQUEST),
        Some(id) => id,
    };
    let timeout = Duration::from_millis(request.transaction_timeout_ms.try_into().unwrap_or(0));
    if timeout.is_zero() || timeout > broker.settings.transactions.max_timeout {
        return Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT);
    }
    let producer = claimed.id.known().and(claimed.epoch.known()).map(|_| claimed);
    transactions::step(broker, id, Step::Init { timeout, producer }).await.and_then(Reply::granted)
}
