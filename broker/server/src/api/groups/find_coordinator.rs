use klamm_coordinator::partition_for;
use klamm_metadata::Image;
use klamm_protocol::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use klamm_protocol::{ErrorCode, NodeId, OFFSETS_TOPIC, TRANSACTIONS_TOPIC};

use crate::api::Context;
use crate::auto_create;

pub const GROUP_KEY: i8 = 0;
pub const TRANSACTION_KEY: i8 = 1;
pub const FIRST_WITH_MANY_KEYS: i16 = 4;

pub async fn handle(cx: &Context<'_>, request: FindCoordinatorRequest) -> FindCoordinatorResponse {
    let image = cx.broker.image();
    let topic = match request.key_type {
        GROUP_KEY => Some(OFFSETS_TOPIC),
        TRANSACTION_KEY => Some(TRANSACTIONS_TOPIC),
        _ => None,
    };
    let missing = topic.filter(|topic| image.topic_named(topic).is_none());
    let cause = missing.and_then(|topic| {
        auto_create::request(cx.broker, [topic]);
        why_missing(cx, &image, topic)
    });
    let find = |key: String| match topic.map(|topic| locate(&image, topic, &key, &cx.client.listener)) {
        Some(Some(found)) => Coordinator { key, ..found },
        Some(None) => refuse(key, ErrorCode::COORDINATOR_NOT_AVAILABLE, cause.clone()),
        None => {
            refuse(key, ErrorCode::INVALID_REQUEST, Some("Klamm has no coordinator of this type.".into()))
        }
    };
    if cx.version() >= FIRST_WITH_MANY_KEYS {
        let coordinators = request.coordinator_keys.into_iter().map(find).collect();
        return FindCoordinatorResponse { coordinators, ..Default::default() };
    }
    let Coordinator { node_id, host, port, error_code, error_message, key: _ } = find(request.key);
    FindCoordinatorResponse { node_id, host, port, error_code, error_message, ..Default::default() }
}

/// Names the one cause that no retry will mend.
fn why_missing(cx: &Context<'_>, image: &Image, topic: &str) -> Option<String> {
    let (factors, brokers) = (cx.broker.layers(image).factors(), image.brokers().count());
    let (setting, wanted) = match topic {
        OFFSETS_TOPIC => ("offsets.topic.replication.factor", factors.offsets),
        _ => ("transaction.state.log.replication.factor", factors.transactions),
    };
    let too_few = brokers < wanted.unsigned_abs().into();
    too_few.then(|| format!("{setting} is {wanted}, but the number of brokers is {brokers}."))
}

fn locate(image: &Image, topic: &str, key: &str, listener: &str) -> Option<Coordinator> {
    let topic = image.topic_named(topic)?;
    let node_id = topic.partition(partition_for(key, topic.partition_count())?)?.leader?;
    let endpoint = image.broker(node_id).filter(|broker| !broker.fenced)?.endpoint(listener)?;
    Some(Coordinator {
        node_id,
        host: endpoint.host.clone(),
        port: endpoint.port.into(),
        error_message: Some(String::new()),
        ..Default::default()
    })
}

fn refuse(key: String, error_code: ErrorCode, error_message: Option<String>) -> Coordinator {
    Coordinator { key, node_id: NodeId::NONE, host: String::new(), port: -1, error_code, error_message }
}
