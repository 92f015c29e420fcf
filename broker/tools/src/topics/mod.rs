//! `klamm topics`

mod change;
mod show;
mod trouble;

use anyhow::{Context, Result};
use klamm_protocol::ErrorCode;
use serde_json::json;

use self::trouble::Trouble;
use crate::client::{Client, Target};
use crate::cluster::Pace;
use crate::failure::code_of;
use crate::key_and_value;
use crate::output::Output;

/// The kind of resource in requests about settings.
const TOPIC_RESOURCE: i8 = 2;
const MIN_ISR: &str = "min.insync.replicas";
const NOT_DESCRIBE: [&str; 4] = ["create", "list", "alter", "delete"];

/// Create, list, describe, alter and delete topics
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  klamm topics --create --topic orders --partitions 6 --config retention.ms=86400000
  klamm topics --describe --topic orders
  klamm topics --describe --under-replicated-partitions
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
    #[arg(long, conflicts_with_all = ["create", "alter", "delete"])]
    exclude_internal: bool,

    #[command(flatten)]
    trouble: Trouble,

    /// With --describe, only topics that have settings of their own, without their partitions
    #[arg(long, conflicts_with = "Trouble", conflicts_with_all = NOT_DESCRIBE)]
    topics_with_overrides: bool,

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
    #[arg(long, requires = "topic", conflicts_with = "Pace")]
    create: bool,

    /// List the topics
    #[arg(long, conflicts_with = "Pace")]
    list: bool,

    /// Show the partitions and the settings of one topic, or of all
    #[arg(long, conflicts_with = "Pace")]
    describe: bool,

    /// Add partitions, change settings, or change the replication factor
    #[arg(long, requires = "topic", requires = "Shape")]
    alter: bool,

    /// Delete a topic and its records
    #[arg(long, requires = "topic", conflicts_with = "Pace")]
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
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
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
        } else if arguments.trouble.is_asked_for() {
            arguments.trouble.show(&client, &topics, *output).await
        } else if arguments.topics_with_overrides {
            show::overrides(&client, &topics, *output).await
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
    let is_excused = match outcome.as_ref().err().and_then(code_of) {
        Some(ErrorCode::TOPIC_ALREADY_EXISTS) => arguments.if_not_exists,
        Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => arguments.if_exists,
        _ => false,
    };
    match is_excused {
        false => outcome.with_context(|| format!("cannot {verb} {name:?}")),
        true if output.is_json() => output.show("", &json!({"topic": name, "changed": false})),
        true => Ok(()),
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    key_and_value(text).map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
}
