//! Carries leaders' ISR proposals to the controller, many to a call.

use std::sync::Arc;
use std::time::Duration;

use klamm_controller::IsrChange;
use klamm_protocol::{ErrorCode, NodeId};
use klamm_replication::{IsrAnswer, IsrProposal};
use tracing::{debug, info};

use crate::broker::Broker;
use crate::partition::Partition;

const CHANGES_PER_CALL: usize = 2000;
/// A refused proposal would be made again at once, until this broker's metadata has caught up.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

pub async fn run(broker: Arc<Broker>) {
    let surroundings = &broker.replicas.surroundings;
    loop {
        let partitions = surroundings.next_isr_changes(CHANGES_PER_CALL).await;
        let proposals: Vec<_> =
            partitions.iter().filter_map(|it| Some((it, it.pending_isr_change()?))).collect();
        let change = |(partition, proposal): &(&Arc<Partition>, IsrProposal)| IsrChange {
            partition: partition.id,
            leader_epoch: proposal.leader_epoch,
            partition_epoch: proposal.partition_epoch,
            isr: proposal.members.clone(),
        };
        let before = surroundings.image();
        let answers = broker.link.change_isrs(proposals.iter().map(change).collect()).await;
        let mut answers = answers.unwrap_or_default().into_iter();
        let mut failed = false;
        for (partition, proposal) in proposals {
            let Err(error) = answers.next().unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT)) else {
                announce(
                    &broker,
                    partition,
                    before.partition(partition.id).map_or(&[], |it| &it.isr),
                    &proposal,
                );
                continue;
            };
            failed = true;
            debug!(topic = &*partition.topic, partition = partition.id.index.0, %error, "an ISR change failed");
            match IsrAnswer::from(error) {
                IsrAnswer::Refused => partition.withdraw_isr_change(&proposal),
                IsrAnswer::Retry => surroundings.queue_isr_change(partition),
                IsrAnswer::AwaitMetadata => {}
            }
        }
        if failed {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
    }
}

fn announce(broker: &Broker, partition: &Partition, before: &[NodeId], proposal: &IsrProposal) {
    let after: Vec<_> = proposal.members.iter().map(|(node, _)| *node).collect();
    let only_in = |these: &[NodeId], those: &[NodeId]| -> Vec<i32> {
        these.iter().filter(|node| !those.contains(node)).map(|node| node.0).collect()
    };
    let (joined, left) = (only_in(&after, before), only_in(before, &after));
    let (topic, index) = (&*partition.topic, partition.id.index.0);
    if !joined.is_empty() {
        broker.counters.isr_expands.add(1);
        info!(topic, partition = index, ?joined, "the ISR grew: a follower has caught up");
    }
    if !left.is_empty() {
        broker.counters.isr_shrinks.add(1);
        info!(
            topic,
            partition = index,
            ?left,
            "the ISR shrank: a follower lagged for replica.lag.time.max.ms"
        );
    }
}
