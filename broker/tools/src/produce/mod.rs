//! `klamm produce`

mod input;
mod sender;

use std::time::Duration;

use anyhow::{Context, Result};
use klamm_protocol::PartitionIndex;
use klamm_protocol::record::Codec;
use tokio::time::{Instant, timeout_at};

use self::input::Splitting;
use self::sender::{Acks, Sender, Terms};
use crate::client::{Client, Target};
use crate::key_and_value;

/// Input is read no further while this much waits to be sent.
const MAX_WAITING_BYTES: usize = 4 << 20;

/// Write each line of standard input to a topic, as one record
///
/// A record goes to --partition; else to the partition that Java's producer would choose for its key; else to one
/// partition until a batch is full. With all acks, a retry never repeats or reorders a record.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  echo hello | klamm produce --topic greetings
  klamm produce --topic orders --key-separator : --header source=import --compression-codec zstd < orders.txt")]
pub struct Arguments {
    /// The topic's name
    #[arg(long, short, value_name = "NAME")]
    topic: String,

    /// Write to this partition, whatever the key
    #[arg(long, short, value_parser = clap::value_parser!(i32).range(0..))]
    partition: Option<i32>,

    #[command(flatten)]
    splitting: Splitting,

    /// Give every record this header; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    header: Vec<(String, String)>,

    /// none, gzip, snappy, lz4 or zstd
    #[arg(long, visible_alias = "compression", value_name = "CODEC", value_parser = codec)]
    #[arg(default_value = "none", num_args = 0..=1, default_missing_value = "gzip")]
    compression_codec: Codec,

    /// Whom to wait for: all in-sync replicas, the leader, or nobody
    #[arg(
        long,
        visible_alias = "acks",
        value_name = "ACKS",
        value_enum,
        default_value_t,
        allow_negative_numbers = true
    )]
    request_required_acks: Acks,

    /// The size at which a batch is full, before compression
    #[arg(long, value_name = "BYTES", default_value_t = 16384, value_parser = clap::value_parser!(u32).range(..=64 << 20))]
    batch_size: u32,

    /// How long a record waits for others to share its batch
    #[arg(long, alias = "timeout", value_name = "MS", default_value_t = 5)]
    linger_ms: u32,

    #[command(flatten)]
    target: Target,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let client = Client::connect(&arguments.target).await?;
    let terms = Terms {
        topic: &arguments.topic,
        partition: arguments.partition.map(PartitionIndex),
        headers: arguments
            .header
            .iter()
            .map(|(key, value)| (key.as_bytes(), Some(value.as_bytes())))
            .collect(),
        codec: arguments.compression_codec,
        acks: arguments.request_required_acks,
        batch_bytes: arguments.batch_size as usize,
    };
    let failed = || format!("cannot write to {:?}", arguments.topic);
    let mut sender = Sender::start(&client, terms).await.with_context(failed)?;
    let (mut lines, mut due) = (input::read(arguments.splitting), None);
    let ending = loop {
        let line = match due {
            Some(due) => timeout_at(due, lines.recv()).await.ok(),
            None => Some(lines.recv().await),
        };
        let has_lingered = line.is_none();
        match line {
            Some(Some(Ok(line))) => sender.push(&line),
            // What came before a bad line is written all the same.
            Some(Some(Err(error))) => break Err(error),
            Some(None) => break Ok(()),
            None => {}
        }
        due.get_or_insert_with(|| Instant::now() + Duration::from_millis(arguments.linger_ms.into()));
        if has_lingered || sender.waiting_bytes() >= MAX_WAITING_BYTES {
            sender.flush().await.with_context(failed)?;
            due = None;
        }
    };
    sender.flush().await.with_context(failed)?;
    ending
}

fn codec(name: &str) -> Result<Codec, &'static str> {
    Codec::ALL
        .into_iter()
        .find(|codec| codec.to_string() == name)
        .ok_or("expected none, gzip, snappy, lz4 or zstd")
}
