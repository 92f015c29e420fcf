//! `klamm cluster`

mod health;
mod moves;

use anyhow::{Context, Result};
use klamm_metadata::requests::{MayStopRequest, PlanChange, RaiseVersionRequest, Verdict};
use klamm_protocol::NodeId;
use serde_json::json;

pub use self::moves::Pace;
use crate::client::{Client, Target};
use crate::failure::{Unwell, check_told};
use crate::output::Output;

/// Show the cluster's health, drain brokers and rebalance
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the brokers, the quorum and whatever is wrong; this is the default
    Health,
    /// Move every replica off these brokers, and give them no new ones
    Drain {
        #[arg(value_name = "BROKER", required = true, value_delimiter = ',')]
        brokers: Vec<i32>,
        #[command(flatten)]
        pace: Pace,
    },
    /// Let drained brokers take replicas again
    Undrain {
        #[arg(value_name = "BROKER", required = true, value_delimiter = ',')]
        brokers: Vec<i32>,
    },
    /// Even out replicas and leaders over the brokers
    Rebalance {
        #[command(flatten)]
        pace: Pace,
    },
    /// Follow the moves that are under way, or change their pace
    Progress {
        #[command(flatten)]
        pace: Pace,
    },
    /// Take back the moves that are under way
    Cancel,
    /// Ask whether a node can stop now without an outage
    MayStop { node: i32 },
    /// Finish an upgrade; this cannot be undone
    RaiseMetadataVersion { version: i16 },
}

pub async fn run(Arguments { action, output, target }: Arguments) -> Result<()> {
    let client = Client::connect(&target).await?;
    let ids = |brokers: Vec<i32>| brokers.into_iter().map(NodeId).collect();
    let (change, pace) = match action.unwrap_or(Action::Health) {
        Action::Health => return health::show(&client, output).await,
        Action::MayStop { node } => return may_stop(&client, NodeId(node), output).await,
        Action::RaiseMetadataVersion { version } => return raise_version(&client, version, output).await,
        Action::Drain { brokers, pace } => (PlanChange::Drain(ids(brokers)), pace),
        Action::Undrain { brokers } => (PlanChange::Undrain(ids(brokers)), Pace::AT_ONCE),
        Action::Rebalance { pace } => (PlanChange::Rebalance, pace),
        Action::Progress { pace } => (PlanChange::Nothing, pace),
        Action::Cancel => (PlanChange::Cancel, Pace::AT_ONCE),
    };
    let plan = pace.carry_out(&client, change).await.context("cannot move replicas")?;
    output.show(&moves::in_words(&plan), &moves::as_json(&plan))
}

async fn may_stop(client: &Client, node: NodeId, output: Output) -> Result<()> {
    let answer = client.call_any(&MayStopRequest { node }).await?;
    check_told(answer.error_code, answer.error_message)?;
    let verdict = match answer.verdict {
        Verdict::Yes => "yes",
        Verdict::NotYet => "not yet",
        Verdict::Never => "never without an outage",
    };
    output.show(
        &format!("May node {node} stop: {verdict}."),
        &json!({"verdict": verdict, "blocker": answer.blocker}),
    )?;
    if answer.verdict == Verdict::Yes {
        Ok(())
    } else {
        Err(Unwell(answer.blocker.unwrap_or_default()).into())
    }
}

async fn raise_version(client: &Client, version: i16, output: Output) -> Result<()> {
    let answer = client.call_any(&RaiseVersionRequest { version }).await?;
    check_told(answer.error_code, answer.error_message).context("cannot raise the metadata version")?;
    output.show(&format!("The metadata version is {}.", answer.version), &json!({"version": answer.version}))
}
