use klamm_coordinator::partition_for;
use klamm_coordinator::transaction::{Partitions, Producer, Step, TransactionVersion};
use klamm_protocol::messages::add_offsets_to_txn::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use klamm_protocol::{ErrorCode, OFFSETS_TOPIC};

use crate::api::Context;
use crate::{auto_create, transactions};

const FIRST_WITH_PRODUCER_FENCED: i16 = 2;

pub async fn handle(cx: &Context<'_>, request: AddOffsetsToTxnRequest) -> AddOffsetsToTxnResponse {
    let error_code = match add(cx, request).await {
        Ok(()) => ErrorCode::NONE,
        Err(error) if cx.version() < FIRST_WITH_PRODUCER_FENCED => transactions::as_invalid_epoch(error),
        Err(error) => error,
    };
    AddOffsetsToTxnResponse { error_code, ..Default::default() }
}

async fn add(cx: &Context<'_>, request: AddOffsetsToTxnRequest) -> Result<(), ErrorCode> {
    let count = cx.broker.image().topic_named(OFFSETS_TOPIC).map(|topic| topic.partition_count());
    let Some(index) = count.and_then(|count| partition_for(&request.group_id, count)) else {
        // Clients look for the group's coordinator only after this request, so nobody else may ask for it.
        auto_create::request(cx.broker, [OFFSETS_TOPIC]);
        return Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
    };
    let step = Step::Add {
        producer: Producer { id: request.producer_id, epoch: request.producer_epoch },
        partitions: Partitions::from_iter([(OFFSETS_TOPIC, index)]),
        version: TransactionVersion::SharedEpoch,
    };
    transactions::step(cx.broker, &request.transactional_id, step).await.map(drop)
}
