use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_cluster::{Broker, DescribeClusterRequest, DescribeClusterResponse};

use crate::api::Context;
use crate::api::cluster_view::{ALL_CLUSTER_OPERATIONS, ClusterView};

const BROKER_ENDPOINTS: i8 = 1;
const CONTROLLER_ENDPOINTS: i8 = 2;

pub async fn handle(cx: &Context<'_>, request: DescribeClusterRequest) -> DescribeClusterResponse {
    let view = ClusterView { image: &cx.broker.image(), listener: &cx.client.listener };
    describe(view, &request, cx.broker.host.random.number())
}

fn describe(view: ClusterView, request: &DescribeClusterRequest, random: u64) -> DescribeClusterResponse {
    if request.endpoint_type != BROKER_ENDPOINTS {
        let (error_code, reason) = match request.endpoint_type {
            CONTROLLER_ENDPOINTS => {
                (ErrorCode::MISMATCHED_ENDPOINT_TYPE, "This is a broker, not a controller.")
            }
            _ => {
                (ErrorCode::UNSUPPORTED_ENDPOINT_TYPE, "The endpoint type is neither broker nor controller.")
            }
        };
        return DescribeClusterResponse {
            error_code,
            error_message: Some(reason.to_owned()),
            ..Default::default()
        };
    }
    let listed = view.brokers().filter(|(broker, _)| request.include_fenced_brokers || !broker.fenced);
    let brokers = listed.map(|(broker, endpoint)| Broker {
        broker_id: broker.id(),
        host: endpoint.host.clone(),
        port: endpoint.port.into(),
        rack: broker.rack().map(str::to_owned),
        is_fenced: broker.fenced,
    });
    let mut response = DescribeClusterResponse {
        cluster_id: view.image.cluster_id().to_string(),
        controller_id: view.controller(random),
        brokers: brokers.collect(),
        ..Default::default()
    };
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = ALL_CLUSTER_OPERATIONS;
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::fixture;

    fn ask(endpoint_type: i8, include_fenced_brokers: bool) -> (i16, Vec<(i32, bool)>) {
        let request = DescribeClusterRequest { endpoint_type, include_fenced_brokers, ..Default::default() };
        let response = describe(fixture::view(&fixture::image()), &request, 0);
        (response.error_code.0, response.brokers.iter().map(|it| (it.broker_id.0, it.is_fenced)).collect())
    }

    #[test]
    fn fenced_brokers_are_listed_on_request() {
        assert_eq!(ask(1, false), (0, vec![(1, false), (4, false)]));
        assert_eq!(ask(1, true), (0, vec![(1, false), (2, true), (4, false)]));
    }

    #[test]
    fn only_brokers_are_described() {
        assert_eq!([ask(2, false), ask(7, false)], [(114, vec![]), (115, vec![])]);
    }
}
