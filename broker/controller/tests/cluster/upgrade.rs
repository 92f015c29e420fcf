//! A rolling upgrade, its rollback, and the operator's calls around them.

use std::time::Instant;

use klamm_controller::LinkError;
use klamm_protocol::{ErrorCode, NodeId};
use klamm_rpc::admin::may_stop_response::Verdict;
use klamm_rpc::admin::plan_request::Change;
use klamm_rpc::admin::{self, MetadataVersion};
use tonic::{Code, Status};

use crate::nodes::{Cluster, eventually};
use crate::{PATIENCE, create};

async fn replace(cluster: &mut Cluster, id: i32, newest_version: i16) {
    cluster.stop(id).await;
    cluster.newest_version = newest_version;
    cluster.start(id);
    cluster.settle().await;
}

async fn raise(cluster: &Cluster, version: i32) -> Result<i32, Status> {
    let answer =
        cluster.admin(cluster.active().await).raise_metadata_version(MetadataVersion { version }).await;
    answer.map(|answer| answer.into_inner().version)
}

#[tokio::test]
async fn an_upgrade_can_be_rolled_back_until_the_version_is_raised() {
    let mut cluster = Cluster::of(3).await;
    for id in 1..=3 {
        replace(&mut cluster, id, 2).await;
    }
    let topic = create(cluster.any(), "written-by-newer-nodes", 1, 3).await;
    replace(&mut cluster, 3, 1).await;
    assert!(cluster.nodes[&3].image().topic(topic).is_some());
    let refusal = raise(&cluster, 2).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert_eq!(refusal.message(), "Node 3 reads metadata versions 1 to 1, and not 2.");

    replace(&mut cluster, 3, 2).await;
    cluster.stop(3).await;
    assert!(raise(&cluster, 2).await.unwrap_err().message().starts_with("Node 3 does not answer"));
    cluster.start(3);
    cluster.settle().await;
    assert_eq!(raise(&cluster, 2).await.unwrap(), 2);
    cluster.until("every broker has the new version", |image| image.version() == 2).await;
    assert_eq!(raise(&cluster, 1).await.unwrap_err().code(), Code::InvalidArgument);

    cluster.newest_version = 1;
    cluster.start(4);
    let failure =
        eventually("the older broker is refused", || cluster.nodes[&4].seen.lock().failure.clone()).await;
    let LinkError::Refused(refusal) = failure else { panic!("{failure}") };
    assert_eq!(refusal.code, ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!(refusal.reason, "the cluster has metadata version 2, and node 4 reads 1 to 1");

    // An older voter with a new disk learns of the version from the log.
    cluster.kill(3);
    cluster.disks.remove(&3);
    cluster.start(3);
    let failure = cluster.nodes[&3].controller.failed();
    let failure = tokio::time::timeout(PATIENCE, failure).await.unwrap().to_string();
    assert!(failure.contains("has version 2, and this release reads 1 to 1"), "{failure}");
}

#[tokio::test]
async fn the_operator_plans_moves_and_asks_who_may_stop() {
    let cluster = Cluster::of(3).await;
    create(cluster.any(), "t", 3, 3).await;
    let mut operator = cluster.admin(cluster.active().await);
    let change = |change| admin::PlanRequest { change: Some(change), ..Default::default() };
    let factor = |topic: &str, factor| {
        change(Change::SetReplicationFactor(admin::TopicFactor { topic: topic.into(), factor }))
    };
    let drain = || change(Change::Drain(admin::Brokers { ids: vec![3] }));
    for (request, want) in [
        (factor("t", 4), Code::FailedPrecondition),
        (factor("t", 1), Code::InvalidArgument),
        (factor("t", 70_000), Code::InvalidArgument),
        (factor("u", 2), Code::NotFound),
        (drain(), Code::FailedPrecondition),
    ] {
        assert_eq!(operator.plan(request).await.unwrap_err().code(), want);
    }
    let state = operator.plan(factor("t", 2)).await.unwrap().into_inner();
    assert_eq!((state.finished, state.waiting), (false, 3));
    cluster.until("the factor has fallen", |image| !image.plan().active && image.plan().total == 3).await;

    let mut ask =
        async |node| operator.may_stop(admin::MayStopRequest { node }).await.map(|it| it.into_inner());
    assert_eq!(ask(9).await.unwrap_err().code(), Code::NotFound);
    let (mut answer, started) = (ask(1).await.unwrap(), Instant::now());
    while answer.verdict() == Verdict::NotYet && started.elapsed() < PATIENCE {
        answer = ask(1).await.unwrap();
    }
    assert_eq!(answer.verdict(), Verdict::Never, "{answer:?}");

    // Chance decides which replicas were dropped.
    let held = cluster.any().image().partitions().filter(|(_, it)| it.replicas.contains(&NodeId(3))).count();
    assert_eq!(operator.plan(drain()).await.unwrap().into_inner().draining, [(3, held as i32)].into());
    let state = operator.plan(change(Change::Cancel(admin::Nothing {}))).await.unwrap().into_inner();
    assert!(state.finished && state.draining.is_empty());
}
