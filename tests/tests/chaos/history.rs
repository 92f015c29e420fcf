//! What the clients did and saw, and what the logs held in the end.

use std::collections::BTreeMap;
use std::fmt;

use klamm_protocol::record::Outcome;

/// A record's value. Each producer numbers its records for each partition from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Write {
    pub producer: u8,
    pub partition: i32,
    pub number: u32,
}

impl Write {
    pub fn parse(text: &str) -> Option<Write> {
        let [producer, partition, number] = text.split(' ').collect::<Vec<_>>().try_into().ok()?;
        Some(Write {
            producer: producer.parse().ok()?,
            partition: partition.parse().ok()?,
            number: number.parse().ok()?,
        })
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.producer, self.partition, self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub partition: i32,
    pub offset: i64,
}

/// One step of a client that commits ever higher offsets for a group of its own.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Committed(i64),
    /// It failed or got no answer, so it may take effect at any later time.
    InDoubt(i64),
    /// From a coordinator that went on to commit, and so was not deposed.
    Read(i64),
}

/// What a producer knows of its transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Told {
    NeverCommitted,
    /// It has asked for a commit, and heard no yes.
    InDoubt,
    Committed,
}

/// Here a record's number is its transaction's.
#[derive(Default)]
pub struct Transactions {
    /// By producer and number.
    pub told: [Vec<Told>; 2],
    /// What each `read_committed` consumer was given, in order.
    pub reads: Vec<Vec<(Place, Write)>>,
    /// Each record with the marker that has ended its transaction.
    pub logs: BTreeMap<Place, (Write, Option<Outcome>)>,
    /// Each of librdkafka's transactions commits its number as a group's offset. This is the final one.
    pub offset: i64,
}

#[derive(Default)]
pub struct History {
    /// librdkafka has no offset for a batch that only a later one's success confirmed.
    pub acknowledged: Vec<(Write, Option<i64>)>,
    /// Failed deliveries and reset positions. No client has a deadline, so nothing excuses one.
    pub complaints: Vec<String>,
    /// What each consumer outside the group was given, in order.
    pub tails: Vec<Vec<(Place, Write)>>,
    /// What the group's members were given. A rebalance may repeat records.
    pub group: Vec<(Place, Write)>,
    pub bookmarks: Vec<Vec<Step>>,
    pub logs: BTreeMap<Place, Write>,
    pub transactions: Transactions,
}
