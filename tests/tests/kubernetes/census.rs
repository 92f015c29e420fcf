//! Every change of the brokers' pods, to tell afterwards how many were down at once.

use std::collections::BTreeSet;
use std::process::{Child, Command};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::namespace::{BROKERS, Namespace};
use crate::shell::eventually;

const LINE: &str = r#"jsonpath={.metadata.name} {.status.conditions[?(@.type=="Ready")].status}{.metadata.deletionTimestamp}{"\n"}"#;

pub struct Census {
    watch: Child,
    lines: NamedTempFile,
}

impl Census {
    /// Every pod must be ready.
    pub fn start(namespace: &Namespace) -> Result<Census> {
        let (lines, pods) = (NamedTempFile::new()?, namespace.lives()?.len());
        let watch = Command::new("kubectl")
            .args(["--namespace", &namespace.name, "get", "pods", "--watch", "--output", LINE])
            .args(BROKERS.split(' '))
            .stdout(lines.reopen()?)
            .spawn()?;
        let census = Census { watch, lines };
        eventually("the watch to begin", || {
            ensure!(std::fs::read_to_string(&census.lines)?.lines().count() >= pods);
            Ok(())
        })?;
        Ok(census)
    }

    /// Fails if two were ever down together. Returns the pods in the order in which they went down.
    pub fn one_at_a_time(mut self) -> Result<Vec<String>> {
        ensure!(self.watch.try_wait()?.is_none(), "the watch ended early");
        let (mut down, mut order) = (BTreeSet::new(), Vec::new());
        for line in std::fs::read_to_string(&self.lines)?.lines() {
            match line.split_once(' ') {
                Some((pod, "True")) => drop(down.remove(pod)),
                Some((pod, _)) if down.insert(pod.to_owned()) => order.push(pod.to_owned()),
                _ => {}
            }
            ensure!(down.len() < 2, "{down:?} were down together, after {order:?}");
        }
        Ok(order)
    }
}

impl Drop for Census {
    fn drop(&mut self) {
        drop(self.watch.kill());
        drop(self.watch.wait());
    }
}
