//! Requests in random order, from the living producer and from every one before it.

use std::collections::BTreeMap;

use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, PartitionIndex};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::rig::*;
use crate::Ticket;
use crate::transaction::{Producer, Reply, Step, TransactionVersion};

/// The coordinator, and partitions that take whatever it vouches for.
struct Run {
    rig: Rig,
    producers: Vec<Producer>,
    asked: Vec<(Ticket, Step)>,
    /// Who has a transaction open on each partition.
    open: BTreeMap<PartitionIndex, Producer>,
    /// What the markers of the transaction that is ending must say.
    promised: Option<Outcome>,
    endings: usize,
}

impl Run {
    fn take_replies(&mut self) {
        for (ticket, step) in std::mem::take(&mut self.asked) {
            match (self.rig.reply(ticket), &step) {
                (None, _) => self.asked.push((ticket, step)),
                (Some(Ok(Reply::Granted(next))), _) => {
                    assert!(next.is_usable());
                    self.producers.push(next);
                    if let (Step::End { outcome, .. }, true) = (step, self.rig.state().starts_with("Prepare"))
                    {
                        self.promised.get_or_insert(outcome);
                    }
                }
                (
                    Some(Ok(Reply::Missing(missing))),
                    Step::Add { producer, partitions, .. } | Step::Verify { producer, partitions },
                ) => {
                    for (_, index) in
                        partitions.iter().filter(|(topic, index)| !missing.contains(topic, *index))
                    {
                        let before = self.open.insert(index, *producer);
                        assert!(before.is_none_or(|it| it == *producer), "two epochs are open at once");
                    }
                }
                (Some(_), _) => {}
            }
        }
    }

    fn write_markers(&mut self) {
        for ending in self.rig.write_markers() {
            self.endings += 1;
            assert_eq!(ending.outcome, self.promised.take().unwrap_or(Outcome::Abort));
            for (_, index) in ending.partitions.iter() {
                let open = self.open.remove(&index).unwrap_or(ending.producer);
                let raised = ending.version == TransactionVersion::OwnEpoch;
                assert_eq!(ending.producer, if raised { open.bumped() } else { open });
            }
            assert_eq!(self.open, BTreeMap::new(), "a partition got no marker");
        }
    }
}

#[test]
fn no_order_of_requests_leaves_a_transaction_or_a_request_hanging() {
    let (mut endings, mut renewals) = (0, 0);
    for seed in 0..200 {
        let mut random = StdRng::seed_from_u64(seed);
        let first = if seed % 2 == 0 { 0 } else { LAST_EPOCH - 3 };
        let (rig, producers) = (Rig::at_epoch(first), vec![at(first)]);
        let mut run =
            Run { rig, producers, asked: vec![], open: BTreeMap::new(), promised: None, endings: 0 };
        for _ in 0..150 {
            let age = [0, 0, 0, 1, 2, 5][random.random_range(0..6)];
            let producer = run.producers[run.producers.len().saturating_sub(1 + age)];
            let outcome = if random.random() { Outcome::Commit } else { Outcome::Abort };
            let index = random.random_range(0..3);
            let step = match random.random_range(0..20) {
                0 => Some(init(None)),
                1 => Some(init(Some(producer))),
                2..8 => Some(add(producer, &[index])),
                8..10 => Some(verify(producer, &[index])),
                10..12 => Some(end_v4(producer, outcome)),
                12..14 => Some(end_v5(producer, outcome)),
                event => {
                    match event {
                        14 => run.rig.pass(TIMEOUT),
                        15 => {
                            run.asked.clear();
                            run.rig.fail_over();
                        }
                        // What waited may begin and end the next transaction in the same breath.
                        _ if run.asked.len() > 1 => run.rig.pass(TIMEOUT / 10),
                        _ => run.write_markers(),
                    }
                    None
                }
            };
            run.asked.extend(step.map(|step| (run.rig.begin(step.clone()), step)));
            run.take_replies();
        }
        run.rig.pass(TIMEOUT);
        run.take_replies();
        run.write_markers();
        assert_eq!((run.open.len(), run.asked.len()), (0, 0), "seed {seed}");
        assert_ne!(run.rig.ask(init(None)), refused(ErrorCode::CONCURRENT_TRANSACTIONS), "seed {seed}");
        endings += run.endings;
        renewals += usize::from(run.producers.iter().any(|producer| producer.id.0 > FIRST_ID));
    }
    assert!(endings > 1000 && renewals > 50, "{endings} endings and {renewals} new ids prove too little");
}
