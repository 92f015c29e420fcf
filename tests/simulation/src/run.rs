//! One seed, from the first boot to the verdict.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::checks::{Violation, converge};
use crate::nemesis::Nemesis;
use crate::network::Millis;
use crate::process::take_panic;
use crate::world::World;

const FORMING_LIMIT: Millis = 20_000;

/// What a clean run has done. The same seed gives the same summary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub trace: u64,
    pub simulated: Millis,
    pub faults: u64,
    pub records: u64,
    /// Those whose outcome has been checked.
    pub transactions: u64,
    pub leaderships: u64,
    /// Topics that the promise has covered to the end.
    pub covered_topics: u64,
    pub topics: u64,
}

pub struct Failure {
    pub seed: u64,
    pub violation: Violation,
    pub story: String,
}

pub fn run(seed: u64) -> Result<Summary, Failure> {
    let (mut world, mut nemesis) = (World::new(seed), Nemesis::default());
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        form(&mut world)?;
        nemesis.run(&mut world)?;
        converge(&mut world)
    }));
    if let Err(violation) = outcome.unwrap_or_else(|_| Err(Violation(take_panic().unwrap_or_default()))) {
        let story = format!("{:?}\n{}\n{:>6} ms: failed", world.shape, world.history.join("\n"), world.now);
        return Err(Failure { seed, violation, story });
    }
    let (ledger, image) = (world.ledger.lock(), world.chronicle.latest());
    let accounts = &ledger.accounts;
    Ok(Summary {
        trace: world.wires.lock().trace(),
        simulated: world.now,
        faults: nemesis.faults,
        records: accounts.iter().map(|account| account.committed.len() as u64).sum(),
        transactions: ledger.transactions.iter().filter(|fate| fate.outcome.is_some()).count() as u64,
        leaderships: image.partitions().map(|(_, it)| u64::from(it.leader_epoch.0.unsigned_abs()) + 1).sum(),
        covered_topics: accounts.iter().filter(|account| !account.is_beyond_promise).count() as u64,
        topics: accounts.len() as u64,
    })
}

fn form(world: &mut World) -> Result<(), Violation> {
    let all_active =
        |world: &World| world.machines.iter().all(|it| world.chronicle.latest().is_active(it.id()));
    if !world.run_until(FORMING_LIMIT, all_active)? {
        return Err(Violation("the cluster did not form".to_owned()));
    }
    world.clients.start();
    let all_written = |world: &World| world.ledger.lock().accounts.iter().all(|it| it.acknowledged > 0);
    let written = world.run_until(FORMING_LIMIT, all_written)?;
    written.then_some(()).ok_or_else(|| Violation("the new cluster takes no writes".to_owned()))
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Failure { seed, violation: Violation(violation), story } = self;
        write!(f, "{story}\nseed {seed} FAILED: {violation}\nReplay it with: tests/simulate --seed {seed}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_few_seeds_keep_every_promise() {
        for seed in 0..6 {
            super::run(seed).unwrap_or_else(|failure| panic!("{failure}"));
        }
    }
}
