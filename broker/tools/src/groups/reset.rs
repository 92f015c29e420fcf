//! Moving a group's offsets.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use klamm_protocol::{ErrorCode, Generation, Offset, PartitionIndex, Timestamp};
use serde_json::json;

use super::show;
use crate::client::{Client, Committer, EARLIEST, Isolation, LATEST, Offsets, TopicPartition};
use crate::failure::{check, code_of};
use crate::output::{Output, remark};
use crate::time;

/// With `--delete`, an ignored `--topic` or `--dry-run` would cost the whole group.
const OTHER_ACTIONS: [&str; 3] = ["list", "describe", "delete"];

#[derive(clap::Args)]
#[command(next_help_heading = "Resetting")]
pub struct Reset {
    /// A topic, or some of its partitions as NAME:0,1; may be repeated
    #[arg(long, short, value_name = "NAME", group = "scope", value_parser = scope, conflicts_with_all = OTHER_ACTIONS)]
    topic: Vec<Scope>,

    /// Every partition that the group has an offset for
    #[arg(long, group = "scope", conflicts_with_all = OTHER_ACTIONS)]
    all_topics: bool,

    #[command(flatten)]
    destination: Destination,

    /// Do it
    #[arg(long, conflicts_with_all = OTHER_ACTIONS)]
    execute: bool,

    /// Only show the new offsets; this is the default
    #[arg(long, conflicts_with = "execute", conflicts_with_all = OTHER_ACTIONS)]
    dry_run: bool,
}

#[derive(clap::Args)]
#[group(multiple = false, conflicts_with_all = OTHER_ACTIONS)]
struct Destination {
    /// To the oldest record
    #[arg(long)]
    to_earliest: bool,

    /// To the end, skipping the backlog
    #[arg(long)]
    to_latest: bool,

    /// To this offset, or the nearest that exists
    #[arg(long, value_name = "OFFSET")]
    to_offset: Option<i64>,

    /// To the first record of this time or later, such as 2026-01-31T08:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    to_datetime: Option<Timestamp>,

    /// To the first record of this long ago or later, as PnDTnHnMnS, such as PT30M or P1DT12H
    #[arg(long, value_name = "DURATION", value_parser = time::parse_duration)]
    by_duration: Option<Duration>,

    /// By this many records; a negative number goes back
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    shift_by: Option<i64>,
}

#[derive(Clone)]
struct Scope {
    topic: String,
    /// All, if there are none.
    indexes: Vec<PartitionIndex>,
}

fn scope(text: &str) -> Result<Scope, &'static str> {
    let Some((topic, list)) = text.split_once(':') else {
        return Ok(Scope { topic: text.into(), indexes: Vec::new() });
    };
    let indexes =
        list.split(',').map(|index| index.trim().parse().map(PartitionIndex)).collect::<Result<_, _>>();
    Ok(Scope { topic: topic.into(), indexes: indexes.map_err(|_| "expected NAME, or NAME:0,1")? })
}

impl Reset {
    pub async fn run(&self, client: &Client, group: &str, output: Output) -> Result<()> {
        match show::find(client, group).await {
            Ok(found) if !found.members.is_empty() => check(ErrorCode::NON_EMPTY_GROUP)?,
            Err(error) if code_of(&error) != Some(ErrorCode::GROUP_ID_NOT_FOUND) => return Err(error),
            _ => {}
        }
        let old = client.committed(group).await?;
        let partitions =
            if self.all_topics { old.keys().cloned().collect() } else { self.named(client).await? };
        ensure!(!partitions.is_empty(), "it has no offsets; name a --topic");
        let new = self.destination.resolve(client, &partitions, &old).await?;
        if self.execute {
            client.commit(Committer { group, member: "", epoch: Generation::NONE }, &new).await?;
        }
        let rows = new.iter().map(|(partition, offset)| {
            let old = old.get(partition).map(|offset| offset.0);
            json!({"topic": partition.topic, "partition": partition.index.0, "old_offset": old, "new_offset": offset.0})
        });
        output.show_table(&["topic", "partition", "old_offset", "new_offset"], rows.collect())?;
        if !self.execute {
            remark("Nothing was changed. Add --execute to set these offsets.");
        }
        Ok(())
    }

    async fn named(&self, client: &Client) -> Result<Vec<TopicPartition>> {
        let mut partitions = Vec::new();
        for Scope { topic, indexes } in &self.topic {
            let all: Vec<_> =
                client.topic(topic).await?.partitions.iter().map(|it| it.partition_index).collect();
            let chosen = if indexes.is_empty() { &all } else { indexes };
            partitions.extend(chosen.iter().map(|index| TopicPartition::new(topic, *index)));
        }
        Ok(partitions)
    }
}

impl Destination {
    async fn resolve(
        &self,
        client: &Client,
        partitions: &[TopicPartition],
        old: &Offsets,
    ) -> Result<Offsets> {
        let at = async |time| client.offsets_at(partitions, time, Isolation::ReadUncommitted).await;
        let ago = self.by_duration.map(|duration| time::before(client.host.clock.wall(), duration));
        if let Some(time) = self
            .to_datetime
            .or(ago)
            .or(self.to_earliest.then_some(EARLIEST))
            .or(self.to_latest.then_some(LATEST))
        {
            return at(time).await;
        }
        let (starts, ends) = (at(EARLIEST).await?, at(LATEST).await?);
        let bounded = starts.into_iter().zip(ends.into_values()).map(|((partition, start), end)| {
            let shifted = || old.get(&partition).zip(self.shift_by).map(|(offset, by)| *offset + by);
            let wanted = self.to_offset.map(Offset).or_else(shifted);
            let wanted = wanted.with_context(|| format!("it has no offset in {partition} to shift"))?;
            Ok((partition, wanted.min(end).max(start)))
        });
        bounded.collect()
    }
}
