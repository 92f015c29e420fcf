use klamm_protocol::messages::api_versions::{
    ApiVersion, ApiVersionsRequest, ApiVersionsResponse, FinalizedFeature, SupportedFeature,
};
use klamm_protocol::{ApiKey, ClusterId, ErrorCode, NodeId};

use crate::api::{Context, SERVED, Served};

/// Clients choose their protocols by these: both parts of KIP-890, and KIP-848. They cannot be lowered.
const FEATURES: [(&str, i16); 2] = [("group.version", 1), ("transaction.version", 2)];

pub async fn handle(cx: &Context<'_>, request: ApiVersionsRequest) -> ApiVersionsResponse {
    match check(&request, cx.version(), cx.broker.image().cluster_id(), cx.broker.settings.node_id) {
        Ok(()) => {
            let mut api_keys: Vec<_> = SERVED.iter().map(range).collect();
            api_keys.sort_by_key(|api| api.api_key);
            let supported = |(name, level): (&str, _)| SupportedFeature {
                name: name.into(),
                min_version: level,
                max_version: level,
            };
            let finalized = |(name, level): (&str, _)| FinalizedFeature {
                name: name.into(),
                min_version_level: level,
                max_version_level: level,
            };
            ApiVersionsResponse {
                api_keys,
                supported_features: FEATURES.map(supported).into(),
                finalized_features_epoch: cx.broker.image().offset(),
                finalized_features: FEATURES.map(finalized).into(),
                ..Default::default()
            }
        }
        Err(error_code) => ApiVersionsResponse { error_code, ..Default::default() },
    }
}

/// Tells a client that is newer than this broker which versions to try again with.
pub fn unsupported() -> ApiVersionsResponse {
    let api_keys = SERVED.iter().filter(|api| api.key == ApiKey::API_VERSIONS).map(range).collect();
    ApiVersionsResponse { error_code: ErrorCode::UNSUPPORTED_VERSION, api_keys, ..Default::default() }
}

fn range(api: &Served) -> ApiVersion {
    ApiVersion { api_key: api.key, min_version: *api.versions.start(), max_version: *api.versions.end() }
}

fn check(
    request: &ApiVersionsRequest,
    version: i16,
    cluster: ClusterId,
    node: NodeId,
) -> Result<(), ErrorCode> {
    if version >= 3
        && !(is_label(&request.client_software_name) && is_label(&request.client_software_version))
    {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    check_callee(request, cluster, node)
}

pub fn check_callee(request: &ApiVersionsRequest, cluster: ClusterId, node: NodeId) -> Result<(), ErrorCode> {
    match (&request.cluster_id, request.node_id) {
        (None, NodeId::NONE) => Ok(()),
        (None, _) | (_, NodeId::NONE) => Err(ErrorCode::INVALID_REQUEST),
        (Some(expected), expected_node) if expected.parse() == Ok(cluster) && expected_node == node => Ok(()),
        _ => Err(ErrorCode::REBOOTSTRAP_REQUIRED),
    }
}

/// Letters and digits, with dots and dashes between them.
fn is_label(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain) && text.ends_with(plain) && text.chars().all(|c| plain(c) || c == '.' || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLUSTER: ClusterId = ClusterId([7; 16]);

    fn outcome(version: i16, software: &str, cluster_id: Option<&str>, node: i32) -> ErrorCode {
        let request = ApiVersionsRequest {
            client_software_name: software.into(),
            client_software_version: "2.16.0-RC1".into(),
            cluster_id: cluster_id.map(Into::into),
            node_id: NodeId(node),
            ..Default::default()
        };
        check(&request, version, CLUSTER, NodeId(1)).err().unwrap_or_default()
    }

    #[test]
    fn software_is_named_plainly_from_version_3() {
        assert_eq!(outcome(2, "", None, -1), ErrorCode::NONE);
        assert_eq!(outcome(3, "x", None, -1), ErrorCode::NONE);
        for name in ["", "a b", "-a", "a.", "a_b"] {
            assert_eq!(outcome(3, name, None, -1), ErrorCode::INVALID_REQUEST, "{name:?}");
        }
    }

    #[test]
    fn a_client_that_meant_another_broker_is_sent_to_bootstrap() {
        let ours = CLUSTER.to_string();
        for (cluster, node, want) in [
            (Some(&*ours), 1, ErrorCode::NONE),
            (Some(&*ours), 2, ErrorCode::REBOOTSTRAP_REQUIRED),
            (Some("other"), 1, ErrorCode::REBOOTSTRAP_REQUIRED),
            (Some(&*ours), -1, ErrorCode::INVALID_REQUEST),
            (None, 1, ErrorCode::INVALID_REQUEST),
        ] {
            assert_eq!(outcome(5, "x", cluster, node), want, "{cluster:?} {node}");
        }
    }
}
