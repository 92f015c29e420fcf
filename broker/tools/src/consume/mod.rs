//! `klamm consume`

mod fetcher;
mod member;
mod printer;

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::OptionFuture;
use klamm_protocol::{Offset, PartitionIndex, Timestamp};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout};

use self::fetcher::Fetcher;
use self::member::Member;
use self::printer::{Layout, Printer};
use crate::client::{Client, EARLIEST, Isolation, LATEST, Offsets, Target, TopicPartition};
use crate::output::remark;
use crate::{Signals, time};

/// How long the last commit and the last write may take after a signal.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// Print a topic's records, one to a line
///
/// It starts at the end unless told otherwise. A group's committed offsets come before any other start, and only
/// what has been printed is committed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  klamm consume --topic orders --from-beginning --until-end --print-key
  klamm consume --topic orders --partition 3 --offset 1200 --max-messages 1 --output json
  klamm consume --topic orders --group audit")]
pub struct Arguments {
    /// The topic's name
    #[arg(long, short, value_name = "NAME")]
    topic: String,

    /// Read this partition only
    #[arg(long, short, conflicts_with = "group", value_parser = clap::value_parser!(i32).range(0..))]
    partition: Option<i32>,

    /// Share the partitions with this group's other members, and commit offsets
    #[arg(long, short, value_name = "NAME")]
    group: Option<String>,

    /// Start at the oldest record
    #[arg(long, group = "start")]
    from_beginning: bool,

    /// Start at this offset of --partition, or at `earliest` or `latest`
    #[arg(long, group = "start", value_parser = start)]
    offset: Option<Start>,

    /// Start at the first record of this time or later, such as 2026-01-31T08:00:00Z
    #[arg(long, group = "start", value_name = "TIME", value_parser = time::parse)]
    from_time: Option<Timestamp>,

    /// Stop after this many records
    #[arg(long, short = 'n', value_name = "COUNT")]
    max_messages: Option<u64>,

    /// Stop where the partitions ended when reading began
    #[arg(long, short = 'e')]
    until_end: bool,

    /// Stop once no record has come for this long
    #[arg(long, value_name = "MS")]
    timeout_ms: Option<u32>,

    /// Whether to hide the records of open and aborted transactions
    #[arg(long, value_name = "LEVEL", value_enum, default_value_t)]
    isolation_level: Isolation,

    #[command(flatten)]
    layout: Layout,

    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy)]
enum Start {
    At(Offset),
    Time(Timestamp),
}

fn start(text: &str) -> Result<Start, &'static str> {
    match text {
        "earliest" => Ok(Start::Time(EARLIEST)),
        "latest" => Ok(Start::Time(LATEST)),
        number => number
            .parse()
            .ok()
            .map(Offset)
            .and_then(Offset::known)
            .map(Start::At)
            .ok_or("expected earliest, latest or an offset"),
    }
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let is_exact = matches!(arguments.offset, Some(Start::At(_)));
    ensure!(!is_exact || arguments.partition.is_some(), "an offset means nothing without --partition");
    let client = Client::connect(&arguments.target).await?;
    let topic = client.topic(&arguments.topic).await?;
    let mut reading = Reading {
        fetcher: Fetcher::new(&client, &arguments.topic, arguments.isolation_level),
        printer: Printer::new(&arguments.layout, arguments.max_messages),
        member: arguments
            .group
            .as_deref()
            .map(|group| Member::new(&client, group, &arguments.topic, topic.topic_id)),
        client: &client,
        arguments: &arguments,
    };
    if reading.member.is_none() {
        let all = topic.partitions.iter().map(|partition| partition.partition_index);
        let indexes: Vec<_> =
            all.filter(|index| arguments.partition.is_none_or(|wanted| index.0 == wanted)).collect();
        ensure!(
            !indexes.is_empty(),
            "{:?} has {} partitions, numbered from 0",
            arguments.topic,
            topic.partitions.len()
        );
        reading.take_on(&indexes).await?;
    }
    let outcome = reading.read().await;
    let farewell =
        OptionFuture::from(reading.member.map(|member| member.leave(reading.fetcher.positions()))).await;
    outcome.and(farewell.unwrap_or(Ok(()))).with_context(|| format!("cannot read {:?}", arguments.topic))
}

async fn obey(mut signals: Signals, ask_to_stop: oneshot::Sender<()>) {
    let first = signals.next().await;
    _ = ask_to_stop.send(());
    let code = timeout(STOP_GRACE, signals.next()).await.unwrap_or(first);
    remark("Stopped without waiting any longer; a group may be given the last records again.");
    std::process::exit(code);
}

struct Reading<'a> {
    client: &'a Client,
    arguments: &'a Arguments,
    fetcher: Fetcher<'a>,
    printer: Printer,
    member: Option<Member<'a>>,
}

impl Reading<'_> {
    async fn read(&mut self) -> Result<()> {
        let (ask_to_stop, mut stop) = oneshot::channel();
        tokio::spawn(obey(Signals::catch()?, ask_to_stop));
        let idle_limit = self.arguments.timeout_ms.map(|ms| Duration::from_millis(ms.into()));
        let mut active_at = Instant::now();
        while !self.printer.is_done() && !self.fetcher.has_reached_the_ends() {
            let beat_due = OptionFuture::from(self.member.as_ref().map(|member| sleep_until(member.due)));
            let idle = pin!(OptionFuture::from(idle_limit.map(|limit| sleep_until(active_at + limit))));
            let arrival = tokio::select! {
                biased;
                _ = &mut stop => break,
                Some(()) = beat_due => None,
                arrival = self.fetcher.next() => Some(arrival),
                Some(()) = idle => break,
            };
            let printed = self.printer.count();
            match arrival {
                Some(arrival) => tokio::select! {
                    biased;
                    taken = self.fetcher.take(arrival, &mut self.printer) => taken?,
                    _ = &mut stop => break,
                },
                // Cut short, it could miss the epoch that the last commit needs.
                None => self.beat().await?,
            }
            if self.printer.count() > printed {
                active_at = Instant::now();
            }
        }
        Ok(())
    }

    async fn beat(&mut self) -> Result<()> {
        let Some(member) = &mut self.member else { return Ok(()) };
        match member.beat(self.fetcher.positions()).await? {
            Some(assigned) => self.take_on(&assigned).await,
            None => Ok(()),
        }
    }

    /// From now on, reads these partitions and no others.
    async fn take_on(&mut self, indexes: &[PartitionIndex]) -> Result<()> {
        let (client, arguments) = (self.client, self.arguments);
        let isolation = arguments.isolation_level;
        let partitions: Vec<_> =
            indexes.iter().map(|index| TopicPartition::new(&arguments.topic, *index)).collect();
        let untold = if arguments.from_beginning { EARLIEST } else { arguments.from_time.unwrap_or(LATEST) };
        let mut positions = match arguments.offset.unwrap_or(Start::Time(untold)) {
            Start::At(offset) => partitions.iter().map(|partition| (partition.clone(), offset)).collect(),
            Start::Time(time) => client.offsets_at(&partitions, time, isolation).await?,
        };
        if let Some(group) = &arguments.group {
            positions.extend(client.settled(group, &arguments.topic, indexes).await?);
        }
        let ends = if arguments.until_end {
            client.offsets_at(&partitions, LATEST, isolation).await?
        } else {
            Offsets::new()
        };
        self.fetcher.assign(positions, ends);
        Ok(())
    }
}
