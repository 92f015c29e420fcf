use klamm_coordinator::transaction::{Command, Reply};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, DescribedTransaction,
};

use crate::api::Context;
use crate::groups::for_each_group;

pub async fn handle(cx: &Context<'_>, request: DescribeTransactionsRequest) -> DescribeTransactionsResponse {
    let transaction_states = for_each_group(request.transactional_ids, |id| id, |id| describe(cx, id)).await;
    DescribeTransactionsResponse { transaction_states, ..Default::default() }
}

async fn describe(cx: &Context<'_>, transactional_id: String) -> DescribedTransaction {
    let described = match &*transactional_id {
        "" => Err(ErrorCode::INVALID_REQUEST),
        id => cx.broker.transactions.shards.ask(id, Command::Describe(id.to_owned())).await,
    };
    let refuse = |error_code| DescribedTransaction { transactional_id, error_code, ..Default::default() };
    described.and_then(Reply::described).unwrap_or_else(refuse)
}
