//! `klamm groups`

mod reset;
mod show;

use anyhow::{Context, Result};
use klamm_protocol::messages::delete_groups::DeleteGroupsRequest;
use serde_json::json;

use self::reset::Reset;
use crate::client::{Client, Target, only};
use crate::failure::check_told;
use crate::output::Output;

/// List, describe and delete consumer groups, and reset their offsets
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  klamm groups --describe --group billing
  klamm groups --describe --group billing --members
  klamm groups --reset-offsets --group billing --topic orders --to-datetime 2026-01-31T08:00:00Z --execute")]
pub struct Arguments {
    #[command(flatten)]
    action: Action,

    /// The group's name
    #[arg(long, short, value_name = "NAME", conflicts_with = "list")]
    group: Option<String>,

    /// With --describe, every group; that is also what no --group means
    #[arg(long, conflicts_with_all = ["group", "list", "reset_offsets", "delete"])]
    all_groups: bool,

    #[command(flatten)]
    view: View,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    reset: Reset,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Action {
    /// List the groups
    #[arg(long)]
    list: bool,

    /// Show the offsets, the members or the state of one group, or of all
    #[arg(long)]
    describe: bool,

    /// Move the offsets of a group that has no members. It only shows the new ones without --execute.
    #[arg(long, requires = "group", requires = "Destination", requires = "scope")]
    reset_offsets: bool,

    /// Delete a group that has no members, and its offsets
    #[arg(long, requires = "group")]
    delete: bool,
}

#[derive(clap::Args)]
#[group(multiple = false, conflicts_with_all = ["list", "reset_offsets", "delete"])]
struct View {
    /// With --describe, each partition's offset, lag and consumer; this is the default
    #[arg(long)]
    offsets: bool,

    /// With --describe, each member and the partitions that it has
    #[arg(long)]
    members: bool,

    /// With --describe, the group's coordinator, assignment strategy and state
    #[arg(long)]
    state: bool,
}

pub async fn run(Arguments { action, group, view, output, reset, target, .. }: Arguments) -> Result<()> {
    let client = Client::connect(&target).await?;
    match (action, group.as_deref()) {
        (Action { delete: true, .. }, Some(group)) => {
            delete(&client, group).await.with_context(|| format!("cannot delete the group {group:?}"))?;
            output.show(&format!("Deleted group {group:?}."), &json!({"group": group}))
        }
        (Action { reset_offsets: true, .. }, Some(group)) => reset
            .run(&client, group, output)
            .await
            .with_context(|| format!("cannot reset the group {group:?}")),
        (Action { list: true, .. }, _) => show::list(&client, output).await,
        (_, group) if view.members => show::members(&client, group, output).await,
        (_, group) if view.state => show::states(&client, group, output).await,
        (_, group) => show::describe(&client, group, output).await,
    }
}

async fn delete(client: &Client, group: &str) -> Result<()> {
    let request = DeleteGroupsRequest { groups_names: vec![group.to_owned()] };
    let deleting = client.retrying(async || {
        let deleted = only(client.call(client.coordinator(group).await?, &request).await?.results)?;
        check_told(deleted.error_code, deleted.error_message)
    });
    deleting.await
}
