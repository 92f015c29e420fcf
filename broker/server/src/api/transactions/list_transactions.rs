use std::sync::Arc;

use klamm_coordinator::transaction::{Command, ListFilter, Reply};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::list_transactions::{
    ListTransactionsRequest, ListTransactionsResponse, ListedTransaction,
};

use crate::api::Context;

pub async fn handle(cx: &Context<'_>, request: ListTransactionsRequest) -> ListTransactionsResponse {
    match list(cx, &request).await {
        Ok(transaction_states) => {
            let mut unknown_state_filters = request.state_filters;
            unknown_state_filters.retain(|name| !ListFilter::knows_state(name));
            unknown_state_filters.sort_unstable();
            unknown_state_filters.dedup();
            ListTransactionsResponse { transaction_states, unknown_state_filters, ..Default::default() }
        }
        Err(error_code) => ListTransactionsResponse { error_code, ..Default::default() },
    }
}

async fn list(
    cx: &Context<'_>,
    request: &ListTransactionsRequest,
) -> Result<Vec<ListedTransaction>, ErrorCode> {
    let (shards, filter) = (&cx.broker.transactions.shards, Arc::new(ListFilter::new(request)?));
    let mut all = Vec::new();
    for partition in shards.partitions() {
        let listed =
            shards.ask_at(partition, Command::List(Arc::clone(&filter))).await.and_then(Reply::listed);
        // A list with a hole would pass for whole, and clients ask again on this error only.
        all.extend(listed.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?);
    }
    Ok(all)
}
