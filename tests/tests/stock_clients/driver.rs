//! One way to give orders to any client library. `tests/stock-clients/README.md` lists the orders.

use std::io::{self, PipeWriter, Write};

use anyhow::{Context, Result, bail};
use klamm_tests::{Cluster, Process, eventually};

use crate::librdkafka::Librdkafka;
use crate::program;

#[derive(Clone, Copy)]
pub enum Library {
    Java,
    OldJava,
    Librdkafka,
    KafkaPython,
    Sarama,
}

impl Library {
    pub fn start(self, cluster: &Cluster) -> Box<dyn Driver> {
        let program = match self {
            Self::Librdkafka => return Box::new(Librdkafka::new(cluster.bootstrap())),
            Self::Java => "java",
            Self::OldJava => "old-java",
            Self::KafkaPython => "kafka-python",
            Self::Sarama => "sarama",
        };
        let (input, orders) = io::pipe().unwrap();
        let process = program::start(cluster, program, &[&cluster.bootstrap()], input);
        Box::new(Child { process, orders, answered: 0 })
    }
}

pub trait Driver {
    fn try_order(&mut self, order: &str) -> Result<()>;

    /// All that has happened so far, in order.
    fn events(&self) -> Vec<String>;

    #[track_caller]
    fn order(&mut self, order: &str) {
        if let Err(error) = self.try_order(order) {
            panic!("{order:?} failed: {error:#}");
        }
    }

    /// The values that consumers have read.
    fn records(&self) -> Vec<String> {
        let value = |event: &String| Some(event.strip_prefix("record ")?.split_once(' ')?.1.to_owned());
        self.events().iter().filter_map(value).collect()
    }
}

struct Child {
    process: Process,
    orders: PipeWriter,
    answered: usize,
}

impl Driver for Child {
    fn try_order(&mut self, order: &str) -> Result<()> {
        writeln!(self.orders, "{order}").unwrap();
        let answer = eventually(&format!("the client has obeyed {order:?}"), || {
            let is_answer = |event: &String| event == "done" || event.starts_with("failed ");
            self.events().into_iter().filter(is_answer).nth(self.answered).context("it has not answered")
        });
        self.answered += 1;
        if answer != "done" {
            bail!(answer);
        }
        Ok(())
    }

    fn events(&self) -> Vec<String> {
        assert!(!self.process.has_ended(), "the client has ended");
        // The library's own log shares the file, and the last line may be unfinished.
        let event = |line: &str| Some(line.strip_suffix('\n')?.split_once("event: ")?.1.to_owned());
        self.process.output().split_inclusive('\n').filter_map(event).collect()
    }
}
