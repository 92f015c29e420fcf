//! Consumer groups and their lag, as their coordinator reports them.

use klamm_coordinator::group::GroupCensus;
use klamm_metadata::Topic;
use klamm_metrics::Kind::{Gauge, Untyped};
use klamm_metrics::{Labels, Page};
use klamm_protocol::{Offset, PartitionId};

use super::survey::Survey;

/// Any client can make groups, and a group's id is repeated on each of its lines.
const MAX_ID_BYTES: usize = 1024;
const MAX_BYTES: usize = 64 << 20;
/// A metric's name, the names of its labels, a partition and a value.
const LINE_OVERHEAD: usize = 96;

/// A committed offset, or a sum of them. Clients may commit any number, so these are wide.
struct Progress {
    labels: Labels,
    offset: i128,
    /// Absent while the partition's end is unknown.
    lag: Option<i128>,
}

type Commits<'a> = &'a [(PartitionId, Offset)];

pub(super) fn write(page: &mut Page, survey: &Survey, per_partition: bool) {
    let (mut groups, mut sums, mut partitions, mut room) = (Vec::new(), Vec::new(), Vec::new(), MAX_BYTES);
    for group in survey.groups.iter().filter(|group| group.id.len() <= MAX_ID_BYTES) {
        let Some(left) = room.checked_sub(bytes_for(survey, group, per_partition)) else { continue };
        room = left;
        let labels = Labels::of("consumergroup", &group.id);
        for (topic, commits) in topics_of(survey, group) {
            let labels = labels.and("topic", &topic.name);
            let lag = |(id, offset): &(PartitionId, Offset)| {
                Some(i128::from(survey.ends.get(id)?.0) - i128::from(offset.0))
            };
            if per_partition {
                let mut commits = commits.iter().peekable();
                partitions.extend(topic.partitions().map(|(index, _)| {
                    let labels = labels.and("partition", index);
                    match commits.next_if(|(id, _)| id.index == index) {
                        Some(commit) => Progress { labels, offset: commit.1.0.into(), lag: lag(commit) },
                        None => Progress { labels, offset: -1, lag: Some(-1) },
                    }
                }));
            }
            let offset = commits.iter().map(|(_, offset)| i128::from(offset.0)).sum();
            sums.push(Progress { labels, offset, lag: commits.iter().map(lag).sum() });
        }
        groups.push((labels, group));
    }

    page.family(Gauge, "kafka_consumergroup_members", "The group's members.")
        .add_all(groups.iter().map(|(labels, group)| (labels, group.members)));
    let mut states = page.family(Gauge, "klamm_consumergroup_state", "The group's state.");
    groups.iter().for_each(|(labels, group)| states.add(&labels.and("state", group.state), 1));
    page.family(Gauge, "kafka_consumergroup_current_offset", "The committed offset, or -1 for none.")
        .add_all(partitions.iter().map(|it| (&it.labels, it.offset)));
    page.family(
        Gauge,
        "kafka_consumergroup_lag",
        "The high watermark less the committed offset, or -1 for none.",
    )
    .add_all(partitions.iter().filter_map(|it| Some((&it.labels, it.lag?))));
    page.family(
        Untyped,
        "kafka_consumergroup_current_offset_sum",
        "The sum of the group's offsets in a topic.",
    )
    .add_all(sums.iter().map(|it| (&it.labels, it.offset)));
    page.family(Untyped, "kafka_consumergroup_lag_sum", "The sum of the group's lags in a topic.")
        .add_all(sums.iter().filter_map(|it| Some((&it.labels, it.lag?))));

    let mut gaps =
        page.family(Gauge, "klamm_consumergroup_lag_gaps", "What this scrape's lag leaves out, by cause.");
    for (cause, count) in [
        ("coordinator_unavailable", survey.unread_shards),
        ("leader_unavailable", sums.iter().filter(|it| it.lag.is_none()).count()),
        ("too_large", survey.groups.len() - groups.len()),
    ] {
        gaps.add(&Labels::of("cause", cause), count);
    }
}

fn topics_of<'a>(
    survey: &'a Survey,
    group: &'a GroupCensus,
) -> impl Iterator<Item = (&'a Topic, Commits<'a>)> {
    let by_topic = group.offsets.chunk_by(|(one, _), (next, _)| one.topic == next.topic);
    by_topic.filter_map(|commits| Some((&**survey.image.topic(commits[0].0.topic)?, commits)))
}

/// About how much of the page a group takes: two lines for itself, for each topic and for each partition.
fn bytes_for(survey: &Survey, group: &GroupCensus, per_partition: bool) -> usize {
    let line = LINE_OVERHEAD + group.id.len();
    let topics = topics_of(survey, group).map(|(topic, _)| {
        (1 + if per_partition { topic.partition_count() } else { 0 }) * (line + topic.name.len())
    });
    2 * (line + topics.sum::<usize>())
}
