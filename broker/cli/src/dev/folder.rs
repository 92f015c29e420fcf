//! A local cluster's data folder: `node-1`, `node-2` and so on, and a file that says how many there are.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::MAX_NODES;

const COUNT_FILE: &str = "node-count";

/// How many nodes to run. The count is fixed with the first run, since each node holds replicas and votes.
pub fn node_count(data: &Path, asked: Option<u16>) -> Result<u16> {
    ensure!(
        !data.join("meta.properties").exists(),
        "{data:?} is the data folder of one node; run it with `klamm serve`, or choose another with --data"
    );
    match (stored_count(data)?, asked) {
        (Some(stored), Some(asked)) if stored != asked => bail!(
            "{data:?} holds a {stored}-node cluster, which cannot run with --nodes {asked}; \
             use --nodes {stored}, choose another folder with --data, or delete this one"
        ),
        (stored, asked) => Ok(stored.or(asked).unwrap_or(1)),
    }
}

pub fn claim(data: &Path, count: u16) -> Result<()> {
    if stored_count(data)?.is_some() {
        return Ok(());
    }
    std::fs::create_dir_all(data)
        .and_then(|()| std::fs::write(data.join(COUNT_FILE), format!("{count}\n")))
        .with_context(|| format!("cannot write to {data:?}"))
}

fn stored_count(data: &Path) -> Result<Option<u16>> {
    let path = data.join(COUNT_FILE);
    let text = match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {path:?}"))?,
    };
    let count = text.trim().parse().ok().filter(|count| (1..=MAX_NODES).contains(count));
    count.map(Some).with_context(|| format!("{path:?} should hold the number of nodes"))
}
