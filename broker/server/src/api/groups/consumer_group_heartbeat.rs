use klamm_coordinator::group::{Beat, Command, Reply, Timing};
use klamm_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};
use klamm_settings::GroupTiming;

use super::join_group::member_client;
use crate::api::Context;

pub async fn handle(
    cx: &Context<'_>,
    request: ConsumerGroupHeartbeatRequest,
) -> ConsumerGroupHeartbeatResponse {
    let (group, image) = (request.group_id.clone(), cx.broker.image());
    let GroupTiming { session_timeout, heartbeat_interval, assignment_interval } =
        cx.broker.layers(&image).group(image.group_settings(&group));
    let beat = Beat {
        request,
        version: cx.version(),
        client: member_client(cx),
        timing: Timing { session_timeout, heartbeat_interval, assignment_interval },
        visible: crate::access::topic_filter(cx),
    };
    let answer = cx.broker.groups.ask(&group, Command::ConsumerHeartbeat(Box::new(beat))).await;
    answer
        .and_then(Reply::consumer_heartbeat)
        .unwrap_or_else(|error_code| ConsumerGroupHeartbeatResponse { error_code, ..Default::default() })
}
