//! Klamm's own admin requests. The operator's calls and those from the client port both end here.

use std::ops::RangeInclusive;
use std::time::Duration;

use futures::future::join_all;
use klamm_metadata::Command;
use klamm_metadata::decide::{MayStop, QuorumMember, RaiseVersion};
use klamm_metadata::requests::{
    MayStopRequest, MayStopResponse, PlanRequest, PlanResponse, RaiseVersionRequest, RaiseVersionResponse,
};
use klamm_quorum::Member;
use klamm_rpc::controller::controller_client::ControllerClient;
use klamm_rpc::controller::{DescribeNodeRequest, NodeDescription};
use tonic::Status;

use super::Node;
use crate::convert;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

impl Node {
    pub(super) async fn plan(&self, request: PlanRequest) -> Result<PlanResponse, Status> {
        self.decide_as_leader(async { request }).await
    }

    pub(super) async fn may_stop(&self, request: MayStopRequest) -> Result<MayStopResponse, Status> {
        self.decide_as_leader(async { MayStop { node: request.node, quorum: self.survey().await } }).await
    }

    pub(super) async fn raise_version(
        &self,
        request: RaiseVersionRequest,
    ) -> Result<RaiseVersionResponse, Status> {
        let version = request.version;
        self.decide_as_leader(async { RaiseVersion { version, quorum: self.survey().await } }).await
    }

    pub(super) fn describe(&self) -> NodeDescription {
        NodeDescription {
            node_id: self.id().0,
            cluster_id: convert::cluster_id_to_rpc(self.quorum.status().borrow().cluster_id),
            min_metadata_version: (*self.config.metadata_versions.start()).into(),
            max_metadata_version: (*self.config.metadata_versions.end()).into(),
        }
    }

    /// A command that writes nothing commits at once, even on a controller that has been replaced.
    async fn decide_as_leader<C: Command>(
        &self,
        command: impl Future<Output = C>,
    ) -> Result<C::Reply, Status> {
        let active = self.active()?;
        let reply = active.publish(command.await, Duration::ZERO).await?;
        self.confirm(&active).await.map(|()| reply)
    }

    /// Asks each member now, since Raft's own traffic would not yet show one that has just died.
    async fn survey(&self) -> Vec<QuorumMember> {
        let before = self.quorum.status().borrow().clone();
        let members = || before.voters.iter().chain(&before.learners);
        let answers = join_all(members().map(|member| self.versions_read_by(member))).await;
        let after = self.quorum.status().borrow().clone();
        let describe = |(member, reads): (&Member, _)| {
            let voter = after.voters.iter().find(|voter| voter.node_id == member.node_id);
            let caught_up = voter.is_some_and(|voter| voter.matched >= before.committed);
            QuorumMember { id: member.node_id, votes: voter.is_some(), caught_up, reads }
        };
        members().zip(answers).map(describe).collect()
    }

    async fn versions_read_by(&self, member: &Member) -> Option<RangeInclusive<i16>> {
        if member.node_id == self.id() {
            return Some(self.config.metadata_versions.clone());
        }
        let mut client = ControllerClient::new(klamm_rpc::channel(&self.host.network, &member.address));
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, client.describe_node(DescribeNodeRequest {})).await;
        let node = answer.ok()?.ok()?.into_inner();
        let is_that_member =
            node.node_id == member.node_id.0 && node.cluster_id == self.describe().cluster_id;
        let reads = node.min_metadata_version.try_into().ok()?..=node.max_metadata_version.try_into().ok()?;
        is_that_member.then_some(reads)
    }
}
