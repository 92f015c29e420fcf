//! `klamm topics`

mod change;
mod show;

use anyhow::{Context, Result};
use klamm_protocol::ErrorCode;

use crate::client::{Client, Target};
use crate::cluster::Pace;
use crate::failure::tolerate;
use crate::key_and_value;
use crate::output::Output;

/// The kind of resource in requests about settings.
const TOPIC_RESOURCE: i8 = 2;

/// Create, list, describe, alter and delete topics
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  klamm topics --create --topic orders --partitions 6 --config retention.ms=86400000
  klamm topics --describe --topic orders
  klamm topics --alter --topic orders --replication-factor 3")]
pub struct Arguments {
    #[command(flatten)]
    action: Action,

    /// The topic's name
    #[arg(long, short, value_name = "NAME")]
    topic: Option<String>,

    #[command(flatten)]
    shape: Shape,

    /// With --create, succeed if the topic exists
    #[arg(long, conflicts_with_all = ["list", "describe", "alter", "delete"])]
    if_not_exists: bool,

    /// With --alter or --delete, succeed if the topic does not exist
    #[arg(long, conflicts_with_all = ["list", "describe", "create"])]
    if_exists: bool,

    /// With --list or --describe, leave out the topics that brokers keep for themselves
    #[arg(long)]
    exclude_internal: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    pace: Pace,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Action {
    /// Create a topic
    #[arg(long, requires = "topic")]
    create: bool,

    /// List the topics
    #[arg(long)]
    list: bool,

    /// Show the partitions and the settings of one topic, or of all
    #[arg(long)]
    describe: bool,

    /// Add partitions, change settings, or change the replication factor
    #[arg(long, requires = "topic", requires = "Shape")]
    alter: bool,

    /// Delete a topic and its records
    #[arg(long, requires = "topic")]
    delete: bool,
}

#[derive(clap::Args)]
#[group(multiple = true, conflicts_with_all = ["list", "describe", "delete"])]
struct Shape {
    /// How many partitions it has; they can only grow [default: the cluster's]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i32).range(1..))]
    partitions: Option<i32>,

    /// How many copies each partition has [default: the cluster's]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i16).range(1..))]
    replication_factor: Option<i16>,

    /// Set one of its settings; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    config: Vec<(String, String)>,

    /// With --alter, put a setting back to its default; may be repeated
    #[arg(long, value_name = "KEY", conflicts_with = "create")]
    delete_config: Vec<String>,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { action, topic, shape, output, .. } = &arguments;
    let client = Client::connect(&arguments.target).await?;
    let Some(name) = topic.as_deref().filter(|_| !action.list && !action.describe) else {
        let topics = show::find(&client, topic.as_deref(), arguments.exclude_internal).await?;
        return if action.list {
            show::list(&topics, *output)
        } else {
            show::describe(&client, &topics, *output).await
        };
    };
    let (verb, outcome) = match action {
        Action { create: true, .. } => ("create", change::create(&client, name, shape, *output).await),
        Action { alter: true, .. } => {
            ("alter", change::alter(&client, name, shape, &arguments.pace, *output).await)
        }
        _ => ("delete", change::delete(&client, name, *output).await),
    };
    match (arguments.if_not_exists, arguments.if_exists) {
        (true, _) => tolerate(outcome, ErrorCode::TOPIC_ALREADY_EXISTS),
        (_, true) => tolerate(outcome, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        _ => outcome,
    }
    .with_context(|| format!("cannot {verb} {name:?}"))
}
