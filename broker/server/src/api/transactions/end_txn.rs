use klamm_coordinator::transaction::{Producer, Reply, Step, TransactionVersion};
use klamm_protocol::messages::end_txn::{EndTxnRequest, EndTxnResponse};
use klamm_protocol::record::Outcome;

use crate::api::Context;
use crate::transactions;

const FIRST_WITH_PRODUCER_FENCED: i16 = 2;
const FIRST_WITH_OWN_EPOCH: i16 = 5;

pub async fn handle(cx: &Context<'_>, request: EndTxnRequest) -> EndTxnResponse {
    let step = Step::End {
        producer: Producer { id: request.producer_id, epoch: request.producer_epoch },
        outcome: if request.committed { Outcome::Commit } else { Outcome::Abort },
        version: match cx.version() {
            FIRST_WITH_OWN_EPOCH.. => TransactionVersion::OwnEpoch,
            _ => TransactionVersion::SharedEpoch,
        },
    };
    match transactions::step(cx.broker, &request.transactional_id, step).await.and_then(Reply::granted) {
        Ok(next) => EndTxnResponse { producer_id: next.id, producer_epoch: next.epoch, ..Default::default() },
        Err(error) if cx.version() < FIRST_WITH_PRODUCER_FENCED => {
            EndTxnResponse { error_code: transactions::as_invalid_epoch(error), ..Default::default() }
        }
        Err(error_code) => EndTxnResponse { error_code, ..Default::default() },
    }
}
