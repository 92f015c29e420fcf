use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::describe_transactions::DescribedTransaction;
use klamm_protocol::messages::list_transactions::ListedTransaction;
use klamm_protocol::record::Outcome;
use klamm_protocol::{ErrorCode, Offset, ProducerId};

use super::{ListFilter, Partitions, Producer, TransactionVersion};
use crate::machine::unwrappers;

#[derive(Debug)]
pub enum Command {
    /// `spare` is an id that no producer has had. It is given after [`Reply::NeedsProducerId`].
    Step {
        id: Arc<str>,
        step: Step,
        spare: Option<ProducerId>,
    },
    Describe(String),
    List(Arc<ListFilter>),
    /// Answered once a transaction awaits its markers whose Prepare lies at or after this offset.
    AwaitEndings(Offset),
    /// Every partition has committed the marker for the Prepare at this offset.
    Marked(Offset),
}

/// What a producer asks, or a partition's leader on its behalf.
#[derive(Clone, Debug)]
pub enum Step {
    /// With `producer`, it asks for its own next epoch, and not to replace whoever came before it.
    Init {
        timeout: Duration,
        producer: Option<Producer>,
    },
    /// The caller has checked that the partitions exist.
    Add {
        producer: Producer,
        partitions: Partitions,
        version: TransactionVersion,
    },
    Verify {
        producer: Producer,
        partitions: Partitions,
    },
    End {
        producer: Producer,
        outcome: Outcome,
        version: TransactionVersion,
    },
}

/// A transaction that is decided, and the markers that it needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    /// Of its Prepare.
    pub offset: Offset,
    pub producer: Producer,
    pub outcome: Outcome,
    pub version: TransactionVersion,
    pub partitions: Partitions,
}

#[derive(Debug, PartialEq)]
pub enum Reply {
    /// To an init or an end: what the client calls itself from now on.
    Granted(Producer),
    /// Nothing has changed. Ask again with a spare id.
    NeedsProducerId,
    /// To an add or a verification: those of the partitions that are not in the transaction.
    Missing(Partitions),
    Described(DescribedTransaction),
    Listed(Vec<ListedTransaction>),
    Endings(Vec<Ending>),
    Done,
}

unwrappers! {
    granted: Granted(Producer),
    missing: Missing(Partitions),
    described: Described(DescribedTransaction),
    listed: Listed(Vec<ListedTransaction>),
    endings: Endings(Vec<Ending>),
}
