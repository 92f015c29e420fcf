//! The file of high watermarks. It lets a restarted leader serve reads before its followers are
//! back, and shows whether a log has lost records while the broker was down.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;
use std::path::Path;

use klamm_host::disk::Disk;
use klamm_protocol::{Offset, PartitionId, PartitionIndex};

const FILE: &str = "high-watermarks";
const HEADER: &str = "version 0";
const MAX_BYTES: usize = 64 << 20;

pub type Watermarks = BTreeMap<PartitionId, Offset>;

pub fn read(disk: &dyn Disk, log_dir: &Path) -> io::Result<Watermarks> {
    let Some(bytes) = disk.read(&log_dir.join(FILE), MAX_BYTES)? else { return Ok(Watermarks::new()) };
    let parsed = str::from_utf8(&bytes).ok().and_then(parse);
    parsed.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, format!("{FILE} is damaged")))
}

pub fn write(disk: &dyn Disk, log_dir: &Path, watermarks: &Watermarks) -> io::Result<()> {
    disk.replace(&log_dir.join(FILE), print(watermarks).as_bytes())
}

fn print(watermarks: &Watermarks) -> String {
    watermarks.iter().fold(format!("{HEADER}\n"), |mut text, (id, offset)| {
        _ = writeln!(text, "{} {} {offset}", id.topic, id.index);
        text
    })
}

fn parse(text: &str) -> Option<Watermarks> {
    let mut lines = text.lines();
    lines.next().filter(|header| *header == HEADER)?;
    let entry = |line: &str| {
        let [topic, index, offset] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let id = PartitionId { topic: topic.parse().ok()?, index: PartitionIndex(index.parse().ok()?) };
        Some((id, Offset(offset.parse().ok()?)))
    };
    lines.map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_one_line_for_each_partition() {
        let text = "version 0\nMkU3OEVBNTcwNTJENDM2Qg 0 17\nMkU3OEVBNTcwNTJENDM2Qg 3 9000000000\n";
        let watermarks = parse(text).unwrap();
        assert_eq!(watermarks.values().collect::<Vec<_>>(), [&Offset(17), &Offset(9_000_000_000)]);
        assert_eq!(print(&watermarks), text);
    }

    #[test]
    fn damage_is_noticed() {
        for text in ["", "version 1\n", "version 0\nMkU3OEVBNTcwNTJENDM2Qg 0\n", "version 0\nx 0 1\n"] {
            assert_eq!(parse(text), None, "{text:?}");
        }
    }
}
