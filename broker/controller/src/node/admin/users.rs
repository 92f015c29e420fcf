//! The operator's declared users, between their gRPC form and the decider.

use std::time::Duration;

use klamm_metadata::decide::{DeclareUsers, Login, UserChange, UserDeclaration, UserOutcome};
use klamm_rpc::admin::user_outcome::Standing;
use klamm_rpc::admin::{self as rpc, user_declaration};
use klamm_security::{Acl, Entry, Invalid, Principal, Rates, Resource};
use tonic::Status;

use super::Node;

/// So that a user who is reported as ready, or as revoked, is that on every broker.
const WAIT_FOR_BROKERS: Duration = Duration::from_secs(5);

impl Node {
    pub(super) async fn declare_users(
        &self,
        request: rpc::DeclareUsersRequest,
    ) -> Result<rpc::DeclareUsersResponse, Status> {
        let declarations = request.users.into_iter().map(declaration).collect::<Result<_, _>>();
        let declarations = declarations.map_err(|problem| Status::invalid_argument(problem.to_string()))?;
        let active = self.active()?;
        let declared =
            active.publish(DeclareUsers { declarations, paused: request.paused }, WAIT_FOR_BROKERS).await?;
        // A deposed controller would call a revocation done that its successor still has to make.
        self.confirm(&active).await?;
        let change =
            |UserChange { owner, name, revoked, detail }| rpc::UserChange { owner, name, revoked, detail };
        Ok(rpc::DeclareUsersResponse {
            unfinished: declared.outcomes.is_none(),
            outcomes: declared.outcomes.into_iter().flatten().map(outcome).collect(),
            changes: declared.changes.into_iter().map(change).collect(),
        })
    }
}

fn declaration(user: rpc::UserDeclaration) -> Result<UserDeclaration, Invalid> {
    let number = |code: i32| i8::try_from(code).unwrap_or(-1);
    let acl = |rule: &user_declaration::Acl, operation| {
        let (kind, pattern) = (number(rule.resource_type).try_into()?, number(rule.pattern_type).try_into()?);
        let (operation, permission) = (number(operation).try_into()?, number(rule.permission).try_into()?);
        Ok(Acl {
            resource: Resource { kind, pattern, name: rule.name.clone() },
            entry: Entry {
                principal: Principal::user(&user.name).to_string(),
                host: "*".into(),
                operation,
                permission,
            },
        })
    };
    let acls =
        user.acls.iter().flat_map(|rule| rule.operations.iter().map(|operation| acl(rule, *operation)));
    Ok(UserDeclaration {
        acls: acls.collect::<Result<_, Invalid>>()?,
        login: match user.login {
            None => Login::Unknown,
            Some(user_declaration::Login::NoPassword(_)) => Login::NoPassword,
            Some(user_declaration::Login::Scram(scram)) => Login::Scram {
                salt: scram.salt,
                salted_password: Some(scram.salted_password).filter(|salted| !salted.is_empty()),
            },
        },
        rates: Rates {
            produce: user.produce_rate.map(|rate| rate.max(1)),
            fetch: user.fetch_rate.map(|rate| rate.max(1)),
        },
        owner: user.owner,
        name: user.name,
    })
}

fn outcome(outcome: UserOutcome) -> rpc::UserOutcome {
    let (standing, message) = match outcome {
        UserOutcome::Done => (Standing::Done, String::new()),
        UserOutcome::NeedsPassword => (Standing::NeedsPassword, "the password has yet to be set".into()),
        UserOutcome::Paused => {
            (Standing::Paused, "the cluster is paused, and the user has yet to change".into())
        }
        UserOutcome::Conflict(owner) => {
            (Standing::Conflict, format!("the user belongs to KafkaUser {owner}"))
        }
        UserOutcome::Invalid(reason) => (Standing::Invalid, reason),
    };
    rpc::UserOutcome { standing: standing.into(), message }
}
