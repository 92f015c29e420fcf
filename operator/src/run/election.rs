//! Leader election on a Lease. Each write names the version that it read, so only one candidate's succeeds.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// Others take a Lease that they have seen unchanged for this long.
const DURATION: Duration = Duration::from_secs(15);
/// The leader stops this long after it last began a renewal that succeeded, so before any other starts.
const TENURE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    candidate: Candidate,
}

struct Candidate {
    identity: String,
    /// The Lease's last content, and since when. Only the local clock counts, so clocks need not agree.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Election {
    /// The Lease is in the client's own namespace. No two running operators may share an `identity`.
    pub fn new(client: Client, name: String, identity: String) -> Election {
        let candidate = Candidate { identity, seen: None };
        Election { leases: Api::default_namespaced(client), name, candidate }
    }

    /// Returns once this operator leads, with the end of its tenure.
    pub(super) async fn win(&mut self) -> Instant {
        tracing::info!(lease = self.name, identity = self.candidate.identity, "standing for election");
        loop {
            match self.attempt().await {
                Attempt::Won(end) => return end,
                Attempt::Lost => sleep(RETRY_EVERY).await,
                Attempt::Failed => sleep(RENEW_EVERY).await,
            }
        }
    }

    /// Returns once this operator must stop acting.
    pub(super) async fn defend(&mut self, mut end: Instant) {
        let mut pause = RENEW_EVERY;
        loop {
            let renewal = async {
                sleep(pause).await;
                self.attempt().await
            };
            (end, pause) = match timeout_at(end, renewal).await {
                Ok(Attempt::Won(end)) => (end, RENEW_EVERY),
                Ok(Attempt::Failed) => (end, RETRY_EVERY),
                Ok(Attempt::Lost) | Err(_) => return,
            };
        }
    }

    /// Spares the successor the wait.
    pub(super) async fn resign(&self) {
        let release = async {
            let Some(mut lease) = self.leases.get_opt(&self.name).await? else { return Ok(()) };
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take().as_ref() == Some(&self.candidate.identity) {
                self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(CALL_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!(lease = self.name, "could not release the Lease, so it will expire");
        }
    }

    async fn attempt(&mut self) -> Attempt {
        let began = Instant::now();
        let cause = match timeout(CALL_TIMEOUT, self.claim()).await {
            Ok(Ok(true)) => return Attempt::Won(began + TENURE),
            Ok(Ok(false)) => return Attempt::Lost,
            // Somebody wrote first, and the next read shows who.
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => return Attempt::Failed,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(lease = self.name, cause, "cannot read or write the Lease");
        Attempt::Failed
    }

    async fn claim(&mut self) -> kube::Result<bool> {
        let live = self.leases.get_opt(&self.name).await?;
        let spec = live.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let Some(spec) = self.candidate.bid(spec, Instant::now(), Timestamp::now()) else { return Ok(false) };
        let (spec, parameters) = (Some(spec), PostParams::default());
        match live {
            Some(live) => self.leases.replace(&self.name, &parameters, &Lease { spec, ..live }).await?,
            None => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
                self.leases.create(&parameters, &Lease { metadata, spec }).await?
            }
        };
        Ok(true)
    }
}

enum Attempt {
    Won(Instant),
    Lost,
    Failed,
}

impl Candidate {
    /// What to write, if the Lease is free, expired or already this candidate's.
    fn bid(&mut self, live: LeaseSpec, now: Instant, time: Timestamp) -> Option<LeaseSpec> {
        let since = self.seen.take().filter(|(seen, _)| *seen == live).map_or(now, |(_, since)| since);
        self.seen = Some((live.clone(), since));
        let holder = live.holder_identity.as_deref().unwrap_or_default();
        let lasts =
            live.lease_duration_seconds.map_or(DURATION, |it| Duration::from_secs(it.unsigned_abs().into()));
        if holder == self.identity {
            return Some(LeaseSpec { renew_time: Some(MicroTime(time)), ..live });
        }
        (holder.is_empty() || now.duration_since(since) >= lasts).then(|| LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: DURATION.as_secs().try_into().ok(),
            acquire_time: Some(MicroTime(time)),
            renew_time: Some(MicroTime(time)),
            lease_transitions: Some(live.lease_transitions.map_or(0, |count| count.saturating_add(1))),
            ..live
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_taken_only_when_it_is_free_or_has_stood_still() {
        let lease = |holder: &str, renewed| LeaseSpec {
            holder_identity: Some(holder.into()),
            lease_duration_seconds: Some(15),
            renew_time: Timestamp::from_second(renewed).ok().map(MicroTime),
            ..Default::default()
        };
        for (case, first, second, seconds, want) in [
            ("there is none", LeaseSpec::default(), LeaseSpec::default(), 0, true),
            ("released", lease("other", 1), lease("", 1), 1, true),
            ("its own, after a restart", lease("me", 1), lease("me", 1), 0, true),
            ("old by the holder's clock alone", lease("other", 1), lease("other", 1), 14, false),
            ("expired", lease("other", 1), lease("other", 1), 15, true),
            ("renewed", lease("other", 1), lease("other", 2), 60, false),
            ("taken over", lease("me", 1), lease("other", 1), 60, false),
        ] {
            let (mut candidate, start) = (Candidate { identity: "me".into(), seen: None }, Instant::now());
            candidate.bid(first, start, Timestamp::MAX);
            let bid = candidate.bid(second, start + Duration::from_secs(seconds), Timestamp::MAX);
            assert_eq!(bid.and_then(|bid| bid.holder_identity), want.then(|| "me".into()), "{case}");
        }
    }
}
