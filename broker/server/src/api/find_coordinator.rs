use klamm_coordinator::partition_for;
use klamm_metadata::Image;
use klamm_protocol::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use klamm_protocol::{ErrorCode, NodeId, OFFSETS_TOPIC};

use super::Context;
use crate::auto_create;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const FIRST_WITH_MANY_KEYS: i16 = 4;

pub async fn handle(cx: &Context<'_>, request: FindCoordinatorRequest) -> FindCoordinatorResponse {
    let image = cx.broker.image();
    if request.key_type == GROUP && image.topic_named(OFFSETS_TOPIC).is_none() {
        auto_create::request(cx.broker, [OFFSETS_TOPIC]);
    }
    let find = |key: String| match request.key_type {
        GROUP => match locate(&image, &key, &cx.client.listener) {
            Some(found) => Coordinator { key, ..found },
            None => refuse(key, ErrorCode::COORDINATOR_NOT_AVAILABLE, why_unavailable(cx, &image)),
        },
        TRANSACTION => {
            refuse(key, ErrorCode::UNSUPPORTED_VERSION, Some("Klamm does not support transactions.".into()))
        }
        _ => refuse(key, ErrorCode::INVALID_REQUEST, Some("Klamm has no coordinator of this type.".into())),
    };
    if cx.version() >= FIRST_WITH_MANY_KEYS {
        let coordinators = request.coordinator_keys.into_iter().map(find).collect();
        return FindCoordinatorResponse { coordinators, ..Default::default() };
    }
    let Coordinator { node_id, host, port, error_code, error_message, key: _ } = find(request.key);
    FindCoordinatorResponse { node_id, host, port, error_code, error_message, ..Default::default() }
}

/// Names the one cause that no retry will mend.
fn why_unavailable(cx: &Context<'_>, image: &Image) -> Option<String> {
    let (wanted, brokers) = (cx.broker.settings.offsets.topic_replication_factor, image.brokers().count());
    let too_few = image.topic_named(OFFSETS_TOPIC).is_none() && brokers < wanted.unsigned_abs().into();
    too_few.then(|| {
        format!("offsets.topic.replication.factor is {wanted}, but the number of brokers is {brokers}.")
    })
}

fn locate(image: &Image, group: &str, listener: &str) -> Option<Coordinator> {
    let topic = image.topic_named(OFFSETS_TOPIC)?;
    let node_id = topic.partition(partition_for(group, topic.partition_count())?)?.leader?;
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
