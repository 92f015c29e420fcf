//! One pass over all the `KafkaUser`s of one cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use klamm_host::Random;
use klamm_rpc::admin::user_declaration::{Login, NoPassword, Scram};
use klamm_rpc::admin::user_outcome::Standing;
use klamm_rpc::admin::{DeclareUsersRequest, UserChange, UserDeclaration, UserOutcome};
use klamm_security::ScramHash;
use kube::api::Patch;
use kube::{Api, ResourceExt};

use super::grants::{self, Grants, Spent};
use super::secret::{self, Proof};
use super::status::{self, Facts};
use crate::admin::Admin;
use crate::attached::{self, Attached, Bounds, ClusterKey, Course, Entry, NOT_ALLOWED, POLL_AT_REST, write};
use crate::conditions::{Finding, Phase};
use crate::context::{Context, applying};
use crate::error::Error;
use crate::events::Note;
use crate::resource::{ClusterRef, KafkaCluster, KafkaUser};

const ITERATIONS: i32 = 4096;
/// Secrets are read and not watched, so many users are looked at less often.
const POLL_PER_USER: Duration = Duration::from_millis(100);

impl Attached for KafkaUser {
    const FINALIZER: &'static str = "klamm.io/revoke-user";
    const WHEN_LET_GO: &'static str = "the user is revoked whenever the operator can next do so";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn kafka_name(&self, bounds: &Bounds<'_>) -> String {
        self.spec.user_name.clone().unwrap_or_else(|| bounds.complete(&self.name_any()))
    }

    fn needs_clean_up(&self) -> bool {
        true
    }
}

/// One user whose Secret is in order, or cannot be.
struct Claim {
    declaration: UserDeclaration,
    proof: Option<Proof>,
    facts: Facts,
}

/// `users` must be all that name the cluster, since any other is revoked. Returns when to look again.
pub async fn reconcile(
    context: &Context,
    key: &ClusterKey,
    is_watched: bool,
    mut users: Vec<Arc<KafkaUser>>,
) -> Result<Option<Duration>, Error> {
    let (scene, link) = attached::observe(context, key, is_watched, &mut users).await?;
    let (mut entries, mut failures) = attached::prepare(context, &scene, users).await;

    let (mut claims, mut changes, mut outcomes) = (Vec::new(), Vec::new(), Err(None));
    if let (Some(cluster), Some((mut admin, _))) = (scene.cluster(), link) {
        let (mut granted, mut spent) = (Vec::new(), Spent::new());
        for entry in entries.iter_mut().filter(|entry| entry.course == Course::Converge) {
            match grants::grants(&entry.resource, cluster, &mut spent) {
                Ok(grants) => granted.push(claim(context, cluster, entry, grants)),
                Err(why) => entry.course = Course::Outside(Phase::Stalled(Finding::new(NOT_ALLOWED, why))),
            }
        }
        claims = write::each(granted).await;
        outcomes = declare(&mut admin, &mut claims, cluster.spec.paused, &mut changes).await.map_err(Some);
    }
    let answered = claims.iter().zip(outcomes.iter().flatten());
    let by_owner: BTreeMap<_, _> =
        answered.map(|(it, outcome)| (&it.declaration.owner, (&it.facts, outcome))).collect();

    let finish = entries.iter().filter(|entry| entry.is_current).map(async |entry| {
        let answer = outcomes.as_ref().map(|_| by_owner.get(&entry.resource.owner_name()).copied());
        let ending = status::ending(&entry.resource, &entry.course, &scene, answer.map_err(Option::as_deref));
        write::ending(context, &entry.resource, ending).await
    });
    failures.extend(write::each(finish).await.into_iter().filter_map(Result::err));
    let notes = changes.iter().map(|change| (&*change.owner, note(change)));
    attached::announce(context, &scene, &entries, notes).await;

    let at_rest = POLL_AT_REST.max(POLL_PER_USER * u32::try_from(entries.len()).unwrap_or(u32::MAX));
    attached::next_pass(&scene, &entries, failures, outcomes.is_ok(), at_rest)
}

async fn claim(context: &Context, cluster: &KafkaCluster, entry: &Entry<KafkaUser>, grants: Grants) -> Claim {
    let user = &*entry.resource;
    let Grants { name, mut declaration, refusal } = grants;
    let kept = match entry.is_current {
        true => keep_secret(context, cluster, user, &name).await,
        false => Ok((None, None)),
    };
    // The ACLs follow the spec and the tenant's prefix whatever becomes of the Secret.
    let (proof, obstacle) = kept.unwrap_or_else(|error| {
        let finding = Finding::new("SecretUnavailable", error.to_string());
        (None, Some(if error.is_refusal() { Phase::Stalled(finding) } else { Phase::Reconciling(finding) }))
    });
    declaration.login = proof.as_ref().map(|proof| match proof {
        Proof::Certificate => Login::NoPassword(NoPassword {}),
        Proof::Password { salt, .. } => {
            Login::Scram(Scram { salt: salt.to_vec().into(), ..Default::default() })
        }
    });
    let facts = Facts {
        principal: format!("User:{}", declaration.name),
        has_secret: proof.is_some(),
        obstacle: refusal.map(Phase::Stalled).or(obstacle),
    };
    Claim { declaration, proof, facts }
}

/// The Secret comes first, so that the cluster never has a password which nobody knows.
async fn keep_secret(
    context: &Context,
    cluster: &KafkaCluster,
    user: &KafkaUser,
    name: &str,
) -> Result<(Option<Proof>, Option<Phase>), Error> {
    let secrets = Api::<Secret>::namespaced(context.client.clone(), &user.namespace().unwrap_or_default());
    let read =
        async |name: &str| secrets.get_opt(name).await.map_err(Error::during(format!("read Secret {name}")));
    let live = read(&user.name_any()).await?;
    let source = match &user.spec.authentication.password_secret_ref {
        Some(reference) => read(&reference.name).await?,
        None => None,
    };
    let plan = match secret::plan(
        user,
        name,
        cluster,
        live.as_ref(),
        source.as_ref(),
        Random::from_entropy().id_bytes(),
    ) {
        Ok(plan) => plan,
        Err(obstacle) => return Ok((None, Some(obstacle))),
    };
    let stored = match &plan.write {
        None => live,
        Some(wanted) => {
            let written = secrets.patch(&user.name_any(), &applying(), &Patch::Apply(wanted)).await;
            Some(written.map_err(Error::during(format!("apply Secret {}", user.name_any())))?)
        }
    };
    Ok((stored.map(|stored| Proof::of(user, &stored)), plan.obstacle))
}

/// Stretching a password takes milliseconds, so it is done only for those that the controller lacks.
async fn declare(
    admin: &mut Admin,
    claims: &mut [Claim],
    paused: bool,
    changes: &mut Vec<UserChange>,
) -> Result<Vec<UserOutcome>, String> {
    loop {
        let users = claims.iter().map(|claim| claim.declaration.clone()).collect();
        let response = admin
            .declare_users(DeclareUsersRequest { users, paused })
            .await
            .map_err(attached::why_unanswered)?;
        changes.extend(response.changes);
        let mut is_final = !response.unfinished;
        for (claim, outcome) in claims.iter_mut().zip(&response.outcomes) {
            if let (Some(Login::Scram(scram)), Some(Proof::Password { password, salt })) =
                (&mut claim.declaration.login, &claim.proof)
                && outcome.standing() == Standing::NeedsPassword
                && scram.salted_password.is_empty()
            {
                scram.salted_password = ScramHash::Sha512.stretch(password, salt, ITERATIONS).into();
                is_final = false;
                tokio::task::yield_now().await;
            }
        }
        if is_final {
            return Ok(response.outcomes);
        }
    }
}

fn note(UserChange { name, revoked, detail, .. }: &UserChange) -> Note {
    Note::normal(if *revoked { "UserRevoked" } else { "UserChanged" }, format!("user {name}: {detail}"))
}
