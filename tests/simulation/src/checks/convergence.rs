//! Once the faults are over, the cluster must mend itself.

use klamm_server::Readiness;

use super::logs::{Entry, records_in, whole_log};
use super::{Account, Source, Violation, partition_of};
use crate::network::Millis;
use crate::shape::STATE;
use crate::world::{World, place_of};

const PATIENCE: Millis = 60_000;
const CHECK_INTERVAL: Millis = 200;

/// Says what is still wrong.
type Condition<'a> = &'a dyn Fn(&World) -> Result<(), String>;

pub fn converge(world: &mut World) -> Result<(), Violation> {
    await_that(world, &is_whole)?;
    let before: Vec<_> = world.ledger.lock().accounts.iter().map(|account| account.acknowledged).collect();
    await_that(world, &|world| {
        let ledger = world.ledger.lock();
        let stuck =
            ledger.accounts.iter().zip(&before).find(|(account, count)| account.acknowledged == **count);
        stuck.map_or(Ok(()), |(account, _)| Err(format!("{} takes no writes", account.topic.name)))
    })?;
    world.clients.stop_writing();
    await_that(world, &|world| {
        is_whole(world)?;
        world.shape.topics.iter().try_for_each(|topic| agreed_log(world, &topic.name).map(drop))?;
        (0..STATE).try_for_each(|account| is_stable(world, account))
    })?;
    let mut ledger = world.ledger.lock();
    for account in 0..STATE {
        let entries = agreed_entries(world, account).map_err(Violation)?;
        compare(&mut ledger.accounts[account], &entries);
        ledger.read_markers(account, &entries);
    }
    ledger.verdict()
}

/// With no producer left, every transaction must time out, and let the consumer reach the end.
fn is_stable(world: &World, account: usize) -> Result<(), String> {
    let (end, ledger) = (agreed_entries(world, account)?.len() as i64, world.ledger.lock());
    let Account { topic, stable_end, .. } = &ledger.accounts[account];
    if stable_end.0 < end && ledger.covers_transactions_of(account) {
        return Err(format!("the stable offset of {} is stuck at {stable_end} of {end}", topic.name));
    }
    Ok(())
}

fn agreed_entries(world: &World, account: usize) -> Result<Vec<Entry>, String> {
    let topic = &world.shape.topics[account].name;
    records_in(&agreed_log(world, topic)?).map_err(|error| format!("the log of {topic} is damaged: {error}"))
}

fn await_that(world: &mut World, condition: Condition<'_>) -> Result<(), Violation> {
    let deadline = world.now + PATIENCE;
    while let Err(obstacle) = condition(world) {
        if world.now >= deadline {
            return Err(Violation(format!("the cluster has not recovered in {PATIENCE} ms: {obstacle}")));
        }
        world.run_for(CHECK_INTERVAL)?;
    }
    Ok(())
}

fn is_whole(world: &World) -> Result<(), String> {
    let image = world.chronicle.latest();
    for (place, machine) in world.machines.iter().enumerate() {
        let node = machine.id();
        let life = machine.life.as_ref().filter(|life| life.doom.is_none() && !life.is_stopping());
        let life = life.ok_or_else(|| format!("node {node} is down"))?;
        let readiness = life.node.readiness();
        if readiness != Readiness::Ready || !image.is_active(node) {
            return Err(format!("node {node} is not in service; it says: {readiness}"));
        }
        let [controller, broker] = life.checked;
        if broker != image.offset() || (place < world.shape.voters && controller != image.offset()) {
            return Err(format!(
                "node {node} has the metadata up to {controller} and {broker} of {}",
                image.offset()
            ));
        }
    }
    world.active_controller().ok_or("no controller is active")?;
    match image.partitions().find(|(_, it)| it.leader.is_none() || it.isr.len() < it.replicas.len()) {
        Some((_, partition)) => Err(format!("not all are in sync: {partition:?}")),
        None => Ok(()),
    }
}

/// The log that every replica has, byte for byte, and that no other node has.
fn agreed_log(world: &World, topic: &str) -> Result<Vec<u8>, String> {
    let partition = partition_of(world.chronicle.latest(), topic).ok_or(format!("{topic} is gone"))?;
    let read =
        |node| whole_log(&world.machines[place_of(node)].disk, topic).map_err(|error| error.to_string());
    let first = read(partition.replicas[0])?.unwrap_or_default();
    for node in world.machines.iter().map(|machine| machine.id()) {
        if read(node)?.as_ref() != partition.replicas.contains(&node).then_some(&first) {
            return Err(format!("the log of {topic} on node {node} differs; {partition:?}"));
        }
    }
    Ok(first)
}

fn compare(account: &mut Account, entries: &[Entry]) {
    let records: Vec<_> = entries.iter().map(|entry| (entry.offset, entry.id)).collect();
    if !records.iter().map(|(offset, _)| offset.0).eq(0..records.len() as i64) {
        account.report("the log's offsets do not count up from zero".to_owned());
    }
    if let Some((offset, id)) = records.iter().find(|(_, id)| account.refused.contains(id)) {
        account.report(format!("{id:?} was refused, yet is at offset {offset}"));
    }
    let idempotent =
        records.iter().filter(|(_, id)| id.source == Source::Idempotent).map(|(_, id)| id.serial);
    if let Some((expected, found)) = (0..).zip(idempotent).find(|(expected, found)| expected != found) {
        account
            .report_loss(format!("the idempotent producer's record {found} stands where {expected} should"));
    }
    if let Some((offset, id)) = account.committed.iter().find(|(offset, _)| offset.0 >= records.len() as i64)
    {
        account.report_loss(format!("the committed {id:?} at offset {offset} is gone"));
    }
    records.into_iter().for_each(|(offset, id)| account.commit(offset, id));
}
