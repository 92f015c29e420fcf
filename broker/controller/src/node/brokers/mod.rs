//! The gRPC service that brokers call.

mod describe_quorum;
mod forward;
mod session;

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::decide::{AllocateProducerIds, ChangeIsrs};
use klamm_protocol::ErrorCode;
use klamm_rpc::controller::{self as rpc, controller_server};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::Controller;
use crate::convert;

const AWAIT_ACTIVE_TIMEOUT: Duration = Duration::from_secs(5);
const SESSION_QUEUE: usize = 8;

#[tonic::async_trait]
impl controller_server::Controller for Controller {
    type SessionStream = ReceiverStream<Result<rpc::FromController, Status>>;

    async fn list_voters(
        &self,
        request: Request<rpc::ListVotersRequest>,
    ) -> Result<Response<rpc::Voters>, Status> {
        self.0.list_voters(request.get_ref()).map(Response::new)
    }

    async fn await_active(
        &self,
        _: Request<rpc::AwaitActiveRequest>,
    ) -> Result<Response<rpc::ActiveController>, Status> {
        let node = &self.0;
        let mut active = node.active.subscribe();
        tokio::select! {
            biased;
            _ = active.wait_for(Option::is_some) => {}
            () = node.closing.cancelled() => {}
            () = tokio::time::sleep(AWAIT_ACTIVE_TIMEOUT) => {}
        }
        node.active()?;
        let cluster_id = convert::cluster_id_to_rpc(node.quorum.status().borrow().cluster_id);
        let generation = node.quorum.status().borrow().generation.0;
        Ok(Response::new(rpc::ActiveController { node_id: node.id().0, cluster_id, generation }))
    }

    async fn session(
        &self,
        request: Request<Streaming<rpc::FromBroker>>,
    ) -> Result<Response<Self::SessionStream>, Status> {
        let active = self.0.active()?;
        let (down, stream) = mpsc::channel(SESSION_QUEUE);
        tokio::spawn(session::serve(Arc::clone(&self.0), active, request.into_inner(), down));
        Ok(Response::new(ReceiverStream::new(stream)))
    }

    async fn change_isrs(
        &self,
        request: Request<rpc::ChangeIsrsRequest>,
    ) -> Result<Response<rpc::ChangeIsrsResponse>, Status> {
        let (active, request) = (self.0.active()?, request.into_inner());
        let (sender, sender_epoch) = request
            .sender
            .map(convert::sender_from_rpc)
            .ok_or_else(|| Status::invalid_argument("no sender"))?;
        let changes =
            request.changes.into_iter().map(convert::isr_change_from_rpc).collect::<Result<_, _>>()?;
        let outcomes = active.commit(ChangeIsrs { sender, sender_epoch, changes }).await?;
        // This answer makes a leader take its proposal back, which is safe only if no newer controller has it.
        if outcomes.contains(&Err(ErrorCode::INELIGIBLE_REPLICA)) {
            self.0.confirm(&active).await?;
        }
        let outcomes = outcomes.into_iter().map(convert::isr_outcome_to_rpc).collect();
        Ok(Response::new(rpc::ChangeIsrsResponse { outcomes }))
    }

    async fn allocate_producer_ids(
        &self,
        request: Request<rpc::Sender>,
    ) -> Result<Response<rpc::ProducerIds>, Status> {
        let (sender, sender_epoch) = convert::sender_from_rpc(request.into_inner());
        Ok(Response::new(
            match self.0.active()?.commit(AllocateProducerIds { sender, sender_epoch }).await? {
                Ok(ids) => rpc::ProducerIds { code: 0, first: ids.start, end: ids.end },
                Err(code) => rpc::ProducerIds { code: code.0.into(), ..Default::default() },
            },
        ))
    }

    async fn describe_node(
        &self,
        _: Request<rpc::DescribeNodeRequest>,
    ) -> Result<Response<rpc::NodeDescription>, Status> {
        Ok(Response::new(self.0.describe()))
    }

    async fn forward(
        &self,
        request: Request<rpc::ForwardRequest>,
    ) -> Result<Response<rpc::ForwardResponse>, Status> {
        let body = forward::answer(&self.0, request.into_inner()).await?;
        Ok(Response::new(rpc::ForwardResponse { body }))
    }
}
