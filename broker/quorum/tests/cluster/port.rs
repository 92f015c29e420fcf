//! The controller port as a peer sees it.

use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use klamm_host::net::Network;
use klamm_rpc::raft::raft_client::RaftClient;
use klamm_rpc::{Address, raft as proto};
use tokio_util::sync::CancellationToken;
use tonic::Code;
use tonic::service::Routes;
use tonic::transport::Channel;

use crate::harness::Cluster;

async fn connect(cluster: &Cluster, name: &str) -> (RaftClient<Channel>, proto::Envelope) {
    let network: Arc<dyn Network> = cluster.names.clone();
    let mut client = RaftClient::new(klamm_rpc::channel(&network, &Address::new(name, 9)));
    let identity = client.probe(proto::ProbeRequest::default()).await.unwrap().into_inner();
    (
        client,
        proto::Envelope {
            cluster_id: identity.roster.unwrap_or_default().cluster_id,
            to: identity.member,
            generation: 0,
        },
    )
}

#[tokio::test]
async fn every_call_is_refused_if_it_is_meant_for_another_cluster_node_or_disk() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    cluster.leader().await;
    let (mut client, right) = connect(&cluster, "n1").await;
    let (member, other) = (right.to.clone().unwrap(), Bytes::from_static(&[7; 16]));
    let to = |member| proto::Envelope { to: Some(member), ..right.clone() };
    for wrong in [
        proto::Envelope { cluster_id: other.clone(), ..right.clone() },
        proto::Envelope { generation: 1, ..right.clone() },
        to(proto::MemberId { node_id: 2, ..member.clone() }),
        to(proto::MemberId { disk_id: other, ..member.clone() }),
        to(proto::MemberId { file_id: !member.file_id, ..member }),
    ] {
        let envelope = || Some(wrong.clone());
        let refusals = [
            client.append(proto::AppendRequest { envelope: envelope(), ..Default::default() }).await.err(),
            client
                .request_vote(proto::VoteRequest { envelope: envelope(), ..Default::default() })
                .await
                .err(),
            client
                .send_snapshot(proto::SnapshotRequest { envelope: envelope(), ..Default::default() })
                .await
                .err(),
            client
                .hand_over(proto::HandOverRequest { envelope: envelope(), ..Default::default() })
                .await
                .err(),
            client.watch_leader(proto::WatchLeaderRequest { envelope: envelope(), term: 1 }).await.err(),
        ];
        assert_eq!(
            refusals.map(|refusal| refusal.unwrap().code()),
            [Code::FailedPrecondition; 5],
            "{wrong:?}"
        );
    }
}

#[tokio::test]
async fn an_endless_stream_is_cut_when_the_port_stops_serving() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    let (_, term) = cluster.leader().await;
    let (listener, stop) = (cluster.names.listen("second", 9).await.unwrap(), CancellationToken::new());
    let routes = Routes::new(cluster.quorum(1).service());
    let serving = tokio::spawn(klamm_rpc::serve(listener, routes, stop.clone().cancelled_owned()));
    let (mut client, envelope) = connect(&cluster, "second").await;
    let watch = |term| proto::WatchLeaderRequest { envelope: Some(envelope.clone()), term };

    let mut this_term = client.watch_leader(watch(term.0)).await.unwrap().into_inner();
    let mut another_term = client.watch_leader(watch(term.0 + 1)).await.unwrap().into_inner();
    assert_eq!(another_term.message().await.unwrap(), None);
    assert!(this_term.message().now_or_never().is_none());
    stop.cancel();
    serving.await.unwrap().unwrap();
    assert!(this_term.message().await.is_err());
}

#[tokio::test]
async fn a_call_to_a_frozen_node_fails_by_itself() {
    let mut cluster = Cluster::new(1);
    cluster.start(&[1]).await;
    let (mut client, _) = connect(&cluster, "n1").await;
    cluster.freeze(1).await;
    assert!(client.probe(proto::ProbeRequest::default()).await.is_err());
    cluster.thaw(1);
    assert!(client.probe(proto::ProbeRequest::default()).await.is_ok());
}
