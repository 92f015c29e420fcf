//! Changes to the quorum's voters, for Kafka's tools and for the operator, and telling brokers of them.

use std::convert::Infallible;
use std::time::Duration;

use klamm_metadata::Refusal;
use klamm_protocol::messages::add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};
use klamm_protocol::messages::remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};
use klamm_protocol::{ErrorCode, NodeId};
use klamm_quorum::{Newcomer, VoterError};
use klamm_rpc::{Address, admin, controller as rpc};
use tonic::{Code, Status};

use super::Node;
use crate::convert;

/// The operator asks again, and the newcomer keeps what it has copied.
const OPERATOR_PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_HOST: usize = 255;

impl Node {
    pub(super) async fn add_raft_voter(
        &self,
        request: AddRaftVoterRequest,
        patience: Duration,
    ) -> Result<AddRaftVoterResponse, Status> {
        let term = self.active()?.term;
        let name = &self.config.listener_name;
        let listener = request.listeners.iter().find(|listener| listener.name.eq_ignore_ascii_case(name));
        let newcomer = self.check_cluster(request.cluster_id.as_deref()).and_then(|()| {
            let address = listener.and_then(|listener| address(&listener.host, listener.port.into()));
            let missing = || format!("The voter needs a listener named {name}, with a host and a port.");
            let address = address.ok_or_else(|| Refusal::new(ErrorCode::INVALID_REQUEST, missing()))?;
            Ok(Newcomer { node_id: request.voter_id, address, disk_id: request.voter_directory_id.known() })
        });
        let (error_code, error_message) = Refusal::fields(match newcomer {
            Ok(newcomer) => for_kafka(self.quorum.add_voter(term, newcomer, patience).await)?,
            Err(refusal) => Err(refusal),
        });
        Ok(AddRaftVoterResponse { error_code, error_message, ..Default::default() })
    }

    pub(super) async fn remove_raft_voter(
        &self,
        request: RemoveRaftVoterRequest,
    ) -> Result<RemoveRaftVoterResponse, Status> {
        let (term, disk_id) = (self.active()?.term, request.voter_directory_id.known());
        let (error_code, error_message) =
            Refusal::fields(match self.check_cluster(request.cluster_id.as_deref()) {
                Ok(()) => for_kafka(self.quorum.remove_voter(term, request.voter_id, disk_id).await)?,
                Err(refusal) => Err(refusal),
            });
        Ok(RemoveRaftVoterResponse { error_code, error_message, ..Default::default() })
    }

    pub(super) async fn add_voter(&self, request: admin::AddVoterRequest) -> Result<(), Status> {
        let address = address(&request.host, request.port)
            .ok_or_else(|| Status::invalid_argument("The voter needs a host and a port."))?;
        let newcomer = Newcomer { node_id: NodeId(request.node_id), address, disk_id: None };
        self.quorum.add_voter(self.active()?.term, newcomer, OPERATOR_PATIENCE).await.map_err(for_operator)
    }

    pub(super) async fn remove_voter(&self, request: admin::RemoveVoterRequest) -> Result<(), Status> {
        self.quorum
            .remove_voter(self.active()?.term, NodeId(request.node_id), None)
            .await
            .map_err(for_operator)
    }

    /// Any node answers this, from whatever it has heard.
    pub(super) fn list_voters(&self, request: &rpc::ListVotersRequest) -> Result<rpc::Voters, Status> {
        if let Some(theirs) = convert::cluster_id_from_rpc(&request.cluster_id)? {
            self.quorum.called_by(theirs);
        }
        let voters = self.quorum.known_voters().into_iter();
        Ok(rpc::Voters { voters: voters.map(|(id, address)| voter_to_rpc(id, &address)).collect() })
    }

    /// Sends the members now and after each change. Learners count, so that a broker knows a voter in time.
    pub(super) async fn tell_voters<F: Future<Output = Result<(), Status>>>(
        &self,
        send: impl Fn(rpc::Voters) -> F,
    ) -> Result<Infallible, Status> {
        let (mut status, mut told) = (self.quorum.status(), Vec::new());
        loop {
            let voters: Vec<_> = {
                let status = status.borrow_and_update();
                let members = status.voters.iter().chain(&status.learners);
                members.map(|member| voter_to_rpc(member.node_id, &member.address)).collect()
            };
            if voters != told {
                told.clone_from(&voters);
                send(rpc::Voters { voters }).await?;
            }
            status.changed().await.map_err(|_| Status::unavailable("the quorum has stopped"))?;
        }
    }

    fn check_cluster(&self, named: Option<&str>) -> Result<(), Refusal> {
        let ours = self.image().cluster_id();
        if named.is_some_and(|named| named != ours.to_string()) {
            return Err(Refusal::new(ErrorCode::INCONSISTENT_CLUSTER_ID, format!("This is cluster {ours}.")));
        }
        Ok(())
    }
}

fn voter_to_rpc(id: NodeId, address: &Address) -> rpc::Voter {
    rpc::Voter { node_id: id.0, host: address.host.clone(), port: address.port.into() }
}

fn address(host: &str, port: u32) -> Option<Address> {
    let is_host =
        (1..=LONGEST_HOST).contains(&host.len()) && host.bytes().all(|byte| byte.is_ascii_graphic());
    let port = u16::try_from(port).ok().filter(|port| *port != 0 && is_host)?;
    Some(Address::new(host.trim_matches(['[', ']']), port))
}

/// The outer error makes the broker ask the next active controller.
fn for_kafka(outcome: Result<(), VoterError>) -> Result<Result<(), Refusal>, Status> {
    let Err(error) = outcome else { return Ok(Ok(())) };
    let code = match error {
        VoterError::Quorum(_) => return Err(for_operator(error)),
        VoterError::AlreadyVoter(_) => ErrorCode::DUPLICATE_VOTER,
        VoterError::NotAVoter(_) => ErrorCode::VOTER_NOT_FOUND,
        VoterError::Busy | VoterError::Behind(_) => ErrorCode::REQUEST_TIMED_OUT,
        VoterError::LastVoter(_)
        | VoterError::NoMajority { .. }
        | VoterError::Unreachable { .. }
        | VoterError::Unfit { .. } => ErrorCode::INVALID_REQUEST,
    };
    Ok(Err(Refusal::new(code, error)))
}

fn for_operator(error: VoterError) -> Status {
    let code = match error {
        VoterError::Quorum(_) => Code::Unavailable,
        VoterError::AlreadyVoter(_) => Code::AlreadyExists,
        VoterError::NotAVoter(_) => Code::NotFound,
        _ => Code::FailedPrecondition,
    };
    Status::new(code, error.to_string())
}
