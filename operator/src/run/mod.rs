//! The process: the election, watches that trigger passes, the HTTP endpoints, and a clean stop.

mod election;
mod http;
mod metrics;
mod schedule;
mod watch;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::Client;
use kube::core::ApiResource;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until, timeout};

pub use election::Election;
use metrics::Metrics;
use schedule::Schedule;
use watch::{Cache, Scope, Watches};

use crate::attached::ClusterKey;
use crate::context::Context;
use crate::error::Error;
use crate::resource::{KafkaCluster, KafkaTopic, KafkaUser};
use crate::{cluster, topic, user};

/// The API server may never answer a request. The next pass goes on from wherever this one was cut.
const LONGEST_PASS: Duration = Duration::from_secs(180);
const UNTIL_LISTED: Duration = Duration::from_millis(500);

pub struct Options {
    /// The image of a new cluster that names none.
    pub image: String,
    /// None named is all.
    pub namespaces: BTreeSet<String>,
    /// Without one, no second operator may run.
    pub election: Option<Election>,
}

/// A cluster's own objects and the resources that name it have separate passes, so neither holds up the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Cluster,
    Topics,
    Users,
}

impl Kind {
    const ALL: &[Kind] = &[Kind::Cluster, Kind::Topics, Kind::Users];

    fn resource(self) -> ApiResource {
        match self {
            Kind::Cluster => ApiResource::erase::<KafkaCluster>(&()),
            Kind::Topics => ApiResource::erase::<KafkaTopic>(&()),
            Kind::Users => ApiResource::erase::<KafkaUser>(&()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Job {
    kind: Kind,
    cluster: ClusterKey,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(client: Client, options: Options, listener: TcpListener) -> io::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let Options { image, namespaces, mut election } = options;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), image, ?namespaces, "started");
    let (context, scope) = (Context::new(client, image), Scope(namespaces));
    let metrics = Arc::new(Metrics::new());
    let server = axum::serve(listener, http::routes(&context.client, &scope, Arc::clone(&metrics)));

    // A pass that is cut short leaves nothing half done, so a stop need not wait for it.
    tokio::select! {
        biased;
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        served = server.into_future() => served?,
        never = serve(&context, &scope, &metrics, election.as_mut()) => match never {},
    }
    if let Some(election) = election {
        election.resign().await;
    }
    tracing::info!("stopped");
    Ok(())
}

async fn serve(
    context: &Context,
    scope: &Scope,
    metrics: &Metrics,
    election: Option<&mut Election>,
) -> Infallible {
    let Some(election) = election else { return lead(context, scope, metrics).await };
    loop {
        let tenure = election.win().await;
        tracing::info!("leading");
        tokio::select! {
            biased;
            () = election.defend(tenure) => tracing::warn!("lost the Lease, and stopped acting"),
            never = lead(context, scope, metrics) => return never,
        }
    }
}

/// Lists everything anew, so it knows all that an earlier leader has seen.
async fn lead(context: &Context, scope: &Scope, metrics: &Metrics) -> Infallible {
    let mut reporting = std::pin::pin!(metrics.follow(&context.client, scope));
    let mut watches = Watches::of_clusters(&context.client, scope);
    let (topics, users) = (watches.attached(Kind::Topics), watches.attached(Kind::Users));
    let passes = Passes { context, scope, metrics, topics, users };
    let (mut schedule, mut running) = (Schedule::new(), FuturesUnordered::new());
    loop {
        let (next, due) = schedule.next().unzip();
        tokio::select! {
            biased;
            never = &mut reporting => return never,
            Some(job) = watches.triggers.next() => schedule.trigger(job, Instant::now()),
            Some((job, outcome)) = running.next() => match outcome {
                Ok(again_in) => schedule.succeeded(job, again_in, Instant::now()),
                Err::<_, String>(error) => {
                    let Job { kind, cluster } = Job::clone(&job);
                    let retry_in = schedule.failed(job, Instant::now());
                    tracing::warn!(?kind, %cluster, error, ?retry_in, "a pass failed");
                }
            },
            Some(job) = async { sleep_until(due?).await; next } => {
                schedule.start(&job);
                running.push(passes.run_in_time(job));
            }
        }
    }
}

struct Passes<'a> {
    context: &'a Context,
    scope: &'a Scope,
    metrics: &'a Metrics,
    topics: Cache<KafkaTopic>,
    users: Cache<KafkaUser>,
}

impl Passes<'_> {
    async fn run_in_time(&self, job: Job) -> (Job, Result<Option<Duration>, String>) {
        let began = Instant::now();
        let outcome = match timeout(LONGEST_PASS, self.run(&job)).await {
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(_) => Err(format!("it did not end within {LONGEST_PASS:?}")),
        };
        self.metrics.count_pass(job.kind, began.elapsed(), outcome.is_err());
        (job, outcome)
    }

    /// Returns when to look again.
    async fn run(&self, Job { kind, cluster }: &Job) -> Result<Option<Duration>, Error> {
        let (context, is_watched) = (self.context, self.scope.contains(&cluster.namespace));
        match kind {
            Kind::Cluster => cluster::reconcile(context, &cluster.namespace, &cluster.name).await,
            Kind::Users => match self.users.attached_to(cluster) {
                Some(users) => user::reconcile(context, cluster, is_watched, users).await,
                None => Ok(Some(UNTIL_LISTED)),
            },
            Kind::Topics => match self.topics.attached_to(cluster) {
                Some(topics) => topic::reconcile(context, cluster, is_watched, topics).await,
                None => Ok(Some(UNTIL_LISTED)),
            },
        }
    }
}
